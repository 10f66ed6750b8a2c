//! The parts of the kernels page.

mod counts;
mod features;
mod groups;
mod jit;
mod listing;
mod map;
mod scans;
mod summary;

pub use counts::StateCounts;
pub use jit::{JitTable, MethodTable};
pub use listing::{KernelTable, cause};
pub use map::{Families, FamilyMap};
pub use summary::{KernelNotices, KernelSummary};
