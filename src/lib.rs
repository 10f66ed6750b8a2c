//! The isacov server. `docs/architecture.md` is the map of these modules.
//!
//! This library is internal to isacov. Its API may change in any release.

mod cli;
mod service;
mod store;
mod tracker;
mod web;
mod webhook;

pub use cli::run;
pub use service::Allocator;
