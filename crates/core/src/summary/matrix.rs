//! The matrix of results, with a row per test and columns along any dimensions.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::coverage::vacuous::VacuousReason;
use crate::model::{Counts, Labels, Mode, NameId, Outcome, Side, Status, Value, written_as};
use crate::results::divergence::Groups;
use crate::selection::{Attempt, Presence, SelectedReport};
use crate::triage::Annotated;

pub struct Matrix<'a> {
    selection: &'a Annotated,
    /// The dimensions of the column headers, outermost first.
    pub axes: Vec<String>,
    pub columns: Vec<Column<'a>>,
}

pub struct Column<'a> {
    /// The column's value on each axis for which it has one.
    pub labels: Labels,
    pub reports: Vec<&'a SelectedReport>,
}

pub struct Cell<'a> {
    pub status: CellStatus,
    pub counts: Counts,
    pub observed: Option<&'a Value>,
    /// See [`Attempt::other_operand`].
    pub other_operand: Option<&'a Value>,
    /// The different values that are worth showing, each with its number. Equal values in a row have
    /// the same number.
    pub values: Vec<(usize, &'a Value)>,
    /// The URLs of the known issues that cover it.
    pub known: Vec<&'a str>,
    /// The reasons why passes in the cell are vacuous.
    pub vacuous: Vec<&'a VacuousReason>,
    /// Whether the test ran, and only under an emulator.
    pub is_emulated: bool,
}

/// The status of a cell, which is the first of these variants that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CellStatus {
    /// The worst of the cell's attempts.
    Worst(Status),
    Compiled,
    BuildError,
    Missing,
}

impl<'a> Matrix<'a> {
    /// Builds a column for each combination of values on `axes`, or for each target if `axes` is
    /// empty.
    pub fn new(selection: &'a Annotated, axes: &[String]) -> Self {
        let reports = selection.reports.iter().map(AsRef::as_ref);
        let reports: Vec<&SelectedReport> = reports
            .filter(|report: &&SelectedReport| report.presence != Presence::OtherJob)
            .collect();
        let by_target = axes.is_empty();
        let axes: Vec<_> = if by_target {
            // Labels with few values go outermost, so that headers nest well.
            let distinct_values = |key: &&String| {
                reports.iter().map(|report| report.target.get(*key)).unique().count()
            };
            reports
                .iter()
                .flat_map(|report| report.target.keys())
                .sorted()
                .dedup()
                .sorted_by_cached_key(distinct_values)
                .cloned()
                .collect()
        } else {
            axes.iter().unique().cloned().collect()
        };
        let mut columns = BTreeMap::<_, Vec<_>>::new();
        for report in reports {
            let source = if by_target { &report.target } else { &report.dimensions.values };
            columns
                .entry(axes.iter().map(|axis| source.get(axis)).collect_vec())
                .or_default()
                .push(report);
        }
        let columns = columns.into_iter().map(|(values, reports)| {
            let labels = axes.iter().zip(values).filter_map(|(axis, value)| Some((axis, value?)));
            Column { labels: labels.collect(), reports }
        });
        Self { selection, columns: columns.collect(), axes }
    }

    pub fn name(&self, test: NameId) -> &'a str {
        self.selection.names.name(test)
    }

    pub fn cells(&self, test: NameId) -> Vec<Cell<'a>> {
        let mut cells: Vec<_> =
            self.columns.iter().map(|column| column.cell(self.selection, test)).collect();
        if cells.iter().any(|cell| cell.observed.is_some()) {
            let groups = Groups::of(self.selection, test);
            let (numbers, diverges) = (groups.value_numbers(), groups.diverges());
            let cells = cells.iter_mut().zip(&self.columns);
            for (cell, column) in cells.filter(|(cell, _)| diverges || cell.status.is_failing()) {
                let values = column.attempts_with_values(test).filter_map(Attempt::observed);
                let numbered = values.filter_map(|value| Some((*numbers.get(value)?, value)));
                cell.values = numbered.sorted_by_key(|(number, _)| *number).collect();
                cell.values.dedup_by_key(|(number, _)| *number);
            }
        }
        if self.selection.known.about(test).next().is_some() {
            let problem_attempts = self.selection.problem_attempts(test).into_iter();
            let by_report = problem_attempts.into_group_map_by(|attempt| attempt.report.position);
            for (cell, column) in cells.iter_mut().zip(&self.columns) {
                let in_column =
                    column.reports.iter().filter_map(|it| by_report.get(&it.position)).flatten();
                let issues_per_attempt: Vec<_> = in_column
                    .map(|attempt| self.selection.issues_covering(test, *attempt))
                    .collect();
                // One new failure among known ones must not be hidden.
                if issues_per_attempt.iter().all(|issues| !issues.is_empty()) {
                    cell.known = issues_per_attempt
                        .into_iter()
                        .flatten()
                        .map(|issue| issue.url.as_str())
                        .unique()
                        .collect();
                }
            }
        }
        cells
    }
}

impl<'a> Column<'a> {
    fn cell(&self, selection: &'a Annotated, test: NameId) -> Cell<'a> {
        let attempts = || self.reports.iter().flat_map(|report| report.attempts_at(test));
        let status = CellStatus::of(
            self.reports
                .iter()
                .map(|report| (*report, report.attempts_at(test).map(Attempt::status))),
        );
        let shown = self.attempts_with_values(test).min_by_key(|attempt| attempt.status());
        Cell {
            status,
            counts: attempts().map(Attempt::status).collect(),
            observed: shown.and_then(Attempt::observed),
            other_operand: shown.and_then(Attempt::other_operand),
            values: Vec::new(),
            known: Vec::new(),
            vacuous: attempts()
                .filter_map(|attempt| selection.vacuous.vacuous_reason(attempt))
                .sorted()
                .dedup()
                .collect(),
            is_emulated: attempts()
                .filter(|attempt| attempt.side().is_some())
                .map(|attempt| attempt.report.envelope().mode)
                .all_equal_value()
                .is_ok_and(|mode| mode == Mode::Emulated),
        }
    }

    /// Returns those on the cell's worst side, since a crash must not show the value of a pass.
    fn attempts_with_values(&self, test: NameId) -> impl Iterator<Item = Attempt<'a>> {
        let attempts = move || self.reports.iter().flat_map(move |report| report.attempts_at(test));
        let side = attempts().map(Attempt::status).min().and_then(Status::side);
        attempts().filter(move |attempt| {
            side.is_some() && attempt.side() == side && attempt.observed().is_some()
        })
    }

    pub fn present(&self) -> impl Iterator<Item = &'a SelectedReport> {
        self.reports.iter().copied().filter(|report| report.presence != Presence::Absent)
    }

    /// Returns the outcomes of the column's jobs that ended early.
    pub fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        self.present()
            .map(|report| report.envelope().outcome)
            .filter(|outcome| *outcome != Outcome::Complete)
    }

    /// Counts the column's results over all tests, whichever rows are shown.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        counts.extend(self.reports.iter().flat_map(|report| report.counts.iter()));
        counts
    }
}

impl CellStatus {
    /// Combines reports, each paired with the statuses of its attempts at one test.
    pub fn of<'a>(
        reports: impl IntoIterator<Item = (&'a SelectedReport, impl Iterator<Item = Status>)>,
    ) -> Self {
        let of_report = |(report, statuses): (&SelectedReport, _)| {
            let is_broken = report.presence != Presence::Absent
                && report.envelope().outcome == Outcome::BuildError;
            let of_attempt = |status: Status| match status.side() {
                Some(Side::Passing) if report.is_compile_only() => Self::Compiled,
                _ => Self::Worst(status),
            };
            Iterator::map(statuses, of_attempt).min().or(is_broken.then_some(Self::BuildError))
        };
        reports.into_iter().filter_map(of_report).min().unwrap_or(Self::Missing)
    }

    /// Returns the symbol that a cell shows, so that no status is conveyed by colour alone.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Worst(Status::Pass) => "✓",
            Self::Worst(Status::Fail) => "✗",
            Self::Worst(Status::Unsupported) => "n/a",
            Self::BuildError => "build ✗",
            other => other.as_str(),
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Worst(status) => status.as_str(),
            Self::Compiled => "compiled",
            Self::BuildError => "build-error",
            Self::Missing => "missing",
        }
    }

    pub fn is_failing(self) -> bool {
        matches!(self, Self::Worst(status) if status.side() == Some(Side::Failing))
    }
}

impl Serialize for CellStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

written_as!(String: CellStatus);

impl fmt::Display for CellStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Cell<'_> {
    /// Returns the counts by status, such as `2 fail, 2 pass`, if the attempts differ.
    pub fn mixed(&self) -> Option<String> {
        (self.counts.iter().count() > 1).then(|| self.counts.to_string())
    }

    /// Describes the status in a few words, for text output.
    pub fn describe(&self) -> String {
        let mixed = self.mixed().map(|counts| format!(" ({counts})")).unwrap_or_default();
        let vacuous = if self.vacuous.is_empty() { "" } else { " (vacuous)" };
        format!("{}{mixed}{vacuous}", self.status)
    }
}
