//! isacov's data model, file formats and rules. Nothing here does I/O, reads the clock or is async.
//!
//! This library is internal to isacov. Its API may change in any release.

pub mod coverage;
pub mod formats;
pub mod isa;
pub mod model;
pub mod parallel;
pub mod render;
pub mod results;
pub mod selection;
pub mod summary;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
pub mod text;
pub mod triage;
