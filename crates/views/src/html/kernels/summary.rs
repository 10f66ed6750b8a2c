//! What surrounds the kernels themselves: notices of what is not among them, and summaries.

use askama::Template;
use isacov_core::coverage::Coverage;
use isacov_core::selection::Selection;
use isacov_core::text::plural;
use itertools::Itertools;

use super::features::FeatureLine;
use super::groups::GroupTable;
use super::scans::ScanNotices;
use crate::site::{Link, PageRef, Site};

const MAX_VANISHED: usize = 10;

#[derive(Template)]
#[template(path = "kernel_notices.html")]
pub struct KernelNotices {
    vanished: Vec<Link>,
    /// A link to all vanished kernels, if some are left out.
    all_vanished: Option<Link>,
    scans: ScanNotices,
    full_list: &'static str,
}

#[derive(Template)]
#[template(path = "kernel_summary.html")]
pub struct KernelSummary {
    groups: Option<GroupTable>,
    features: Vec<FeatureLine>,
}

impl KernelNotices {
    pub fn new(site: &dyn Site, coverage: &Coverage) -> Self {
        let mut vanished = vanished(site, coverage);
        // A file has no other list of them.
        let is_cut = vanished.len() > MAX_VANISHED && !site.is_offline();
        let all_vanished = is_cut.then(|| {
            vanished.truncate(MAX_VANISHED);
            let count = plural(coverage.vanished.len(), "kernel");
            site.link(format_args!("See all {count}"), PageRef::VanishedKernels)
        });
        let scans = ScanNotices::of(site, coverage);
        Self { vanished, all_vanished, scans, full_list: site.full_list() }
    }
}

impl KernelSummary {
    pub fn new(site: &dyn Site, coverage: &Coverage, selection: &Selection) -> Self {
        Self {
            groups: GroupTable::of(site, coverage),
            features: FeatureLine::all(site, coverage, selection),
        }
    }
}

/// Lists the vanished kernels. Those without a symbol are only counted, since their names tell nothing.
fn vanished(site: &dyn Site, coverage: &Coverage) -> Vec<Link> {
    let (unnamed, named): (Vec<_>, Vec<_>) =
        coverage.vanished.iter().partition(|vanished| vanished.id.name.starts_with("unnamed-"));
    let named = named.into_iter().map(|vanished| {
        site.link(coverage.title_of_vanished(vanished), PageRef::Report(vanished.last.report))
    });
    let by_binary = unnamed.into_iter().into_group_map_by(|vanished| &vanished.id.binary);
    let counted =
        by_binary.into_iter().sorted_by_key(|(binary, _)| *binary).map(|(binary, kernels)| {
            let count = plural(kernels.len(), "unnamed kernel");
            site.link(format_args!("{count} of {binary}"), PageRef::Report(kernels[0].last.report))
        });
    counted.chain(named).collect()
}
