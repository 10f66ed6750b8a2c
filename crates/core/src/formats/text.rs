//! Cleans up the output of test tools.

use std::borrow::Cow;

use super::pattern::pattern;

/// Removes ANSI escape sequences, also as XML writers encode them, and Buildkite's hidden timestamps.
fn without_escapes(text: &str) -> Cow<'_, str> {
    if memchr::memchr3(0x1b, b'#', b'[', text.as_bytes()).is_none() {
        return text.into();
    }
    pattern!(r"(?:\x1b|#x1B|\[NON-XML-CHAR-0x1B\])\[[0-9;?]*[A-Za-z]|\x1b_bk;t=\d+\x07|\x1b\(B")
        .replace_all(text, "")
}

/// Visits each line of a log, without its colours, its trailing space, and the timestamp that a CI
/// service added.
pub fn plain_lines<E>(log: &str, mut visit: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
    let log = without_escapes(log);
    let has_returns = log.contains('\r');
    for line in lines(&log).map(str::trim_end) {
        if has_returns {
            // A bare carriage return ends a line too: that is how progress bars overwrite themselves.
            line.split('\r').try_for_each(|line| visit(without_timestamp(line).trim_end()))?;
        } else {
            visit(without_timestamp(line))?;
        }
    }
    Ok(())
}

/// Like `split_inclusive('\n')`, but with a vectorised search.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| &text[std::mem::replace(&mut start, end)..end]).filter(|it| !it.is_empty())
}

fn without_timestamp(line: &str) -> &str {
    let start = line.strip_prefix('[').unwrap_or(line).as_bytes();
    if !matches!(start, [b'0'..=b'9', _, b':', ..] | [b'0'..=b'9', _, _, _, b'-', ..]) {
        return line;
    }
    let timestamp = pattern!(
        r"(?-u)^\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: \d\d[OE](?:[ +]|$)| |$)"
    );
    &line[timestamp.find(line).map_or(0, |found| found.end())..]
}

/// Removes colours, carriage returns, and leading and trailing blank lines.
pub fn clean(output: &str) -> String {
    if output.is_empty() {
        return String::new();
    }
    let text = without_escapes(output).replace("\r\n", "\n");
    text.trim_end().trim_start_matches('\n').to_owned()
}

/// Cleans and joins the pieces of a message, leaving out a piece that its neighbour contains.
pub fn join<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    let mut last_start = 0;
    for piece in pieces.into_iter().filter(|piece| !piece.is_empty()).map(clean) {
        if joined[last_start..].contains(piece.trim()) {
            continue;
        }
        if piece.contains(joined[last_start..].trim()) {
            joined.truncate(last_start);
        } else {
            joined.push_str("\n\n");
            last_start = joined.len();
        }
        joined.push_str(&piece);
    }
    joined
}
