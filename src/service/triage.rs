//! Explanations, incidents and flakes for a view, each computed once.

use std::collections::BTreeMap;
use std::sync::Arc;

use isacov_core::model::{GitRef, Header, Project};
use isacov_core::triage::explain::{Explanations, explain_all};
use isacov_core::triage::flakes::{Flake, flakes};
use isacov_core::triage::history::{self, History, TargetHistory};
use isacov_core::triage::incidents::{Incident, incidents};
use itertools::Itertools;

use super::cache::{Answer, Key};
use super::{Result, Service, View, compute};

/// The rough size of a cached cause or incident.
const ITEM_BYTES: usize = 1024;

impl Service {
    pub async fn explanations(&self, view: &View) -> Result<Arc<Explanations>> {
        let make = async {
            let (selection, rows) = (view.selection.clone(), self.rows(view).await?);
            let explanations = compute(move || explain_all(&selection, &rows)).await?;
            let bytes = explanations
                .values()
                .map(|explanation| {
                    64 + ITEM_BYTES * explanation.causes.len() / Arc::strong_count(explanation)
                })
                .sum();
            Ok((explanations, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::Explanations), make).await
    }

    pub async fn incidents(&self, view: &View) -> Result<Arc<Vec<Incident>>> {
        let make = async {
            let (selection, rows) = (view.selection.clone(), self.rows(view).await?);
            let (explanations, history) =
                tokio::try_join!(self.explanations(view), self.recent_runs(view))?;
            let incidents =
                compute(move || incidents(&selection, &rows, &explanations, &history)).await?;
            let bytes = ITEM_BYTES * incidents.len();
            Ok((incidents, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::Incidents), make).await
    }

    pub async fn flakes(&self, view: &View) -> Result<Arc<Vec<Flake>>> {
        let make = async {
            let history = self.recent_runs(view).await?;
            let flakes = compute(move || flakes(&history)).await?;
            let bytes = 2 * size_of_val(&flakes[..]);
            Ok((flakes, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::Flakes), make).await
    }

    /// Returns the runs of each of the view's targets, up to the one in the view, on the same
    /// branch or pull request.
    pub async fn recent_runs(&self, view: &View) -> Result<Arc<History>> {
        let make = async {
            let mut jobs = view.unfiltered.headers();
            jobs.retain(|header| header.summary.is_test_job);
            let mut histories = BTreeMap::new();
            for newest in jobs {
                if !histories.contains_key(&newest.envelope.labels) {
                    histories.insert(
                        newest.envelope.labels.clone(),
                        self.target_history(view, newest).await?,
                    );
                }
            }
            let bytes = view.query.chargeable_bytes(
                histories.values().map(|history| approximate_bytes(history)).sum(),
            );
            let (unfiltered, filter) = (view.unfiltered.clone(), view.query.filter.clone());
            Ok((compute(move || History::new(histories, &unfiltered, filter)).await?, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::History), make).await
    }

    async fn target_history(
        &self,
        View { project, revision, .. }: &View,
        newest: &Header,
    ) -> Result<Arc<TargetHistory>> {
        let (refs, runs) = (refs_of(project, newest), history::MAX_RUNS);
        let rows = self.store.runs_up_to(project.id, *revision, newest, &refs, runs, true).await?;
        let key = Key::TargetHistory(rows.versions());
        let make = async {
            let mut headers = rows.decode()?;
            headers.retain(|header| !header.expired);
            let mut statuses =
                self.store.statuses(&headers.iter().map(|header| header.id).collect_vec()).await?;
            let reports = headers
                .into_iter()
                .filter_map(|header| statuses.remove(&header.id).map(|statuses| (header, statuses)))
                .collect();
            let target_history = compute(|| TargetHistory::new(reports)).await?;
            let bytes = approximate_bytes(&target_history);
            Ok((target_history, bytes))
        };
        self.cache.get(key, make).await
    }
}

/// Returns the refs that hold the history of a selected report.
pub(super) fn refs_of(project: &Project, header: &Header) -> Vec<GitRef> {
    if header.position.ahead { vec![header.envelope.git_ref()] } else { project.default_refs() }
}

fn approximate_bytes(history: &TargetHistory) -> usize {
    history.reports().map(|past| 6000 + past.statuses.bytes()).sum::<usize>()
        + 2 * size_of_val(&history.flaky_tests[..])
}
