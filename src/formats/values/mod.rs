//! Observed and expected values out of assertion messages.

mod offload;

use crate::model::{Detail, Side, Status, TestResult};

/// A result with its message, and the values in it if the test failed.
pub fn result(test: String, status: Status, message: String) -> TestResult {
    let values =
        (status.side() == Some(Side::Failing)).then(|| offload::values(&message)).flatten();
    let detail = Detail { values: values.unwrap_or_default(), message, ..Detail::default() };
    TestResult::new(test, status).with_detail(detail)
}
