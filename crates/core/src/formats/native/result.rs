//! A report's `results`.

use std::fmt;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::value;
use crate::formats::{Part, ReadError, check_name, text};
use crate::isa::FeatureSet;
use crate::model::{Detail, ElementType, Status, TestResult, Values, limits};

/// The results, or the first one's error. Each is converted as it is read, since its fields take
/// several times the room.
pub struct Results(pub Result<Part, ReadError>);

impl<'de> Deserialize<'de> for Results {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ResultsVisitor)
    }
}

struct ResultsVisitor;

impl<'de> Visitor<'de> for ResultsVisitor {
    type Value = Results;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Results, A::Error> {
        let mut part = Part::default();
        while let Some(fields) = list.next_element::<ResultFields>()? {
            let index = part.contents.results.len();
            let pushed = fields
                .into_result()
                .and_then(|result| part.push(result).map_err(|why| ("test", why)));
            if let Err((field, why)) = pushed {
                while list.next_element::<IgnoredAny>()?.is_some() {}
                let error = ReadError::at(format_args!("results[{index}].{field}"), why);
                return Ok(Results(Err(error)));
            }
        }
        Ok(Results(Ok(part)))
    }
}

#[derive(Deserialize)]
struct ResultFields<'a> {
    test: String,
    status: Status,
    retried: Option<bool>,
    message: Option<String>,
    seconds: Option<f64>,
    #[serde(borrow)]
    observed: Option<&'a RawValue>,
    #[serde(borrow)]
    expected: Option<&'a RawValue>,
    #[serde(rename = "type")]
    element_type: Option<ElementType>,
    truncated: Option<bool>,
    unsided: Option<bool>,
    requires: Option<FeatureSet>,
    kernels: Option<Vec<String>>,
    missing: Option<Vec<String>>,
}

impl ResultFields<'_> {
    fn into_result(self) -> Result<TestResult, (&'static str, String)> {
        let value = |field, raw: Option<&RawValue>| {
            raw.map(|raw| value::read(raw, self.element_type))
                .transpose()
                .map_err(|why| (field, why))
        };
        let mut observed = value("observed", self.observed)?;
        if self.truncated == Some(true) {
            observed = observed
                .map(|value| if value.is_truncated() { value } else { value.truncated_at_end() });
        }
        let detail = Detail {
            values: Values {
                observed,
                expected: value("expected", self.expected)?,
                unsided: self.unsided == Some(true),
            },
            message: text::clean(&self.message.unwrap_or_default()),
            requires: self.requires.unwrap_or_default(),
            kernels: self.kernels.unwrap_or_default(),
            missing: self.missing.unwrap_or_default(),
        };
        limits::check(detail.requires.len(), limits::MAX_FEATURES, "features")
            .map_err(|why| ("requires", why))?;
        detail
            .kernels
            .iter()
            .try_for_each(|name| check_name(name))
            .map_err(|why| ("kernels", why))?;
        let result = TestResult::new(self.test, self.status).with_seconds(self.seconds);
        Ok(TestResult { retried: self.retried == Some(true), ..result.with_detail(detail) })
    }
}
