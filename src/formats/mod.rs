//! Bytes to a report, a file for each format. A format is recognised by its content alone.

mod error;
mod json;
mod junit;
mod lit;
mod merge;
mod native;
mod sde;
mod text;
mod unpack;
mod values;
mod xml;

use std::io::{BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use error::ReadError;
pub use json::parse as parse_json;
pub use merge::merge;
pub use unpack::{UnpackError, is_packed, unpack};

use crate::model::{Contents, Stated, TestResult, limits};

const FORMATS: &str = "a report in JSON, JUnit XML, lit's JSON, or an Intel SDE mix";

/// What one file holds.
#[derive(Debug, Default, PartialEq)]
pub struct Part {
    pub stated: Stated,
    pub contents: Contents,
    pub warnings: Vec<String>,
}

impl Part {
    fn push(&mut self, result: TestResult) -> Result<(), String> {
        limits::check(self.contents.results.len() + 1, limits::RESULTS, "results")?;
        check_name(&result.test)?;
        self.contents.results.push(result);
        Ok(())
    }

    fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|given| given == warning) {
            self.warnings.push(warning.to_owned());
        }
    }
}

fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() {
        return Err("the name is empty".to_owned());
    }
    limits::check(name.len(), limits::NAME_BYTES, "bytes in a name")
}

/// Reads a file of any format. XML and mixes, which can be huge, are read as streams.
pub fn read(input: impl Read) -> Result<Part, ReadError> {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(input);
    let mut input = BufReader::with_capacity(1 << 16, decoder);
    let mut head = Vec::new();
    input.by_ref().take(4096).read_to_end(&mut head)?;
    let shape = Shape::at(&head);
    let mut input = Cursor::new(head).chain(input);
    if let Some(shape) = shape {
        return shape.read(input);
    }
    let mut text = String::new();
    input.read_to_string(&mut text)?;
    read_text(&text)
}

/// Reads a file that does not begin with its data.
fn read_text(text: &str) -> Result<Part, ReadError> {
    let Some((number, first)) = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty())
    else {
        return Err(ReadError::new("the file is empty"));
    };
    let mut rest = text;
    for (skipped, line) in text.split_inclusive('\n').enumerate() {
        if let Some(shape) = Shape::at(line.as_bytes()) {
            // Blank lines stand in for those skipped, so that errors give the file's own numbers.
            return shape.read(Cursor::new("\n".repeat(skipped)).chain(rest.as_bytes()));
        }
        rest = &rest[line.len()..];
    }
    let first = limits::excerpt(first.trim()).replace(char::is_control, "\u{fffd}");
    Err(ReadError::at_line(
        number + 1,
        format!("unknown format, which begins `{first}`; expected {FORMATS}"),
    ))
}

#[derive(Clone, Copy)]
enum Shape {
    Xml,
    Json,
    Mix,
}

impl Shape {
    fn at(text: &[u8]) -> Option<Self> {
        match text.trim_ascii_start() {
            [b'<', next, ..] if next.is_ascii_alphabetic() || b"?!".contains(next) => {
                Some(Self::Xml)
            }
            [b'{', rest @ ..] if matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]) => {
                Some(Self::Json)
            }
            text if sde::is_header(text) => Some(Self::Mix),
            _ => None,
        }
    }

    fn read(self, mut input: impl BufRead) -> Result<Part, ReadError> {
        match self {
            Self::Xml => read_xml(&mut xml::Xml::new(&mut input)),
            Self::Mix => sde::read(&mut input),
            Self::Json => {
                let mut text = String::new();
                input.read_to_string(&mut text)?;
                read_json(&text)
            }
        }
    }
}

fn read_xml(xml: &mut xml::Xml) -> Result<Part, ReadError> {
    let mut part = Part::default();
    // Files joined with `cat` have several roots.
    let mut next = Some(xml.next_child()?.ok_or_else(|| xml.error("the XML holds no element"))?);
    while let Some(root) = next {
        match root.name() {
            "testsuites" | "testsuite" => junit::read(xml, &root, &mut part)?,
            name => {
                let name = limits::excerpt(name);
                return Err(xml.error(format!(
                    "unknown format: XML whose root is <{name}>; expected {FORMATS}"
                )));
            }
        }
        next = xml.next_child()?;
    }
    Ok(part)
}

fn read_json(text: &str) -> Result<Part, ReadError> {
    let keys = json::Keys::of(text)?;
    if keys.has("__version__") {
        lit::read_json(text)
    } else if native::FIELDS.iter().any(|field| keys.has(field)) {
        native::read(text)
    } else {
        Err(ReadError::new(format!(
            "unknown format: a JSON object with {keys}; expected {FORMATS}"
        )))
    }
}

#[cfg(test)]
mod tests;
