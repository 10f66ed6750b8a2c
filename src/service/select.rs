//! Loading the reports that a view shows.

use std::sync::Arc;

use isacov_core::model::{Attempts, Header, KnownIssue, Project};
use isacov_core::results::known::applies;
use isacov_core::selection::{Presence, SelectedReport, Selection};
use isacov_core::summary::overview::Overview;
use isacov_core::triage::Annotated;
use isacov_core::triage::rows::{Row, rows};
use jiff::Timestamp;

use super::cache::{Answer, Key};
use super::plan::Plan;
use super::view::ViewKey;
use super::{Result, SelectionQuery, Service, View, compute};

struct Selected {
    annotated: Annotated,
    /// See [`ViewKey::stored_names`].
    stored_names: usize,
}

impl Service {
    pub async fn view(&self, project: Project, query: SelectionQuery) -> Result<View> {
        self.baseline_jobs.finish(project.id).await;
        self.view_without_waiting(project, query).await
    }

    /// Returns the view of the default branch's newest runs.
    pub async fn default_view(&self, project: &Project) -> Result<View> {
        self.view(project.clone(), SelectionQuery::default()).await
    }

    /// Like [`Self::view`], although an earlier upload may have yet to update the known issues.
    pub(super) async fn view_without_waiting(
        &self,
        project: Project,
        mut query: SelectionQuery,
    ) -> Result<View> {
        query.revision = query.revision.filter(|revision| *revision < project.revision);
        let plan = self.plan(&project, &query).await?;
        let selected =
            self.cache.get(Key::Selection(plan.key.clone()), self.select(&project, &plan)).await?;
        let unfiltered = Arc::new(selected.annotated.at(plan.now));
        let selection = unfiltered.filtered(|report| applies(query.filter.as_ref(), report));
        let is_old =
            |issue: &&KnownIssue| project.settings.stale_days.passed(issue.recorded_at, plan.now);
        let key = ViewKey {
            selection: plan.key.clone(),
            filter: query.filter.clone(),
            stored_names: selected.stored_names,
            old_issues: unfiltered.known.issues.iter().filter(is_old).count(),
        };
        let (revision, viewed_at) = (plan.revision, Timestamp::now());
        Ok(View { project, query, revision, selection, unfiltered, viewed_at, key })
    }

    pub async fn rows(&self, view: &View) -> Result<Arc<Vec<Row>>> {
        let make = async {
            let selection = view.selection.clone();
            let rows = compute(move || rows(&selection)).await?;
            let bytes = size_of_val(&rows[..]);
            Ok((rows, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::Rows), make).await
    }

    pub async fn overview(&self, view: &View) -> Result<Arc<Overview>> {
        let make = async {
            let (selection, rows) = (view.selection.clone(), self.rows(view).await?);
            let overview = compute(move || Overview::new(&selection, &rows)).await?;
            let bytes = overview.suites.len() * (200 + 12 * view.unfiltered.reports.len());
            Ok((overview, bytes))
        };
        self.cache.get(Key::View(view.key(), Answer::Overview), make).await
    }

    async fn select(&self, project: &Project, plan: &Plan) -> Result<(Selected, usize)> {
        let &Plan { revision, now, is_latest, .. } = plan;
        let mut reports = Vec::<SelectedReport>::new();
        for (header, presence) in &plan.reports {
            let neighbour = reports.iter().map(|it| &*it.attempts).rfind(|it| !it.tests.is_empty());
            let attempts = match presence {
                Presence::Absent => Arc::default(),
                _ => self.attempts(header, neighbour).await?,
            };
            reports.push(SelectedReport::new(header.clone(), attempts, *presence));
        }

        let names = self.store.names(project.id).await?;
        let stored_names = names.len();
        let shared_bytes =
            reports.iter().map(|report| approximate_bytes(&report.attempts)).sum::<usize>();
        let renaming_bytes = if project.settings.name_patterns.is_empty() {
            0
        } else {
            let attempt_count: usize =
                reports.iter().map(|report| report.attempts.tests.len()).sum();
            shared_bytes + 16 * attempt_count + 64 * names.len()
        };
        let bytes =
            4096 * reports.len() + renaming_bytes + plan.key.query.chargeable_bytes(shared_bytes);
        let (settings, issues) =
            (Arc::new(project.settings.clone()), self.store.known_issues(project.id).await?);
        let selection = compute(move || Selection::new(reports, names, settings, now)).await?;
        let selection = Selection { is_latest, ..selection };
        let annotated = self.annotate(project, revision, selection, issues).await?;
        let bytes = bytes + 512 * annotated.sighting_count();
        Ok((Selected { annotated, stored_names }, bytes))
    }

    /// Loads a report's attempts. Most jobs run the same tests as their `neighbour`, and then share
    /// its list of tests in memory.
    pub(super) async fn attempts(
        &self,
        header: &Header,
        neighbour: Option<&Attempts>,
    ) -> Result<Arc<Attempts>> {
        if header.expired {
            return Ok(Arc::default());
        }
        let report = header.id;
        let make = async {
            let mut attempts = self.store.attempts(report).await?;
            if let Some(neighbour) = neighbour.filter(|neighbour| neighbour.tests == attempts.tests)
            {
                attempts.tests = neighbour.tests.clone();
            }
            let bytes = approximate_bytes(&attempts);
            Ok((attempts, bytes))
        };
        self.cache.get(Key::Attempts(report), make).await
    }
}

fn approximate_bytes(attempts: &Attempts) -> usize {
    let values =
        attempts.values.values().flat_map(|values| values.observed.iter().chain(&values.expected));
    attempts.statuses.len()
        + size_of_val(&*attempts.tests) / Arc::strong_count(&attempts.tests)
        + 4 * attempts.listed.len()
        + values.map(|value| 128 + 16 * value.len()).sum::<usize>()
}
