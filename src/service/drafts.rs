//! Finding what an issue is about, and where it should go.

use isacov_core::coverage::{Coverage, KernelCoverage};
use isacov_core::model::limits::excerpt;
use isacov_core::model::settings::{Tracker, TrackerKind};
use isacov_core::model::{Condition, KernelSelector, KnownIssue, LeakSelector, NameId, Side};
use isacov_core::render::draft::{Draft, DraftInputs};
use isacov_core::results::known::applies;
use isacov_core::triage::first_failure::FirstFailures;
use isacov_core::triage::machine_flakes::MachineFlakes;
use isacov_core::triage::trackers::trackers_for;
use itertools::Itertools;

use super::leaks::no_such_leak;
use super::{Error, Result, SelectionQuery, Service, View};
use crate::tracker::prefill;

/// The subject of an issue, and the condition under which it applies.
#[derive(Clone)]
pub struct Topic {
    pub subject: Subject,
    /// The condition, or `None` for wherever the tests fail.
    pub when: Option<Condition>,
}

#[derive(Clone)]
pub enum Subject {
    Tests(Vec<String>),
    Kernel(KernelSelector),
    Leaks(LeakSelector),
}

/// Finds the one kernel that a request names.
pub fn find_kernel<'a>(
    coverage: &'a Coverage,
    selector: &KernelSelector,
) -> Result<&'a KernelCoverage> {
    let name = excerpt(&selector.name);
    match coverage.find(selector)[..] {
        [kernel] => Ok(kernel),
        [] => Err(Error::NotFound(format!("no kernel is called `{name}`"))),
        _ => Err(Error::Invalid(format!(
            "several kernels are called `{name}`: add `binary` or `arch`"
        ))),
    }
}

impl View {
    pub fn test(&self, name: &str) -> Result<NameId> {
        let missing =
            || Error::NotFound(format!("the selection holds no test `{}`", excerpt(name)));
        self.selection.test(name).ok_or_else(missing)
    }

    /// Returns the tests of a topic that the selection holds.
    pub fn tests_of(&self, topic: &Topic) -> Vec<NameId> {
        let Subject::Tests(names) = &topic.subject else { return Vec::new() };
        names.iter().unique().filter_map(|name| self.selection.test(name)).collect()
    }

    /// Returns the trackers in which an issue could be filed, the likeliest first.
    pub fn trackers(&self, topic: &Topic) -> Vec<Tracker> {
        trackers_for(&self.selection, &self.unfiltered, &self.tests_of(topic), topic.when.as_ref())
    }

    pub fn all_trackers(&self) -> Vec<Tracker> {
        trackers_for(&self.selection, &self.unfiltered, &[], None)
    }

    /// Returns the known issues about the same kernel, leaks or attempts.
    pub fn overlapping_issues(&self, topic: &Topic) -> Vec<&KnownIssue> {
        let (selection, when) = (&self.selection, topic.when.as_ref());
        let of_test = |test: NameId| {
            let mut attempts = selection.problem_attempts(test);
            attempts.retain(|attempt| applies(when, attempt.report));
            selection.known.about(test).filter(move |issue| {
                issue.when.as_ref() == when
                    || attempts.iter().any(|attempt| applies(issue.when.as_ref(), attempt.report))
            })
        };
        let issues: Vec<_> = match &topic.subject {
            Subject::Tests(_) => self.tests_of(topic).into_iter().flat_map(of_test).collect(),
            Subject::Kernel(selector) => {
                let overlaps = |issue: &&KnownIssue| {
                    issue.kernel.as_ref().is_some_and(|known| known.overlaps(selector))
                };
                selection.known.issues.iter().filter(overlaps).collect()
            }
            Subject::Leaks(selector) => {
                selection.find_leaks(selector).into_iter().flat_map(|found| found.issues).collect()
            }
        };
        issues.into_iter().unique_by(|issue| issue.id).collect()
    }

    /// Returns the URLs of those that are closed.
    pub fn closed_issues(&self, topic: &Topic) -> Vec<&str> {
        let closed = self.overlapping_issues(topic).into_iter().filter(|issue| issue.is_closed);
        closed.map(|issue| issue.url.as_str()).unique().collect()
    }
}

impl Service {
    /// Moves a view's filter into the condition of an issue about tests. A known issue has only a
    /// condition, and would otherwise cover failures that the filter had hidden from its author.
    pub async fn absorb_filter(&self, view: &View, topic: Topic) -> Result<(View, Topic)> {
        let (Subject::Tests(_), Some(filter)) = (&topic.subject, view.query.filter.clone()) else {
            return Ok((view.clone(), topic));
        };
        let when = match topic.when {
            Some(when) => when.and(filter),
            None => filter,
        };
        // It is stored as text, and the two together may be more than the parser accepts.
        let when: Condition = when.to_string().parse().map_err(|why| {
            Error::Invalid(format!("`when` and `where` cannot be combined: {why}"))
        })?;
        let query = SelectionQuery { filter: None, ..view.query.clone() };
        Ok((self.view(view.project.clone(), query).await?, Topic { when: Some(when), ..topic }))
    }

    /// Drafts an issue. `link` leads from the issue back to the dashboard.
    pub async fn draft(&self, view: &View, topic: &Topic, link: &str) -> Result<Draft> {
        let mut draft = self.describe_problem(view, topic, link).await?;
        draft.cite(&view.closed_issues(topic));
        Ok(draft)
    }

    async fn describe_problem(
        &self,
        view: &View,
        Topic { subject, when }: &Topic,
        link: &str,
    ) -> Result<Draft> {
        let names = match subject {
            Subject::Tests(names) => names,
            Subject::Leaks(selector) => {
                let leaks = view.selection.find_leaks(selector);
                return Draft::for_leaks(&leaks, link).ok_or_else(|| no_such_leak(selector));
            }
            Subject::Kernel(kernel) => {
                let coverage = self.coverage(view).await?;
                let kernel = find_kernel(&coverage, kernel)?;
                let tables = self.tables_of(view.project.id, kernel).await?;
                return Ok(Draft::for_kernel(&coverage, kernel, &tables, link));
            }
        };
        let (selection, when) = (&view.selection, when.as_ref());
        let tests: Vec<_> = names.iter().unique().map(|name| view.test(name)).try_collect()?;
        let first =
            *tests.first().ok_or_else(|| Error::Invalid("the issue names no test".to_owned()))?;
        let mut failures = selection.problem_attempts(first);
        failures.retain(|attempt| {
            attempt.side() == Some(Side::Failing) && applies(when, attempt.report)
        });
        let note = match failures.first() {
            Some(failure) => Some(self.note(*failure).await?),
            None => None,
        };
        let (explanations, history) =
            (self.explanations(view).await?, self.recent_runs(view).await?);
        let suspects = self.suspects(view, first).await?;
        let all_flakes = MachineFlakes::new(selection, &history);
        let flakes = tests.iter().flat_map(|test| all_flakes.of(*test));
        let flakes = flakes.filter(|flake| flake.fails_under(when)).collect_vec();
        let inputs = DraftInputs {
            flakes: &flakes,
            suspects: &suspects,
            selection,
            explanations: &explanations,
            tests: &tests,
            when,
            onset: FirstFailures::new(&history).onset(&failures, when),
            log: note.as_ref().map(|note| note.message.as_str()).filter(|log| !log.is_empty()),
        };
        Ok(Draft::for_tests(&inputs, link))
    }

    /// Returns a link that opens the tracker's form with the draft in it.
    pub fn prefilled(&self, draft: &Draft, tracker: &Tracker) -> String {
        let template = match &tracker.kind {
            TrackerKind::GitHub { repo } => &self.github.link_template(repo),
            TrackerKind::Link { url } => url,
        };
        draft.prefilled(|title, body| prefill(template, title, body))
    }

    pub fn can_file_issues(&self) -> bool {
        self.github.has_token()
    }

    /// Returns whether the server itself can file in this tracker.
    pub fn can_file(&self, tracker: &Tracker) -> bool {
        matches!(&tracker.kind, TrackerKind::GitHub { repo } if self.github.check_allowed(repo).is_ok())
    }
}
