//! `go test`. Its console and its JSON both call a test `package.Test/subtest`.

mod json;
mod log;

use std::collections::{HashMap, HashSet};

pub use json::{Json, is_event};
pub use log::Log;

use super::log::Output;
use super::{NO_NAME, Part};
use crate::model::Status;

const RUNNER: &str = "go test";

/// The run of one package's tests. The console names the package only at its end.
#[derive(Default)]
struct Package {
    tests: Vec<Test>,
    /// The index of each test's latest attempt. It is filled on demand, since most lines are about the current test.
    by_name: HashMap<String, usize>,
    /// The number of tests that `by_name` has seen.
    indexed: usize,
    /// The test that any output belongs to.
    current: Option<usize>,
    /// The output of no test.
    output: Output,
    /// Whether the log says when a test starts, as with `-v`.
    is_verbose: bool,
    /// What the runtime's last words make of a test that was running.
    death: Option<Status>,
}

#[derive(Default)]
struct Test {
    name: String,
    status: Option<Status>,
    seconds: Option<f64>,
    /// It is parallel, and has been let go.
    is_resumed: bool,
    output: Output,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Passed,
    Failed,
    BrokeOff,
}

impl Package {
    fn start(&mut self, name: &str) {
        self.is_verbose = true;
        self.current = None;
        // A benchmark that passes never says so.
        if !name.starts_with("Benchmark") {
            self.add(name);
        }
    }

    fn add(&mut self, name: &str) {
        self.current = Some(self.tests.len());
        self.tests.push(Test { name: name.to_owned(), ..Test::default() });
    }

    fn update_index(&mut self) {
        let new = self.tests.iter().enumerate().skip(self.indexed);
        self.by_name.extend(new.map(|(index, test)| (test.name.clone(), index)));
        self.indexed = self.tests.len();
    }

    fn switch_to(&mut self, name: &str) -> Option<&mut Test> {
        if self.current.is_none_or(|current| self.tests[current].name != name) {
            self.update_index();
            self.current = self.by_name.get(name).copied();
        }
        Some(&mut self.tests[self.current?])
    }

    fn resume(&mut self, name: &str) {
        self.switch_to(name).into_iter().for_each(|test| test.is_resumed = true);
    }

    fn end_test(&mut self, name: &str, status: Status, seconds: Option<f64>) {
        if self.switch_to(name).is_none() {
            self.add(name);
        }
        if let Some(test) = self.switch_to(name) {
            (test.status, test.seconds) = (Some(status), seconds);
        }
    }

    fn print(&mut self, line: &str) {
        self.death = self.death.or_else(|| death(line));
        match self.current {
            Some(current) => self.tests[current].output.push(line),
            None if self.death.is_some() || !self.tests.is_empty() => self.output.push(line),
            None => {}
        }
    }

    /// Notes that the test program came to its own end.
    fn conclude(&mut self) {
        (self.current, self.death) = (None, None);
    }

    /// The tests that were running at the end, with their parents. The console says that a subtest
    /// has ended only when its parent does, so one that was followed by another is left out.
    fn running(&mut self) -> HashSet<usize> {
        self.update_index();
        let resumed = (0..self.tests.len()).filter(|index| self.tests[*index].is_resumed);
        let unfinished = |index: &usize| self.tests[*index].status.is_none();
        let top_level = (0..self.tests.len()).rev().find(|it| !self.tests[*it].name.contains('/'));
        let leaves = resumed.chain(self.current).chain(top_level).filter(unfinished);
        let with_parents = leaves.flat_map(|index| {
            let name = &self.tests[index].name;
            let parents =
                name.match_indices('/').filter_map(|(end, _)| self.by_name.get(&name[..end]));
            parents.copied().chain([index])
        });
        with_parents.filter(unfinished).collect()
    }

    fn end(mut self, package: &str, ending: Ending, part: &mut Part) -> Result<(), String> {
        let full_name = |name: &str| match package {
            "" => name.to_owned(),
            _ => [package, ".", name].concat(),
        };
        let first = part.contents.results.len();
        let running = if ending == Ending::Passed { HashSet::new() } else { self.running() };
        let death = self.death.filter(|_| ending != Ending::Passed);
        let cause = death.filter(|it| *it == Status::Timeout).unwrap_or(Status::Crash);
        for (index, mut test) in self.tests.into_iter().enumerate() {
            match test.status.or_else(|| running.contains(&index).then_some(cause)) {
                Some(status) => {
                    let result = test.output.take_result(full_name(&test.name), status);
                    part.push(result.with_seconds(test.seconds))?;
                }
                None if ending == Ending::Passed => part.warn_of_unread(RUNNER, &test.name),
                None => {}
            }
        }
        if ending == Ending::BrokeOff || death.is_some() || !running.is_empty() {
            part.ended_early("the log of a Go package ends before its summary");
        }
        let is_unexplained = match death {
            // A panic has already failed its test.
            Some(Status::Crash | Status::Timeout) => running.is_empty(),
            _ => ending == Ending::Failed && part.failures_since(first) == 0,
        };
        if is_unexplained {
            let status = if death.is_some() { cause } else { Status::Error };
            part.push(self.output.take_result(full_name(NO_NAME), status))?;
        }
        Ok(())
    }
}

/// Recognises the first line of what the runtime prints as it dies.
fn death(line: &str) -> Option<Status> {
    let is_signal = || {
        let name = line.strip_prefix("SIG").and_then(|rest| rest.split_once(": "));
        name.is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_uppercase()))
    };
    match line.strip_prefix("panic: ") {
        Some(reason) if reason.starts_with("test timed out") => Some(Status::Timeout),
        Some(_) => Some(Status::Fail),
        None => (is_signal() || line.starts_with("fatal error: ") || line.starts_with("signal: "))
            .then_some(Status::Crash),
    }
}

/// Parses `--- FAIL: TestName (0.01s)`, and also returns what comes before it on the line.
fn verdict(line: &str) -> Option<(&str, &str, Status, Option<f64>)> {
    let (rest, seconds) = line.strip_suffix("s)")?.rsplit_once('(')?;
    let (rest, name) = rest.strip_suffix(' ')?.rsplit_once(' ')?;
    let words =
        [("--- PASS:", Status::Pass), ("--- FAIL:", Status::Fail), ("--- SKIP:", Status::Skip)];
    let (before, status) =
        words.into_iter().find_map(|(word, status)| Some((rest.strip_suffix(word)?, status)))?;
    (!name.is_empty()).then(|| (before, name, status, seconds.parse().ok()))
}
