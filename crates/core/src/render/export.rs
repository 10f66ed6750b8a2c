//! The matrix as text.

use itertools::Itertools;

use crate::results::divergence::letter;
use crate::summary::matrix::{Cell, Column, Matrix};
use crate::text::markdown::{self, code};
use crate::triage::rows::Row;

/// The number of lanes of a value that a Markdown cell shows. CSV has them all.
const MAX_MARKDOWN_LANES: usize = 16;

pub fn markdown(matrix: &Matrix, rows: &[Row]) -> String {
    let header = matrix.columns.iter().map(|column| code(&column_title(matrix, column)));
    let rows = rows.iter().map(|row| {
        let cells = matrix.cells(row.test);
        [code(matrix.name(row.test))].into_iter().chain(cells.iter().map(markdown_cell)).collect()
    });
    markdown::table(["test".to_owned()].into_iter().chain(header).collect(), rows)
}

pub fn markdown_cell(cell: &Cell) -> String {
    let values = cell.values.iter().map(|(number, value)| {
        format!("{} {}", letter(*number), code(&value.preview(MAX_MARKDOWN_LANES)))
    });
    [cell.describe()].into_iter().chain(values).join(" ")
}

fn csv_cell(cell: &Cell) -> String {
    let values = cell.values.iter().map(|(_, value)| value.preview(usize::MAX));
    [cell.describe()].into_iter().chain(values).join(" ")
}

pub fn csv(matrix: &Matrix, rows: &[Row]) -> csv::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = matrix.columns.iter().map(|column| escape_formula(&column_title(matrix, column)));
    writer.write_record(["test".to_owned()].into_iter().chain(header))?;
    for row in rows {
        let cells = matrix.cells(row.test);
        let cells = cells.iter().map(csv_cell);
        writer.write_record([escape_formula(matrix.name(row.test))].into_iter().chain(cells))?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

fn column_title(matrix: &Matrix, column: &Column) -> String {
    if column.labels.is_empty() {
        return column.labels.to_string();
    }
    matrix
        .axes
        .iter()
        .filter_map(|axis| Some(format!("{axis}={}", column.labels.get(axis)?)))
        .join(" ")
}

/// Keeps a spreadsheet from running text as a formula.
fn escape_formula(text: &str) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
