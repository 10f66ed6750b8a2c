//! Tests that fail on some machines of a mixed pool. Only a target's history shows why, since a
//! selection holds just the machine that its newest run drew.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::Annotated;
use super::flake_pattern::{FlakeCause, FlakePattern, MachineCause};
use super::history::{History, TargetHistory};
use crate::model::{Condition, Labels, NameId, Side, Status};
use crate::results::known::applies;
use crate::selection::{Attempt, PastReport, Selection};

/// One test on one target, whose failures a condition on the machine explains.
pub struct MachineFlake<'a> {
    pub test: NameId,
    pub target: Arc<Labels>,
    pub cause: &'a MachineCause,
    pub pattern: &'a Arc<FlakePattern>,
    history: &'a TargetHistory,
    stored_test: NameId,
}

/// The machine flakes that are not fixed, of the tests that a selection holds.
pub struct MachineFlakes<'a>(BTreeMap<NameId, Vec<MachineFlake<'a>>>);

impl<'a> MachineFlakes<'a> {
    pub fn new(selection: &Selection, history: &'a History) -> Self {
        let mut by_test = BTreeMap::<_, Vec<_>>::new();
        for (job, target_history) in &history.targets {
            let job = Arc::new(job.clone());
            for flaky in &target_history.flaky_tests {
                if let FlakeCause::Machine(cause) = &flaky.pattern.latest.cause
                    && flaky.pattern.latest.fixed_at.is_none()
                    && let Some((name, target)) = history.shown_as(&job, target_history, flaky.test)
                    && let Some(test) = selection.test(&name)
                {
                    by_test.entry(test).or_default().push(MachineFlake {
                        test,
                        target,
                        cause,
                        pattern: &flaky.pattern,
                        history: target_history,
                        stored_test: flaky.test,
                    });
                }
            }
        }
        Self(by_test)
    }

    pub fn tests(&self) -> impl Iterator<Item = NameId> {
        self.0.keys().copied()
    }

    pub fn of(&self, test: NameId) -> &[MachineFlake<'a>] {
        self.0.get(&test).map_or(&[], Vec::as_slice)
    }

    /// Whether the flakes of `test` explain all of `attempts`, which then need no other cause.
    pub fn explain(&self, test: NameId, attempts: &[Attempt]) -> bool {
        attempts.iter().all(|attempt| self.of(test).iter().any(|flake| flake.explains(*attempt)))
    }

    /// Groups the flakes of `test` by their condition.
    pub fn by_condition(&self, test: NameId) -> Vec<Vec<&MachineFlake<'a>>> {
        let flakes = self.of(test);
        let with = |when| flakes.iter().filter(|flake| &flake.cause.when == when).collect();
        flakes.iter().map(|flake| &flake.cause.when).unique().map(with).collect()
    }
}

impl<'a> MachineFlake<'a> {
    pub fn explains(&self, attempt: Attempt) -> bool {
        attempt.side() == Some(Side::Failing)
            && attempt.report.target == *self.target
            && applies(Some(&self.cause.when), attempt.report)
    }

    /// Returns the reports in which the test passed or failed, oldest first, each with its worst
    /// result.
    pub fn results(&self) -> impl Iterator<Item = (&'a PastReport, Side)> {
        let test = self.stored_test;
        self.history.reports().filter_map(move |past| Some((&**past, past.sides(test).min()?)))
    }

    fn failures(&self) -> impl Iterator<Item = &'a PastReport> {
        let failures = self.results().filter(|(_, side)| *side == Side::Failing);
        failures.map(|(past, _)| past).filter(|past| past.matches(&self.cause.when, &self.target))
    }

    /// Whether an issue under `when` would be about any of its failures.
    pub fn fails_under(&self, when: Option<&Condition>) -> bool {
        self.failures().any(|past| when.is_none_or(|when| past.matches(when, &self.target)))
    }

    /// Whether its latest failure was an `xfail`.
    pub fn is_expected(&self) -> bool {
        let is_xfail = |status| status == Status::Xfail;
        self.failures().last().is_some_and(|past| past.statuses.of(self.stored_test).any(is_xfail))
    }

    /// Returns the URLs of the open issues whose condition matches all its failures. The values of
    /// earlier runs are not compared.
    pub fn known<'s>(&self, selection: &'s Annotated) -> Vec<&'s str> {
        let matches_all =
            |when: &Condition| self.failures().all(|past| past.matches(when, &self.target));
        let issues = selection.known.about(self.test).filter(|issue| !issue.is_closed);
        let issues = issues.filter(|issue| issue.when.as_ref().is_none_or(matches_all));
        issues.map(|issue| issue.url.as_str()).collect()
    }
}
