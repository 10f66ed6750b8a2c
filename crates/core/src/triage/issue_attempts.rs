//! The attempts within the scope of each known issue.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::Annotated;
use crate::model::{Labels, Outcome, Side};
use crate::results::divergence::targets;
use crate::selection::Attempt;

#[derive(Clone, Default)]
pub(super) struct IssueAttempts<'a> {
    /// The sets of issues that cover its problem attempts, by a number that equal sets share.
    /// Thousands of attempts have a few such sets.
    coverings: BTreeMap<usize, Rc<[usize]>>,
    /// By a report's position, its job and the stored names of its problem attempts.
    problem_tests: BTreeMap<usize, (&'a Labels, RoaringBitmap)>,
    pub has_pass: bool,
    /// Whether a test's values agree, and not only because the jobs that differed have no result.
    pub has_compared_values: bool,
}

impl<'a> IssueAttempts<'a> {
    /// Summarises the attempts for each issue of an unfiltered selection, in one pass over their tests.
    pub fn of_all(selection: &'a Annotated) -> Vec<Self> {
        let known = &selection.known;
        let mut found = vec![Self::default(); known.issues.len()];
        let mut numbers = HashMap::new();
        let all_have_results =
            selection.present().all(|report| report.envelope().outcome == Outcome::Complete);
        let is_in_scope = |issue: usize, it: &Attempt| known.reach[issue].1[it.report.position];

        for (test, issues) in known.tests() {
            let problems = selection.problem_attempts(test);
            for attempt in &problems {
                let covering: Rc<[_]> =
                    known.covering(test, selection.names.name(test), *attempt).collect();
                let next = (numbers.len(), covering.clone());
                let (number, covering) = &*numbers.entry(covering).or_insert(next);
                for issue in issues.iter().filter(|issue| is_in_scope(**issue, attempt)) {
                    found[*issue].coverings.entry(*number).or_insert_with(|| Rc::clone(covering));
                    found[*issue].add_problem_test(*attempt);
                }
            }
            if problems.iter().any(|attempt| attempt.side() == Some(Side::Passing)) {
                continue;
            }
            let ran = || selection.attempts_at(test).filter(|attempt| attempt.side().is_some());
            let passes = ran().filter(is_true_pass).collect_vec();
            let was_compared = LazyCell::new(|| all_have_results && targets(ran()).len() > 1);
            for &issue in issues {
                if passes.iter().any(|pass| is_in_scope(issue, pass)) {
                    found[issue].has_pass = true;
                    found[issue].has_compared_values |= *was_compared;
                }
            }
        }
        found
    }

    fn add_problem_test(&mut self, attempt: Attempt<'a>) {
        let empty = || (&attempt.report.envelope().labels, RoaringBitmap::new());
        let (_, tests) = self.problem_tests.entry(attempt.report.position).or_insert_with(empty);
        tests.insert(attempt.stored_test());
    }

    pub fn has_problem(&self) -> bool {
        !self.coverings.is_empty()
    }

    /// Whether some problem attempt is covered by none of the issues for which `counts` holds.
    pub fn has_problem_beyond(&self, counts: impl Fn(usize) -> bool) -> bool {
        self.coverings.values().any(|issues| !issues.iter().any(|issue| counts(*issue)))
    }

    /// Returns the stored names of the tests that have a problem in `job`.
    pub fn problem_tests_in(&self, job: &Labels) -> RoaringBitmap {
        let of_job = self.problem_tests.values().filter(|(other, _)| *other == job);
        of_job.fold(RoaringBitmap::new(), |all, (_, tests)| all | tests)
    }
}

fn is_true_pass(attempt: &Attempt) -> bool {
    attempt.side() == Some(Side::Passing) && !attempt.report.header.summary.hides_xfail
}
