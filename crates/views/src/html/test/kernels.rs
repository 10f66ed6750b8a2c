//! Which kernels a test ran on each target.

use std::collections::BTreeMap;

use isacov_core::model::Mode;
use isacov_core::results::histograms::AttemptKernels;
use itertools::Itertools;

use crate::filter::KernelFilter;
use crate::site::{Link, PageRef, Site};

const MAX_KERNELS: usize = 30;

pub struct KernelRow {
    pub target: String,
    pub is_emulated: bool,
    /// Each kernel, with the features that executed in it.
    pub kernels: Vec<(Link, String)>,
    pub remark: String,
}

/// Builds a row for each report, or none unless some target has evidence finer than its whole job.
pub fn rows(reached: &[AttemptKernels], site: &dyn Site) -> Vec<KernelRow> {
    if reached.iter().all(|attempt| attempt.named.is_empty() && attempt.histograms.is_empty()) {
        return Vec::new();
    }
    reached
        .iter()
        .unique_by(|attempt| attempt.attempt.report.position)
        .map(|attempt| row(attempt, site))
        .collect()
}

fn row(reached: &AttemptKernels, site: &dyn Site) -> KernelRow {
    let mut kernels: BTreeMap<_, _> =
        reached.named.iter().map(|name| (name, "named by the result".to_owned())).collect();
    for (_, histogram) in &reached.histograms {
        kernels.extend(histogram.kernels.iter().map(|(name, counts)| {
            let executed = counts.executed().reduced();
            (name, if executed.is_empty() { "entered".to_owned() } else { executed.titles() })
        }));
    }
    let shared_globs = reached
        .histograms
        .iter()
        .filter_map(|(_, histogram)| histogram.tests.as_ref())
        .filter(|glob| !glob.is_literal());
    let remarks = [
        kernels
            .len()
            .checked_sub(MAX_KERNELS)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more")),
        Some(shared_globs.unique().join(", "))
            .filter(|globs| !globs.is_empty())
            .map(|globs| format!("measured over all of {globs}")),
        kernels.is_empty().then(|| {
            match (reached.histograms.is_empty(), reached.whole_job.is_empty()) {
                (false, _) => "its histogram names no kernel".to_owned(),
                (true, false) => "measured only for the whole job".to_owned(),
                (true, true) => "not measured".to_owned(),
            }
        }),
    ];
    let link = |(name, how): (&String, String)| {
        // A histogram also names functions that are not kernels, which have no page of their own.
        let filter = KernelFilter { search: Some(name.clone()), ..KernelFilter::default() };
        (site.link(name, PageRef::Kernels(filter)), how)
    };
    let report = reached.attempt.report;
    KernelRow {
        target: report.target.to_string(),
        is_emulated: report.envelope().mode == Mode::Emulated,
        kernels: kernels.into_iter().take(MAX_KERNELS).map(link).collect(),
        remark: remarks.into_iter().flatten().join("; "),
    }
}
