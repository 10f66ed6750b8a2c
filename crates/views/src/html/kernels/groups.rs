//! The summary by crate, package, source folder or binary.

use std::cmp::Reverse;

use isacov_core::coverage::{Coverage, KernelState};
use itertools::Itertools;

use crate::site::{Link, PageRef, Site};

const MAX_LINES: usize = 30;

pub struct GroupTable {
    pub lines: Vec<GroupLine>,
    pub left_out: usize,
}

pub struct GroupLine {
    pub link: Link,
    pub is_external: bool,
    pub kernels: Vec<(KernelState, usize)>,
}

impl GroupTable {
    /// Returns `None` unless there are several groups.
    pub fn of(site: &dyn Site, coverage: &Coverage) -> Option<Self> {
        let states =
            coverage.major_kernels().map(|kernel| (kernel.kernel().group(), kernel.state()));
        let lines = states.into_group_map().into_iter().map(|(group, states)| {
            let counts = states.into_iter().sorted().dedup_with_count();
            GroupLine {
                link: site.link(&group.name, PageRef::of_group(&group)),
                is_external: group.is_external,
                kernels: counts.map(|(count, state)| (state, count)).collect(),
            }
        });
        let mut lines = lines.collect_vec();
        lines.sort_by_cached_key(|line| {
            let (worst, count) = line.kernels[0];
            (line.is_external, worst, Reverse(count), line.link.text.clone())
        });
        let left_out = lines.len().saturating_sub(MAX_LINES);
        lines.truncate(MAX_LINES);
        (lines.len() > 1).then_some(Self { lines, left_out })
    }
}
