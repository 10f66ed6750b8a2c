//! Which tests need attention, and why: explanations, incidents, flakes, and tests that ran nowhere.

mod annotated;
mod baseline;
pub mod bisect;
mod differences;
pub mod explain;
pub mod first_failure;
pub mod flake_pattern;
pub mod flakes;
pub mod history;
pub mod incidents;
mod issue_attempts;
pub mod issue_state;
pub mod kernels;
pub mod leaks;
mod machine_cause;
pub mod machine_flakes;
pub mod never_ran;
mod odds;
mod periods;
mod recovery;
pub mod rows;
pub mod suspects;
pub mod trackers;

pub use annotated::Annotated;
