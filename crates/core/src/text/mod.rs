//! Helpers for writing sentences and Markdown.

pub mod listing;
pub mod markdown;
pub mod shell;
pub mod time;

/// Formats a count with its noun, as in `3 tests` or `1 test`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
