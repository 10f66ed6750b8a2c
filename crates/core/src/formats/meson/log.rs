//! The console, which has a line for each test, and `testlog.txt`, which has a block. A block gives
//! only the exit status, so the failures that both list at their end have the last word.

use std::collections::BTreeMap;

use super::RUNNER;
use crate::formats::log::{Line, Output, Program, Reader, leading_counter, number_after};
use crate::formats::pattern::pattern;
use crate::formats::{NO_NAME, Part, signal, tap, text, values};
use crate::model::{Status, TestResult};

/// The length of the lines that Meson draws around a test's output.
const RULE_WIDTH: usize = 78;

#[derive(Default)]
pub struct Log {
    tests: Vec<Test>,
    /// The index of each test, by its number.
    by_number: BTreeMap<usize, usize>,
    /// The test that was last named.
    current: usize,
    announced: usize,
    place: Place,
    is_confirmed: bool,
    programs: Vec<Program>,
}

#[derive(Default)]
struct Test {
    name: String,
    /// Absent while the test runs, and if a block gives it a failing exit status.
    status: Option<Status>,
    /// A block gives it the exit status 0, which is not all that counts if its protocol is TAP.
    seems_to_pass: bool,
    /// How it exited, as in `killed by signal 4 SIGILL`.
    exit: String,
    seconds: Option<f64>,
    output: Output,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Outside,
    /// In the fields at the head of a block.
    Fields,
    /// In a test's output, which a rule of this character ends.
    Output(char),
    /// In the totals of a run that had these results.
    Totals { skips: usize, failures: usize },
}

impl Reader for Log {
    fn read(&mut self, line: &str, part: &mut Part) -> Result<Line, String> {
        match self.place {
            Place::Fields if self.is_confirmed || line.starts_with("test: ") => {
                self.is_confirmed = true;
                self.read_field(line);
            }
            Place::Output(rule) => self.read_output(line, rule),
            Place::Totals { skips, failures } if let Some((label, stated)) = total_line(line) => {
                match label {
                    "Skipped" => part.check_total(RUNNER, "skip", stated, skips),
                    "Fail" => part.check_total(RUNNER, "failure", stated, failures),
                    _ => {}
                }
                if label == "Fail" && stated > 0 && failures == 0 {
                    part.push(TestResult::new(NO_NAME, Status::Error).with_message(line))?;
                }
            }
            _ => {
                self.place = Place::Outside;
                return self.read_outside(line, part);
            }
        }
        Ok(Line::Own)
    }

    fn finish(&mut self, part: &mut Part) -> Result<(), String> {
        if !self.is_confirmed {
            self.tests.clear();
        }
        if !self.tests.is_empty() {
            part.ended_early("Meson's log ends before its summary");
        }
        self.add_results(None, part)
    }

    fn take_programs(&mut self) -> Vec<Program> {
        std::mem::take(&mut self.programs)
    }
}

impl Log {
    fn read_outside(&mut self, line: &str, part: &mut Part) -> Result<Line, String> {
        if let Some((number, total, rest)) = leading_counter(line.trim_start()) {
            let Some((name, word, seconds, exit)) = result_line(rest) else {
                return Ok(Line::Foreign);
            };
            let earlier = self.by_number.get(&number).map(|index| &self.tests[*index]);
            let is_new_run = earlier.is_some_and(|test| test.name != name);
            let has_ended = earlier.is_some_and(|test| test.status.is_some());
            let is_news = earlier.is_none() || (!has_ended && word != "RUNNING");
            // Another run has begun, so the last one was killed, or was none.
            if is_new_run || (!self.is_confirmed && total != self.announced) {
                self.finish(part)?;
            }
            self.is_confirmed |= is_news && !self.tests.is_empty();
            let status = (word != "RUNNING").then(|| super::status(word, has_died(exit), part));
            let test = self.select(number, total);
            (test.status, test.seems_to_pass, test.seconds) = (status, false, seconds);
            (test.name, test.exit) = (name.to_owned(), exit.to_owned());
            return Ok(Line::own_if(self.is_confirmed));
        } else if let Some((number, total)) = block_title(line) {
            if !self.is_confirmed || self.by_number.contains_key(&number) {
                self.finish(part)?;
            }
            self.select(number, total);
            self.place = Place::Fields;
            return Ok(Line::own_if(self.is_confirmed));
        } else if line.starts_with("Log of Meson test suite run on ") {
            self.finish(part)?;
        } else if self.tests.is_empty() {
            return Ok(Line::Foreign);
        } else if line.starts_with(">>> ") {
            // A test's command may hold anything.
        } else if line.starts_with("Ok:  ") {
            let first = part.contents.results.len();
            part.check_total(RUNNER, "test", self.announced, self.tests.len());
            self.add_results(Some(number_after(line, "Ok:").unwrap_or(0)), part)?;
            let count = |statuses: &[Status]| {
                let results = part.contents.results[first..].iter();
                results.filter(|result| statuses.contains(&result.status)).count()
            };
            let failures = count(&[Status::Fail, Status::Error, Status::Crash]);
            self.place = Place::Totals { skips: count(&[Status::Skip]), failures };
            return Ok(Line::Own);
        } else if line.starts_with('―') && line.contains('✀') {
            self.place = Place::Output('―');
        } else if line.starts_with("---") && line.contains(" 8< ") {
            self.place = Place::Output('-');
        } else {
            return Ok(Line::Foreign);
        }
        self.is_confirmed = true;
        Ok(Line::Own)
    }

    fn select(&mut self, number: usize, total: usize) -> &mut Test {
        self.announced = total;
        self.current = *self.by_number.entry(number).or_insert_with(|| {
            self.tests.push(Test::default());
            self.tests.len() - 1
        });
        &mut self.tests[self.current]
    }

    fn read_field(&mut self, line: &str) {
        let test = &mut self.tests[self.current];
        match line.split_once(':').map(|(key, value)| (key, value.trim_start())) {
            Some(("test", name)) => test.name = name.to_owned(),
            Some(("duration", time)) => test.seconds = time.trim_end_matches('s').parse().ok(),
            Some(("result", "exit status 0")) => {
                (test.status, test.seems_to_pass) = (Some(Status::Pass), true);
            }
            Some(("result", exit)) => {
                test.status = (exit == "exit status 77").then_some(Status::Skip);
                test.exit = exit.to_owned();
            }
            _ if is_stream_title(line) => self.place = Place::Output('='),
            _ if before_rule(line, '=').is_some() => self.place = Place::Outside,
            _ => {}
        }
    }

    fn read_output(&mut self, line: &str, rule: char) {
        let output = &mut self.tests[self.current].output;
        let Some(last) = before_rule(line, rule) else {
            if !is_stream_title(line) && !["stdout:", "stderr:"].contains(&line) {
                output.push(line);
            }
            return;
        };
        output.push(last);
        self.place = Place::Outside;
    }

    /// Ends a run. If it has a summary, which counts the `passes`, a failure that was not listed
    /// there was expected.
    fn add_results(&mut self, passes: Option<usize>, part: &mut Part) -> Result<(), String> {
        let Self { mut tests, programs, .. } = std::mem::take(self);
        self.programs = programs;
        let has_summary = passes.is_some();
        // A block does not name its protocol, but the summary shows if TAP has overruled a pass.
        let read = tests.iter().filter(|test| test.status == Some(Status::Pass)).count();
        if passes.is_none_or(|passes| passes < read) {
            for test in tests.iter_mut().filter(|test| test.seems_to_pass) {
                test.status = Some(match tap::overall_status(test.output.as_str()) {
                    Some(Status::Fail) if has_summary => Status::Xfail,
                    status => status.unwrap_or(Status::Pass),
                });
            }
        }
        for test in tests.into_iter().filter(|test| !test.name.is_empty()) {
            let status = test.status.unwrap_or(match &*test.exit {
                "" => Status::Crash,
                _ if has_summary => Status::Xfail,
                exit if has_died(exit) => Status::Crash,
                _ => Status::Fail,
            });
            let pieces = [&*test.exit, test.output.as_str()];
            let message = text::join(pieces.into_iter().filter(|_| status != Status::Pass));
            self.programs.push(Program { output: test.output.as_str().to_owned(), status });
            part.push(values::result(test.name, status, message).with_seconds(test.seconds))?;
        }
        Ok(())
    }
}

/// Splits what follows a test's counter into its name, status, seconds and how it exited.
fn result_line(text: &str) -> Option<(&str, &str, Option<f64>, &str)> {
    if let Some(name) = text.strip_suffix(" RUNNING") {
        return Some((name.trim(), "RUNNING", None, ""));
    }
    let found = pattern!(r" [A-Z]{2,} +[0-9]+\.[0-9]+ ?s(?: |$)").find(text)?;
    let (word, seconds) = found.as_str().trim().split_once(' ')?;
    let name = text[..found.start()].strip_prefix(' ')?.trim();
    let seconds = seconds.trim_end_matches('s').trim().parse().ok();
    Some((name, word, seconds, text[found.end()..].trim_start()))
}

/// Parses `===== 3/10 =====` into the test's number and the number of tests.
fn block_title(line: &str) -> Option<(usize, usize)> {
    let title = line.strip_prefix("====").filter(|_| line.len() == RULE_WIDTH)?;
    let (number, total, rest) = leading_counter(title.trim_matches('=').trim())?;
    rest.is_empty().then_some((number, total))
}

/// Returns what comes before a rule, which follows output on its line if that has no newline.
fn before_rule(line: &str, rule: char) -> Option<&str> {
    let before = line.trim_end_matches(rule);
    (line.len() - before.len() == RULE_WIDTH * rule.len_utf8()).then_some(before)
}

fn is_stream_title(line: &str) -> bool {
    line.starts_with("---")
        && [" stdout ", " stderr ", " output "].contains(&line.trim_matches('-'))
}

fn has_died(exit: &str) -> bool {
    let code = || i64::try_from(number_after(exit, "exit status ")?).ok();
    !exit.is_empty()
        && (exit.contains("killed by signal") || code().is_some_and(signal::is_fatal_exit))
}

/// Parses a line such as `Expected Fail:   2`.
fn total_line(line: &str) -> Option<(&str, usize)> {
    let (label, count) = line.split_once(':')?;
    Some((label, count.trim_start().parse().ok()?))
}
