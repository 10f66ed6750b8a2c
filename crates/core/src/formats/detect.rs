//! Detects a file's format from its content, and calls the reader for that format.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::console::{self, Console};
use super::xml::{Element, Xml};
use super::{
    Part, ReadError, boost, budget, callgrind, catch2, census, check, cppunit, ctest, ctrf,
    doctest, gtest, json, junit, lit, native, nunit, sde, trx, xunit,
};
use crate::model::limits;

const CHUNK_BYTES: usize = 1 << 16;
/// How much of a file decides its syntax.
const HEAD_BYTES: usize = 4096;

/// Like [`read`], but does not copy a JSON document.
pub fn read_bytes(bytes: &[u8]) -> Result<Part, ReadError> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if let Some(Syntax::Json) = Syntax::detect(&text[..text.len().min(HEAD_BYTES)])
        && let Ok(text) = str::from_utf8(text)
    {
        return read_json(text);
    }
    read(bytes)
}

/// Reads a file of any format. All but JSON documents are streamed.
pub fn read(input: impl Read) -> Result<Part, ReadError> {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(input);
    budget::settle();
    let mut input = BufReader::with_capacity(CHUNK_BYTES, budget::Checked(decoder));
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    let syntax = Syntax::detect(&head);
    let mut input = Cursor::new(head).chain(input);
    match syntax {
        Some(syntax) => syntax.read(&mut input),
        None => read_text(&mut input),
    }
}

/// Reads a console log, a line-based format, or structured data that follows other text.
///
/// XML and JSON can quote a log, and a log can quote them. Data that no runner's log precedes, and
/// that parses to the end of the file, is not a quotation.
fn read_text(input: &mut dyn BufRead) -> Result<Part, ReadError> {
    let mut console = Console::new();
    let (mut first_line, mut embedded_error) = (None, None);
    let mut consumed = Vec::new();
    let mut line = String::new();
    for index in 0.. {
        line.clear();
        if console.has_log() || input.read_line(&mut line)? == 0 {
            break;
        }
        if first_line.is_none() && !line.trim().is_empty() {
            first_line = Some((index + 1, limits::excerpt(line.trim()).into_owned()));
        }
        if let Some(syntax) = Syntax::detect(line.as_bytes()) {
            // Blank lines replace the preamble, so that errors have the right line numbers.
            let padding = io::repeat(b'\n').take(index as u64);
            let rest = Recorder { input: &mut *input, record: &mut consumed };
            match syntax.read(&mut BufReader::new(padding.chain(line.as_bytes()).chain(rest))) {
                Ok(part) => return Ok(part),
                Err(error) => embedded_error = Some(error),
            }
        }
        console.read(&line)?;
        if embedded_error.is_some() {
            break;
        }
    }
    for_each_chunk(consumed.as_slice().chain(input), |lines| console.read(lines))?;
    console.finish()?.ok_or_else(|| match (embedded_error, first_line) {
        (Some(error), _) => error,
        (None, None) => ReadError::new("the file is empty"),
        (None, Some((number, first))) => {
            let first = first.replace(char::is_control, "\u{fffd}");
            ReadError::at_line(number, format!(", which begins `{first}`")).into_unknown_format()
        }
    })
}

/// Visits the input in pieces that each end with a line.
fn for_each_chunk(
    mut input: impl BufRead,
    mut visit: impl FnMut(&str) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let mut chunk = Vec::new();
    while input.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? > 0 {
        input.read_until(b'\n', &mut chunk)?;
        visit(str::from_utf8(&chunk).map_err(ReadError::new)?)?;
        chunk.clear();
    }
    Ok(())
}

/// A reader that keeps what was read, so that it can be read again.
struct Recorder<'a> {
    input: &'a mut dyn BufRead,
    record: &'a mut Vec<u8>,
}

impl Read for Recorder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.input.read(buffer)?;
        self.record.extend(&buffer[..amount]);
        Ok(amount)
    }
}

/// A kind of structured data that can be recognised from its first bytes.
#[derive(Clone, Copy)]
enum Syntax {
    Xml,
    Json,
    SdeMix,
    Callgrind,
}

impl Syntax {
    fn detect(text: &[u8]) -> Option<Self> {
        match text.trim_ascii_start() {
            [b'<', next, ..] if next.is_ascii_alphabetic() || b"?!".contains(next) => {
                Some(Self::Xml)
            }
            text @ [b'{', ..] if starts_with_event(text) => None,
            [b'{', rest @ ..] if matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]) => {
                Some(Self::Json)
            }
            text if sde::is_header(text) => Some(Self::SdeMix),
            text if callgrind::is_header(text) => Some(Self::Callgrind),
            _ => None,
        }
    }

    fn read(self, mut input: &mut dyn BufRead) -> Result<Part, ReadError> {
        match self {
            Self::Xml => read_xml(&mut Xml::new(&mut input)),
            Self::SdeMix => sde::read(&mut input),
            Self::Callgrind => callgrind::read(&mut input),
            Self::Json => {
                let mut text = String::new();
                input.read_to_string(&mut text)?;
                read_json(&text)
            }
        }
    }
}

fn starts_with_event(text: &[u8]) -> bool {
    let first_line = text.split(|byte| *byte == b'\n').next().unwrap_or(text);
    console::is_event(&String::from_utf8_lossy(first_line))
}

fn read_xml(xml: &mut Xml) -> Result<Part, ReadError> {
    let mut part = Part::default();
    // Files joined with `cat` have several roots.
    let mut next = Some(xml.next_child()?.ok_or_else(|| xml.error("the XML holds no element"))?);
    let mut run_start = 0;
    while let Some(root) = next {
        read_root(xml, &root, run_start, &mut part)?;
        // Boost.Test's report may follow its log.
        if root.name() != "testlog" {
            run_start = part.contents.results.len();
        }
        next = if xml.is_cut_short() { None } else { xml.next_child()? };
    }
    Ok(part)
}

fn read_root(
    xml: &mut Xml,
    root: &Element,
    run_start: usize,
    part: &mut Part,
) -> Result<(), ReadError> {
    let first_child = xml.peek_child()?.to_owned();
    let first = part.contents.results.len();
    match (root.name(), first_child.as_str()) {
        ("testsuites", "datetime" | "suite") => return check::read(xml, part),
        ("testsuites" | "testsuite", _) => return junit::read(xml, root, part),
        ("testrun", "failedtests" | "successfultests") => return cppunit::read(xml, part),
        ("catch" | "catch2testrun", _) => return catch2::read(xml, root, part),
        ("doctest", _) => return doctest::read(xml, part),
        ("testlog", _) => boost::read_log(xml, part)?,
        ("testresult", _) => boost::read_report(xml, run_start, part)?,
        ("assemblies" | "assembly", _) => xunit::read(xml, root, part)?,
        ("testrun", _) => trx::read(xml, part)?,
        ("test-run" | "test-results", _) => nunit::read(xml, root, part)?,
        ("site", _) => return ctest::read_xml(xml, part),
        (name, _) => {
            let cause = format!(": XML whose root is <{}>", limits::excerpt(name));
            return Err(xml.error(cause).into_unknown_format());
        }
    }
    // Other tools use these roots too, and their results must not pass for none.
    let usual_starts = [
        "",
        "assembly",
        "collection",
        "command-line",
        "environment",
        "errors",
        "filter",
        "results",
        "resultsummary",
        "test-suite",
        "testrunconfiguration",
        "testsettings",
        "testsuite",
        "times",
    ];
    if part.contents.results.len() == first && !usual_starts.contains(&first_child.as_str()) {
        return Err(xml.unknown_dialect(root, &first_child));
    }
    Ok(())
}

fn read_json(text: &str) -> Result<Part, ReadError> {
    budget::check_room_for(census::take(text)?).map_err(ReadError::new)?;
    let text = &json::with_non_finite_quoted(text);
    let keys = json::Keys::parse(text)?;
    if keys.has("__version__") {
        lit::read_json(text)
    } else if keys.has("testsuites") {
        gtest::read_json(text)
    } else if keys.has_object("results") {
        ctrf::read(text)
    } else if native::FIELDS.iter().any(|field| keys.has(field)) {
        native::read(text)
    } else {
        Err(ReadError::new(format!(": a JSON object with {keys}")).into_unknown_format())
    }
}
