//! JSON with errors that give the path and the line.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::ReadError;
use super::pattern::pattern;
use crate::model::limits::{excerpt, shorten};

const MAX_UNKNOWN_FIELDS: usize = 20;

/// The keys of a top-level object, which identify its format.
pub struct Keys<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Keys<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ReadError> {
        serde_json::from_str(text).map(Self).map_err(|error| {
            let kind = if error.is_eof() { "the JSON is cut short" } else { "malformed JSON" };
            ReadError::at(position(&error), format_args!("{kind}: {}", cause(&error)))
        })
    }

    pub fn has_object(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| value.get().starts_with('{'))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }
}

impl fmt::Display for Keys<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("no keys");
        }
        write!(f, "the keys `{}`", self.0.keys().take(6).map(|key| excerpt(key)).format("`, `"))
    }
}

/// Puts quotes around the bare `NaN`, `Infinity` and `-Infinity` that Python's `json` writes.
pub fn with_non_finite_quoted(text: &str) -> Cow<'_, str> {
    // Plain words are found far faster than the second pattern.
    if !pattern!("NaN|Infinity").is_match(text)
        || !pattern!(r"[:,\[]\s*(?:NaN|-?Infinity)").is_match(text)
    {
        return text.into();
    }
    let string_or_word = pattern!(r#"("(?:[^"\\]|\\.)*")|(NaN|-?Infinity)"#);
    string_or_word.replace_all(text, |found: &regex::Captures| match found.get(2) {
        Some(word) => format!("\"{}\"", word.as_str()),
        None => found[0].to_owned(),
    })
}

pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, ReadError> {
    // Tracking the path is slow, and only an error needs it.
    serde_json::from_str(text)
        .or_else(|_| deserialize_with_path(&mut serde_json::Deserializer::from_str(text)))
}

/// Like [`parse`], but also returns the first few unknown fields, as paths without array indices.
pub fn parse_noting_unknown<'a, T: Deserialize<'a>>(
    text: &'a str,
) -> Result<(T, BTreeSet<String>), ReadError> {
    let mut unknown = BTreeSet::new();
    let mut note = |path: serde_ignored::Path| {
        if unknown.len() < MAX_UNKNOWN_FIELDS {
            let path = path.to_string();
            let steps =
                path.split('.').filter(|step| *step != "?" && step.parse::<usize>().is_err());
            unknown.insert(excerpt(&steps.format(".").to_string()).into_owned());
        }
    };
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = deserialize_with_path(serde_ignored::Deserializer::new(&mut json, &mut note))?;
    Ok((parsed, unknown))
}

fn deserialize_with_path<'a, T: Deserialize<'a>>(
    json: impl serde::Deserializer<'a, Error = serde_json::Error>,
) -> Result<T, ReadError> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let path = error.path().to_string();
        let place = format!("{} ({})", shorten(&path, 200), position(error.inner()));
        ReadError::at(place, cause(error.inner()))
    })
}

fn position(error: &serde_json::Error) -> String {
    format!("line {}, column {}", error.line(), error.column())
}

fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    shorten(cause, 300).into_owned()
}

/// A string, number or boolean, as text. A number is kept as written, so no digits are lost.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct Scalar(pub String);

impl TryFrom<&RawValue> for Scalar {
    type Error = String;

    fn try_from(raw: &RawValue) -> Result<Self, String> {
        let json = raw.get();
        match json.as_bytes().first() {
            Some(b'"') => serde_json::from_str(json).map(Self).map_err(|error| cause(&error)),
            Some(b'[' | b'{' | b'n') => {
                Err(format!("expected text or a number, found `{}`", excerpt(json)))
            }
            _ => Ok(Self(json.to_owned())),
        }
    }
}

impl TryFrom<Box<RawValue>> for Scalar {
    type Error = String;

    fn try_from(raw: Box<RawValue>) -> Result<Self, String> {
        Self::try_from(&*raw)
    }
}
