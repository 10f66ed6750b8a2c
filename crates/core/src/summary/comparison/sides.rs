//! The two commits of a comparison, and the runs of each target at both.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::civil::Date;

use crate::coverage::Coverage;
use crate::isa::FeatureSet;
use crate::model::{BlockTables, Labels, Mode, Outcome};
use crate::selection::{SelectedReport, missing_shards};
use crate::summary::target_status::ended_early;
use crate::triage::Annotated;

/// One commit's reports, and the verdicts that follow from those reports alone.
pub struct Side<'a> {
    pub selection: &'a Annotated,
    pub coverage: &'a Coverage,
}

/// One target's reports on one side.
pub(super) type Run<'a> = Vec<&'a SelectedReport>;

pub(super) struct Sides<'a> {
    pub base: Side<'a>,
    pub head: Side<'a>,
    /// The targets that reported at both commits, with their runs at the base and at the head.
    pub shared: BTreeMap<&'a Labels, [Run<'a>; 2]>,
    pub tables: &'a BlockTables,
    pub today: Date,
}

/// Whether all of a run's shards have reported, and none ended early.
pub(super) fn is_complete(run: &Run) -> bool {
    let headers = run.iter().map(|report| &report.header).collect_vec();
    early_outcome(run).is_none() && missing_shards(&headers).is_empty()
}

/// Returns the outcome of a report that ended early.
pub(super) fn early_outcome(run: &Run) -> Option<Outcome> {
    let ended_early = run.iter().filter(|report| ended_early(report, run.iter().copied()));
    ended_early.map(|report| report.envelope().outcome).min()
}

pub(super) fn test_count(run: &Run) -> usize {
    run.iter().flat_map(|report| &*report.attempts.tests).unique().count()
}

pub(super) fn result_count(run: &Run) -> u64 {
    run.iter().map(|report| report.counts.total()).sum()
}

/// Returns the feature sets of the real machines that a run used, including disabled features.
pub(super) fn cpu_features<'a>(run: &Run<'a>) -> BTreeSet<&'a FeatureSet> {
    let envelopes = run.iter().map(|report| report.envelope());
    let native = envelopes.filter(|envelope| envelope.mode == Mode::Native);
    native.filter_map(|envelope| envelope.machine.features.as_ref()).collect()
}

pub(super) const OTHER_CPU: &str = "the job ran on another CPU than at the base";
