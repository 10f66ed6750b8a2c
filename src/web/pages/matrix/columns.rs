//! The head of the matrix: the axes to choose from, the nested headers, and each column's totals.

use isacov_core::model::{Mode, Side};
use isacov_core::summary::matrix::{Column, Matrix};
use itertools::Itertools;

use crate::web::pages::frame::Link;
use crate::web::viewing::Viewing;

const MAX_NOTES: usize = 4;

pub struct HeaderRow<'a> {
    pub axis: &'a str,
    /// Each value, and how many columns it spans.
    pub cells: Vec<(&'a str, usize)>,
    /// Whether some value is too long for the columns that it spans, if those are narrow.
    pub is_crowded: bool,
}

pub struct Total {
    pub href: String,
    pub failing: u64,
    pub lines: Vec<String>,
    pub notes: Vec<String>,
}

/// Returns a link that toggles each dimension, with whether that is an axis now.
pub fn axes(viewing: &Viewing) -> Vec<(Link, bool)> {
    let chosen = viewing.params.list("cols");
    let link = |text: &str, cols: String| {
        Link::new(text, viewing.unpinned().with("cols", cols).url(&viewing.links.path("/matrix")))
    };
    let toggles = viewing.view.selection.dimension_keys().into_iter().map(|key| {
        let is_chosen = chosen.iter().any(|axis| axis == key);
        let others = chosen.iter().map(String::as_str).filter(|axis| *axis != key);
        (link(key, others.chain((!is_chosen).then_some(key)).join(",")), is_chosen)
    });
    [(link("each target", String::new()), chosen.is_empty())].into_iter().chain(toggles).collect()
}

pub fn headers<'a>(matrix: &'a Matrix) -> Vec<HeaderRow<'a>> {
    let row = |(depth, axis): (usize, &'a String)| {
        let outer = &matrix.axes[..=depth];
        let spans = matrix.columns.chunk_by(|left, right| {
            outer.iter().all(|axis| left.labels.get(axis) == right.labels.get(axis))
        });
        let cells =
            spans.map(|span| (span[0].labels.value(axis).unwrap_or("–"), span.len())).collect_vec();
        HeaderRow {
            axis,
            is_crowded: cells.iter().any(|(value, span)| value.len() > 3 * span),
            cells,
        }
    };
    matrix.axes.iter().enumerate().map(row).collect()
}

pub fn total(viewing: &Viewing, column: &Column) -> Total {
    let newest = viewing.view.unfiltered.newest().map(|header| &header.envelope.commit);
    let envelopes = || column.present().map(|report| report.envelope());
    let older = envelopes()
        .filter(|envelope| Some(&envelope.commit) != newest)
        .map(|envelope| format!("at {}", envelope.commit.short()));
    let modes = envelopes()
        .map(|envelope| envelope.mode)
        .filter(|mode| *mode != Mode::Native)
        .map(|mode| mode.to_string());
    let absent = (column.present().count() < column.reports.len()).then(|| "no report".to_owned());
    let href = match column.present().exactly_one() {
        Ok(only) => viewing.links.report(only.header.id),
        Err(_) => viewing.links.reports_of(&column.labels),
    };
    let outcomes = column.outcomes().map(|outcome| outcome.to_string());
    let mut notes = outcomes.chain(modes).chain(absent).chain(older).unique().collect_vec();
    if notes.len() > MAX_NOTES {
        let others = notes.drain(MAX_NOTES - 1..).count();
        notes.push(format!("and {others} more"));
    }
    Total {
        failing: column
            .counts()
            .iter()
            .filter(|(status, _)| status.side() == Some(Side::Failing))
            .map(|(_, count)| count)
            .sum(),
        lines: column.counts().iter().map(|(status, count)| format!("{count} {status}")).collect(),
        notes,
        href,
    }
}
