//! What the own XML of Catch2, doctest and Boost.Test has in common. Each is written as the tests
//! run, and in the first two a test has sections.

use std::collections::HashMap;

use super::xml::{Element, Xml};
use super::{Part, ReadError, budget, text, values};
use crate::model::{Status, TestResult};

/// Reads with `read`, which keeps the name of the running test in its last argument. If the XML
/// ends too soon, that test is a crash.
pub fn read_until_cut(
    xml: &mut Xml,
    part: &mut Part,
    read: impl FnOnce(&mut Xml, &mut Part, &mut Option<String>) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let (first, mut running) = (part.contents.results.len(), None);
    let outcome = read(xml, part, &mut running);
    let has_tests = running.is_some() || part.contents.results.len() > first;
    if !xml.is_cut_short() || !has_tests {
        return outcome;
    }
    part.ended_early("the XML is cut short");
    let Some(test) = running else { return Ok(()) };
    part.push(TestResult::new(test, Status::Crash)).map_err(|cause| xml.error(cause))
}

/// A test and its sections, which are named `test/section`. A section is entered once for each of
/// its own, and is one row all the same.
#[derive(Default)]
pub struct Sections {
    rows: Vec<Row>,
    by_name: HashMap<String, usize>,
}

struct Row {
    name: String,
    /// The index of the row that it is a section of.
    parent: Option<usize>,
    status: Status,
    messages: Vec<String>,
}

impl Row {
    fn new(name: String, parent: Option<usize>) -> Self {
        Self { name, parent, status: Status::Pass, messages: Vec::new() }
    }

    /// Takes on `status` if it is worse. To the frameworks, a skip is worse than a pass.
    fn worsen(&mut self, status: Status) {
        if status != Status::Pass {
            self.status =
                if self.status == Status::Pass { status } else { self.status.min(status) };
        }
    }
}

/// Returns the status and the message that an element gives its section, if any.
pub type Judge = fn(&Element) -> Option<(Status, String)>;

/// What the framework made of a whole test.
pub struct Verdict {
    pub has_passed: bool,
    pub may_fail: bool,
    pub should_fail: bool,
    pub seconds: Option<f64>,
}

impl Sections {
    pub fn of(case: &Element, name: String, judge: Judge) -> Self {
        let mut sections = Self::default();
        sections.rows.push(Row::new(name, None));
        sections.read(case, 0, judge);
        sections
    }

    fn read(&mut self, section: &Element, index: usize, judge: Judge) {
        // Once the budget is exceeded, adding the results fails.
        for child in section.children.iter().take_while(|_| budget::check().is_ok()) {
            if ["section", "subcase"].contains(&child.name()) {
                let name = format!("{}/{}", self.rows[index].name, child.get("name").trim());
                let inner = *self.by_name.entry(name).or_insert_with_key(|name| {
                    self.rows.push(Row::new(name.clone(), Some(index)));
                    self.rows.len() - 1
                });
                self.read(child, inner, judge);
            } else if let Some((status, message)) = judge(child) {
                let row = &mut self.rows[index];
                row.worsen(status);
                row.messages.push(message);
            }
        }
    }

    pub fn add_results(mut self, verdict: &Verdict, part: &mut Part) -> Result<(), String> {
        let Verdict { has_passed, may_fail, should_fail, mut seconds } = *verdict;
        if !has_passed && self.rows.iter().all(|row| row.status > Status::Fail) {
            self.rows[0].status = if should_fail { Status::Xpass } else { Status::Fail };
        }
        // A section comes after its parent, which has not passed unless all of its sections have.
        for index in (0..self.rows.len()).rev() {
            let row = &mut self.rows[index];
            row.status = match row.status {
                Status::Fail | Status::Error if has_passed && (may_fail || should_fail) => {
                    Status::Xfail
                }
                // Such as `CHECK_NOFAIL`.
                Status::Fail if has_passed => Status::Pass,
                other => other,
            };
            if let Row { parent: Some(parent), status, .. } = *row {
                self.rows[parent].worsen(status);
            }
        }
        for Row { name, status, messages, .. } in self.rows {
            if status == Status::Crash {
                part.ended_early("the test program died of a signal");
            }
            let messages = messages.iter().map(String::as_str).filter(|_| status != Status::Pass);
            part.push(
                values::result(name, status, text::join(messages)).with_seconds(seconds.take()),
            )?;
        }
        Ok(())
    }
}
