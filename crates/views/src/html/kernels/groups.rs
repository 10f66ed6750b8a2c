//! The summary by crate, package, source folder or binary.

use std::cmp::Reverse;

use isacov_core::coverage::Coverage;
use itertools::Itertools;

use super::StateCounts;
use crate::filter::KernelFilter;
use crate::site::{Link, PageRef, Site};

const MAX_LINES: usize = 30;

pub struct GroupTable {
    pub lines: Vec<GroupLine>,
    pub left_out: usize,
}

pub struct GroupLine {
    pub link: Link,
    pub is_external: bool,
    pub kernels: StateCounts,
}

impl GroupTable {
    /// Returns `None` unless there are several groups.
    pub fn of(site: &dyn Site, coverage: &Coverage) -> Option<Self> {
        let states =
            coverage.major_kernels().map(|kernel| (kernel.kernel().group(), kernel.state()));
        let lines = states.into_group_map().into_iter().map(|(group, states)| {
            let filter = KernelFilter::of_group(&group);
            GroupLine {
                kernels: StateCounts::of(site, &filter, states),
                link: site.link(&group.name, PageRef::Kernels(filter)),
                is_external: group.is_external,
            }
        });
        let mut lines = lines.collect_vec();
        lines.sort_by_cached_key(|line| {
            let worst = line.kernels.worst().map(|(state, count)| (state, Reverse(count)));
            (line.is_external, worst, line.link.text.clone())
        });
        let left_out = lines.len().saturating_sub(MAX_LINES);
        lines.truncate(MAX_LINES);
        (lines.len() > 1).then_some(Self { lines, left_out })
    }
}
