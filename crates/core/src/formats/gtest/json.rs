//! The file that `--gtest_output=json` writes.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::formats::{NO_NAME, Part, ReadError, check_name, json, properties, text, values};
use crate::model::limits::excerpt;
use crate::model::{Status, TestResult};

#[derive(Deserialize)]
struct Document {
    testsuites: Vec<Suite>,
}

#[derive(Deserialize)]
struct Suite {
    name: String,
    tests: Option<usize>,
    testsuite: Vec<Test>,
}

#[derive(Deserialize)]
struct Test {
    name: String,
    /// Absent in a listing.
    status: Option<String>,
    #[serde(default)]
    result: String,
    #[serde(default)]
    time: String,
    #[serde(default)]
    failures: Vec<Message>,
    #[serde(default)]
    skipped: Vec<Message>,
    #[serde(flatten)]
    properties: BTreeMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
struct Message {
    #[serde(alias = "failure")]
    message: String,
}

pub fn read(text: &str) -> Result<Part, ReadError> {
    let mut part = Part::default();
    for (suite_index, suite) in json::parse::<Document>(text)?.testsuites.into_iter().enumerate() {
        let read = suite.testsuite.len();
        part.check_total("GoogleTest", "test", suite.tests.unwrap_or(0).max(read), read);
        for (index, test) in suite.testsuite.into_iter().enumerate() {
            let case = if test.name.is_empty() { NO_NAME } else { &test.name };
            let name = repair_utf8([&suite.name, ".", case].concat());
            let added = match &test.status {
                Some(status) => test.result(name, status).and_then(|result| part.push(result)),
                None => check_name(&name).map(|()| part.contents.tests.push(name)),
            };
            added.map_err(|cause| {
                ReadError::at(format_args!("testsuites[{suite_index}].testsuite[{index}]"), cause)
            })?;
        }
    }
    Ok(part)
}

impl Test {
    fn result(&self, name: String, status: &str) -> Result<TestResult, String> {
        let status = match (status.to_uppercase().as_str(), self.result.to_uppercase().as_str()) {
            _ if !self.failures.is_empty() => Status::Fail,
            _ if self.properties.get("custom_status").is_some_and(|it| it == "skipped") => {
                Status::Skip
            }
            ("NOTRUN", _) | ("RUN", "SKIPPED" | "SUPPRESSED") => Status::Skip,
            ("RUN", "COMPLETED" | "") => Status::Pass,
            _ => {
                return Err(format!(
                    "unknown status `{}`",
                    excerpt(&format!("{status} {}", self.result))
                ));
            }
        };
        let pieces = self.failures.iter().chain(&self.skipped).map(|entry| entry.message.as_str());
        let message = repair_utf8(text::join(pieces));
        let result = values::result(name, status, message)
            .with_seconds(self.time.trim_end_matches('s').parse().ok());
        properties::apply(
            result,
            self.properties
                .iter()
                .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))),
        )
    }
}

/// GoogleTest escapes each byte as if it were a character, which turns `é` into `Ã©`.
fn repair_utf8(text: String) -> String {
    if text.is_ascii() {
        return text;
    }
    let bytes: Option<Vec<u8>> =
        text.chars().map(|character| u8::try_from(character).ok()).collect();
    bytes.map_or(text, |bytes| String::from_utf8_lossy(&bytes).into_owned())
}
