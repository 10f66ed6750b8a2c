//! The stored formats: a module for each kind of record, which converts it to and from the core's types.
//!
//! A released record never changes, and holds none of the core's types, so those are free to. To store
//! something new, add a `V2` beside the `V1`, write that, and read both. `golden.rs` holds the bytes
//! of each version.

pub mod ancestors;
pub mod block_hits;
pub mod block_tables;
pub mod checkpoint;
pub mod compression;
pub mod envelope;
pub mod evidence;
pub mod fields;
mod format;
#[cfg(test)]
mod golden;
pub mod kernel_list;
pub mod keys;
pub mod known_issue;
pub mod layout;
pub mod leaks;
pub mod listed;
pub mod names;
pub mod notes;
pub mod open_problems;
pub mod rollup;
pub mod scans;
pub mod session;
pub mod statuses;
pub mod summary;
pub mod tags;
pub mod values;
pub mod verdict_counts;
