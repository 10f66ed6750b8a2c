//! Explanations, incidents and flakes for a view, each made once for a revision.

use std::sync::Arc;

use itertools::Itertools;

use super::cache::Key;
use super::select::weigh;
use super::{Result, Service, View, compute};
use crate::analysis::explain::{Explanations, explain_all};
use crate::analysis::flakes::{Flake, flakes};
use crate::analysis::history::{self, History};
use crate::analysis::incidents::{Incident, incidents};
use crate::analysis::known::applies;
use crate::analysis::selection::{Presence, Selected, Selection};
use crate::model::Header;

/// What a cached cause or flake takes, roughly.
const ITEM_BYTES: usize = 1024;

impl Service {
    pub async fn explanations(&self, view: &View) -> Result<Arc<Explanations>> {
        let make = async {
            let (selection, rows) = (view.selection.clone(), self.rows(view).await?);
            let explanations = compute(move || explain_all(&selection, &rows)).await?;
            let bytes = explanations
                .values()
                .map(|it| 64 + ITEM_BYTES * it.causes.len() / Arc::strong_count(it))
                .sum();
            Ok((explanations, bytes))
        };
        self.cache.get(Key::Explanations(view.key()), make).await
    }

    pub async fn incidents(&self, view: &View) -> Result<Arc<Vec<Incident>>> {
        let make = async {
            let (selection, rows) = (view.selection.clone(), self.rows(view).await?);
            let (explanations, history) =
                (self.explanations(view).await?, self.recent_runs(view).await?);
            let incidents =
                compute(move || incidents(&selection, &rows, &explanations, &history)).await?;
            let bytes = ITEM_BYTES * incidents.len();
            Ok((incidents, bytes))
        };
        self.cache.get(Key::Incidents(view.key()), make).await
    }

    pub async fn flakes(&self, view: &View) -> Result<Arc<Vec<Flake>>> {
        let make = async {
            let history = self.recent_runs(view).await?;
            let flakes = compute(move || flakes(&history)).await?;
            let bytes = ITEM_BYTES * flakes.len();
            Ok((flakes, bytes))
        };
        self.cache.get(Key::Flakes(view.key()), make).await
    }

    /// The headers of [`Self::recent_runs`].
    pub(super) async fn recent_headers(
        &self,
        View { project, revision, whole, .. }: &View,
    ) -> Result<Vec<Header>> {
        let jobs = whole.headers().into_iter().filter(|header| header.summary.is_test_job);
        let mut headers = Vec::new();
        for newest in jobs.unique_by(|header| &header.envelope.labels) {
            let lines = if newest.position.ahead {
                vec![newest.envelope.line()]
            } else {
                project.default_lines()
            };
            for line in lines {
                headers.extend(
                    self.store
                        .runs_up_to(project.id, *revision, newest, &line, history::RUNS)
                        .await?,
                );
            }
        }
        Ok(headers)
    }

    /// The runs of each of the view's targets, up to the one in the view, on the same branch or pull request.
    pub async fn recent_runs(&self, view: &View) -> Result<Arc<History>> {
        let make = async {
            let View { project, whole, scope, .. } = view;
            let mut reports = Vec::new();
            for header in self.recent_headers(view).await? {
                let attempts = self.attempts(&header).await?;
                reports.push(Selected::new(header, attempts, Presence::TestJob));
            }
            let bytes = reports.iter().map(|report| 4096 + weigh(&report.attempts)).sum();
            let (names, settings, now) =
                (self.store.names(project.id).await?, whole.settings.clone(), whole.now);
            let filter = scope.filter.clone();
            let history = compute(move || {
                let mut selection = Selection::new(reports, names, settings, Vec::new(), now);
                selection.reports.retain(|report| applies(filter.as_ref(), report));
                History::new(selection)
            });
            Ok((history.await?, bytes))
        };
        self.cache.get(Key::History(view.key()), make).await
    }
}
