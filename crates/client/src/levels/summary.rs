//! The report that ends a sweep.

use std::process::ExitStatus;

use isacov_core::isa::FeatureSet;
use isacov_core::model::{Counts, Status};
use isacov_core::summary::standalone::Analysis;
use itertools::Itertools;

use super::runner::{Runner, ending};
use crate::report::{Tables, Targets};
use crate::terminal::printable;

/// A level that ran.
pub struct Finished {
    pub name: String,
    pub status: ExitStatus,
    pub counts: Counts,
    pub has_leaks: bool,
}

impl Finished {
    pub fn has_failed(&self) -> bool {
        !self.status.success()
            || self.counts.iter().any(|(status, count)| count > 0 && status <= Status::Fail)
    }
}

/// Describes a sweep. `is_chosen` if it chose its own levels, and ran them all.
pub fn describe(
    runner: &Runner,
    analysis: &Analysis,
    levels: &[Finished],
    is_chosen: bool,
) -> String {
    let endings = levels.iter().map(|level| (level.name.as_str(), ending(level.status)));
    let tables = Tables::new(analysis, Targets::of_sweep(analysis, endings));
    let mut notes = Vec::new();
    if analysis.coverage.kernels.is_empty() && !analysis.coverage.has_jit {
        notes.push("To name the program or library, give --binary.".to_owned());
    }
    if levels.iter().all(|level| level.counts.total() == 0) && levels.len() > 1 {
        notes.push("No test results were found. To compare tests, give --results.".to_owned());
    }
    let failures = levels.iter().map(|level| !level.status.success());
    let by_length = runner.lengths.explain(runner.tried.iter().zip(failures.clone()));
    if !by_length.is_empty() {
        notes.extend(by_length);
    } else if !failures.clone().all_equal() {
        notes.push("`isacov bisect` finds the feature that makes the command fail.".to_owned());
    }
    notes.extend(baseline_note(runner).filter(|_| is_chosen));
    notes.iter().fold(tables.to_string(), |text, note| text + &printable(note) + "\n")
}

fn baseline_note(runner: &Runner) -> Option<String> {
    let is_raised = |scan: &_| !runner.baseline_of(scan).is_subset(&FeatureSet::baseline());
    let scans = runner.reports.scans().filter(|scan| is_raised(scan));
    let binary = &scans.max_by_key(|scan| runner.baseline_of(scan).len())?.binary;
    let range = runner.range();
    let lowest = &range.ladder().last()?.mask;
    Some(format!("Levels below {lowest} were skipped, because of the baseline of {binary}."))
}
