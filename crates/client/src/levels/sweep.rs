use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use isacov_core::coverage::executions;
use isacov_core::coverage::sweep::next_length;
use isacov_core::formats::{self, Part};
use isacov_core::isa::{HostLevel, LEVEL_LABEL, MaskLevel};
use isacov_core::model::{Histogram, Kernel, Outcome, PartialEnvelope};
use itertools::Itertools;
use jiff::Timestamp;

use super::flags::TraceFlags;
use super::results::ResultFiles;
use super::runner::{Interrupted, Runner};
use super::summary::{self, Finished};
use crate::platform::require_linux;
use crate::report::{Outputs, analyse};
use crate::scan::create;
use crate::terminal::{printable, warn};
use crate::trace::Expectation;
use crate::upload::{self, Destination, JobFlags, Uploader};

/// Run a test command at each ISA level that some kernel needs, on this machine and at native speed.
///
/// On AArch64, a level that runs SVE or SME kernels is repeated at each vector length.
///
/// It ends as `report` does: with the kernels that each level reached, the tests that differ, the
/// leaks, and what is left. It exits with 1 if a run failed or leaked. --as and --disable lower
/// the highest level, and --expect is met by any level.
#[derive(clap::Args)]
pub struct Sweep {
    /// Run just these, such as host,x86-64-v3,haswell-no-fma [default: as few as give each kernel
    /// its chance]
    #[arg(long, value_name = "LEVEL,…", value_delimiter = ',', conflicts_with = "target")]
    levels: Vec<MaskLevel>,
    /// The result files that the command writes. Results that it prints are found unaided.
    #[arg(long, value_name = "GLOB")]
    results: Vec<PathBuf>,
    /// Keep each level's report there, as LEVEL.json.
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Send each level's report to the server, with the label as=LEVEL.
    #[arg(long)]
    upload: bool,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    trace: TraceFlags,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    destination: Destination,
}

/// A sweep under way.
struct Progress {
    runner: Runner,
    /// What the flags state of every report.
    stated: PartialEnvelope,
    results: Vec<PathBuf>,
    folder: PathBuf,
    finished: Vec<Finished>,
}

impl Sweep {
    pub fn run(mut self) -> Result<ExitCode> {
        require_linux("sweep")?;
        let expectations = self.trace.take("expect").into_iter().map(|text| text.parse());
        let expectations: Vec<Expectation> =
            expectations.try_collect().map_err(|why: String| anyhow!(why))?;
        let runner = Runner::new(self.trace, self.command)?;
        let levels = self.levels.into_iter().map(|level| level.without(&runner.top.disable));
        let levels: Vec<_> = levels.unique().map(|level| runner.level(level)).try_collect()?;

        // Bad flags must not cost the runs.
        let stated = self.job.stated()?;
        ensure!(!stated.labels.contains_key(LEVEL_LABEL), "a sweep sets the label `as` itself");
        ensure!(!self.outputs.use_stdout(), "standard output is the command's; name a file");
        self.outputs.prepare()?;
        let uploader = if self.upload { self.destination.open()? } else { None };
        if uploader.is_some() {
            let mut report = Part::default();
            report.envelope = stated.clone();
            upload::add_context(&mut report)?;
            report
                .envelope
                .complete(Timestamp::now(), &mut Vec::new())
                .map_err(|why| anyhow!(why))?;
        }
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let folder = self.output.clone().unwrap_or_else(|| scratch.path().to_owned());
        fs::create_dir_all(&folder)
            .and_then(|()| tempfile::tempfile_in(&folder))
            .with_context(|| format!("cannot write in {}", folder.display()))?;

        let mut sweep =
            Progress { runner, stated, results: self.results, folder, finished: Vec::new() };
        let outcome = sweep.run_levels(&levels);
        let uploaded = uploader.map_or(Ok(()), |uploader| sweep.upload(&uploader));
        if !sweep.finished.is_empty() {
            sweep.warn_of_other_reports();
            let is_chosen = levels.is_empty() && outcome.is_ok();
            let analysis = analyse(&sweep.runner.reports);
            let text = summary::describe(&sweep.runner, &analysis, &sweep.finished, is_chosen);
            _ = write!(io::stderr(), "\n{text}");
            if let Some(folder) = &self.output {
                _ = writeln!(io::stderr(), "The reports are in {}.", folder.display());
            }
            self.outputs.write(&analysis)?;
        }
        uploaded?;
        if let Err(error) = outcome {
            let interrupted: Interrupted = error.downcast()?;
            _ = writeln!(io::stderr(), "isacov: {interrupted}; only finished levels are kept");
            return Ok(interrupted.exit_code().into());
        }
        let has_failed =
            |level: &Finished| level.has_failed() || (level.has_leaks && !sweep.runner.allow_leaks);
        let is_good = sweep.meets(&expectations)? && !sweep.finished.iter().any(has_failed);
        Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Progress {
    fn run_levels(&mut self, stated: &[HostLevel]) -> Result<()> {
        if !stated.is_empty() {
            return stated.iter().try_for_each(|level| self.run(level));
        }
        self.run(&self.runner.level(self.runner.top.clone())?)?;
        while let Some(level) = self.runner.next_level() {
            self.run(&level)?;
        }
        let others = self.runner.lengths.others();
        while !others.0.is_empty()
            && let Some(level) =
                next_length(&self.runner.reports.coverage(), &others, &self.runner.tried)
        {
            self.run(&level)?;
        }
        Ok(())
    }

    fn run(&mut self, level: &HostLevel) -> Result<()> {
        let name = level.mask.to_string();
        _ = writeln!(io::stderr(), "isacov: running as {}", printable(&name));
        let files = ResultFiles::before_run(&self.results)?;
        let mut run = self.runner.run(&level.mask, io::stdout())?;
        let mut parts = files.read(&run)?;

        let mut stated = self.stated.clone();
        stated.labels.insert(LEVEL_LABEL.to_owned(), name.clone());
        // The trace knows best what the machine was, whatever a result file says.
        let facts =
            std::mem::replace(&mut stated.machine, run.trace.envelope.machine.clone()).facts;
        stated.machine.facts.extend(facts.iter().map(|(key, value)| (key.clone(), value.clone())));
        if run.status.code().is_none() {
            stated.outcome = Some(Outcome::Crashed);
        }
        // The trace's own process has printed these.
        let printed = std::mem::take(&mut run.trace.warnings);
        parts.insert(0, ("the trace".to_owned(), run.trace));
        let mut report = formats::merge(stated, parts).map_err(|why| anyhow!(why))?;
        report.warnings.iter().for_each(|warning| warn(warning));
        report.warnings.splice(..0, printed);

        let mut file = BufWriter::new(create(&self.path(&name))?);
        formats::write(&report, &mut file)?;
        file.flush()?;
        let (counts, has_leaks) = (report.contents.counts(), !report.contents.leaks.is_empty());
        self.runner.keep(level, report)?;
        self.finished.push(Finished { name, status: run.status, counts, has_leaks });
        Ok(())
    }

    fn path(&self, level: &str) -> PathBuf {
        self.folder.join(format!("{level}.json"))
    }

    fn reports(&self) -> impl Iterator<Item = Result<Part>> {
        let read = |path: &Path| Ok(formats::read(File::open(path)?)?);
        self.finished.iter().map(move |level| read(&self.path(&level.name)))
    }

    fn upload(&self, uploader: &Uploader) -> Result<()> {
        self.reports().try_for_each(|report| {
            let mut report = report?;
            upload::add_context(&mut report)?;
            uploader.send(&report)
        })
    }

    /// Whether each expectation is met by some level. Prints those that are not.
    fn meets(&self, expectations: &[Expectation]) -> Result<bool> {
        if expectations.is_empty() {
            return Ok(true);
        }
        let (mut kernels, mut histograms) = (Vec::<Kernel>::new(), Vec::<Histogram>::new());
        for report in self.reports() {
            let contents = report?.contents;
            kernels.extend(contents.kernels);
            histograms.extend(contents.histograms);
        }
        let executions = executions(&kernels, &histograms);
        let unmet = expectations.iter().filter_map(|it| it.check(&executions, &histograms).err());
        Ok(unmet.inspect(|why| eprintln!("isacov: {}", printable(why))).count() == 0)
    }

    /// An earlier sweep may have run other levels, whose reports would pass for this one's.
    fn warn_of_other_reports(&self) {
        for path in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path()) {
            let level = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
            if level.is_some_and(|level| {
                level.parse::<MaskLevel>().is_ok()
                    && self.finished.iter().all(|finished| finished.name != level)
            }) {
                warn(&format!("{} is not from this sweep", path.display()));
            }
        }
    }
}
