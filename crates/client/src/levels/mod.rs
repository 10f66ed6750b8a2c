//! The commands that trace a command at several ISA levels.

mod bisect;
mod flags;
mod lengths;
mod results;
mod runner;
mod summary;
mod sweep;

pub use bisect::Bisect;
pub use sweep::Sweep;
