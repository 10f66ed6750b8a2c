//! An array that differs, drawn over the one that it differs from.

use std::collections::BTreeSet;
use std::fmt::Write;

use askama::Template;
use isacov_core::model::Value;
use itertools::Itertools;

/// In a longer array, neighbouring lanes share a bin, which is drawn from their least to their greatest.
const MAX_BINS: usize = 128;
const HEIGHT: f64 = 100.0;

#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    title: String,
    /// The CSS class of the line, which is red only for a failure.
    side: &'static str,
    reference_title: String,
    length: usize,
    bins: usize,
    differing: usize,
    /// The labels of the value axis, the greatest first.
    range: [String; 2],
    has_non_finite: bool,
    /// These three are SVG paths.
    line: String,
    reference_line: String,
    marks: String,
}

/// A value with its title.
pub type Series<'a> = (&'a str, &'a Value);

impl Plot {
    /// Draws the first `length` lanes, of which the `marked` ones differ.
    pub fn new(
        (title, value): Series,
        side: &'static str,
        (reference_title, reference): Series,
        marked: &BTreeSet<usize>,
        length: usize,
    ) -> Option<Self> {
        let bins = length.min(MAX_BINS);
        let bin = |lane: usize| lane * bins / length;
        let marks = marked.range(..length).map(|lane| bin(*lane)).dedup();
        let marks = marks.map(|bin| format!("M{bin} -4h1v108h-1z")).join("");
        if marks.is_empty() {
            return None;
        }
        let lanes = || {
            [value, reference]
                .into_iter()
                .flat_map(|value| finite_lanes(value, length).map(move |lane| (value, lane)))
        };
        let (least, greatest) =
            lanes().minmax_by(|(_, a), (_, b)| a.1.total_cmp(&b.1)).into_option()?;
        let (low, high) = (least.1.1, greatest.1.1);
        // Halves keep the difference of the largest numbers finite.
        let y = |number: f64| {
            let share = (high / 2.0 - number / 2.0) / (high / 2.0 - low / 2.0);
            (HEIGHT * if share.is_finite() { share } else { 0.5 }).round() as i32
        };
        let line =
            |value| steps(finite_lanes(value, length).map(|(lane, number)| (bin(lane), y(number))));
        Some(Self {
            title: title.to_owned(),
            side,
            reference_title: reference_title.to_owned(),
            length,
            bins,
            differing: marked.range(..length).count(),
            range: [greatest, least]
                .map(|(value, (lane, _))| value.format(lane).unwrap_or_default()),
            has_non_finite: lanes().count() < value.len().min(length) + reference.len().min(length),
            line: line(value),
            reference_line: line(reference),
            marks,
        })
    }
}

fn finite_lanes(value: &Value, length: usize) -> impl Iterator<Item = (usize, f64)> {
    let lanes = value.numbers().take(length).map(|number| number.float()).enumerate();
    lanes.filter(|(_, number)| number.is_finite())
}

/// Returns a path with a step for each bin, from the heights of its lanes. A bin without any is a gap.
fn steps(points: impl Iterator<Item = (usize, i32)>) -> String {
    let (mut path, mut next_bin) = (String::new(), None);
    for (bin, points) in &points.chunk_by(|(bin, _)| *bin) {
        let Some((top, bottom)) = points.map(|(_, y)| y).minmax().into_option() else { continue };
        let command = if next_bin.replace(bin + 1) == Some(bin) { 'L' } else { 'M' };
        _ = write!(path, "{command}{bin} {top}V{bottom}h1");
    }
    path
}
