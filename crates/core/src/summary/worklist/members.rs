//! The things that a line of the worklist counts, so that a list can show just those.

use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;

use crate::coverage::KernelCoverage;
use crate::model::ContentHash;

/// A set of tests' names, kernels' ids or leaks' ids. It keeps only their hashes, since a line may
/// count every test of a project.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Members(Arc<[ContentHash]>);

impl Members {
    pub fn of(members: impl IntoIterator<Item = impl Hash>) -> Self {
        let hashes = members.into_iter().map(|member| ContentHash::of_value(&member));
        Self(hashes.sorted_unstable().dedup().collect())
    }

    pub fn of_kernels(kernels: &[&KernelCoverage]) -> Self {
        Self::of(kernels.iter().map(|kernel| kernel.id()))
    }

    pub fn contains(&self, member: impl Hash) -> bool {
        self.0.binary_search(&ContentHash::of_value(&member)).is_ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns one member, which most likely stays the same while others come and go.
    pub(super) fn representative(&self) -> Option<ContentHash> {
        self.0.first().copied()
    }
}
