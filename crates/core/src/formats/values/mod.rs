//! Extracts observed and expected values from assertion messages.

mod boost;
mod diff;
mod expansion;
mod filecheck;
mod go;
mod gtest;
mod highway;
mod labelled;
mod literal;
mod numpy;
mod offload;
mod sides;
mod unlabelled;

use std::borrow::Cow;

use itertools::Itertools;
pub use literal::numbers;

use crate::model::{Detail, Side, Status, TestResult, Values, limits};

type Reader = fn(&str) -> Option<Values>;

/// The readers, most specific first. Regexes are slow to compile, so a reader is only called for a
/// message that contains one of its keywords.
const READERS: [(Reader, &[&str]); 11] = [
    (offload::values, &["Test failed: "]),
    (filecheck::values, &["error: "]),
    (numpy::values, &["DESIRED: ", "y: array"]),
    (gtest::values, &["Expected", "The difference between"]),
    (highway::values, &[" mismatch: expected '"]),
    (expansion::values, &["with expansion:", "is NOT correct!"]),
    (boost::values, &[" has failed", "} exceeds "]),
    (diff::values, &[" +got)", " +want)", "Diff < left"]),
    (go::values, &[".go:"]),
    (labelled::values, &["Expected", "expected", "failed:"]),
    (unlabelled::values, &["==", "left  = "]),
];

const HANDLED: &str = "During handling of the above exception, another exception occurred:";
const CAUSED: &str = "The above exception was the direct cause of the following exception:";

/// Builds a result. If the test failed, its values are extracted from `message`.
pub fn result(test: String, status: Status, message: String) -> TestResult {
    let values = (status.side() == Some(Side::Failing)).then(|| extract(&message)).flatten();
    let detail = Detail { values: values.unwrap_or_default(), message, ..Detail::default() };
    TestResult::new(test, status).with_detail(detail)
}

/// Of a chain of Python's exceptions, the last one failed the test. Its direct causes may have the
/// values, but an exception that the test handled has other values.
fn extract(message: &str) -> Option<Values> {
    // Some readers keep a list of the lines.
    if message.len() > limits::MAX_LANES && message.lines().nth(limits::MAX_LANES).is_some() {
        return None;
    }
    // pytest marks the lines of exceptions with `E`. What follows them is the test's output.
    let end = message.rfind("\nE  ").unwrap_or(message.len());
    let start = message[..end].rfind(HANDLED).map_or(0, |found| found + HANDLED.len());
    message[start..].rsplit(CAUSED).find_map(read_exception)
}

fn read_exception(message: &str) -> Option<Values> {
    let text = assertion_text(message);
    let mut readers = READERS
        .iter()
        .filter(|(_, keywords)| keywords.iter().any(|keyword| text.contains(keyword)));
    readers.find_map(|(read, _)| read(&text).filter(|values| !values.is_empty()))
}

/// Removes lit's `# | ` prefix from each line, or keeps only the lines that pytest marks with `E`.
fn assertion_text(message: &str) -> Cow<'_, str> {
    if message.contains("# | ") {
        return message
            .lines()
            .map(|line| line.strip_prefix("# | ").or(line.strip_prefix("# |")).unwrap_or(line))
            .join("\n")
            .into();
    }
    let mut errors = message.lines().filter_map(|line| line.strip_prefix("E  ")).peekable();
    if errors.peek().is_some() { errors.join("\n").into() } else { message.into() }
}

#[cfg(test)]
mod tests;
