//! The groups of a test side by side, lane by lane.

use std::collections::BTreeSet;

use isacov_core::model::{Side, Value};
use isacov_core::results::divergence::{Group, Groups, letter};
use itertools::Itertools;

use super::plot::Plot;
use crate::html::cell::TINTS;

const MAX_LANES: usize = 64;
const MAX_GROUPS: usize = 26;
/// Shorter arrays are as quickly read from the table.
const MIN_PLOTTED_LANES: usize = 4;

pub struct ValueTable<'a> {
    pub columns: Vec<ValueColumn<'a>>,
    pub lanes: Vec<LaneRow>,
    /// The number of lanes in the longest value.
    pub length: usize,
    pub has_text: bool,
    pub plots: Vec<Plot>,
    /// The number of groups that have no column.
    pub hidden_groups: usize,
}

/// A group, or the expected value.
pub struct ValueColumn<'a> {
    pub title: String,
    pub class: String,
    /// The CSS class of the plot, which is red only for a failure.
    pub side: &'static str,
    pub value: Option<&'a Value>,
    pub targets: Vec<String>,
    pub remark: String,
    /// Lanes that differ from the expected value or, without one, between the groups.
    marked: BTreeSet<usize>,
    group: Option<&'a Group<'a>>,
}

pub struct LaneRow {
    pub label: String,
    pub cells: Vec<LaneCell>,
}

pub struct LaneCell {
    pub number: String,
    /// The bits of a NaN, or the distance in ULP.
    pub aside: String,
    pub is_marked: bool,
}

impl<'a> ValueTable<'a> {
    pub fn new(groups: &'a Groups<'a>, in_hex: bool) -> Self {
        let columns = columns(groups);
        let values = || columns.iter().filter_map(|column| column.value);
        let lists = || values().filter(|value| value.text().is_none());
        let length = lists().map(Value::len).max().unwrap_or(0);
        let first_gap =
            lists().filter_map(|value| value.cut.filter(|cut| *cut < value.len())).min();

        // Where not all lanes fit, those that differ come before the rest.
        let marked = columns.iter().map(|column| column.marked.iter().copied()).kmerge();
        let shown: BTreeSet<_> = marked
            .chain(0..length)
            .filter(|lane| *lane < length)
            .unique()
            .take(MAX_LANES)
            .collect();
        let lanes = shown.into_iter().map(|lane| LaneRow {
            label: if first_gap.is_some_and(|gap| lane >= gap) {
                "…".to_owned()
            } else {
                lane.to_string()
            },
            cells: columns.iter().map(|column| column.cell(groups, lane, in_hex)).collect(),
        });
        // After a gap in a truncated value, the lanes' numbers are not known.
        let plots = plots(&columns, first_gap.unwrap_or(length));
        Self {
            lanes: lanes.collect(),
            has_text: values().any(|value| value.text().is_some()),
            plots,
            hidden_groups: groups.groups.len().saturating_sub(MAX_GROUPS),
            length,
            columns,
        }
    }
}

/// Draws each array over the first, which is the expected one if there is any.
fn plots(columns: &[ValueColumn], length: usize) -> Vec<Plot> {
    let mut arrays = columns
        .iter()
        .filter_map(|column| Some((column, column.value.filter(|value| value.text().is_none())?)));
    let Some((first, reference)) = arrays.next().filter(|_| length >= MIN_PLOTTED_LANES) else {
        return Vec::new();
    };
    let plots = arrays.filter_map(|(column, value)| {
        Plot::new(
            (&column.title, value),
            column.side,
            (&first.title, reference),
            &column.marked,
            length,
        )
    });
    plots.collect()
}

impl ValueColumn<'_> {
    fn cell(&self, groups: &Groups, lane: usize, in_hex: bool) -> LaneCell {
        let Some((value, number)) = self.value.and_then(|value| Some((value, value.lane(lane)?)))
        else {
            return LaneCell { number: String::new(), aside: String::new(), is_marked: false };
        };
        let is_marked = self.marked.contains(&lane);
        let ulps = self
            .group
            .and_then(|group| groups.ulps(group, lane))
            .filter(|ulps| is_marked && *ulps > 0);
        let nan_bits = value.format_bits(lane).filter(|_| number.float().is_nan() && !in_hex);
        let hex = value.format_bits(lane).or_else(|| {
            number.integer().map(|integer| {
                format!("{}{:#x}", if integer < 0 { "-" } else { "" }, integer.unsigned_abs())
            })
        });
        LaneCell {
            number: hex.filter(|_| in_hex).or_else(|| value.format(lane)).unwrap_or_default(),
            aside: nan_bits.or(ulps.map(|ulps| format!("{ulps} ULP"))).unwrap_or_default(),
            is_marked,
        }
    }
}

fn columns<'a>(groups: &'a Groups<'a>) -> Vec<ValueColumn<'a>> {
    let lanes_between_groups: BTreeSet<_> =
        groups.difference().into_iter().flat_map(|difference| difference.lanes).collect();
    let describe = |value: Option<&Value>| {
        let element_type =
            value.and_then(Value::element_type).map(|element_type| element_type.to_string());
        element_type
            .into_iter()
            .chain(value.filter(|value| value.is_truncated()).map(|_| "truncated".to_owned()))
    };
    let expected = groups.expected.map(|value| ValueColumn {
        title: "expected".to_owned(),
        class: String::new(),
        side: "",
        value: Some(value),
        targets: Vec::new(),
        remark: describe(Some(value)).join(", "),
        marked: BTreeSet::new(),
        group: None,
    });
    let column = |group: &'a Group<'a>| {
        let deviation = groups.deviation(group);
        let differs = deviation
            .as_ref()
            .filter(|deviation| !deviation.is_none())
            .map(|deviation| format!("differs {deviation}"));
        let targets = group.attempts.iter().map(|attempt| {
            let printed_no_value = group.observed.is_some() && attempt.observed().is_none();
            format!(
                "{}{}",
                attempt.report.target,
                if printed_no_value { " (printed no value)" } else { "" }
            )
        });
        let lanes_between_groups = || {
            if group.observed.is_some() { lanes_between_groups.clone() } else { BTreeSet::new() }
        };
        ValueColumn {
            title: group
                .value_number
                .map(letter)
                .into_iter()
                .chain([group.status().to_string()])
                .join(" · "),
            class: group.value_number.map_or_else(
                || group.status().to_string(),
                |number| format!("tint{}", number % TINTS),
            ),
            side: if group.side == Side::Failing { "fail" } else { "observed" },
            value: group.observed,
            targets: targets.unique().collect(),
            remark: describe(group.observed).chain(differs).join(", "),
            marked: deviation.map_or_else(lanes_between_groups, |deviation| {
                deviation.lanes.into_iter().collect()
            }),
            group: Some(group),
        }
    };
    expected.into_iter().chain(groups.groups.iter().take(MAX_GROUPS).map(column)).collect()
}
