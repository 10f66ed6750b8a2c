use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use isacov_core::formats::Part;
use isacov_core::isa::{HostLevel, LevelRange};
use isacov_core::model::{Condition, Histogram};
use isacov_core::text::{plural, shell};
use isacov_core::triage::bisect::{Bisection, Boundary, REPEATS, Trial, bisect, failing_when};
use itertools::Itertools;
use serde::Serialize;

use super::flags::TraceFlags;
use super::runner::{Interrupted, Runner, ending};
use crate::platform::require_linux;
use crate::scan::create;
use crate::terminal::{print, printable};

const MAX_SUSPECTS: usize = 10;

/// Find the CPU feature that decides whether a command fails, and the kernels to suspect.
///
/// A run fails as `isacov trace` would: by its exit status, a leak, or --expect. The command's own
/// output goes to standard error. It exits with 1 if no feature decides.
#[derive(clap::Args)]
pub struct Bisect {
    /// Write the answer as JSON there [default: to standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    trace: TraceFlags,
}

#[derive(Serialize)]
struct Answer<'a> {
    when: Option<Condition>,
    suspects: &'a BTreeSet<&'a str>,
    runs: usize,
}

struct Search {
    runner: Runner,
    trials: Vec<Trial>,
    /// For each trial, the kernels that it entered.
    entered: Vec<HashSet<String>>,
}

impl Bisect {
    pub fn run(self) -> Result<ExitCode> {
        require_linux("bisect")?;
        let runner = Runner::new(self.trace, self.command)?;
        let output = self.output.as_deref().map(create).transpose()?;
        let mut search = Search { runner, trials: Vec::new(), entered: Vec::new() };
        let bisection = match search.run() {
            Ok(bisection) => bisection,
            Err(error) => return Ok(error.downcast::<Interrupted>()?.exit_code().into()),
        };
        let boundaries = match &bisection {
            Bisection::Decided(boundaries) => boundaries.as_slice(),
            Bisection::Same { .. } | Bisection::Random(_) => &[],
        };
        let suspects = search.suspects(boundaries);
        let when = (!boundaries.is_empty()).then(|| failing_when(boundaries));
        let answer = Answer { when, suspects: &suspects, runs: search.trials.len() };

        let lines = describe(&bisection, &search.runner.range(), &answer);
        _ = writeln!(io::stderr(), "\n{}", lines.iter().map(|line| printable(line)).join("\n"));
        let json = serde_json::to_string(&answer)? + "\n";
        match output {
            Some(mut file) => file.write_all(json.as_bytes())?,
            None => print(&json)?,
        }
        Ok(if answer.when.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Search {
    fn run(&mut self) -> Result<Bisection> {
        self.survey(&self.runner.level(self.runner.top.clone())?)?;
        let range = self.runner.range();
        range.ladder().skip(1).try_for_each(|level| self.survey(level))?;
        // The failing kernel may be one that no level of the psABI picks.
        while self.trials.iter().map(|trial| trial.failed).all_equal()
            && let Some(level) = self.runner.next_level()
        {
            self.survey(&level)?;
        }
        bisect(&self.trials.clone(), |features| Ok(self.try_level(&range.exactly(features))?.0))
    }

    fn survey(&mut self, level: &HostLevel) -> Result<()> {
        let (_, trace) = self.try_level(level)?;
        self.runner.keep(level, trace)
    }

    /// Returns whether the command fails at a level, and its trace.
    fn try_level(&mut self, level: &HostLevel) -> Result<(bool, Part)> {
        let run = self.runner.run(&level.mask, io::stderr())?;
        let leak = run.trace.contents.leaks.first().filter(|_| !self.runner.allow_leaks);
        let outcome = match leak {
            Some(leak) if run.status.success() => format!("leaked in {}", leak.function),
            _ => ending(run.status),
        };
        let line = format!("run {}, as {}: {outcome}", self.trials.len() + 1, level.mask);
        _ = writeln!(io::stderr(), "isacov: {}", printable(&line));

        let failed = !run.status.success() || leak.is_some();
        let entered = run.trace.contents.histograms.iter().flat_map(Histogram::entered);
        self.entered.push(entered.map(|(name, ..)| name.to_owned()).collect());
        self.trials.push(Trial { features: level.features.clone(), failed });
        Ok((failed, run.trace))
    }

    /// Returns the kernels that ran whenever a deciding run failed, and in no run that passed.
    fn suspects(&self, boundaries: &[Boundary]) -> BTreeSet<&str> {
        let runs = || self.trials.iter().zip(&self.entered);
        let deciding = boundaries.iter().flat_map(|boundary| [&boundary.with, &boundary.without]);
        let deciding = deciding.filter(|trial| trial.failed).collect_vec();
        let is_suspect = |kernel: &&String| {
            let always_in = |wanted: &&Trial| {
                runs().all(|(trial, entered)| trial != *wanted || entered.contains(*kernel))
            };
            deciding.iter().any(always_in)
                && runs().all(|(trial, entered)| trial.failed || !entered.contains(*kernel))
        };
        self.entered.iter().flatten().filter(is_suspect).map(String::as_str).collect()
    }
}

fn describe(bisection: &Bisection, range: &LevelRange, answer: &Answer) -> Vec<String> {
    let runs = plural(answer.runs, "run");
    let boundaries = match bisection {
        Bisection::Decided(boundaries) => boundaries,
        Bisection::Same { failed } => {
            let verb = if *failed { "fails" } else { "passes" };
            return vec![format!(
                "No feature decides: the command {verb} at every level ({runs})."
            )];
        }
        Bisection::Random(features) => {
            let level = range.exactly(features).mask;
            return vec![format!(
                "No feature decides: as {level}, the command both passed and failed."
            )];
        }
    };
    let mut lines = vec![format!(
        "The command fails when {}. That took {runs}; each of these was made {} times:",
        failing_when(boundaries),
        REPEATS + 1
    )];
    for trial in boundaries.iter().flat_map(|boundary| [&boundary.with, &boundary.without]) {
        let flags = range.exactly(&trial.features).mask.flags();
        let flags: String = flags.iter().map(|word| format!(" {}", shell::quote(word))).collect();
        let outcome = if trial.failed { "fails " } else { "passes" };
        lines.push(format!("  {outcome}  isacov trace{flags} -- …"));
    }
    lines.push(match answer.suspects.len() {
        0 => "No watched kernel ran only in failing runs.".to_owned(),
        count => format!("{} ran only in failing runs:", plural(count, "kernel")),
    });
    lines.extend(answer.suspects.iter().take(MAX_SUSPECTS).map(|name| format!("  {name}")));
    if let rest @ 1.. = answer.suspects.len().saturating_sub(MAX_SUSPECTS) {
        lines.push(format!("  and {rest} more"));
    }
    lines
}
