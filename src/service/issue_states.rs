//! The states of known issues. They come from the default branch, whatever a view shows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use isacov_core::coverage::Coverage;
use isacov_core::model::{Baseline, KnownIssue, Project};
use isacov_core::triage::issue_state::{IssueStates, State};

use super::cache::{Answer, Key};
use super::view::Cutoff;
use super::{Result, SelectionQuery, Service, View, compute};
use crate::store::StoredRollup;

impl Service {
    pub async fn issue_states<'a>(&self, view: &'a View) -> Result<Vec<(&'a KnownIssue, State)>> {
        let states = self.states_by_id(view).await?;
        Ok(states.of(&view.unfiltered).collect())
    }

    pub(super) async fn states_by_id(&self, view: &View) -> Result<Arc<IssueStates>> {
        if view.unfiltered.known.issues.is_empty() {
            return Ok(Arc::default());
        }
        let latest = self.default_view(&view.project).await?;
        let make = async {
            let (selection, history) =
                (latest.unfiltered.clone(), self.recent_runs(&latest).await?);
            let coverage = self.coverage_for(&latest, &selection.known.issues).await?;
            let bytes = 32 * selection.known.issues.len();
            Ok((
                compute(move || selection.issue_states(&history, coverage.as_deref())).await?,
                bytes,
            ))
        };
        self.cache.get(Key::View(latest.key(), Answer::IssueStates), make).await
    }

    /// Returns the ids of the issues that are stale now, or were at `base`. A commit of the default
    /// branch that breaks a test again makes its old issue active, which must not excuse that commit.
    pub(super) async fn stale_issues(
        &self,
        base: &View,
        coverage: Arc<Coverage>,
    ) -> Result<HashSet<i64>> {
        let now = self.states_by_id(base).await?;
        let mut stale: HashSet<_> = now.stale().collect();
        let is_on_default_branch =
            base.unfiltered.newest().is_some_and(|newest| !newest.position.ahead);
        if is_on_default_branch && !base.unfiltered.known.issues.is_empty() {
            let unfiltered = SelectionQuery { filter: None, ..base.query.clone() };
            let base = self.view(base.project.clone(), unfiltered).await?;
            let history = self.recent_runs(&base).await?;
            let at_base = compute(move || base.unfiltered.issue_states(&history, Some(&coverage)));
            stale.extend(at_base.await?.stale());
        }
        Ok(stale)
    }

    pub(super) async fn baseline(&self, project: &Project, issue: &KnownIssue) -> Result<Baseline> {
        let latest = self.default_view(project).await?;
        let coverage = self.coverage_for(&latest, std::slice::from_ref(issue)).await?;
        Ok(latest.unfiltered.baseline(issue, coverage.as_deref()))
    }

    /// Records which issues are failing or fixed, before the runs that show it leave the history.
    pub(super) async fn update_baselines(&self, project: &Project) -> Result<()> {
        self.baseline_jobs.finish(project.id).await;
        if !self.store.has_known_issues(project.id).await? {
            return Ok(());
        }
        self.update_baselines_from(project, self.stored_rollups(project).await?).await
    }

    /// Like [`Self::update_baselines`], in the background. Views of the project wait for it.
    pub(super) async fn queue_baselines(self: &Arc<Self>, project: &Project) -> Result<()> {
        if !self.store.has_known_issues(project.id).await? {
            return Ok(());
        }
        // The revision pins the reports, but the rollups are about to change.
        let rollups = self.stored_rollups(project).await?;
        let (service, pinned) = (self.clone(), project.clone());
        let job = async move { service.update_baselines_from(&pinned, rollups).await };
        self.baseline_jobs.add(project.id, job).await
    }

    async fn update_baselines_from(
        &self,
        project: &Project,
        rollups: Vec<StoredRollup>,
    ) -> Result<()> {
        let latest = self.view_without_waiting(project.clone(), SelectionQuery::default()).await?;
        let (history, selection) = (self.recent_runs(&latest).await?, latest.unfiltered);
        let coverage = if selection.known.issues.iter().any(|issue| issue.kernel.is_some()) {
            let rollups = self.decode_rollups(project.id, rollups).await?;
            Some(self.judge_at(project, &Cutoff::default(), rollups).await?)
        } else {
            None
        };
        let baselines: HashMap<_, _> = compute(move || {
            let states = selection.issue_states(&history, coverage.as_ref());
            let next = |(issue, state): (&KnownIssue, State)| {
                Some((issue.id, selection.next_baseline(issue, state, coverage.as_ref())?))
            };
            states.of(&selection).filter_map(next).collect()
        })
        .await?;
        if !baselines.is_empty() {
            self.store.set_baselines(project.id, baselines).await?;
        }
        Ok(())
    }

    /// Returns the view's coverage, if one of `issues` needs it.
    async fn coverage_for(
        &self,
        view: &View,
        issues: &[KnownIssue],
    ) -> Result<Option<Arc<Coverage>>> {
        if issues.iter().all(|issue| issue.kernel.is_none()) {
            return Ok(None);
        }
        self.coverage(view).await.map(Some)
    }
}
