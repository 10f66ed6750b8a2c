//! Pure functions from reports to answers.

pub mod difference;
pub mod divergence;
pub mod draft;
pub mod explain;
pub mod export;
pub mod flakes;
pub mod history;
pub mod incidents;
pub mod kernels;
pub mod known;
pub mod markdown;
pub mod matrix;
mod relabel;
pub mod rows;
pub mod selection;
mod sides;
mod tolerance;
pub mod worklist;
pub mod xfail;

/// `3 tests`, or `1 test`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
