//! Which attempts known issues cover.

use std::collections::HashMap;

use itertools::Itertools;

use crate::model::{Condition, KnownIssue, NameId, Value};
use crate::results::difference::Comparable;
use crate::selection::{Attempt, SelectedReport, Selection};

/// A project's known issues, indexed for one selection.
#[derive(Default)]
pub struct KnownIssues {
    pub issues: Vec<KnownIssue>,
    /// For each issue, its tests, and whether its condition matches each report.
    pub(crate) reach: Vec<(Vec<NameId>, Vec<bool>)>,
    by_test: HashMap<NameId, Vec<usize>>,
}

impl KnownIssues {
    pub fn new(issues: Vec<KnownIssue>, selection: &Selection) -> Self {
        let Selection { reports, names, .. } = selection;
        let reach_of = |issue: &KnownIssue| {
            let tests = names.matching(&issue.tests);
            let matches_report =
                reports.iter().map(|report| applies(issue.when.as_ref(), report)).collect();
            (tests, matches_report)
        };
        let reach = issues.iter().map(reach_of).collect();
        Self::indexed(issues, reach)
    }

    fn indexed(issues: Vec<KnownIssue>, reach: Vec<(Vec<NameId>, Vec<bool>)>) -> Self {
        let pairs = reach
            .iter()
            .enumerate()
            .flat_map(|(issue, (tests, _))| tests.iter().map(move |test| (*test, issue)));
        Self { by_test: pairs.into_group_map(), issues, reach }
    }

    /// Returns a copy in which only some issues cover anything.
    pub(crate) fn keeping(&self, keep: impl Fn(&KnownIssue) -> bool) -> Self {
        let kept = self.issues.iter().zip(&self.reach).filter(|(issue, _)| keep(issue));
        let (issues, reach) = kept.map(|(issue, reach)| (issue.clone(), reach.clone())).unzip();
        Self::indexed(issues, reach)
    }

    /// Returns the issues about `test`, whatever their condition and values.
    pub fn about(&self, test: NameId) -> impl Iterator<Item = &KnownIssue> {
        self.by_test.get(&test).into_iter().flatten().map(|issue| &self.issues[*issue])
    }

    /// Returns each test that issues are about, in order, with the indices of those issues.
    pub(crate) fn tests(&self) -> impl Iterator<Item = (NameId, &[usize])> {
        let tests = self.by_test.iter().map(|(test, issues)| (*test, &issues[..]));
        tests.sorted_by_key(|(test, _)| *test)
    }

    /// Returns, in order, the indices of the issues that cover an attempt at `test`, whose name is `name`.
    pub(crate) fn covering(
        &self,
        test: NameId,
        name: &str,
        attempt: Attempt,
    ) -> impl Iterator<Item = usize> {
        let covers = move |issue: &usize| {
            let (_, matches_report) = &self.reach[*issue];
            matches_report[attempt.report.position]
                && covers_value(&self.issues[*issue], name, attempt)
        };
        self.by_test.get(&test).into_iter().flatten().copied().filter(covers)
    }
}

pub fn applies(when: Option<&Condition>, report: &SelectedReport) -> bool {
    when.is_none_or(|when| when.matches(&report.dimensions))
}

/// Whether an issue covers the value that an attempt observed. If the issue recorded no values for
/// the test, because the test had no problem then, it covers any.
fn covers_value(issue: &KnownIssue, test: &str, attempt: Attempt) -> bool {
    let observed = attempt.observed();
    // Most values are spelt as they were recorded, which is much cheaper to check.
    let is_spelt_alike = |seen: &Option<Value>| seen.as_ref() == observed;
    let is_equal = |seen: &Option<Value>| {
        seen.as_ref().zip(observed).is_some_and(|(seen, observed)| {
            Comparable::new(&[seen, observed]).difference(&[0, 1]).is_none()
        })
    };
    let has_seen = |seen: &Vec<_>| seen.iter().any(is_spelt_alike) || seen.iter().any(is_equal);
    issue.any_value || issue.seen.get(test).is_none_or(has_seen)
}
