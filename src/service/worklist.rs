use std::sync::Arc;

use isacov_core::summary::worklist::{Inputs, Worklist, tables_to_read};
use isacov_core::text::time::age;
use itertools::Itertools;

use super::cache::{Answer, Key};
use super::{Result, Service, View, compute};

/// The rough size of a cached item.
const ITEM_BYTES: usize = 1024;

impl Service {
    pub async fn worklist(&self, view: &View) -> Result<Arc<Worklist>> {
        let (never_ran, incidents, flakes) =
            tokio::try_join!(self.never_ran(view), self.incidents(view), self.flakes(view))?;
        let times = never_ran.iter().filter_map(|test| test.since).dedup().unique();
        let ages = times.map(|since| age(since, view.selection.now)).collect();
        let make = async {
            let (coverage, rows, issue_states) =
                tokio::try_join!(self.coverage(view), self.rows(view), self.states_by_id(view))?;
            let tables = tables_to_read(&view.selection, &coverage);
            let tables = self.block_tables(view.project.id, tables).await?;
            let selection = view.selection.clone();
            let worklist = compute(move || {
                Worklist::new(&Inputs {
                    selection: &selection,
                    issue_states: &issue_states,
                    coverage: &coverage,
                    tables: &tables,
                    rows: &rows,
                    incidents: &incidents,
                    flakes: &flakes,
                    never_ran: &never_ran,
                })
            })
            .await?;
            let bytes = ITEM_BYTES * worklist.items.len();
            Ok((worklist, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::Worklist(ages)), make).await
    }
}
