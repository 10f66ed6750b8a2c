//! The complete summaries that the pages, the API and the gate show.

pub mod comparison;
pub mod events;
pub mod fleet;
pub mod gaps;
pub mod matrix;
pub mod overview;
pub mod partly_run;
pub mod standalone;
pub mod target_status;
pub mod trend;
pub mod worklist;
