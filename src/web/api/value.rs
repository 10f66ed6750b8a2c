//! Values in answers. Numbers are strings, since many JSON readers would round them.

use serde::Serialize;

use crate::model::{ElementType, Value};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Spelt<'a> {
    Text(&'a str),
    Lanes(Vec<String>),
}

impl<'a> From<&'a Value> for Spelt<'a> {
    fn from(value: &'a Value) -> Self {
        value.text().map_or_else(
            || Self::Lanes((0..).map_while(|lane| value.spell(lane)).collect()),
            Self::Text,
        )
    }
}

/// `observed`, and the fields beside it.
#[derive(Serialize)]
pub struct Observed<'a> {
    observed: Option<Spelt<'a>>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    element_type: Option<ElementType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bits: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
}

impl<'a> From<Option<&'a Value>> for Observed<'a> {
    fn from(value: Option<&'a Value>) -> Self {
        let typed = value.filter(|value| value.element_type().is_some());
        Self {
            observed: value.map(Spelt::from),
            element_type: typed.and_then(Value::element_type),
            bits: typed.map(|value| (0..).map_while(|lane| value.spell_bits(lane)).collect()),
            truncated: value.map(Value::is_truncated),
        }
    }
}
