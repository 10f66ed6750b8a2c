//! Values in answers. Numbers are strings, since many JSON readers would round them.

use isacov_core::model::{ElementType, Value};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Spelt")]
pub enum FormattedValue<'a> {
    Text(&'a str),
    Lanes(Vec<String>),
}

impl<'a> From<&'a Value> for FormattedValue<'a> {
    fn from(value: &'a Value) -> Self {
        value.text().map_or_else(
            || {
                Self::Lanes(
                    (0..lanes_before_gap(value)).filter_map(|lane| value.format(lane)).collect(),
                )
            },
            Self::Text,
        )
    }
}

/// Counts the lanes before a truncated value's gap, or all lanes if the gap is at the start or absent.
fn lanes_before_gap(value: &Value) -> usize {
    value.cut.filter(|cut| *cut > 0).unwrap_or(value.len())
}

/// `observed`, and the fields beside it.
#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct Observed<'a> {
    #[serialize_always]
    observed: Option<FormattedValue<'a>>,
    #[serde(rename = "type")]
    element_type: Option<ElementType>,
    bits: Option<Vec<String>>,
    truncated: Option<bool>,
    /// Lanes that were printed after a gap.
    after_gap: Option<Vec<String>>,
    /// The message's other operand, while it is not known which of the two was observed.
    or_else: Option<FormattedValue<'a>>,
}

impl<'a> Observed<'a> {
    pub fn new(value: Option<&'a Value>, or_else: Option<&'a Value>) -> Self {
        let typed = value.filter(|value| value.element_type().is_some());
        let after_gap = value.map(|value| {
            (lanes_before_gap(value)..).map_while(|lane| value.format(lane)).collect::<Vec<_>>()
        });
        Self {
            observed: value.map(FormattedValue::from),
            element_type: typed.and_then(Value::element_type),
            bits: typed.map(|value| {
                (0..lanes_before_gap(value)).filter_map(|lane| value.format_bits(lane)).collect()
            }),
            truncated: value.map(Value::is_truncated),
            after_gap: after_gap.filter(|lanes| !lanes.is_empty()),
            or_else: or_else.map(FormattedValue::from),
        }
    }
}
