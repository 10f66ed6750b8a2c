//! The tests of a selection, in the order in which they need attention.

use crate::model::{NameId, Side, Status, string_enum};
use crate::results::divergence::Groups;
use crate::triage::Annotated;

string_enum! {
    pub enum Standing as "standing" {
        Divergent = "divergent",
        /// It fails in the same way wherever it runs, or does not compile.
        Failing = "failing",
        /// Somewhere it passes without running the code that it claims.
        Vacuous = "vacuous",
        /// It passes, but somewhere it is skipped, missing, or was expected to fail.
        Uneven = "uneven",
        Passing = "passing",
        NotRun = "not-run",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub test: NameId,
    pub standing: Standing,
}

/// A summary of all reports' results for one test.
#[derive(Clone, Copy, Default)]
struct TestSummary {
    exists: bool,
    failing: bool,
    passing: bool,
    skipped_or_xpass: bool,
    vacuous: bool,
    fails_to_compile: bool,
    values: u8,
    /// The number of targets that have a result for it.
    targets: u32,
    /// The number of the last target that had one, counted from 1.
    last_target: u32,
}

/// Classifies every test, in one pass over all results. Values are compared only for the tests that
/// have several.
pub fn rows(selection: &Annotated) -> Vec<Row> {
    let mut summaries = vec![TestSummary::default(); selection.names.len()];
    let (mut targets, mut previous_target) = (0, None);
    for report in selection.present() {
        if !report.attempts.tests.is_empty()
            && previous_target.replace(&report.target) != Some(&report.target)
        {
            targets += 1;
        }
        let executed = !report.is_compile_only();
        for (test, status) in report.attempts.iter() {
            let summary = &mut summaries[test as usize];
            let side = status.side();
            summary.exists = true;
            summary.targets +=
                u32::from(std::mem::replace(&mut summary.last_target, targets) != targets);
            summary.failing |= executed && side == Some(Side::Failing);
            summary.passing |= executed && side == Some(Side::Passing);
            summary.fails_to_compile |= !executed && side == Some(Side::Failing);
            summary.skipped_or_xpass |= side.is_none() || status == Status::Xpass;
        }
        for (attempt, _) in selection.vacuous.of(report) {
            summaries[attempt.test() as usize].vacuous = true;
        }
        for index in report.attempts.values.keys() {
            let summary = &mut summaries[report.attempts.tests[*index] as usize];
            summary.values = summary.values.saturating_add(1);
        }
        report.listed.iter().for_each(|test| summaries[*test as usize].exists = true);
    }

    let standing = |test, summary: TestSummary| {
        if (summary.failing && summary.passing)
            || (summary.values > 1 && Groups::of(selection, test).diverges())
        {
            Standing::Divergent
        } else if summary.failing || summary.fails_to_compile {
            Standing::Failing
        } else if summary.vacuous {
            Standing::Vacuous
        } else if !summary.passing {
            Standing::NotRun
        } else if summary.skipped_or_xpass || summary.targets < targets {
            Standing::Uneven
        } else {
            Standing::Passing
        }
    };
    let tests = selection.names.sorted().iter().map(|test| (*test, summaries[*test as usize]));
    let tests = tests.filter(|(_, summary)| summary.exists);
    let mut rows: Vec<_> =
        tests.map(|(test, summary)| Row { test, standing: standing(test, summary) }).collect();
    rows.sort_by_key(|row| row.standing);
    rows
}

/// Splits a test's name into its suite, with the separator that ends it, and the rest.
pub fn split_suite(name: &str) -> (&str, &str) {
    let stem = &name[..name.find(['[', '(', '<']).unwrap_or(name.len())];
    let after = |separator: &str| stem.rfind(separator).map(|start| start + separator.len());
    // In `Suite.Name/parameter` the dot ends the suite, but in `folder/file.test` the slash does.
    let is_path = stem.contains(" :: ")
        || after("/") < after(".") && stem.rsplit('.').next().is_some_and(is_extension);
    let end = if is_path { after("/").max(after(" :: ")) } else { after(".").max(after("::")) };
    name.split_at(end.filter(|end| *end < name.len()).unwrap_or(0))
}

fn is_extension(word: &str) -> bool {
    ["test", "hlsl", "ll", "mlir", "mir", "c", "cpp", "s", "yaml"].contains(&word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suites_end_at_the_last_separator_outside_parameters() {
        for (suite, rest) in [
            ("Feature/Wave/", "sum.test"),
            ("Clang :: ", "a.b.cl"),
            ("Lanes/Width.", "Add/4"),
            ("tests.test_umath.", "test_log[1.5-a/b]"),
            ("simd.avx2::", "floats"),
            ("", "smoke.test"),
        ] {
            assert_eq!(split_suite(&format!("{suite}{rest}")), (suite, rest));
        }
    }
}
