use askama::Template;
use axum::response::Response;
use itertools::Itertools;

use super::frame::{Frame, Link, Pager, html};
use crate::analysis::matrix::{Cell, CellStatus, Column, Matrix};
use crate::analysis::rows::{Row, Standing, split_suite};
use crate::model::Status;
use crate::web::Result;
use crate::web::params::Params;
use crate::web::viewing::{Format, Viewing};

const CELL_LANES: usize = 8;
/// The style sheet has this many tints for values.
pub const TINTS: usize = 6;

#[derive(Template)]
#[template(path = "matrix.html")]
struct MatrixPage<'a> {
    frame: Frame,
    params: &'a Params,
    /// The parameters that the search form keeps.
    kept: Params,
    standings: &'static [Standing],
    /// Each dimension, with a link that adds or removes it, and whether it is an axis now.
    axes: Vec<(Link, bool)>,
    warnings: Vec<String>,
    headers: Vec<HeaderRow<'a>>,
    totals: Vec<Total>,
    suites: Vec<Suite<'a>>,
    pager: Pager,
    csv: String,
    legend: Vec<CellStatus>,
}

struct HeaderRow<'a> {
    axis: &'a str,
    /// Each value, and how many columns it spans.
    cells: Vec<(&'a str, usize)>,
}

struct Total {
    href: String,
    lines: Vec<String>,
    notes: Vec<String>,
}

/// Neighbouring rows of one suite.
struct Suite<'a> {
    name: &'a str,
    href: String,
    rows: Vec<TestRow<'a>>,
}

struct TestRow<'a> {
    name: &'a str,
    href: String,
    cells: Vec<CellView>,
}

pub struct CellView {
    pub status: CellStatus,
    /// Its letter, its first lanes, and its tint.
    pub value: Option<(String, String, usize)>,
    /// Such as `1 fail, 2 pass`, where its attempts differ.
    pub mixed: Option<String>,
    /// Quiet cells have no link of their own, which keeps the page small and the tab order short.
    pub is_linked: bool,
    pub known: Vec<Link>,
    /// Why passes in it are vacuous.
    pub vacuous: Option<String>,
    pub is_emulated: bool,
}

impl From<Cell<'_>> for CellView {
    fn from(cell: Cell) -> Self {
        let value = cell.value(CELL_LANES).zip(cell.value_number);
        Self {
            status: cell.status,
            known: cell.known.iter().map(|url| Link::to_issue(url)).collect(),
            vacuous: (!cell.vacuous.is_empty())
                .then(|| format!("passed, but {}", cell.vacuous.iter().format("; "))),
            is_emulated: cell.is_emulated,
            is_linked: value.is_some()
                || !cell.vacuous.is_empty()
                || cell.status.is_failing()
                || cell.status == CellStatus::Worst(Status::Xpass),
            value: value.map(|((letter, lanes), number)| {
                (letter, lanes.replace(", ", ","), number % TINTS)
            }),
            mixed: (cell.counts.iter().count() > 1).then(|| cell.counts.to_string()),
        }
    }
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    if let Some(export) = viewing.matrix_export().await? {
        return Ok(export);
    }
    let (page, matrix) = (viewing.page(viewing.rows().await?), viewing.matrix());
    let others = [CellStatus::Compiled, CellStatus::BuildError, CellStatus::Missing];
    html(&MatrixPage {
        frame: Frame::of_view(&viewing, "/matrix", "/matrix", "Matrix"),
        params: &viewing.params,
        kept: viewing.links.selection.clone().with("cols", viewing.params.list("cols").join(",")),
        standings: Standing::ALL,
        axes: axes(&viewing),
        warnings: viewing.warnings(),
        headers: headers(&matrix),
        totals: matrix.columns.iter().map(|column| total(&viewing, column)).collect(),
        suites: suites(&viewing, &matrix, &page.items),
        pager: Pager::new(&viewing, "/matrix", &page, "Tests"),
        csv: viewing.pinned().with("format", Format::Csv).url(&viewing.links.path("/matrix")),
        legend: Status::ALL.iter().copied().map(CellStatus::Worst).chain(others).collect(),
    })
}

fn axes(viewing: &Viewing) -> Vec<(Link, bool)> {
    let chosen = viewing.params.list("cols");
    let link = |text: &str, cols: String| {
        let params = [
            ("cols", cols.as_str()),
            ("q", viewing.params.text("q")),
            ("standing", viewing.params.text("standing")),
        ];
        Link::new(text, viewing.links.to("/matrix", &params))
    };
    let toggles = viewing.view.selection.dimension_keys().into_iter().map(|key| {
        let is_chosen = chosen.iter().any(|axis| axis == key);
        let others = chosen.iter().map(String::as_str).filter(|axis| *axis != key);
        (link(key, others.chain((!is_chosen).then_some(key)).join(",")), is_chosen)
    });
    [(link("each target", String::new()), chosen.is_empty())].into_iter().chain(toggles).collect()
}

fn headers<'a>(matrix: &'a Matrix) -> Vec<HeaderRow<'a>> {
    let row = |(depth, axis): (usize, &'a String)| {
        let outer = &matrix.axes[..=depth];
        let spans = matrix
            .columns
            .chunk_by(|a, b| outer.iter().all(|axis| a.labels.get(axis) == b.labels.get(axis)));
        HeaderRow {
            axis,
            cells: spans
                .map(|span| (span[0].labels.value(axis).unwrap_or("–"), span.len()))
                .collect(),
        }
    };
    matrix.axes.iter().enumerate().map(row).collect()
}

fn total(viewing: &Viewing, column: &Column) -> Total {
    let newest = viewing.view.whole.newest().map(|header| &header.envelope.commit);
    let envelopes = || column.present().map(|report| report.envelope());
    let older = envelopes()
        .filter(|it| Some(&it.commit) != newest)
        .map(|it| format!("at {}", it.short_commit()));
    let modes = envelopes()
        .map(|it| it.mode)
        .filter(|mode| *mode != crate::model::Mode::Native)
        .map(|it| it.to_string());
    let absent = (column.present().count() < column.reports.len()).then(|| "no report".to_owned());
    let href = match column.present().exactly_one() {
        Ok(only) => viewing.links.report(only.header.id),
        Err(_) => viewing.links.reports_of(&column.labels),
    };
    Total {
        lines: column.counts().iter().map(|(status, count)| format!("{count} {status}")).collect(),
        notes: column
            .outcomes()
            .map(|it| it.to_string())
            .chain(modes)
            .chain(older)
            .chain(absent)
            .unique()
            .take(4)
            .collect(),
        href,
    }
}

fn suites<'a>(viewing: &Viewing, matrix: &Matrix<'a>, rows: &[Row]) -> Vec<Suite<'a>> {
    let split = |row: &Row| split_suite(matrix.name(row.test));
    let suite = |rows: &[Row]| {
        let name = split(&rows[0]).0;
        let rows = rows.iter().map(|row| TestRow {
            name: split(row).1,
            href: viewing.links.test(matrix.name(row.test)),
            cells: matrix.cells(row.test).into_iter().map(CellView::from).collect(),
        });
        let href = viewing
            .links
            .to("/matrix", &[("q", name), ("cols", &viewing.params.list("cols").join(","))]);
        Suite { name, href, rows: rows.collect() }
    };
    rows.chunk_by(|a, b| split(a).0 == split(b).0).map(suite).collect()
}
