//! A quick pass over a JSON document before it is parsed, which counts its lists.
//!
//! serde builds a whole list before anything can check it, and `{}` may stand for hundreds of bytes.

use super::ReadError;
use super::budget::COPIES_OF_TEXT;
use crate::model::limits;

/// The lists at the top of a document that have a limit of their own.
const LISTS: [(&str, usize); 6] = [
    ("results", limits::MAX_RESULTS),
    ("tests", limits::MAX_RESULTS),
    ("kernels", limits::MAX_KERNELS),
    ("histograms", limits::MAX_HISTOGRAMS),
    ("scans", limits::MAX_SCANS),
    ("leaks", limits::MAX_LEAKS),
];
/// One string in these may name many features.
const FEATURE_LISTS: [&str; 7] =
    ["features", "disabled", "requires", "uses", "secondary", "baseline", "maybe_inlined"];
/// This holds for fields that are ignored too, so it is more than `MAX_NESTING`.
const MAX_DEPTH: usize = 1000;

// Roughly the bytes that each thing takes once it is parsed.
const LIST_ENTRY: usize = 704;
const OBJECT: usize = 320;
const RESULT: usize = 64;
const ELEMENT: usize = 48;
const STRING: usize = 32;
/// Views keep a second copy of each value.
const LANE: usize = 32;
const BLOCK_NUMBER: usize = 8;

/// What an open array or object is.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Document,
    /// An array among the document's fields.
    List,
    /// An entry of a report's `results`.
    Result,
    /// `observed` or `expected`, or anything in those.
    Value,
    /// An array within a report's `kernels`. The long ones hold small integers.
    KernelArray,
    Array,
    Object,
}

#[derive(Default)]
struct Census<'a> {
    /// Each with the key that it is under.
    open: Vec<(Kind, &'a str)>,
    key: &'a str,
    last_string: &'a str,
    /// The commas of the current list and of the current value.
    list_commas: usize,
    value_commas: usize,
    list_limit: usize,
    bytes: usize,
    longest_string: usize,
}

/// Checks the lengths of the lists, and estimates the memory that parsing `text` takes. Malformed
/// JSON is left for the parser to describe.
pub fn take(text: &str) -> Result<usize, ReadError> {
    let (mut census, mut at) = (Census::default(), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        at += 1;
        let outcome = match byte {
            b'"' => {
                let Some(length) = string_length(&text.as_bytes()[at..]) else { break };
                census.string(&text[at..at + length]);
                at += length + 1;
                continue;
            }
            b':' => {
                census.key = census.last_string;
                continue;
            }
            b']' | b'}' => {
                census.open.pop();
                continue;
            }
            b'[' | b'{' => census.enter(byte == b'['),
            b',' => census.comma(),
            _ => continue,
        };
        outcome.map_err(|why| ReadError::at(census.place(), why))?;
    }
    Ok(census.bytes + COPIES_OF_TEXT * census.longest_string)
}

/// Finds the quote that ends a string.
fn string_length(rest: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', rest.get(at..)?)?;
        if rest[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

impl<'a> Census<'a> {
    fn enter(&mut self, is_array: bool) -> Result<(), String> {
        limits::check(self.open.len() + 1, MAX_DEPTH, "levels of nesting in JSON")?;
        let field = self.open.get(1).map_or("", |(_, key)| key);
        let (kind, bytes) = match (self.open.last().map(|(kind, _)| *kind), is_array) {
            (None, _) => (Kind::Document, 0),
            (Some(Kind::Document), true) => {
                let known = LISTS.iter().find(|(name, _)| *name == self.key);
                self.list_limit = known.map_or(usize::MAX, |(_, limit)| *limit);
                self.list_commas = 0;
                (Kind::List, 0)
            }
            (Some(Kind::List), false) if field == "results" => (Kind::Result, RESULT),
            (Some(Kind::List), false) => (Kind::Object, LIST_ENTRY),
            (Some(Kind::Result), _) if ["observed", "expected"].contains(&self.key) => {
                self.value_commas = 0;
                (Kind::Value, 0)
            }
            (Some(Kind::Value), _) => (Kind::Value, 0),
            (_, true) if field == "kernels" => (Kind::KernelArray, 0),
            (_, true) => (Kind::Array, OBJECT / 2),
            (_, false) => (Kind::Object, OBJECT),
        };
        self.open.push((kind, self.key));
        self.bytes += bytes;
        Ok(())
    }

    fn comma(&mut self) -> Result<(), String> {
        match self.open.last() {
            Some((Kind::List, name)) => {
                self.list_commas += 1;
                self.bytes += ELEMENT;
                return limits::check(self.list_commas + 1, self.list_limit, name);
            }
            Some((Kind::Value, _)) => {
                self.value_commas += 1;
                self.bytes += LANE;
                // The long form of a value has a few fields beside its elements.
                let elements = self.value_commas.saturating_sub(2);
                return limits::check(elements, limits::MAX_LANES, "elements in a value");
            }
            Some((Kind::Document, _)) => self.bytes += OBJECT,
            Some((Kind::KernelArray, _)) => self.bytes += BLOCK_NUMBER,
            Some((Kind::Array | Kind::Object, _)) => self.bytes += ELEMENT,
            Some((Kind::Result, _)) | None => {}
        }
        Ok(())
    }

    fn string(&mut self, text: &'a str) {
        self.last_string = text;
        self.longest_string = self.longest_string.max(text.len());
        self.bytes += match self.open.last() {
            // The budget is checked after each result.
            Some((Kind::Result | Kind::Value, _)) => 0,
            Some((Kind::Array | Kind::KernelArray, key)) if FEATURE_LISTS.contains(key) => {
                let is_separator = |c: char| c == ',' || c == '\\' || c.is_whitespace();
                STRING + text.len() + OBJECT * text.matches(is_separator).count()
            }
            _ => STRING + text.len(),
        };
    }

    fn place(&self) -> String {
        match self.open[..] {
            [_, (Kind::List, list), _, (_, field), ..] => {
                let [list, field] = [list, field].map(limits::excerpt);
                format!("{list}[{}].{field}", self.list_commas)
            }
            [_, (_, field), ..] => limits::excerpt(field).into_owned(),
            _ => "the document".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(name: &str, item: &str, count: usize) -> String {
        format!(r#"{{"commit": "c", "{name}": [{}{item}]}}"#, format!("{item},").repeat(count - 1))
    }

    #[test]
    fn each_list_may_be_as_long_as_its_limit_and_no_longer() {
        for (name, limit) in LISTS {
            assert!(take(&list(name, "0", limit)).is_ok());
            let error = take(&list(name, "0", limit + 1)).unwrap_err();
            assert_eq!(error.to_string(), format!("{name}: over the limit of {limit} {name}"));
        }
    }

    #[test]
    fn punctuation_in_a_string_and_commas_in_an_entry_are_no_entries() {
        let scan = r#"{"binary": "a,\",[{\\", "unread": [1, 2]}"#;
        assert!(take(&list("scans", scan, limits::MAX_SCANS)).is_ok());
        assert!(take(&list("scans", scan, limits::MAX_SCANS + 1)).is_err());
    }

    #[test]
    fn malformed_json_is_left_to_the_parser() {
        for text in [r#"{"a": "é\"#, r#"{"a": "\é"#, "]],,:}", r#"{"results": [{"observed": [1,"#]
        {
            assert!(take(text).is_ok(), "{text}");
        }
    }
}
