//! The output of every reader: one file's share of a report.

use super::budget;
use crate::model::limits::{self, excerpt};
use crate::model::{Contents, Outcome, PartialEnvelope, Status, TestResult, Value};
use crate::text::plural;

/// The name for a result that has none, such as a failure in a suite's set-up.
pub(super) const NO_NAME: &str = "(no name)";

pub(super) const PASSED_ON_RETRY: &str = "It passed only when it was run again.";

/// The limit on warnings that quote a file, of which there could be one for each line.
const MAX_QUOTING_WARNINGS: usize = 20;

/// The contents of one file, or of several after [`merge`](super::merge()).
#[derive(Debug, Default, PartialEq)]
pub struct Part {
    pub envelope: PartialEnvelope,
    pub contents: Contents,
    pub warnings: Vec<String>,
    /// Whether the file is a console log, which has less detail than the run's result files.
    pub(super) is_log: bool,
}

impl Part {
    pub fn is_log(&self) -> bool {
        self.is_log
    }

    pub(super) fn push(&mut self, result: TestResult) -> Result<(), String> {
        limits::check(self.contents.results.len() + 1, limits::MAX_RESULTS, "results")?;
        check_name(&result.test)?;
        let observed = result.detail.as_ref().and_then(|detail| detail.values.observed.as_ref());
        if observed.is_some_and(Value::is_truncated) {
            self.warn("some observed values are truncated; a test can state a whole one in the property `observed`");
        }
        self.contents.results.push(result);
        budget::settle();
        Ok(())
    }

    /// Adds the results of another runner in the same file.
    pub(super) fn absorb(&mut self, other: Self) -> Result<(), String> {
        self.envelope.outcome = self.envelope.outcome.or(other.envelope.outcome);
        other.warnings.iter().for_each(|warning| self.warn_within_limit(warning));
        self.contents.append(other.contents);
        limits::check(self.contents.results.len(), limits::MAX_RESULTS, "results")
    }

    /// Counts the failures among the results from `first` on.
    pub(super) fn failures_since(&self, first: usize) -> usize {
        self.contents.results[first..].iter().filter(|result| result.status <= Status::Fail).count()
    }

    /// Warns if a total that `tool` states is not what was read.
    pub(super) fn check_total(&mut self, tool: &str, noun: &str, stated: usize, read: usize) {
        if stated != read {
            let stated = plural(stated, noun);
            self.warn_within_limit(&format!("{tool} counts {stated}, but isacov read {read}"));
        }
    }

    /// Holds the results from `first` on to the number of failures that `tool` states.
    pub(super) fn check_failures(
        &mut self,
        tool: &str,
        stated: usize,
        first: usize,
    ) -> Result<(), String> {
        self.check_total(tool, "failure", stated, self.failures_since(first));
        if stated == 0 {
            return Ok(());
        }
        self.ensure_failure(first, &format!("{tool} counts {}.", plural(stated, "failure")))
    }

    /// Adds a failure without a name, unless there is one among the results from `first` on.
    pub(super) fn ensure_failure(&mut self, first: usize, message: &str) -> Result<(), String> {
        if self.contents.results[first..].iter().rev().any(|it| it.status <= Status::Fail) {
            return Ok(());
        }
        self.push(TestResult::new(NO_NAME, Status::Error).with_message(message))
    }

    /// Warns of a status that is not known, and returns the one to use in its place.
    pub(super) fn unknown_status(&mut self, tool: &str, word: &str) -> Status {
        let word = excerpt(word);
        self.warn_within_limit(&format!(
            "{tool}'s status `{word}` is not known, so it is an error"
        ));
        Status::Error
    }

    /// Warns of something that looks like a result of `tool`, but could not be read as one.
    pub(super) fn warn_of_unread(&mut self, tool: &str, text: &str) {
        self.warn_within_limit(&format!("{tool} wrote `{}`, which was not read", excerpt(text)));
    }

    fn warn_within_limit(&mut self, warning: &str) {
        if self.warnings.len() < MAX_QUOTING_WARNINGS {
            self.warn(warning);
        } else {
            self.warn("there are more warnings, which are not shown");
        }
    }

    /// Marks the run as crashed, so that its results are not mistaken for the full set.
    pub(super) fn ended_early(&mut self, reason: &str) {
        self.envelope.outcome = Some(Outcome::Crashed);
        self.warn_within_limit(&format!("the run did not finish: {reason}"));
    }

    pub(super) fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|existing| existing == warning) {
            self.warnings.push(warning.to_owned());
        }
    }
}

/// Also checks the budget, since a name may repeat a long prefix that the file has only once.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    budget::check()?;
    if name.trim().is_empty() {
        return Err("the name is empty".to_owned());
    }
    limits::check(name.len(), limits::MAX_NAME_BYTES, "bytes in a name")
}
