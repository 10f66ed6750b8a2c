//! Tools' output as people should read it.

use std::sync::LazyLock;

use regex::Regex;

/// A terminal escape, or one of the ways in which XML writers spell it.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\x1b|#x1B|\[NON-XML-CHAR-0x1B\])\[[0-9;?]*[A-Za-z]").expect("a valid pattern")
});

/// `output` without colours, carriage returns and the blank lines around it.
pub fn clean(output: &str) -> String {
    if output.is_empty() {
        return String::new();
    }
    let text = ESCAPE.replace_all(output, "").replace("\r\n", "\n");
    text.trim_end().trim_start_matches('\n').to_owned()
}

/// The pieces of a message, cleaned, leaving out any that an earlier or later one repeats.
pub fn join<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    let mut last = 0;
    for piece in pieces.into_iter().map(clean) {
        if joined[last..].contains(piece.trim()) {
            continue;
        }
        if piece.contains(joined[last..].trim()) {
            joined.truncate(last);
        } else {
            joined.push_str("\n\n");
            last = joined.len();
        }
        joined.push_str(&piece);
    }
    joined
}
