//! The matrix. With many tests its suites fold, and with many columns its cells shrink to a mark.

mod columns;
mod heat_map;

use askama::Template;
use axum::response::Response;
use columns::{HeaderRow, Total};
use heat_map::{HeatMap, SHADES};
use isacov_core::model::Status;
use isacov_core::model::limits::shorten;
use isacov_core::model::settings::NamePattern;
use isacov_core::summary::matrix::{CellStatus, Matrix};
use isacov_core::summary::overview::{AttemptCounts, Suite};
use isacov_core::text::plural;
use isacov_core::triage::rows::{Row, Standing, split_suite};
use isacov_views::html::cell::{self, CellView};
use itertools::Itertools;

use super::frame::{Frame, Link, html};
use super::lists::{Pager, active_filters};
use crate::web::Result;
use crate::web::params::Params;
use crate::web::viewing::{Format, Viewing};

const MAX_FULL_SIZE_COLUMNS: usize = 12;
/// The limit on cells in a page, which keeps it well under 500 kB.
const MAX_CELLS: usize = 3000;
/// The limit on the tests with problems that a folded suite still shows.
const MAX_TESTS_OF_FOLDED_SUITE: usize = 3;
const MAX_REMARKS: usize = 4;
/// How many tests' names are searched for ISAs.
const MAX_SEARCHED_NAMES: usize = 1000;

#[derive(Template)]
#[template(path = "matrix.html")]
struct MatrixPage<'a> {
    frame: Frame,
    params: &'a Params,
    /// The parameters that the search form keeps.
    hidden_params: Params,
    axes: Vec<(Link, bool)>,
    filters: Vec<Link>,
    has_results: bool,
    warnings: Vec<String>,
    /// A `label_from_name` pattern that would make columns of the ISAs in the tests' names.
    isa_pattern: Option<String>,
    is_wide: bool,
    heat_map: Option<HeatMap>,
    headers: Vec<HeaderRow<'a>>,
    totals: Vec<Total>,
    groups: Vec<Group<'a>>,
    pager: Pager,
    csv: String,
    legend: Vec<(CellStatus, &'static str)>,
}

/// Neighbouring rows of one suite.
struct Group<'a> {
    name: &'a str,
    href: String,
    /// The size of a folded suite, and its counts in each column.
    fold: Option<(String, Vec<AttemptCounts>)>,
    rows: Vec<TestRow<'a>>,
}

struct TestRow<'a> {
    name: &'a str,
    href: String,
    cells: Vec<CellView>,
    /// The values and the reasons for vacuous passes, which do not fit in a wide matrix's cells.
    remarks: Vec<String>,
    known: Vec<Link>,
}

/// One line of the table: a test, or the summary of a folded suite.
struct Line<'a> {
    folded_suite: Option<&'a Suite>,
    /// The test, or `None` for the summary.
    row: Option<Row>,
}

pub async fn page(mut viewing: Viewing) -> Result<Response> {
    if let Some(export) = viewing.matrix_export().await? {
        return Ok(export);
    }
    let width = viewing.matrix().columns.len();
    if viewing.params.get("limit").is_none() {
        viewing.paging.limit = viewing.paging.limit.min(MAX_CELLS / width.max(1)).max(10);
    }
    let Viewing { app, view, params, links, paging, .. } = &viewing;
    let rows = viewing.rows().await?;
    let matrix = viewing.matrix();
    let cols = params.list("cols").join(",");
    let to_suite = |name: &str| links.to("/matrix", &[("suite", name), ("cols", &cols)]);

    let names = rows.iter().take(MAX_SEARCHED_NAMES).map(|row| matrix.name(row.test));
    let isa_pattern = NamePattern::suggest(names);

    let is_filtered = viewing.scope.is_some()
        || ["q", "tests", "suite", "standing"].iter().any(|name| params.get(name).is_some());
    let overview = if is_filtered || rows.len() <= paging.limit {
        None
    } else {
        Some(app.service.overview(view).await?)
    };
    let (page, noun) = match &overview {
        Some(overview) => (viewing.page(overview.suites.iter().flat_map(suite_lines)), "Rows"),
        None => {
            let lines = rows.into_iter().map(|row| Line { folded_suite: None, row: Some(row) });
            (viewing.page(lines), "Tests")
        }
    };
    let is_wide = width > MAX_FULL_SIZE_COLUMNS;
    let statuses = Status::ALL.iter().copied().map(CellStatus::Worst).chain([
        CellStatus::Compiled,
        CellStatus::BuildError,
        CellStatus::Missing,
    ]);
    let heat_map = overview.as_ref().filter(|_| paging.offset == 0);
    html(&MatrixPage {
        frame: Frame::of_view(&viewing, "/matrix", "/matrix", "Matrix"),
        params,
        hidden_params: viewing.unpinned().keeping(|name| name != "q" && name != "standing"),
        filters: active_filters(&viewing, "/matrix", &["suite", "tests"]),
        has_results: view.selection.present().any(|report| report.counts.total() > 0),
        axes: columns::axes(&viewing),
        warnings: viewing.warnings(),
        isa_pattern,
        is_wide,
        heat_map: heat_map
            .and_then(|overview| HeatMap::new(overview, &matrix, |suite| to_suite(&suite.name))),
        headers: columns::headers(&matrix),
        totals: matrix.columns.iter().map(|column| columns::total(&viewing, column)).collect(),
        groups: groups(&viewing, &matrix, &page.items, to_suite),
        pager: Pager::new(&viewing, "/matrix", &page, noun),
        csv: viewing.pinned().with("format", Format::Csv).url(&links.path("/matrix")),
        legend: statuses
            .map(|status| (status, if is_wide { cell::mark(status) } else { status.symbol() }))
            .collect(),
    })
}

/// Returns a suite's lines, folded if it has several tests. Tests without a suite never fold.
fn suite_lines(suite: &Suite) -> impl Iterator<Item = Line<'_>> {
    let folds = !suite.name.is_empty() && suite.rows.len() > 1;
    let shown = if folds {
        &suite.rows[..suite.problem_rows().len().min(MAX_TESTS_OF_FOLDED_SUITE)]
    } else {
        &suite.rows
    };
    let folded_suite = folds.then_some(suite);
    let summary = folds.then_some(Line { folded_suite, row: None });
    let tests = shown.iter().map(move |row| Line { folded_suite, row: Some(*row) });
    summary.into_iter().chain(tests)
}

fn groups<'a>(
    viewing: &Viewing,
    matrix: &Matrix<'a>,
    lines: &[Line<'a>],
    to_suite: impl Fn(&str) -> String,
) -> Vec<Group<'a>> {
    let name = |line: &Line<'a>| match line.folded_suite {
        Some(suite) => suite.name.as_str(),
        None => line.row.map_or("", |row| split_suite(matrix.name(row.test)).0),
    };
    let fold = |suite: &Suite| {
        let size = match suite.problem_rows().len() {
            0 => plural(suite.rows.len(), "test"),
            problem_count => format!("{problem_count} of {} in trouble", suite.rows.len()),
        };
        (size, matrix.columns.iter().map(|column| suite.counts_in(column)).collect())
    };
    let groups = lines.chunk_by(|left, right| name(left) == name(right)).map(|lines| Group {
        name: name(&lines[0]),
        href: to_suite(name(&lines[0])),
        fold: lines[0].folded_suite.map(fold),
        rows: lines.iter().filter_map(|line| Some(test_row(viewing, matrix, line.row?))).collect(),
    });
    groups.collect()
}

fn test_row<'a>(viewing: &Viewing, matrix: &Matrix<'a>, Row { test, .. }: Row) -> TestRow<'a> {
    let cells = matrix.cells(test).into_iter().map(CellView::from).collect_vec();
    let values = cells
        .iter()
        .flat_map(|cell| &cell.values)
        .sorted()
        .dedup_by(|left, right| left.letter == right.letter);
    let values = values.map(|value| format!("{} {}", value.letter, shorten(&value.lanes, 48)));
    let vacuous = cells
        .iter()
        .filter_map(|cell| cell.vacuous.as_ref())
        .unique()
        .map(|why| format!("∅ {why}"));
    let mut remarks = values.chain(vacuous).collect_vec();
    let mut known = cells.iter().flat_map(|cell| &cell.known).unique_by(|link| &link.href);
    let shown_known = known.by_ref().take(MAX_REMARKS).cloned().collect();
    let is_cut = remarks.len() > MAX_REMARKS
        || known.next().is_some()
        || cells.iter().any(|cell| cell.other_values > 0);
    remarks.truncate(MAX_REMARKS);
    remarks.extend(is_cut.then(|| "and more, on the test's page".to_owned()));
    TestRow {
        name: split_suite(matrix.name(test)).1,
        href: viewing.links.test(matrix.name(test)),
        remarks,
        known: shown_known,
        cells,
    }
}
