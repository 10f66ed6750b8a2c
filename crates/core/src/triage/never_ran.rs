//! Tests that no job of a selection executed.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;

use crate::coverage::{Fleet, Setup};
use crate::model::limits::shorten;
use crate::model::{NameId, Outcome, ReportRef, Status, string_enum};
use crate::selection::{Attempt, Presence, SelectedReport, Selection};
use crate::triage::rows::{Row, Standing};

const MAX_MESSAGE_CHARACTERS: usize = 200;

string_enum! {
    pub enum Reason as "reason" {
        NotCollected = "not-collected",
        Unsupported = "unsupported",
        Skipped = "skipped",
        CompileOnly = "compile-only",
    }
}

pub struct NeverRan {
    pub test: NameId,
    pub reason: Reason,
    /// The requirements that all of its jobs lacked or, if they have none in common, that any did.
    pub missing: Vec<String>,
    /// Why it was skipped, in its runner's words. See [`Self::attempt_with_message`].
    pub message: Option<String>,
    /// The last run of the default branch that did execute it.
    pub last_ran: Option<ReportRef>,
    /// The time when it last ran or, if it never has, when it first appeared.
    pub since: Option<Timestamp>,
}

/// Finds the tests that ran nowhere, sorted by reason and then by name.
pub fn never_ran(selection: &Selection, rows: &[Row], fleet: &Fleet) -> Vec<NeverRan> {
    // A job that ended early or did not report has not shown that it would leave a test out.
    let is_incomplete = |report: &&SelectedReport| {
        report.presence == Presence::Absent
            || report.header.expired
            || report.envelope().outcome != Outcome::Complete
    };
    let incomplete: Vec<_> =
        selection.reports.iter().map(AsRef::as_ref).filter(is_incomplete).collect();
    let has_incomplete_run = |setup: &&Setup| {
        incomplete.iter().any(|report| report.envelope().labels == *setup.target())
    };
    let incomplete_setups: Vec<_> = fleet.setups.iter().filter(has_incomplete_run).collect();

    let diagnose = |row: &Row| {
        let attempts: Vec<_> = selection.attempts_at(row.test).collect();
        let stored_ids: BTreeSet<_> =
            attempts.iter().map(|attempt| attempt.stored_test()).chain([row.test]).collect();
        let is_listed_by_incomplete = attempts.is_empty()
            && incomplete.iter().any(|report| report.listed.binary_search(&row.test).is_ok());
        if is_listed_by_incomplete
            || incomplete_setups
                .iter()
                .any(|setup| stored_ids.iter().any(|test| setup.tests.contains(*test)))
        {
            return None;
        }
        let runs = fleet.setups.iter().flat_map(|setup| &setup.evidence.ran);
        let runs = runs.filter(|(_, tests)| stored_ids.iter().any(|test| tests.contains(*test)));
        let last_ran =
            runs.map(|(report_ref, _)| *report_ref).max_by_key(|report_ref| report_ref.time());
        let first_seen = stored_ids.iter().filter_map(|test| selection.names.first_seen(*test));
        let first_seen = first_seen
            .chain(attempts.iter().map(|attempt| attempt.report.envelope().started_at))
            .min();
        Some(NeverRan {
            test: row.test,
            reason: reason(&attempts),
            missing: missing(&attempts),
            message: None,
            since: last_ran.map(ReportRef::time).or(first_seen),
            last_ran,
        })
    };
    let mut found: Vec<_> =
        rows.iter().filter(|row| row.standing == Standing::NotRun).filter_map(diagnose).collect();
    found.sort_by_key(|entry| entry.reason);
    found
}

fn reason(attempts: &[Attempt]) -> Reason {
    if attempts.is_empty() {
        Reason::NotCollected
    } else if attempts.iter().any(|attempt| attempt.status().side().is_some()) {
        Reason::CompileOnly
    } else if attempts.iter().all(|attempt| attempt.status() == Status::Unsupported) {
        Reason::Unsupported
    } else {
        Reason::Skipped
    }
}

fn missing(attempts: &[Attempt]) -> Vec<String> {
    let missing_in = |attempt: &Attempt| {
        let (tags, machine) = (attempt.tags()?, &attempt.report.envelope().machine);
        let required = tags.requires.iter().filter(|feature| machine.has(feature) != Some(true));
        let missing: BTreeSet<_> =
            required.map(ToString::to_string).chain(tags.missing.iter().cloned()).collect();
        Some(missing).filter(|missing| !missing.is_empty())
    };
    let per_attempt: Vec<_> = attempts.iter().filter_map(missing_in).collect();
    let on_any: BTreeSet<_> = per_attempt.iter().flatten().collect();
    let on_all: BTreeSet<_> = on_any
        .iter()
        .copied()
        .filter(|name| per_attempt.iter().all(|missing| missing.contains(*name)))
        .collect();
    if on_all.is_empty() { on_any } else { on_all }.into_iter().cloned().collect()
}

impl NeverRan {
    /// Returns the attempt whose message would say more than `reason` and `missing` do. A selection
    /// holds no messages, so the caller reads that one, and passes it to [`Self::set_message`].
    pub fn attempt_with_message<'a>(&self, selection: &'a Selection) -> Option<Attempt<'a>> {
        let is_skipped = matches!(self.reason, Reason::Skipped | Reason::Unsupported);
        selection.attempts_at(self.test).next().filter(|_| is_skipped && self.missing.is_empty())
    }

    pub fn set_message(&mut self, message: &str) {
        let line = message.split_whitespace().take(MAX_MESSAGE_CHARACTERS).join(" ");
        self.message =
            (!line.is_empty()).then(|| shorten(&line, MAX_MESSAGE_CHARACTERS).into_owned());
    }

    /// Describes the reason, such as `unsupported everywhere: needs dxil-1-10`.
    pub fn describe(&self) -> String {
        Self::describe_all(&[self])
    }

    /// Describes some tests that have the same `reason` and `missing`.
    pub fn describe_all(tests: &[&Self]) -> String {
        let Some(first) = tests.first() else { return String::new() };
        let reason = match first.reason {
            Reason::NotCollected => "no runner collects it",
            Reason::Unsupported => "unsupported everywhere",
            Reason::Skipped => "skipped everywhere",
            Reason::CompileOnly => "only compiled",
        };
        match (&first.missing[..], tests.iter().map(|test| &test.message).all_equal_value()) {
            ([], Ok(None)) => reason.to_owned(),
            ([], Ok(Some(message))) => format!("{reason}: {message}"),
            ([], Err(_)) => format!("{reason}, with different messages"),
            (missing, _) => format!("{reason}: needs {}", missing.join(", ")),
        }
    }
}
