//! A streaming XML reader that can load a small element, such as a test case, as a tree.
//!
//! No entity is fetched or expanded, other than the five predefined ones.

use std::fmt::Display;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use quick_xml::errors::SyntaxError;
use quick_xml::escape::{EscapeError, resolve_xml_entity, unescape};
use quick_xml::events::{BytesRef, BytesStart, Event};

use super::ReadError;
use crate::model::limits::{self, excerpt};

/// The limit on the size of an element that is loaded as a tree.
const MAX_DESCENDANTS: usize = 1 << 20;
const MAX_ATTRIBUTES: usize = 10_000;

#[derive(Debug, Default)]
pub struct Element {
    /// The name, the attributes as they were written, and then the values that had escapes.
    head: String,
    name_length: usize,
    /// Where each key and value is in `head`.
    attributes: Vec<[Range<usize>; 2]>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn name(&self) -> &str {
        &self.head[..self.name_length]
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attributes.iter().cloned().map(|[key, value]| (&self.head[key], &self.head[value]))
    }

    #[inline]
    pub fn attribute(&self, key: &str) -> Option<&str> {
        let (head, key) = (self.head.as_bytes(), key.as_bytes());
        let is_key = |name: &[u8]| name == key || name.eq_ignore_ascii_case(key);
        let mut alike = self.attributes.iter().filter(|[name, _]| name.len() == key.len());
        let [_, value] = alike.find(|[name, _]| is_key(&head[name.clone()]))?;
        Some(&self.head[value.clone()])
    }

    /// An attribute's value, or the empty string if it is absent.
    #[inline]
    pub fn get(&self, key: &str) -> &str {
        self.attribute(key).unwrap_or_default()
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name() == name)
    }

    /// The text of the descendant at `path`, or the empty string if there is none.
    pub fn text_at(&self, path: &[&str]) -> &str {
        path.iter()
            .try_fold(self, |element, name| element.child(name))
            .map_or("", |element| &element.text)
    }

    /// The `name` and `value` of each item in the child called `list`, such as `properties`.
    pub fn pairs<'a>(&'a self, list: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let items = self.children_named(list).flat_map(|list| &list.children);
        items.map(|item| (item.get("name"), item.attribute("value").unwrap_or(&item.text)))
    }

    /// Parses an attribute that holds a duration, as seconds or as `hh:mm:ss.fff`.
    pub fn seconds(&self, key: &str) -> Option<f64> {
        let text = self.attribute(key)?;
        let add = |sum: f64, part: &str| Some(sum * 60.0 + part.trim().parse::<f64>().ok()?);
        text.parse().ok().or_else(|| text.split(':').try_fold(0.0, add))
    }

    pub fn count(&self, key: &str) -> Option<usize> {
        self.attribute(key)?.parse().ok()
    }

    pub fn children_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name() == name)
    }
}

pub struct Xml<'a> {
    reader: quick_xml::Reader<BufReader<LineCounter<'a>>>,
    buffer: Vec<u8>,
    depth: usize,
    /// Whether the open element is written `<name/>`, and so has no end tag to read.
    is_in_empty: bool,
    /// What [`Self::peek_child`] read, and [`Self::next_child`] has yet to return.
    peeked: Option<Option<Element>>,
    is_cut_short: bool,
}

impl<'a> Xml<'a> {
    pub fn new(input: &'a mut dyn Read) -> Self {
        let input = BufReader::with_capacity(1 << 16, LineCounter { input, line_ends: 0 });
        let mut reader = quick_xml::Reader::from_reader(input);
        reader.config_mut().allow_dangling_amp = true;
        Self {
            reader,
            buffer: Vec::new(),
            depth: 0,
            is_in_empty: false,
            peeked: None,
            is_cut_short: false,
        }
    }

    /// Opens the next child of the open element, or closes the open element if it has no more.
    /// Element names come in lower case and without their namespace.
    pub fn next_child(&mut self) -> Result<Option<Element>, ReadError> {
        self.peeked.take().map_or_else(|| self.advance(None), Ok)
    }

    /// Returns the name of the next child, or the empty string if there is none.
    pub fn peek_child(&mut self) -> Result<&str, ReadError> {
        let next = self.next_child()?;
        Ok(self.peeked.insert(next).as_ref().map_or("", Element::name))
    }

    /// Whether the last error was that the input ended too soon.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    /// Reads the text and descendants of the open `element`, and closes it.
    pub fn finish(&mut self, mut element: Element) -> Result<Element, ReadError> {
        self.fill(&mut element, &mut 0)?;
        Ok(element)
    }

    /// Loads each descendant of the open element that has one of `names`, and passes it to `visit`.
    pub fn for_each_named(
        &mut self,
        names: &[&str],
        visit: &mut dyn FnMut(Element) -> Result<(), String>,
    ) -> Result<(), ReadError> {
        while let Some(child) = self.next_child()? {
            if names.contains(&child.name()) {
                visit(self.finish(child)?).map_err(|cause| self.error(cause))?;
            } else {
                self.for_each_named(names, visit)?;
            }
        }
        Ok(())
    }

    /// Skips the rest of the open element.
    pub fn skip(&mut self) -> Result<(), ReadError> {
        self.for_each_named(&[], &mut |_| Ok(()))
    }

    pub fn error(&self, cause: impl Display) -> ReadError {
        let input = self.reader.get_ref();
        ReadError::at_line(1 + input.get_ref().line_ends - line_ends(input.buffer()), cause)
    }

    /// The error for a file that has no results, but a `child` that its format does not have.
    pub fn unknown_dialect(&self, root: &Element, child: &str) -> ReadError {
        let (root, child) = (root.name(), excerpt(child));
        self.error(format!(": XML whose <{root}> holds <{child}>, and no result that isacov knows"))
            .into_unknown_format()
    }

    fn fill(&mut self, element: &mut Element, descendants: &mut usize) -> Result<(), ReadError> {
        while let Some(mut child) = self.advance(Some(&mut element.text))? {
            *descendants += 1;
            limits::check(*descendants, MAX_DESCENDANTS, "elements in a test")
                .map_err(|cause| self.error(cause))?;
            self.fill(&mut child, descendants)?;
            element.children.push(child);
        }
        Ok(())
    }

    fn advance(&mut self, text: Option<&mut String>) -> Result<Option<Element>, ReadError> {
        if std::mem::take(&mut self.is_in_empty) {
            return Ok(None);
        }
        self.try_advance(text).map_err(|cause| self.error(cause))
    }

    fn try_advance(&mut self, mut text: Option<&mut String>) -> Result<Option<Element>, String> {
        loop {
            self.buffer.clear();
            let event =
                self.reader.read_event_into(&mut self.buffer).map_err(|error| match error {
                    quick_xml::Error::Syntax(ref cause) => {
                        self.is_cut_short = *cause != SyntaxError::InvalidBangMarkup;
                        format!("the XML is malformed or cut short: {error}")
                    }
                    _ => format!("malformed XML: {}", limits::shorten(&error.to_string(), 300)),
                })?;
            match (event, &mut text) {
                (Event::Start(start), _) => {
                    self.depth += 1;
                    limits::check(self.depth, limits::MAX_NESTING, "levels of nesting")?;
                    return parse_start_tag(&start).map(Some);
                }
                (Event::Empty(start), _) => {
                    self.is_in_empty = true;
                    limits::check(self.depth + 1, limits::MAX_NESTING, "levels of nesting")?;
                    return parse_start_tag(&start).map(Some);
                }
                (Event::End(_), _) => {
                    self.depth -= 1;
                    return Ok(None);
                }
                (Event::Eof, _) if self.depth == 0 => return Ok(None),
                (Event::Eof, _) => {
                    self.is_cut_short = true;
                    return Err("the XML is cut short: it ends inside an element".into());
                }
                (Event::Text(piece), Some(text)) => text.push_str(&piece.xml10_content()),
                (Event::CData(piece), Some(text)) => text.push_str(&piece.xml10_content()),
                (Event::GeneralRef(reference), Some(text)) => push_reference(text, &reference)?,
                (Event::GeneralRef(reference), None) if self.depth > 0 => {
                    push_reference(&mut String::new(), &reference)?;
                }
                _ => {}
            }
        }
    }
}

fn parse_start_tag(start: &BytesStart) -> Result<Element, String> {
    let mut head = String::with_capacity(start.len());
    head.push_str(start.local_name().into_inner());
    head.make_ascii_lowercase();
    let (name_length, written) = (head.len(), start.attributes_raw());
    // One copy of all the attributes is much faster than one of each key and value.
    head.push_str(written);
    let has_escapes = written.contains('&');
    let mut locate = |text: &str| {
        let start =
            match text.as_bytes().first().and_then(|it| written.as_bytes().element_offset(it)) {
                Some(offset) => name_length + offset,
                None => {
                    head.push_str(text);
                    head.len() - text.len()
                }
            };
        start..start + text.len()
    };
    let mut attributes = Vec::new();
    for attribute in start.attributes().with_checks(false) {
        let attribute = attribute.map_err(|error| format!("malformed XML: {error}"))?;
        let value = match has_escapes.then(|| unescape(&attribute.value)) {
            Some(Ok(value)) => value,
            Some(Err(EscapeError::UnrecognizedEntity(_, name))) => {
                return Err(unknown_entity(&name));
            }
            // Test output holds characters that XML forbids, such as `&#0;`.
            Some(Err(_)) | None => attribute.value.as_ref().into(),
        };
        limits::check(attributes.len() + 1, MAX_ATTRIBUTES, "attributes")?;
        attributes.push([locate(attribute.key.into_inner()), locate(&value)]);
    }
    Ok(Element { head, name_length, attributes, ..Element::default() })
}

fn push_reference(text: &mut String, reference: &BytesRef) -> Result<(), String> {
    if reference.is_char_ref() {
        text.push(
            reference.resolve_char_ref().ok().flatten().unwrap_or(char::REPLACEMENT_CHARACTER),
        );
    } else {
        text.push_str(resolve_xml_entity(reference).ok_or_else(|| unknown_entity(reference))?);
    }
    Ok(())
}

fn unknown_entity(name: &str) -> String {
    format!(
        "the entity `&{};` is not one of XML's own, and others are never expanded",
        excerpt(name)
    )
}

/// A reader that counts line ends, so that errors can give a line number.
struct LineCounter<'a> {
    input: &'a mut dyn Read,
    line_ends: usize,
}

impl Read for LineCounter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.input.read(buffer)?;
        self.line_ends += line_ends(&buffer[..amount]);
        Ok(amount)
    }
}

fn line_ends(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
