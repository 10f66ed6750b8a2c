//! CTest's console log.

use std::collections::{BTreeMap, HashMap};

use crate::formats::Part;
use crate::formats::log::{Line, Reader, leading_counter, leading_number, number_after};
use crate::model::{Status, TestResult};

const RUNNER: &str = "CTest";

#[derive(Default)]
pub struct Log {
    /// Whether a run has begun, and has not yet printed its summary.
    is_running: bool,
    has_title: bool,
    running: BTreeMap<usize, String>,
    /// The index of each test's latest attempt in this run, by the test's number.
    latest: BTreeMap<usize, usize>,
    in_failures: bool,
}

impl Reader for Log {
    fn read(&mut self, line: &str, part: &mut Part) -> Result<Line, String> {
        let text = line.trim_start();
        if let Some((number, name)) = text.strip_prefix("Start ").and_then(numbered) {
            let repeated = name.strip_suffix(')').and_then(|name| name.rsplit_once(" (run "));
            self.running.insert(number, repeated.map_or(name, |(name, _)| name).to_owned());
            if !self.has_title {
                return Ok(Line::Foreign);
            }
            self.is_running = true;
        } else if let Some(ending) = Ending::parse(text) {
            self.add_result(&ending, part)?;
        } else if self.in_failures
            && let Some((number, rest)) = leading_number(text)
            && let Some((name, exit)) = rest.strip_prefix(" - ").and_then(|it| it.rsplit_once(" ("))
        {
            // Only a test whose own line was lost is new here.
            if !self.latest.contains_key(&number) {
                let exit = exit.split(')').next().unwrap_or(exit);
                part.push(
                    TestResult::new(name, super::status_of_failure(exit)).with_message(exit),
                )?;
            }
        } else if self.is_running && text.contains("% tests passed") {
            // Disabled tests are not counted there.
            let stated = number_after(text, " out of ").unwrap_or(0);
            part.check_total(RUNNER, "test", stated.max(self.latest.len()), self.latest.len());
            self.is_running = false;
            self.running.clear();
        } else {
            self.in_failures = line == "The following tests FAILED:";
            if line.starts_with("Test project ") {
                self.finish(part)?;
                *self = Self { has_title: true, ..Self::default() };
            }
            return Ok(Line::Foreign);
        }
        Ok(Line::Own)
    }

    fn finish(&mut self, part: &mut Part) -> Result<(), String> {
        if !self.is_running {
            return Ok(());
        }
        part.ended_early("CTest's log ends before its summary");
        let mut running = std::mem::take(&mut self.running).into_values();
        running.try_for_each(|name| part.push(TestResult::new(name, Status::Crash)))
    }

    /// CTest often runs each GoogleTest case as a test of the same name, which is not added again.
    fn reconcile(&self, part: &mut Part, earlier: &mut Part) {
        let cases = &mut earlier.contents.results;
        let by_name: HashMap<_, _> = cases.iter().map(|case| case.test.clone()).zip(0..).collect();
        part.contents.results.retain(|result| {
            let Some(case) = by_name.get(&result.test).map(|index: &usize| &mut cases[*index])
            else {
                return true;
            };
            // A sanitizer fails a process as it exits, after its case has passed.
            if case.status >= Status::Pass && result.status <= Status::Fail && !result.retried {
                *case = TestResult { status: result.status, ..case.clone() }
                    .with_message("The case passed, but its process failed.");
            }
            false
        });
    }
}

impl Log {
    fn add_result(&mut self, ending: &Ending, part: &mut Part) -> Result<(), String> {
        let Ending { has_counter, number, name, signal, verdict, seconds } = *ending;
        let after =
            |word| verdict.strip_prefix(word).map(|rest| rest.trim_start_matches(':').trim());
        let (status, reason) = if verdict == "Passed" {
            (Status::Pass, "")
        } else if let Some(reason) = after("Exception") {
            (Status::Crash, if reason.is_empty() { signal } else { reason })
        } else if let Some(reason) = after("Not Run") {
            (super::status_of_not_run(reason.trim_matches(['(', ')'])), reason)
        } else {
            let words =
                [("Failed", Status::Fail), ("Skipped", Status::Skip), ("Timeout", Status::Timeout)];
            let known = words.into_iter().find_map(|(word, status)| Some((status, after(word)?)));
            known.unwrap_or_else(|| (part.unknown_status(RUNNER, verdict), verdict))
        };
        if !self.is_running {
            self.latest.clear();
        }
        self.is_running = true;
        self.running.remove(&number);
        // CTest prints no `3/10` counter before a repeat.
        if let Some(index) = self.latest.insert(number, part.contents.results.len())
            && !has_counter
        {
            let earlier = &mut part.contents.results[index];
            earlier.retried = earlier.status <= Status::Fail;
        }
        part.push(TestResult::new(name, status).with_message(reason).with_seconds(seconds))
    }
}

/// Returns the number of the test whose result `line` gives.
pub fn ended_test(line: &str) -> Option<usize> {
    Some(Ending::parse(line.trim_start())?.number)
}

/// A line such as `2/7 Test #2: load ......Bus error***Exception:   0.01 sec`.
struct Ending<'a> {
    has_counter: bool,
    number: usize,
    name: &'a str,
    signal: &'a str,
    verdict: &'a str,
    /// Absent if the verdict goes on for more lines.
    seconds: Option<f64>,
}

impl<'a> Ending<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let counter = leading_counter(text);
        let text = counter.map_or(text, |(.., rest)| rest.trim_start());
        let (number, text) = numbered(text.strip_prefix("Test ")?.trim_start().strip_prefix('#')?)?;
        let timed = text.strip_suffix(" sec").and_then(|text| text.rsplit_once(' '));
        let text = timed.map_or(text, |(text, _)| text.trim_end());
        let (head, verdict) = match text.strip_suffix("Passed").filter(|_| timed.is_some()) {
            Some(head) => (head.trim_end(), "Passed"),
            None => text.rsplit_once("***")?,
        };
        let (name, signal) = head.rsplit_once("..").unwrap_or((head, ""));
        Some(Self {
            has_counter: counter.is_some(),
            number,
            name: name.trim_end_matches('.').trim_end(),
            signal,
            verdict,
            seconds: timed.and_then(|(_, seconds)| seconds.parse().ok()),
        })
    }
}

/// Splits `12: name`.
fn numbered(text: &str) -> Option<(usize, &str)> {
    let (number, rest) = leading_number(text.trim_start())?;
    Some((number, rest.strip_prefix(": ")?))
}
