//! The whole selection in one picture: a row for each column, and the suites from left to right.

use std::fmt::Write;

use isacov_core::summary::matrix::Matrix;
use isacov_core::summary::overview::{AttemptCounts, Overview, Suite};
use isacov_core::text::plural;
use itertools::Itertools;

use crate::web::pages::frame::Link;

/// The limit on squares in the whole picture.
const MAX_SQUARES: usize = 6000;
/// The limit on squares in one row. A bin holds one or more suites.
const MAX_BINS: usize = 120;

/// Each shade's CSS class, with its meaning. They differ in lightness, and not only in hue.
pub const SHADES: [(&str, &str); 5] = [
    ("heat0", "none ran"),
    ("heat1", "none fail"),
    ("heat2", "under 2% fail"),
    ("heat3", "under 20% fail"),
    ("heat4", "more fail"),
];

pub struct HeatMap {
    pub rows: Vec<String>,
    /// A link for each bin, to its suite that most needs attention.
    pub bins: Vec<Link>,
    /// An SVG path for each shade.
    pub paths: [String; SHADES.len()],
}

impl HeatMap {
    pub fn new(
        overview: &Overview,
        matrix: &Matrix,
        link: impl Fn(&Suite) -> String,
    ) -> Option<Self> {
        let by_name = overview
            .suites
            .iter()
            .enumerate()
            .sorted_by_key(|(_, suite)| &suite.name)
            .collect_vec();
        let max_bins = MAX_SQUARES.checked_div(matrix.columns.len())?.clamp(1, MAX_BINS);
        let bins = by_name.chunks(by_name.len().div_ceil(max_bins).max(1)).collect_vec();

        let mut paths = <[String; SHADES.len()]>::default();
        for (y, column) in matrix.columns.iter().enumerate() {
            let shades = bins
                .iter()
                .map(|bin| shade(bin.iter().map(|(_, suite)| suite.counts_in(column)).sum()));
            shades.dedup_with_count().fold(0, |x, (width, shade)| {
                _ = write!(paths[shade], "M{x} {y}h{width}v.9h-{width}z");
                x + width
            });
        }
        let links = bins.iter().filter_map(|bin| {
            let (_, worst) = bin.iter().min_by_key(|(urgency, _)| urgency)?;
            let others = if bin.len() > 1 {
                format!(" and {}", plural(bin.len() - 1, "other suite"))
            } else {
                String::new()
            };
            let problem_count: usize =
                bin.iter().map(|(_, suite)| suite.problem_rows().len()).sum();
            Some(Link::new(
                format!("{}{others}: {problem_count} in trouble", worst.name),
                link(worst),
            ))
        });
        let rows = matrix.columns.iter().map(|column| {
            matrix.axes.iter().filter_map(|axis| column.labels.value(axis)).join(" ")
        });
        (bins.len() > 1).then(|| Self { rows: rows.collect(), bins: links.collect(), paths })
    }
}

fn shade(AttemptCounts { failing, passing, .. }: AttemptCounts) -> usize {
    match (failing, passing) {
        (0, 0) => 0,
        (0, _) => 1,
        _ if u64::from(passing) > 49 * u64::from(failing) => 2,
        _ if u64::from(passing) > 4 * u64::from(failing) => 3,
        _ => 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shades_change_at_2_and_20_percent_as_the_legend_says() {
        let of = |failing| shade(AttemptCounts { failing, passing: 1000 - failing, not_run: 0 });
        assert_eq!([0, 19, 20, 199, 200].map(of), [1, 2, 3, 3, 4]);
    }
}
