//! Text output: issue drafts, Markdown, CSV and XFAIL lines.

mod analysis;
mod comparison;
pub mod draft;
pub mod export;
pub mod lcov;
pub mod leaks;
pub mod place;
pub mod worklist;
pub mod xfail;
