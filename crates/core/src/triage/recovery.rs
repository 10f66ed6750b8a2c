//! Whether the tests of a known issue have passed since they last failed.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::Annotated;
use super::history::{History, TargetHistory};
use crate::model::{Envelope, KnownIssue, Labels, NameId, Side, digest_json};
use crate::selection::PastReport;

/// A test that failed on and off has recovered after this many runs without a failure.
const MIN_PASSES_OF_FLAKE: usize = 10;

/// The tests of known issues that failed in a target's recent runs.
pub(super) struct PastFailures<'a>(HashMap<NameId, Vec<FailedTest<'a>>>);

struct FailedTest<'a> {
    /// The job's labels, and those taken from the test's name.
    target: Arc<Labels>,
    stored_test: NameId,
    history: &'a TargetHistory,
    /// The [`machine_key`] of each report of `history`, by its position.
    machines: Rc<HashMap<usize, String>>,
}

/// The failures of one test on one kind of machine, under an issue's condition.
pub(super) struct Failure {
    /// The time of the last failing commit.
    pub commit_at: i64,
    pub has_recovered: bool,
}

/// What one run gave for a test, on one kind of machine.
#[derive(Clone, Copy)]
struct RunResult {
    commit_at: i64,
    has_failed: bool,
    has_passed: bool,
}

impl<'a> PastFailures<'a> {
    pub fn new(selection: &Annotated, history: &'a History) -> Self {
        let of_job = |(job, target_history): (&'a Labels, &'a Arc<TargetHistory>)| {
            let reports = target_history.reports();
            let failed = reports
                .fold(RoaringBitmap::new(), |all, past| all | past.statuses.on(Side::Failing));
            let shared_job = Arc::new(job.clone());
            let machine = |past: &Arc<PastReport>| {
                (past.report.position, machine_key(past.report.envelope()))
            };
            let machines =
                LazyCell::new(move || Rc::new(target_history.reports().map(machine).collect()));
            failed.into_iter().filter_map(move |stored_test| {
                let (name, target) = history.shown_as(&shared_job, target_history, stored_test)?;
                let test = selection.names.id(&name)?;
                selection.known.about(test).next()?;
                let machines = Rc::clone(&machines);
                Some((test, FailedTest { target, stored_test, history: target_history, machines }))
            })
        };
        Self(history.targets.iter().flat_map(of_job).into_group_map())
    }

    /// Returns the failures of `test` under the condition of `issue`, on the targets that `keep` accepts.
    pub fn of(
        &self,
        issue: &KnownIssue,
        test: NameId,
        keep: impl Fn(&Labels) -> bool,
    ) -> Vec<Failure> {
        let failed = self.0.get(&test).into_iter().flatten().filter(|failed| keep(&failed.target));
        let by_machine = failed.flat_map(|failed| {
            failed.results_by_machine(issue).into_values().filter_map(|results| failure(&results))
        });
        by_machine.collect()
    }
}

impl FailedTest<'_> {
    fn results_by_machine(&self, issue: &KnownIssue) -> BTreeMap<&str, Vec<RunResult>> {
        let mut by_machine = BTreeMap::<_, Vec<_>>::new();
        for run in &self.history.runs {
            let mut in_run = BTreeMap::new();
            for past in run {
                let header = &past.report.header;
                if issue.when.as_ref().is_some_and(|when| !past.matches(when, &self.target)) {
                    continue;
                }
                for side in past.sides(self.stored_test) {
                    let commit_at = header.position.commit.at;
                    let empty = RunResult { commit_at, has_failed: false, has_passed: false };
                    let result = in_run
                        .entry(self.machines[&past.report.position].as_str())
                        .or_insert(empty);
                    result.has_failed |= side == Side::Failing;
                    result.has_passed |= side == Side::Passing && !header.summary.hides_xfail;
                }
            }
            for (machine, result) in in_run {
                if result.has_failed || result.has_passed {
                    by_machine.entry(machine).or_default().push(result);
                }
            }
        }
        by_machine
    }
}

/// Identifies a kind of machine. In a mixed pool, a pass on one says nothing of a failure on another.
/// Known issues store this.
pub(super) fn machine_key(Envelope { machine, mode, .. }: &Envelope) -> String {
    let features = machine.effective().map(|features| features.to_string());
    digest_json(&(mode.as_str(), &machine.cpu, features, machine.vector_bits()))
}

fn failure(results: &[RunResult]) -> Option<Failure> {
    let first = results.iter().position(|result| result.has_failed)?;
    let last = results.iter().rposition(|result| result.has_failed)?;
    let is_flaky = results[first..=last].iter().any(|result| result.has_passed);
    let passes = results.len() - 1 - last;
    let has_recovered = passes >= if is_flaky { MIN_PASSES_OF_FLAKE } else { 1 };
    Some(Failure { commit_at: results[last].commit_at, has_recovered })
}
