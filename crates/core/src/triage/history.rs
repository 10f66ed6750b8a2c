//! Each target's last runs, under the names that its tests were uploaded with.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::flake_pattern;
use super::flake_pattern::FlakyTest;
use crate::model::{Condition, Header, Labels, NameId, Names, Settings, Side, Statuses};
use crate::selection::{PastReport, Selection};

/// The number of runs that a target's history keeps.
pub const MAX_RUNS: usize = 30;

pub struct History {
    pub targets: BTreeMap<Labels, Arc<TargetHistory>>,
    filter: Option<Condition>,
    names: Arc<Names>,
    settings: Arc<Settings>,
}

/// One target's recent runs. It depends on nothing else, so another target's upload does not change
/// it.
pub struct TargetHistory {
    /// The runs, oldest first, each with its shards and retries.
    pub runs: Vec<Vec<Arc<PastReport>>>,
    /// The flaky tests, sorted by id.
    pub flaky_tests: Vec<FlakyTest>,
}

impl TargetHistory {
    pub fn new(mut reports: Vec<(Header, Statuses)>) -> Self {
        reports.sort_by(|(a, _), (b, _)| a.report_ref().compare(&b.report_ref()));
        let past =
            |(position, (header, statuses))| Arc::new(PastReport::new(position, header, statuses));
        Self::of(&reports.into_iter().enumerate().map(past).collect_vec())
    }

    fn of(reports: &[Arc<PastReport>]) -> Self {
        let runs = reports
            .chunk_by(|a, b| a.report.header.position.compare(b.report.header.position).is_eq());
        let runs = runs.map(<[_]>::to_vec).tail(MAX_RUNS).collect_vec();
        Self { flaky_tests: flake_pattern::flaky_tests(&runs), runs }
    }

    pub fn reports(&self) -> impl Iterator<Item = &Arc<PastReport>> {
        self.runs.iter().flatten()
    }

    pub fn flaky_test(&self, test: NameId) -> Option<&FlakyTest> {
        self.flaky_tests
            .binary_search_by_key(&test, |flaky_test| flaky_test.test)
            .ok()
            .map(|index| &self.flaky_tests[index])
    }
}

impl History {
    /// Keeps the reports of `targets` that match `filter`. `unfiltered` is the selection without
    /// that filter.
    pub fn new(
        mut targets: BTreeMap<Labels, Arc<TargetHistory>>,
        unfiltered: &Selection,
        filter: Option<Condition>,
    ) -> Self {
        if let Some(filter) = &filter {
            for (job, target_history) in &mut targets {
                let targets = unfiltered
                    .present()
                    .filter(|report| report.envelope().labels == *job)
                    .map(|report| &report.target)
                    .unique()
                    .collect_vec();
                let is_kept = |past: &&Arc<PastReport>| {
                    targets.iter().any(|target| past.matches(filter, target))
                };
                let kept = target_history.reports().filter(is_kept).cloned().collect_vec();
                if kept.len() < target_history.reports().count() {
                    *target_history = Arc::new(TargetHistory::of(&kept));
                }
            }
        }
        Self {
            targets,
            filter,
            names: unfiltered.names.clone(),
            settings: unfiltered.settings.clone(),
        }
    }

    /// Counts the failures under `when` of those `tests` that are flaky, in the runs before
    /// `selection`.
    pub fn earlier_failures(
        &self,
        selection: &Selection,
        tests: &[NameId],
        when: Option<&Condition>,
    ) -> usize {
        let names: HashSet<_> = tests.iter().map(|test| selection.names.name(*test)).collect();
        let selected: HashSet<_> = selection.present().map(|report| report.header.id).collect();
        let mut count = 0;
        for (job, target_history) in &self.targets {
            let job = Arc::new(job.clone());
            for flaky in &target_history.flaky_tests {
                let shown = self.shown_as(&job, target_history, flaky.test);
                let Some((_, target)) = shown.filter(|(name, _)| names.contains(&**name)) else {
                    continue;
                };
                let failures = target_history.reports().filter(|past| {
                    !selected.contains(&past.report.header.id)
                        && past.sides(flaky.test).any(|side| side == Side::Failing)
                        && when.is_none_or(|when| past.matches(when, &target))
                });
                count += failures.count();
            }
        }
        count
    }

    /// Returns the name and the target under which a view shows a job's test, or `None` if it is
    /// filtered out.
    pub fn shown_as(
        &self,
        job: &Arc<Labels>,
        target_history: &TargetHistory,
        test: NameId,
    ) -> Option<(Arc<str>, Arc<Labels>)> {
        if self.settings.name_patterns.is_empty() {
            return Some((self.names.shared(test), job.clone()));
        }
        let (mut name, mut target) = (self.names.name(test).to_owned(), (**job).clone());
        self.settings
            .name_patterns
            .iter()
            .for_each(|pattern| pattern.apply(&mut name, &mut target));
        let is_shown = self.filter.as_ref().is_none_or(|filter| {
            target_history.reports().any(|past| past.matches(filter, &target))
        });
        is_shown.then(|| (name.into(), target.into()))
    }
}
