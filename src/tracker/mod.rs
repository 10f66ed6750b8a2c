//! Sends text to issue trackers, and reads an issue's state.

mod error;
mod github;
mod link;

pub use error::Error;
pub use github::{Filed, GitHub, GitHubOptions, IssueState};
pub use link::prefill;
