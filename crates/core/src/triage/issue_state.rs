//! Whether each known issue still describes a failure. This is judged on the default branch.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::Annotated;
use super::history::History;
use super::issue_attempts::IssueAttempts;
use super::recovery::{PastFailures, machine_key};
use crate::coverage::Coverage;
use crate::model::{Baseline, FailedTests, KnownIssue, Side, Stage, string_enum};
use crate::results::known::applies;
use crate::selection::PastReport;

string_enum! {
    pub enum State as "state" {
        Active = "active",
        /// What failed has passed.
        Stale = "stale",
        ClosedButFailing = "closed-but-failing",
    }
}

/// The state of each known issue, by its id.
#[derive(Default)]
pub struct IssueStates(HashMap<i64, State>);

impl IssueStates {
    /// Returns the issues of `selection` with their states. One that was recorded since is active.
    pub fn of<'a>(
        &self,
        selection: &'a Annotated,
    ) -> impl Iterator<Item = (&'a KnownIssue, State)> {
        let state = |issue: &KnownIssue| self.0.get(&issue.id).copied().unwrap_or(State::Active);
        selection.known.issues.iter().map(move |issue| (issue, state(issue)))
    }

    pub fn stale(&self) -> impl Iterator<Item = i64> {
        self.0.iter().filter(|(_, state)| **state == State::Stale).map(|(id, _)| *id)
    }
}

impl Annotated {
    /// Judges the known issues on this unfiltered selection. `coverage` may be left out if no issue is
    /// about a kernel.
    pub fn issue_states(&self, history: &History, coverage: Option<&Coverage>) -> IssueStates {
        let issues = &self.known.issues;
        let past_failures = PastFailures::new(self, history);
        let attempts = IssueAttempts::of_all(self);
        // An issue with a failure of its own is active, whatever the others are.
        let has_own_problem =
            |index: &usize| attempts[*index].has_problem_beyond(|it| it != *index);
        let mut active: BTreeSet<_> = (0..issues.len()).filter(has_own_problem).collect();
        let state = |(index, issue): (usize, &KnownIssue)| {
            let attempts = &attempts[index];
            let (is_failing, is_fixed) = match coverage.filter(|_| issue.kernel.is_some()) {
                Some(coverage) => self.code_status(issue, history, kernel_runs(issue, coverage)),
                None if !issue.leaks.is_empty() => {
                    self.code_status(issue, history, Some(!self.has_leak_of(issue)))
                }
                None if attempts.has_problem_beyond(|it| it != index && active.contains(&it)) => {
                    active.insert(index);
                    (true, false)
                }
                None => (
                    attempts.has_problem(),
                    self.is_fixed(index, attempts, history, &past_failures),
                ),
            };
            let state = match (is_fixed, is_failing && issue.is_closed) {
                (true, _) => State::Stale,
                (false, true) => State::ClosedButFailing,
                (false, false) => State::Active,
            };
            (issue.id, state)
        };
        IssueStates(issues.iter().enumerate().map(state).collect())
    }

    /// Returns whether an issue about a kernel or leaks is failing, and whether it is fixed. `is_well`
    /// says whether the kernel runs, or the leaks are gone.
    fn code_status(
        &self,
        issue: &KnownIssue,
        history: &History,
        is_well: Option<bool>,
    ) -> (bool, bool) {
        let is_after_failure = match &issue.baseline {
            None => self.is_after_recording(issue),
            Some(Baseline { stage: Stage::NotSeen, .. }) => self.is_old(issue),
            Some(baseline) => self.has_reached(commit_time(baseline, history)),
        };
        (is_well == Some(false), is_well == Some(true) && is_after_failure)
    }

    /// Whether what failed has passed, for an issue that has no failure of its own now.
    fn is_fixed(
        &self,
        index: usize,
        attempts: &IssueAttempts,
        history: &History,
        past_failures: &PastFailures,
    ) -> bool {
        let (issue, (tests, _)) = (&self.known.issues[index], &self.known.reach[index]);
        let failures = tests.iter().flat_map(|test| {
            // Where the test still fails, another issue accounts for it.
            let failing = self.problem_attempts(*test).into_iter().filter(|attempt| {
                attempt.side() == Some(Side::Failing)
                    && applies(issue.when.as_ref(), attempt.report)
            });
            let failing: BTreeSet<_> = failing.map(|attempt| &attempt.report.target).collect();
            past_failures.of(issue, *test, |target| !failing.contains(target))
        });
        let failures = failures.collect_vec();
        if failures.iter().any(|failure| !failure.has_recovered) {
            return false;
        }
        let Some(baseline) = &issue.baseline else {
            return self.is_after_recording(issue) && (attempts.has_pass || !failures.is_empty());
        };
        let since = commit_time(baseline, history);
        match &baseline.stage {
            Stage::NotSeen => {
                failures.iter().any(|failure| failure.commit_at > since)
                    || (attempts.has_pass && self.is_old(issue))
            }
            Stage::Failing(failed) => {
                let live = failed
                    .iter()
                    .filter(|failed| history.targets.contains_key(&failed.job))
                    .collect_vec();
                let passed = live
                    .iter()
                    .map(|failed| self.passed_since(issue, failed, history, since))
                    .collect_vec();
                let is_accounted_for = |(failed, passed): (&&FailedTests, &RoaringBitmap)| {
                    // Where a test still has a problem, another issue accounts for it.
                    (&failed.tests - passed).is_subset(&attempts.problem_tests_in(&failed.job))
                        && (!failed.is_about_values || attempts.has_compared_values)
                };
                passed.iter().any(|passed| !passed.is_empty())
                    && live.iter().zip(&passed).all(is_accounted_for)
            }
            Stage::Fixed => self.has_reached(since),
        }
    }

    /// Returns those of the failed tests that have passed in the same job, on the same kind of machine.
    fn passed_since(
        &self,
        issue: &KnownIssue,
        failed: &FailedTests,
        history: &History,
        since: i64,
    ) -> RoaringBitmap {
        let targets = self
            .present()
            .filter(|report| report.envelope().labels == failed.job)
            .map(|report| &report.target);
        let targets = targets.unique().collect_vec();
        let counts = |past: &&Arc<PastReport>| {
            let header = &past.report.header;
            header.position.commit.at >= since
                && !header.summary.hides_xfail
                && machine_key(&header.envelope) == failed.machine
                && issue
                    .when
                    .as_ref()
                    .is_none_or(|when| targets.iter().any(|target| past.matches(when, target)))
        };
        let reports = history.targets[&failed.job].reports().filter(counts);
        reports.fold(RoaringBitmap::new(), |all, past| all | past.statuses.on(Side::Passing))
            & &failed.tests
    }

    fn has_reached(&self, commit_time: i64) -> bool {
        self.newest().is_some_and(|newest| newest.position.commit.at >= commit_time)
    }

    /// Without a baseline, only the time tells that a base came after an issue's failure, and not before.
    fn is_after_recording(&self, issue: &KnownIssue) -> bool {
        self.is_latest
            || self.newest().is_some_and(|newest| newest.envelope.started_at > issue.recorded_at)
    }

    /// An issue whose problem never reaches the default branch must not excuse it forever.
    fn is_old(&self, issue: &KnownIssue) -> bool {
        self.settings.stale_days.passed(issue.recorded_at, self.now)
    }
}

/// Whether today's code of an issue's kernel runs. `None` if there is no such kernel.
pub(super) fn kernel_runs(issue: &KnownIssue, coverage: &Coverage) -> Option<bool> {
    let namesakes = coverage.named(&issue.kernel.as_ref()?.name).iter();
    let kernels = namesakes.filter(|kernel| issue.is_about_kernel(kernel.kernel()));
    kernels.map(|kernel| kernel.same_code_ran_in.is_some() || coverage.runs_now(kernel)).min()
}

/// Returns the time of a baseline's commit. Ancestry or a late shard may have moved it since.
fn commit_time(baseline: &Baseline, history: &History) -> i64 {
    let reports = history.targets.values().flat_map(|target| target.reports());
    let mut commits = reports.map(|past| past.report.header.position.commit);
    commits.find(|commit| commit.id == baseline.commit.id).unwrap_or(baseline.commit).at
}
