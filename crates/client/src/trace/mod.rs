mod binaries;
mod expect;
mod jit;
pub mod leaks;
mod mask;
mod summary;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result};
pub use expect::Expectation;
use isacov_core::coverage::executions;
use isacov_core::formats::{self, callgrind};
use isacov_core::isa::VectorLengths;
use isacov_core::model::{Glob, Mode, PartialEnvelope};
use isacov_probe::trace::watch::{FilePattern, Watchlist};
use isacov_probe::trace::{self, CpuidMask, Options, Record, Run};
use itertools::Itertools;
use jiff::Timestamp;
use mask::MaskFlags;
use summary::Summary;

use crate::platform::require_linux;
use crate::scan;
use crate::terminal::{printable, warn};

/// Run a test command, and find out which kernels it executes.
///
/// The command runs at native speed, and its output and exit code are its own. If it starts with
/// qemu-aarch64, qemu-riscv64 or qemu-x86_64, the evidence comes from QEMU and is marked as emulated.
#[derive(clap::Args)]
pub struct Trace {
    /// A program or library to watch, in whichever process loads it. A quoted glob is matched when a
    /// file is loaded [default: what the command loads from below the working directory, or builds]
    #[arg(long = "binary", value_name = "FILE|GLOB", num_args = 1..)]
    binaries: Vec<PathBuf>,
    /// Write a report for `isacov upload`, and shorten the summary. %p stands for a number that
    /// differs between traces, for when a test runner starts one for each test.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The tests that the command runs, if the job has others.
    #[arg(long, value_name = "GLOB")]
    tests: Option<String>,
    /// Also record what each test executes, under GoogleTest, `cargo test`, `go test -v` and pytest.
    #[arg(long)]
    per_test: bool,
    /// Also record what the JITs of .NET and oneDNN emit and execute, and what other JITs dump.
    #[arg(long, conflicts_with = "callgrind")]
    jit: bool,
    /// Exit with 1 unless such a kernel runs, or any kernel executes that feature.
    #[arg(long, value_name = "KERNEL_GLOB|has:FEATURE")]
    expect: Vec<Expectation>,
    /// Count the trace as complete even if a process dies of a signal, as in a death test.
    #[arg(long)]
    allow_killed: bool,
    /// Never map a large binary from a copy in the cache. Each process then starts more slowly.
    #[arg(long)]
    in_place: bool,
    /// Run nothing, and take the evidence from what callgrind wrote with --dump-instr=yes.
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["command", "per_test"])]
    callgrind: Vec<PathBuf>,
    /// Print no summary and no leaks, because a sweep or a bisection prints its own.
    #[arg(long, hide = true)]
    no_summary: bool,
    #[arg(last = true, required_unless_present = "callgrind")]
    command: Vec<OsString>,
    #[command(flatten)]
    code_flags: scan::CodeFlags,
    #[command(flatten)]
    mask_flags: MaskFlags,
    #[command(flatten)]
    flags: scan::Flags,
}

impl Trace {
    pub fn run(mut self) -> Result<ExitCode> {
        if self.callgrind.is_empty() {
            require_linux("trace")?;
        }
        let mask = self.mask_flags.mask(self.flags.cache())?;
        self.flags.masked = mask.as_ref().map(|mask| mask.features.clone()).unwrap_or_default();
        let lengths = self.mask_flags.vector_lengths(&self.flags.masked)?;
        let (globs, files): (Vec<_>, Vec<_>) =
            self.binaries.iter().cloned().partition(|path| FilePattern::is_glob(path));
        let globs: Vec<_> = globs.iter().map(|glob| glob.display().to_string()).collect();
        let mut record = Record::new(self.flags.scan(&files)?);
        let mut watchlist =
            Watchlist::new(&record, &globs, self.flags.options(), self.flags.cache())?;
        // Create the file before the command runs, so that a bad path does not waste a run.
        let output = self
            .output
            .as_deref()
            .map(|path| scan::create(&expand_placeholder(path)))
            .transpose()?;
        let Run { tool, status, envelope } =
            self.collect_evidence(mask, lengths, &mut watchlist, &mut record)?;
        let dependencies = watchlist.finish(&mut record);

        let tests = self.tests.as_ref().map(Glob::new);
        let job_histograms = record.histograms(tool, tests.as_ref());
        let test_histograms = record.test_histograms(tool);
        let warnings = record.warnings();
        let leaks = record.leaks(&self.flags.options());
        let binaries = binaries::without_repeats(record.into_binaries());
        let mut options = self.flags.options();
        // A glob that picks a JIT's methods need not match a kernel too.
        options.filter.only.retain(|glob| expect::method_state(glob, &job_histograms).is_none());
        let mut report = scan::report(&binaries, &options);
        report.envelope = envelope;
        report.warnings.extend(warnings);
        report.warnings.extend(leaks::caveats(&leaks, &report.envelope.machine));
        if self.per_test && test_histograms.is_empty() && !job_histograms.is_empty() {
            let why = "no single test was seen to run, so only the whole command is recorded; \
                --per-test needs pytest, `go test -v`, or the symbols of GoogleTest or Rust's test runner";
            report.warnings.push(why.to_owned());
        }
        report.warnings = report.warnings.into_iter().unique().collect();
        report.warnings.iter().for_each(|warning| warn(warning));
        let executions = executions(&report.contents.kernels, &job_histograms);
        let summary = Summary::new(&executions, &job_histograms, &binaries, &dependencies);
        let text = if output.is_some() { summary.short() } else { summary.long(&test_histograms) };
        let of_jits = jit::describe(&job_histograms, &report.envelope.machine);
        let text = [text].into_iter().chain(of_jits).filter(|text| !text.is_empty()).join("\n");
        if !text.is_empty() && !self.no_summary {
            // A closed pipe must not cost the report.
            _ = write!(io::stderr(), "\n{text}");
        }
        if !self.no_summary {
            _ = write!(io::stderr(), "{}", leaks::describe(&leaks));
        }
        let has_leaked = !leaks.is_empty() && !self.mask_flags.allow_leaks;
        report.contents.leaks = leaks;
        let unmet = self
            .expect
            .iter()
            .filter_map(|expectation| expectation.check(&executions, &job_histograms).err());
        let unmet = unmet.inspect(|why| eprintln!("isacov: {}", printable(why))).count();
        report.contents.histograms = job_histograms.into_iter().chain(test_histograms).collect();
        if let Some(file) = output {
            self.code_flags.add_code(&mut report, &binaries, &self.flags.options());
            formats::write(&report, file)?;
        }
        let has_failed = status.success() && (unmet > 0 || has_leaked);
        Ok(if has_failed { ExitCode::FAILURE } else { trace::exit_as(status) })
    }

    fn collect_evidence(
        &self,
        mask: Option<CpuidMask>,
        vector_lengths: VectorLengths,
        watchlist: &mut Watchlist,
        record: &mut Record,
    ) -> Result<Run> {
        if self.callgrind.is_empty() {
            let copies = self.flags.cache().filter(|_| !self.in_place);
            let jit = self.jit.then(|| self.flags.options().filter);
            let options = Options {
                per_test: self.per_test,
                allow_killed: self.allow_killed,
                copies,
                mask,
                vector_lengths,
                jit,
            };
            return trace::run(&self.command, &options, watchlist, record);
        }
        for path in &self.callgrind {
            read_callgrind(path, watchlist, record).with_context(|| path.display().to_string())?;
        }
        record.mark_incomplete("callgrind does not say whether it watched the whole job");
        let envelope = PartialEnvelope { mode: Some(Mode::Emulated), ..PartialEnvelope::default() };
        Ok(Run { tool: "callgrind", status: ExitStatus::default(), envelope })
    }
}

fn expand_placeholder(path: &Path) -> PathBuf {
    // The time is included because a long run reuses process ids.
    let number = format!("{}-{}", Timestamp::now().as_second(), std::process::id());
    path.to_str().map_or_else(|| path.to_owned(), |path| path.replace("%p", &number).into())
}

fn read_callgrind(path: &Path, watchlist: &mut Watchlist, record: &mut Record) -> Result<()> {
    let executed = callgrind::addresses(&mut BufReader::new(File::open(path)?))?;
    for (object, addresses) in executed {
        let object: &str = object.as_ref();
        let named = record.find_named(object);
        if let Some(unit) =
            named.or_else(|| watchlist.identify_logged(record, object.as_ref(), None))
        {
            record.hit_addresses(unit, addresses)?;
        }
    }
    Ok(())
}
