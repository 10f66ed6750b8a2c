//! Traces a command at one level after another. A tracer forks, so each runs as a process of its own.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use isacov_core::coverage::sweep::next_level;
use isacov_core::formats::{self, Part};
use isacov_core::isa::{
    FeatureSet, HostLevel, LEVEL_LABEL, LevelRange, MaskLevel, masked_features,
};
use isacov_core::model::{PartialEnvelope, Report, ScanSummary, limits};
use isacov_core::summary::standalone::Standalone;
use isacov_probe::host;
use isacov_probe::trace::interrupt;
use jiff::Timestamp;
use tempfile::TempDir;

use super::flags::TraceFlags;
use super::lengths::Lengths;

#[derive(Debug, thiserror::Error)]
#[error("interrupted by signal {0}")]
pub struct Interrupted(u8);

impl Interrupted {
    /// Returns the code that a shell gives for the signal.
    pub fn exit_code(&self) -> u8 {
        128 + self.0
    }
}

pub struct Runner {
    flags: TraceFlags,
    command: Vec<OsString>,
    host: FeatureSet,
    /// The highest level: the host, less what `--as` and `--disable` hide.
    pub top: MaskLevel,
    pub lengths: Lengths,
    pub allow_leaks: bool,
    scratch: TempDir,
    /// The levels whose reports were [kept](Self::keep), and those reports.
    pub tried: Vec<HostLevel>,
    pub reports: Standalone,
}

pub struct Run {
    pub status: ExitStatus,
    pub trace: Part,
    /// The command's standard output, unless there was too much of it.
    pub printed: Option<Vec<u8>>,
}

impl Runner {
    pub fn new(mut flags: TraceFlags, command: Vec<OsString>) -> Result<Self> {
        let machine = host::describe();
        let arch = machine.arch.filter(|arch| cfg!(target_os = "linux") && arch.can_be_masked());
        let arch = arch.context("masking features needs Linux on x86-64 or AArch64")?;
        let top = MaskLevel {
            base: flags.take("as").pop().map(|name| name.parse()).transpose()?,
            disable: FeatureSet::switched_off(flags.take("disable")).roots(),
            ..MaskLevel::default()
        };
        let lengths = Lengths::take_from(&mut flags)?;
        let allow_leaks = flags.has("allow-leaks");
        flags.take("allow-leaks");
        interrupt::catch()?;
        Ok(Self {
            flags,
            command,
            host: machine.features.unwrap_or_default().on(&arch),
            top,
            lengths,
            allow_leaks,
            scratch: tempfile::tempdir().context("cannot make a temporary folder")?,
            tried: Vec::new(),
            reports: Standalone::default(),
        })
    }

    /// Fails if this machine cannot run a level.
    pub fn level(&self, mask: MaskLevel) -> Result<HostLevel> {
        masked_features(&self.host, mask.base.as_ref(), &mask.disable)?;
        let level = HostLevel { features: mask.features_on(&self.host), mask };
        self.lengths.check(&level)?;
        Ok(level)
    }

    /// Runs the command, and copies its standard output to `output`.
    pub fn run(&self, level: &MaskLevel, output: impl Write) -> Result<Run> {
        let uninterrupted =
            || interrupt::received().map_or(Ok(()), |signal| Err(Interrupted(signal)));
        uninterrupted()?;
        let path = self.scratch.path().join("trace.json");
        File::create(&path)?;
        let mut child = Command::new(std::env::current_exe()?)
            // With leaks allowed, the exit status is the command's own.
            .args(["trace", "--no-summary", "--allow-leaks", "-o"])
            .arg(&path)
            .args(self.flags.words())
            .args(self.lengths.with_stated(level, &self.host).flags())
            .arg("--")
            .args(&self.command)
            // Only the first run would get the input, and so differ from the others.
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a trace")?;
        interrupt::relay_to(Some(child.id()));
        let printed = copy_output(&mut child, output);
        let status = child.wait();
        interrupt::relay_to(None);
        uninterrupted()?;
        let report = fs::read(&path)?;
        ensure!(!report.is_empty(), "the trace as {level} wrote no report");
        Ok(Run { status: status?, trace: formats::read(&report[..])?, printed: printed? })
    }

    /// Adds a level's report to those from which the next levels are chosen.
    pub fn keep(
        &mut self,
        level: &HostLevel,
        Part { mut envelope, contents, warnings, .. }: Part,
    ) -> Result<()> {
        envelope.labels.insert(LEVEL_LABEL.to_owned(), level.mask.to_string());
        let envelope = PartialEnvelope {
            commit: Some("local".to_owned()),
            labels: envelope.labels,
            machine: envelope.machine,
            mode: envelope.mode,
            emulator: envelope.emulator,
            outcome: envelope.outcome,
            ..PartialEnvelope::default()
        };
        let envelope =
            envelope.complete(Timestamp::now(), &mut Vec::new()).map_err(|why| anyhow!(why))?;
        let file = format!("{}.json", level.mask);
        self.reports.add_report(file, Report { envelope, contents }, warnings);
        self.tried.push(level.clone());
        Ok(())
    }

    /// Returns the levels that the binaries seen so far can run at.
    pub fn range(&self) -> LevelRange {
        let mut baseline = FeatureSet::default();
        for scan in self.reports.scans() {
            baseline.extend(self.baseline_of(scan).iter().cloned());
        }
        LevelRange::new(&self.host, self.top.clone(), &baseline)
    }

    pub fn baseline_of(&self, scan: &ScanSummary) -> FeatureSet {
        if self.flags.has("baseline") { scan.baseline.clone() } else { scan.likely_baseline() }
    }

    /// Returns a level that gives some code its first chance.
    pub fn next_level(&self) -> Option<HostLevel> {
        next_level(&self.reports.coverage(), &self.range(), &self.tried)
    }
}

/// Copies a child's standard output until the child ends, and returns it. The pipe may never close,
/// since a build's daemon can inherit it.
fn copy_output(child: &mut Child, mut output: impl Write) -> io::Result<Option<Vec<u8>>> {
    let Some(mut pipe) = child.stdout.take() else { return Ok(None) };
    let (sender, chunks) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            // After the run, a daemon's output is dropped.
            _ = sender.send(buffer[..length].to_vec());
        }
    });
    let (mut kept, mut has_ended) = (Some(Vec::new()), false);
    loop {
        match chunks.recv_timeout(Duration::from_millis(500)) {
            Ok(chunk) => {
                // A closed pipe must not cost the report.
                _ = output.write_all(&chunk).and_then(|()| output.flush());
                kept = kept.filter(|kept| kept.len() < limits::MAX_UPLOAD_BYTES);
                kept.iter_mut().for_each(|kept| kept.extend(&chunk));
            }
            Err(RecvTimeoutError::Timeout) if !has_ended => has_ended = child.try_wait()?.is_some(),
            Err(_) => return Ok(kept),
        }
    }
}

/// Describes how a run ended, as in `passed`, `exit 1` or `SIGILL`.
pub fn ending(status: ExitStatus) -> String {
    let text = status.to_string();
    match status.code() {
        Some(0) => "passed".to_owned(),
        Some(code) => format!("exit {code}"),
        None => text.split(['(', ')']).nth(1).unwrap_or(&text).to_owned(),
    }
}
