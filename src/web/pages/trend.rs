//! Kernels by verdict over time, as stacked bars. Each links to what its commit changed.

use std::collections::BTreeSet;

use askama::Template;
use isacov_core::coverage::KernelState;
use isacov_core::model::limits::shorten;
use itertools::Itertools;

use crate::service::{Point, Trend};
use crate::web::links::Links;
use crate::web::params::Params;

/// As many as fit on a phone. A shorter history leaves room for as many bars.
const MAX_LABELS: usize = 5;
const MAX_LABEL_CHARACTERS: usize = 8;
const MAX_INTERVALS: usize = 4;

/// Positions and sizes are in percent of the plot, so that it stretches while its text does not.
#[derive(Template)]
#[template(path = "trend.html")]
pub struct Chart {
    /// Each number on the axis of kernels, with its distance from the top.
    ticks: Vec<(usize, f32)>,
    bars: Vec<Bar>,
    bar_width: f32,
    states: BTreeSet<KernelState>,
    is_updating: bool,
}

struct Bar {
    title: String,
    href: String,
    centre: f32,
    /// The commit and its day, on the bars that have room for them.
    label: Option<(String, String)>,
    /// The worst verdict is at the bottom.
    segments: Vec<Segment>,
}

/// The part of a bar that counts one verdict.
struct Segment {
    state: KernelState,
    top: f32,
    height: f32,
}

impl Chart {
    /// Returns `None` until there are two commits to show.
    pub fn of(Trend { points, is_updating }: &Trend, links: &Links) -> Option<Self> {
        let tallest = points.iter().map(|point| point.counts.total()).max();
        let tallest = tallest.filter(|tallest| *tallest > 0 && points.len() > 1)?;
        let step = tick_step(tallest);
        let axis = tallest.next_multiple_of(step);
        let percent = |count: usize| 100.0 * count as f32 / axis as f32;
        let slot = 100.0 / points.len().max(MAX_LABELS) as f32;
        let label_step = points.len().div_ceil(MAX_LABELS);

        let bar = |(index, point): (usize, &Point)| {
            let (commit, counts) = (point.commit.short(), point.counts.by_state());
            let words = counts.iter().map(|(state, count)| format!("{count} {state}")).join(", ");
            let segments = counts.into_iter().scan(axis, |above, (state, count)| {
                *above -= count;
                Some(Segment { state, top: percent(*above), height: percent(count) })
            });
            let previous = points[..index].last().map_or("", |previous| previous.commit.as_str());
            let change = Params::default().with("commit", &point.commit).with("base", previous);
            let day = point.at.strftime("%b %-d").to_string();
            Bar {
                title: format!("{commit} on {}: {words}", point.at.strftime("%Y-%m-%d")),
                href: change.url(&links.path(if index == 0 { "/reports" } else { "/compare" })),
                centre: slot * (index as f32 + 0.5),
                label: (points.len() - 1 - index)
                    .is_multiple_of(label_step)
                    .then(|| (shorten(commit, MAX_LABEL_CHARACTERS).into_owned(), day)),
                segments: segments.collect(),
            }
        };
        Some(Self {
            ticks: (0..=axis).step_by(step).map(|count| (count, percent(axis - count))).collect(),
            bars: points.iter().enumerate().map(bar).collect(),
            bar_width: (0.8 * slot).min(7.0),
            states: points.iter().flat_map(|point| point.counts.by_state().into_keys()).collect(),
            is_updating: *is_updating,
        })
    }
}

/// Returns the least of 1, 2, 5, 10, 20 and so on that reaches `tallest` in a few steps.
fn tick_step(tallest: usize) -> usize {
    let mut steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
    steps.find(|step| step * MAX_INTERVALS >= tallest).unwrap_or(tallest)
}
