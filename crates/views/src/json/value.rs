//! Values in answers. Numbers are strings, since many JSON readers would round them.

use std::ops::Range;

use isacov_core::model::{ElementType, Value};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_with::skip_serializing_none;

/// Text counts as one element for this many bytes.
const BYTES_PER_ELEMENT: usize = 16;

/// The elements of values that one page of a list still has room for.
pub struct Room(usize);

impl Room {
    const PAGE: usize = 500_000;
    /// What is shown of a value for which there is no room.
    const SHORTENED: usize = 100;

    pub fn of_page() -> Self {
        Self(Self::PAGE)
    }

    /// Takes the room for `elements`, unless there is too little.
    pub fn take(&mut self, elements: usize) -> bool {
        self.0.checked_sub(elements).map(|rest| self.0 = rest).is_some()
    }

    pub fn needed_for(value: &Value) -> usize {
        value.text().map_or(value.len(), |text| text.len().div_ceil(BYTES_PER_ELEMENT))
    }

    /// Whether `value` may be shown whole.
    fn admits(&mut self, value: &Value) -> bool {
        let elements = Self::needed_for(value);
        elements <= Self::SHORTENED || self.take(elements)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Spelt")]
pub enum FormattedValue<'a> {
    Text(&'a str),
    Lanes(#[schemars(with = "Vec<String>")] Lanes<'a>),
}

/// Some lanes of a value, which are formatted only as they are written.
pub struct Lanes<'a> {
    value: &'a Value,
    range: Range<usize>,
    format: fn(&Value, usize) -> Option<String>,
}

impl Serialize for Lanes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.range.clone().map_while(|lane| (self.format)(self.value, lane)))
    }
}

impl<'a> Lanes<'a> {
    /// The lanes before a truncated value's gap, or all lanes if the gap is at the start or absent.
    fn before_gap(value: &'a Value) -> Self {
        let end = value.cut.filter(|cut| *cut > 0).unwrap_or(value.len());
        Self { value, range: 0..end, format: Value::format }
    }

    fn shorten(&mut self) {
        self.range.end = self.range.end.min(self.range.start + Room::SHORTENED);
    }
}

impl<'a> From<&'a Value> for FormattedValue<'a> {
    fn from(value: &'a Value) -> Self {
        value.text().map_or_else(|| Self::Lanes(Lanes::before_gap(value)), Self::Text)
    }
}

impl FormattedValue<'_> {
    /// Shortens it if there is no room for it, and returns whether it did.
    pub(super) fn fit(&mut self, room: &mut Room) -> bool {
        const MAX_BYTES: usize = Room::SHORTENED * BYTES_PER_ELEMENT;
        match self {
            Self::Lanes(lanes) if !room.admits(lanes.value) => lanes.shorten(),
            Self::Text(text)
                if text.len() > MAX_BYTES && !room.take(text.len().div_ceil(BYTES_PER_ELEMENT)) =>
            {
                *text = &text[..text.floor_char_boundary(MAX_BYTES)];
            }
            _ => return false,
        }
        true
    }
}

/// `observed`, and the fields beside it.
#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct Observed<'a> {
    #[serialize_always]
    observed: Option<FormattedValue<'a>>,
    #[serde(rename = "type")]
    element_type: Option<ElementType>,
    #[schemars(with = "Option<Vec<String>>")]
    bits: Option<Lanes<'a>>,
    truncated: Option<bool>,
    /// Lanes that were printed after a gap.
    #[schemars(with = "Option<Vec<String>>")]
    after_gap: Option<Lanes<'a>>,
    /// The message's other operand, while it is not known which of the two was observed.
    or_else: Option<FormattedValue<'a>>,
    /// The page had no room for all of `observed` or `or_else`. `/values` has them whole.
    shortened: Option<bool>,
}

impl<'a> Observed<'a> {
    pub fn new(value: Option<&'a Value>, or_else: Option<&'a Value>) -> Self {
        let typed = value.filter(|value| value.element_type().is_some());
        let after_gap = value.filter(|value| value.text().is_none()).map(|value| {
            let lanes = Lanes::before_gap(value);
            Lanes { range: lanes.range.end..value.len(), ..lanes }
        });
        Self {
            observed: value.map(FormattedValue::from),
            element_type: typed.and_then(Value::element_type),
            bits: typed
                .map(|value| Lanes { format: Value::format_bits, ..Lanes::before_gap(value) }),
            truncated: value.map(Value::is_truncated),
            after_gap: after_gap.filter(|lanes| !lanes.range.is_empty()),
            or_else: or_else.map(FormattedValue::from),
            shortened: None,
        }
    }

    /// Shortens the values for which there is no room.
    pub fn fit(&mut self, room: &mut Room) {
        if self.observed.as_mut().is_some_and(|value| value.fit(room)) {
            self.bits.iter_mut().chain(&mut self.after_gap).for_each(Lanes::shorten);
            // A client that does not know `shortened` must not take this for the whole value.
            (self.truncated, self.shortened) = (Some(true), Some(true));
        }
        if self.or_else.as_mut().is_some_and(|value| value.fit(room)) {
            self.shortened = Some(true);
        }
    }
}
