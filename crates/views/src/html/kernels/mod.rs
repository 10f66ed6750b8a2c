//! The parts of the kernels page.

mod features;
mod groups;
mod jit;
mod listing;
mod scans;
mod summary;

pub use jit::{JitTable, MethodTable};
pub use listing::{Families, FamilyGrid, KernelTable, cause};
pub use summary::{KernelSummary, StateCounts};
