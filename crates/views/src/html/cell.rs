//! One cell of a matrix of tests against targets.

use std::fmt;

use askama::Template;
use isacov_core::model::Status;
use isacov_core::results::divergence::letter;
use isacov_core::summary::matrix::{Cell, CellStatus};
use itertools::Itertools;

use crate::site::Link;

const MAX_LANES: usize = 8;
const MAX_VALUES: usize = 3;
/// The style sheet has this many tints for values.
pub(super) const TINTS: usize = 6;

pub struct CellView {
    pub status: CellStatus,
    pub values: Vec<CellValue>,
    /// The number of values that do not fit.
    pub other_values: usize,
    /// The counts by status, such as `1 fail, 2 pass`, if the attempts differ.
    pub mixed: Option<String>,
    /// Only cells that need attention are links, which keeps the page small and the tab order short.
    pub is_linked: bool,
    pub known: Vec<Link>,
    /// The reasons why passes in the cell are vacuous.
    pub vacuous: Option<String>,
    pub is_emulated: bool,
}

/// An observed value. Equal values in a row share a letter and a tint.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CellValue {
    pub letter: String,
    /// The first lanes, as text.
    pub lanes: String,
    pub tint: usize,
}

impl From<Cell<'_>> for CellView {
    fn from(cell: Cell) -> Self {
        let values = cell.values.iter().take(MAX_VALUES).map(|(number, value)| CellValue {
            letter: letter(*number),
            lanes: value.preview(MAX_LANES).replace(", ", ","),
            tint: number % TINTS,
        });
        Self {
            status: cell.status,
            known: cell.known.iter().map(|url| Link::to_issue(url)).collect(),
            vacuous: (!cell.vacuous.is_empty())
                .then(|| format!("passed, but {}", cell.vacuous.iter().format("; "))),
            is_emulated: cell.is_emulated,
            is_linked: !cell.values.is_empty()
                || !cell.vacuous.is_empty()
                || cell.status.is_failing()
                || cell.status == CellStatus::Worst(Status::Xpass),
            values: values.collect(),
            other_values: cell.values.len().saturating_sub(MAX_VALUES),
            mixed: cell.mixed(),
        }
    }
}

#[derive(Template)]
#[template(path = "cell.html")]
struct FullCell<'a> {
    cell: &'a CellView,
    href: &'a str,
}

impl CellView {
    /// Draws the cell with its value. `href` leads to its test.
    pub fn full<'a>(&'a self, href: &'a str) -> impl fmt::Display {
        FullCell { cell: self, href }
    }

    pub fn classes(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            write!(f, "{}", self.status)?;
            if let [only] = &self.values[..] {
                write!(f, " tint{}", only.tint)?;
            }
            f.write_str(if self.vacuous.is_some() { " vacuous" } else { "" })
        })
    }

    /// Returns the short symbol that fits in a cell of a wide matrix.
    pub fn mark(&self) -> &'static str {
        match self.status {
            _ if self.vacuous.is_some() && !self.status.is_failing() => "∅",
            status => mark(status),
        }
    }
}

pub fn mark(status: CellStatus) -> &'static str {
    match status {
        CellStatus::Worst(Status::Crash) => "cr",
        CellStatus::Worst(Status::Timeout) => "to",
        CellStatus::Worst(Status::Error) => "er",
        CellStatus::Worst(Status::Xpass) => "xp",
        CellStatus::Worst(Status::Xfail) => "xf",
        CellStatus::Worst(Status::Skip) => "sk",
        CellStatus::Compiled => "co",
        CellStatus::BuildError => "b✗",
        CellStatus::Missing => "–",
        CellStatus::Worst(Status::Fail | Status::Pass | Status::Unsupported) => status.symbol(),
    }
}
