//! Kernels counted by state. Each count links to the list of just those kernels.

use askama::Template;
use isacov_core::coverage::{Coverage, KernelState};
use itertools::Itertools;

use crate::filter::KernelFilter;
use crate::site::{PageRef, Site};

#[derive(Template)]
#[template(path = "state_counts.html")]
pub struct StateCounts {
    /// The worst state is first, and those that no kernel has are left out.
    counts: Vec<StateCount>,
}

pub struct StateCount {
    pub state: KernelState,
    pub count: usize,
    pub href: String,
}

impl StateCounts {
    pub fn new(site: &dyn Site, coverage: &Coverage) -> Self {
        let states = coverage.major_kernels().map(|kernel| kernel.state());
        Self::of(site, &KernelFilter::default(), states)
    }

    /// `states` are those of the kernels that `filter` shows.
    pub(super) fn of(
        site: &dyn Site,
        filter: &KernelFilter,
        states: impl IntoIterator<Item = KernelState>,
    ) -> Self {
        let count = |(count, state)| StateCount {
            state,
            count,
            href: site.url(PageRef::Kernels(filter.in_state(state))),
        };
        Self { counts: states.into_iter().sorted().dedup_with_count().map(count).collect() }
    }

    pub fn total(&self) -> usize {
        self.counts.iter().map(|it| it.count).sum()
    }

    /// Returns each count after the sum of those before it, for a stacked bar.
    pub fn stacked(&self) -> impl Iterator<Item = (usize, &StateCount)> {
        self.counts.iter().scan(0, |sum, it| Some((std::mem::replace(sum, *sum + it.count), it)))
    }

    pub(super) fn worst(&self) -> Option<(KernelState, usize)> {
        self.counts.first().map(|first| (first.state, first.count))
    }
}
