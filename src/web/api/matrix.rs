use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::model::{Counts, Labels, ReportId};
use isacov_core::summary::matrix::{self, CellStatus};
use isacov_core::triage::rows::Standing;
use isacov_views::json::{Observed, Room};
use schemars::JsonSchema;
use serde::Serialize;

use crate::web::Result;
use crate::web::paging::Page;
use crate::web::viewing::Viewing;

#[derive(Serialize, JsonSchema)]
pub struct MatrixAnswer<'a> {
    #[serde(flatten)]
    page: Page<Row<'a>>,
    columns: Vec<Column<'a>>,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Column<'a> {
    labels: &'a Labels,
    counts: Counts,
    reports: Vec<ReportId>,
}

#[derive(Serialize, JsonSchema)]
struct Row<'a> {
    test: &'a str,
    standing: Standing,
    cells: Vec<Cell<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Cell<'a> {
    status: CellStatus,
    counts: Counts,
    #[serde(flatten)]
    observed: Observed<'a>,
    known: Vec<&'a str>,
    /// Whether any pass in the cell is vacuous.
    vacuous: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    vacuous_why: Vec<String>,
}

impl<'a> From<matrix::Cell<'a>> for Cell<'a> {
    fn from(cell: matrix::Cell<'a>) -> Self {
        Self {
            status: cell.status,
            counts: cell.counts,
            observed: Observed::new(cell.observed, cell.other_operand),
            known: cell.known,
            vacuous: !cell.vacuous.is_empty(),
            vacuous_why: cell.vacuous.iter().map(|why| format!("passed, but {why}")).collect(),
        }
    }
}

pub async fn matrix(viewing: Viewing) -> Result<Response> {
    if let Some(export) = viewing.matrix_export().await? {
        return Ok(export);
    }
    let (rows, matrix) = (viewing.rows().await?, viewing.matrix());
    let mut page = viewing.page(rows).map(|row| Row {
        test: matrix.name(row.test),
        standing: row.standing,
        cells: matrix.cells(row.test).into_iter().map(Cell::from).collect(),
    });
    let (cells, mut room) = (page.items.iter_mut().flat_map(|row| &mut row.cells), Room::of_page());
    cells.for_each(|cell| cell.observed.fit(&mut room));
    let columns = matrix.columns.iter().map(|column| Column {
        labels: &column.labels,
        counts: column.counts(),
        reports: column.present().map(|report| report.header.id).collect(),
    });
    Ok(Json(MatrixAnswer { page, columns: columns.collect(), warnings: viewing.warnings() })
        .into_response())
}
