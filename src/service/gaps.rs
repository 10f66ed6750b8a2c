//! Vacuous passes, tests that ran nowhere, the fleet, and the kernels of one test.

use std::collections::BTreeSet;
use std::sync::Arc;

use isacov_core::coverage::vacuous::{Vacuous, has_claims};
use isacov_core::coverage::{Basis, inventory};
use isacov_core::model::settings::Claimed;
use isacov_core::model::{KnownIssue, NameId, Project, Revision};
use isacov_core::results::histograms::EvidenceByReport;
use isacov_core::selection::Selection;
use isacov_core::summary::fleet::{FleetSummary, fleet_summary};
use isacov_core::triage::Annotated;
use isacov_core::triage::never_ran::{NeverRan, never_ran};

use super::cache::{Answer, Key};
use super::{Result, Service, View, compute};

impl Service {
    /// Adds the known issues, the vacuous passes and the leaks to a selection. Histograms and kernel lists are
    /// read only where a claim needs them.
    pub(super) async fn annotate(
        &self,
        project: &Project,
        revision: Revision,
        selection: Selection,
        issues: Vec<KnownIssue>,
    ) -> Result<Annotated> {
        let claims = &project.settings.claims;
        let claiming = selection.present().filter(|report| has_claims(report, claims));
        let targets: BTreeSet<_> = claiming.map(|report| &report.envelope().labels).collect();
        let mut headers = selection.headers();
        headers.retain(|header| targets.contains(&header.envelope.labels));
        let evidence = self.histograms(headers).await?;
        let fleet = if claims.iter().any(|claim| matches!(claim.claimed, Claimed::Kernels(_))) {
            Some(self.fleet(project, &selection, None, Basis::History).await?)
        } else {
            None
        };
        let sightings = self.sightings(project, revision, &selection).await?;
        compute(move || {
            let kernels = fleet.map(|fleet| inventory(&fleet)).unwrap_or_default();
            let vacuous = Vacuous::find(&selection, &evidence, &kernels);
            Annotated::new(selection, issues, vacuous, sightings)
        })
        .await
    }

    pub async fn never_ran(&self, view: &View) -> Result<Arc<Vec<NeverRan>>> {
        let make = async {
            let (rows, coverage) = tokio::try_join!(self.rows(view), self.coverage(view))?;
            let selection = view.selection.clone();
            let (mut tests, attempts) = compute(move || {
                let tests = never_ran(&selection, &rows, &coverage.fleet);
                let attempts = tests.iter().map(|test| {
                    let attempt = test.attempt_with_message(&selection)?;
                    Some((attempt.report.header.id, attempt.stored_index()))
                });
                let attempts: Vec<_> = attempts.collect();
                (tests, attempts)
            })
            .await?;
            self.store
                .messages(&attempts, |test, message| tests[test].set_message(message))
                .await?;
            let bytes = 2 * size_of_val(&tests[..]);
            Ok((tests, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::NeverRan), make).await
    }

    pub async fn fleet_summary(&self, view: &View) -> Result<Arc<FleetSummary>> {
        let make = async {
            let (coverage, history) =
                tokio::try_join!(self.coverage(view), self.recent_runs(view))?;
            let selection = view.selection.clone();
            let fleet_summary =
                compute(move || fleet_summary(&selection, &coverage, &history)).await?;
            let bytes = 8192 * fleet_summary.jobs.len() + 4 * view.selection.names.len();
            Ok((fleet_summary, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::FleetSummary), make).await
    }

    /// Loads the histograms of the targets that ran a test.
    pub async fn histograms_for(&self, view: &View, test: NameId) -> Result<EvidenceByReport> {
        let targets: BTreeSet<_> = view
            .selection
            .attempts_at(test)
            .map(|attempt| &attempt.report.envelope().labels)
            .collect();
        let mut headers = view.selection.headers();
        headers.retain(|header| targets.contains(&header.envelope.labels));
        self.histograms(headers).await
    }
}
