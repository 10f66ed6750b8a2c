//! Evidence about kernels, rolled up so that asking whether one ever ran costs the same after a
//! million reports.
//!
//! Nothing here is a verdict. Kernels may be declared, and settings changed, after the evidence
//! arrived, so it is judged on reading.

mod catalog;
mod executed_blocks;
mod kernel_history;
mod last_seen;
mod negative;
mod raw;
mod rollup;
mod setup;

use std::sync::Arc;

pub use catalog::{BinaryHistory, Catalog};
pub use executed_blocks::ExecutedBlocks;
pub use kernel_history::KernelHistory;
pub use last_seen::LastSeen;
pub use negative::{BinaryScope, NegativeEvidence, ZeroCounts};
pub use raw::{Lists, RawEvidence, names_in};
pub use rollup::{Evidence, HistogramSummary};
pub use setup::SetupKey;

use super::Header;

/// The rollups of a branch, each with the header of its latest report.
#[derive(Default)]
pub struct Rollups {
    /// The evidence of each setup.
    pub evidence: Vec<(Header, Arc<Evidence>)>,
    /// The catalog of each target that declares kernels.
    pub catalogs: Vec<(Header, Arc<Catalog>)>,
}
