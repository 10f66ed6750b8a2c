//! The kernels that ran, although some of their blocks did not.

use crate::coverage::blocks::KernelBlocks;
use crate::coverage::{Coverage, KernelCoverage};

/// Each list is in the order of [`Coverage::partly_run_kernels`].
pub struct PartlyRun<'a> {
    /// Those whose misses hold for every live setup.
    pub proven: Vec<(&'a KernelCoverage, &'a KernelBlocks)>,
    pub unproven: Vec<(&'a KernelCoverage, &'a KernelBlocks)>,
}

impl<'a> PartlyRun<'a> {
    pub fn of(coverage: &'a Coverage) -> Self {
        let (proven, unproven) =
            coverage.partly_run_kernels().partition(|(_, blocks)| blocks.unmeasured.is_empty());
        Self { proven, unproven }
    }
}
