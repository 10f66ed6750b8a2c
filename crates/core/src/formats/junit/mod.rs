//! JUnit XML. Header totals are often wrong, so the cases are counted, and a difference is
//! only a warning.

mod case;
mod dialect;

use std::collections::HashSet;

use dialect::Dialect;

use super::xml::{Element, Xml};
use super::{NO_NAME, Part, ReadError, check_name, console, lit, signal, text};
use crate::model::{Status, TestResult};

pub fn read(xml: &mut Xml, root: &Element, part: &mut Part) -> Result<(), ReadError> {
    let first = part.contents.results.len();
    let (suites, unknown) = (Vec::new(), None);
    let mut reader =
        Reader { xml, part, root, suites, cases: 0, failures: 0, unknown, is_lit: false };
    reader.read_suite(root)?;
    let Reader { cases, unknown, is_lit, .. } = reader;
    match unknown {
        Some(name) if cases == 0 => return Err(xml.unknown_dialect(root, &name)),
        Some(name) => part.warn_of_unread("the JUnit writer", &format!("<{name}>")),
        None => {}
    }
    if is_lit {
        part.warn(lit::XML_HIDES_XFAIL);
        part.contents.hides_xfail = true;
        lit::move_backend_to_fact(part, first);
    }
    Ok(())
}

struct Reader<'a, 'input> {
    xml: &'a mut Xml<'input>,
    part: &'a mut Part,
    root: &'a Element,
    /// The names of the enclosing suites.
    suites: Vec<String>,
    /// How many cases have been read, and how many failures and errors in them.
    cases: usize,
    failures: usize,
    /// The first element that JUnit does not have.
    unknown: Option<String>,
    is_lit: bool,
}

impl Reader<'_, '_> {
    fn read_suite(&mut self, suite: &Element) -> Result<(), ReadError> {
        let dialect = Dialect::detect(self.root, suite);
        let first = self.part.contents.results.len();
        let (cases_before, failures_before) = (self.cases, self.failures);
        let outer_depth = self.suites.len();
        let mut output = String::new();
        if suite.name() == "testsuite" && !suite.get("name").is_empty() {
            self.suites.push(suite.get("name").to_owned());
        }
        while let Some(child) = self.xml.next_child()? {
            match child.name() {
                "testsuite" | "testsuites" => self.read_suite(&child)?,
                "testcase" => {
                    let case = self.xml.finish(child)?;
                    self.read_case(&case, dialect)?;
                }
                // A failure outside any test becomes a test without a name.
                "error" | "failure" => {
                    let mut case = Element::default();
                    case.children.push(self.xml.finish(child)?);
                    self.read_case(&case, Dialect::Plain)?;
                }
                "system-out" | "system-err" => output += &self.xml.finish(child)?.text,
                "properties" | "skipped" => self.xml.skip()?,
                name => {
                    self.unknown.get_or_insert_with(|| name.to_owned());
                    self.xml.skip()?;
                }
            }
        }
        let (cases, failures) = (self.cases - cases_before, self.failures - failures_before);
        self.check_suite(suite, dialect, first, cases, failures);
        self.read_output(&output, first).map_err(|cause| self.xml.error(cause))?;
        self.suites.truncate(outer_depth);
        Ok(())
    }

    /// Warns if a suite's header disagrees with its results, which begin at `first`. In pytest's
    /// files, extra results are reruns, and are marked as such.
    fn check_suite(
        &mut self,
        suite: &Element,
        dialect: Dialect,
        first: usize,
        cases: usize,
        failures: usize,
    ) {
        let part = &mut *self.part;
        if suite.get("name") == "dEQP" {
            part.warn("deqp-runner's JUnit shows skips and expected failures as passes; upload its results.csv");
        } else if dialect == Dialect::Meson {
            part.warn("Meson's JUnit shows expected failures, and in old versions timeouts, as passes; upload its testlog.json");
        }
        let results = &mut part.contents.results[first..];
        let announced = suite.count("tests").unwrap_or(cases);
        let [failed, errors] = ["failures", "errors"].map(|key| suite.count(key).unwrap_or(0));
        let failed = failed.saturating_add(errors);
        if dialect == Dialect::Pytest && cases > announced && mark_reruns(results) {
            part.warn("pytest-rerunfailures dropped the messages of failed attempts; `--reruns 0` keeps them");
        } else if cases == 0 && announced > 0 {
            part.warn("a suite announces tests, but holds none");
        } else if failed > 0 && results.iter().all(|result| result.status >= Status::Pass) {
            part.warn("a suite announces failures, but none of its cases has one");
        } else if dialect == Dialect::Pytest && announced > cases {
            if results.iter().any(|result| result.status == Status::Skip) {
                part.warn("pytest's subtests are no rows, and a test that skipped one looks skipped itself");
            }
        } else if dialect != Dialect::Catch2 && dialect != Dialect::GoogleTestListing {
            // Writers disagree on whether skips, retries and nested suites count.
            part.check_total("a JUnit suite", "test", announced.max(cases), cases);
            part.check_total("a JUnit suite", "failure", failed.max(failures), failures);
        }
    }

    /// Adds the results that only a suite's output shows. Its own begin at `first`.
    fn read_output(&mut self, output: &str, first: usize) -> Result<(), String> {
        // Bazel quotes the log of a program that wrote no file, for example because it died.
        if output.trim_start().starts_with("Generated test.log") {
            return console::read_output(output)?.map_or(Ok(()), |log| self.part.absorb(log));
        }
        // Meson adds this to the output of a program whose TAP points are the suite's cases.
        let exit = output.rsplit_once("(test program exited with status code ");
        let code = exit.and_then(|(_, rest)| rest.split(')').next()?.parse().ok());
        let has_died = code.is_some_and(signal::is_fatal_exit);
        let has_failed = code.is_some() || output.contains("\nTAP parsing error: ");
        if has_died || (has_failed && self.part.failures_since(first) == 0) {
            let name = format!("{}.{NO_NAME}", self.suites.join("."));
            let status = if has_died { Status::Crash } else { Status::Error };
            self.part.push(TestResult::new(name, status).with_message(&text::clean(output)))?;
        }
        Ok(())
    }

    fn read_case(&mut self, case: &Element, dialect: Dialect) -> Result<(), ReadError> {
        let before = self.part.contents.results.len();
        self.cases += 1;
        self.failures += case.children_named("failure").chain(case.children_named("error")).count();
        let dialect = dialect.confirm(case, &self.suites);
        self.is_lit |= dialect == Dialect::Lit;
        let name = dialect.test_name(case, &self.suites);
        if dialect == Dialect::GoogleTestListing {
            check_name(&name).map_err(|cause| self.xml.error(cause))?;
            self.part.contents.tests.push(name);
            return Ok(());
        }
        case::read(case, name, dialect, self.part).map_err(|cause| self.xml.error(cause))?;
        // A case may also fail by an attribute.
        self.failures +=
            usize::from(case.children.is_empty() && self.part.failures_since(before) > 0);
        Ok(())
    }
}

/// Turns each pass that precedes a rerun into a failure, and returns whether there were any.
///
/// pytest writes each attempt as a case, and the failed ones look like passes.
fn mark_reruns(cases: &mut [TestResult]) -> bool {
    let mut seen = HashSet::new();
    let mut found = false;
    for case in cases.iter_mut().rev() {
        if !seen.insert(case.test.clone()) && case.status == Status::Pass {
            let attempt = TestResult { status: Status::Fail, retried: true, ..case.clone() };
            *case = attempt.with_message("This attempt failed, and was run again.");
            found = true;
        }
    }
    found
}
