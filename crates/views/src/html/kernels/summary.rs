//! What comes before the kernels themselves: counts, what the scans could not see, and summaries.

use askama::Template;
use isacov_core::coverage::{Coverage, KernelState, Verdict};
use isacov_core::selection::Selection;
use isacov_core::text::plural;
use itertools::Itertools;

use super::features::FeatureLine;
use super::groups::GroupTable;
use super::scans::ScanNotices;
use crate::site::{Link, PageRef, Site};

const MAX_VANISHED: usize = 100;

#[derive(Template)]
#[template(path = "state_counts.html")]
pub struct StateCounts {
    /// The number of kernels with each verdict, apart from those of `older_code`.
    verdicts: Vec<(Verdict, usize)>,
    older_code: Option<Link>,
}

#[derive(Template)]
#[template(path = "kernel_summary.html")]
pub struct KernelSummary {
    is_folded: bool,
    vanished: Vec<Link>,
    scans: ScanNotices,
    groups: Option<GroupTable>,
    features: Vec<FeatureLine>,
    full_list: &'static str,
}

impl StateCounts {
    pub fn new(site: &dyn Site, coverage: &Coverage) -> Self {
        let counts = coverage.state_counts();
        let count = |verdict: Verdict| counts.get(&verdict.into()).copied().unwrap_or_default();
        let older_code = counts.get(&KernelState::OlderCode);
        Self {
            verdicts: Verdict::ALL.iter().map(|verdict| (*verdict, count(*verdict))).collect(),
            older_code: older_code.map(|count| site.link(count, PageRef::older_code())),
        }
    }
}

impl KernelSummary {
    pub fn new(
        site: &dyn Site,
        coverage: &Coverage,
        selection: &Selection,
        is_folded: bool,
    ) -> Self {
        Self {
            is_folded,
            vanished: vanished(site, coverage),
            scans: ScanNotices::of(site, coverage),
            groups: GroupTable::of(site, coverage),
            features: FeatureLine::all(site, coverage, selection),
            full_list: site.full_list(),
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
    counted.chain(named).take(MAX_VANISHED).collect()
}
