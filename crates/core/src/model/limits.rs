//! How large input may be. `docs/api.md` lists these for users.

use std::borrow::Cow;

/// The size of an upload, before and after decompression.
pub const MAX_UPLOAD_BYTES: usize = 256 << 20;
/// The memory that the server may take to read an upload, apart from its text.
pub const MAX_READING_BYTES: usize = 640 << 20;
pub const MAX_PARTS: usize = 10_000;
/// The number of results in one report, and likewise of listed tests.
pub const MAX_RESULTS: usize = 5_000_000;
pub const MAX_KERNELS: usize = 500_000;
pub const MAX_HISTOGRAMS: usize = 500_000;
/// The length of a test's or kernel's name. Parameters and C++ templates make these long.
pub const MAX_NAME_BYTES: usize = 64 << 10;
/// The length of a commit, branch, run or key. These are indexed.
pub const MAX_IDENTIFIER_BYTES: usize = 512;
pub const MAX_ANCESTORS: usize = 1000;
pub const MAX_SHARDS: usize = 10_000;
/// The number of labels of one report, and likewise of its facts.
pub const MAX_LABELS: usize = 100;
/// The length of a label, a fact, or any other text of the envelope.
pub const MAX_LABEL_BYTES: usize = 4096;
pub const MAX_FEATURES: usize = 2000;
/// The length of a source file's path, a package, or a scan's binary.
pub const MAX_PATH_BYTES: usize = 4096;
/// The number of scans in one report.
pub const MAX_SCANS: usize = 10_000;
/// The number of leaks in one report.
pub const MAX_LEAKS: usize = 100_000;
/// The number of unread places that a scan lists for one binary. It counts the rest.
pub const MAX_UNREAD: usize = 1000;
/// The number of basic blocks in one kernel.
pub const MAX_BLOCKS: usize = 1 << 20;
/// The size of a source file whose text a report holds.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;
/// The number of a JIT's methods in one histogram.
pub const MAX_METHODS: usize = 1_000_000;
/// The number of elements in one value.
pub const MAX_LANES: usize = 1 << 22;
/// The depth of XML elements, nested arrays or parentheses.
pub const MAX_NESTING: usize = 64;
pub const MAX_CONDITION_BYTES: usize = 4096;
/// The number of patterns in one known issue. Plain test names do not count.
pub const MAX_GLOBS: usize = 100;

/// Returns the start of `text`, for a message that quotes bad input.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    shorten(text, 80)
}

/// Replaces the end of `text` with an ellipsis if it has more than `max_chars` characters.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    let mut ends = text.char_indices().map(|(offset, _)| offset).skip(max_chars.saturating_sub(1));
    match (ends.next(), ends.next()) {
        (Some(end), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// Replaces the start of `text` with an ellipsis if it has more than `max_chars` characters.
pub fn shorten_start(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth_back(max_chars) {
        Some((offset, first)) => format!("…{}", &text[offset + first.len_utf8()..]).into(),
        None => text.into(),
    }
}

/// Refuses an `amount` of `what` that is over `limit`.
pub fn check(amount: usize, limit: usize, what: &str) -> Result<(), String> {
    if amount > limit { Err(format!("over the limit of {limit} {what}")) } else { Ok(()) }
}

/// Refuses a commit, branch, run or key that a database could not index. The error continues a sentence.
pub fn check_identifier(text: &str) -> Result<(), String> {
    check(text.len(), MAX_IDENTIFIER_BYTES, "bytes").map_err(|why| format!("is {why}"))?;
    if text.contains('\0') { Err("holds a NUL character".to_owned()) } else { Ok(()) }
}
