//! The JSON items and the parts of pages that the server and `isacov report` share. Nothing here
//! does I/O or decides a verdict.
//!
//! This library is internal to isacov. Its API may change in any release.

mod filter;
pub mod html;
pub mod json;
mod level;
pub mod offline;
mod site;

pub use filter::KernelFilter;
pub use site::{DraftRef, Link, PageRef, Site};
