//! `isacov report`: what the server would say of some files, without one.

mod inputs;
mod outputs;
mod tables;
mod targets;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use inputs::Side;
use isacov_core::summary::standalone::{Analysis, Standalone};
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use outputs::Outputs;
pub use tables::Tables;
pub use targets::Targets;

use crate::terminal::{print, warn};

/// Tell which kernels never ran, what leaked and why targets disagree, from files alone.
///
/// Each file is one report, and a file without labels is a target named after the file. With --base
/// it is a gate: it exits with 1 if the files break a test or lose a kernel. Old gaps never fail it.
#[derive(clap::Args)]
pub struct Report {
    /// Files of any supported format, folders of them such as a sweep's, or globs.
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// The files of the commit to compare with. It may be given several times.
    #[arg(long, value_name = "FILE")]
    base: Vec<PathBuf>,
    /// An isacov.toml, with tolerances, claims and waivers.
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        let settings = self.settings.as_deref().map(crate::settings::read).transpose()?;
        let settings = settings.map(|(_, settings)| settings).unwrap_or_default();
        self.outputs.prepare()?;
        let reports = inputs::load(Side::read(&self.paths)?, Side::read(&self.base)?, settings)?;

        let analysis = analyse(&reports);
        analysis.warnings().iter().for_each(|warning| warn(warning));
        let text = Tables::new(&analysis, Targets::of(&analysis)).to_string();
        if self.outputs.use_stdout() {
            _ = io::stderr().write_all(text.as_bytes());
        } else {
            print(&text)?;
        }
        self.outputs.write(&analysis)?;
        let Some(comparison) = analysis.comparison else { return Ok(ExitCode::SUCCESS) };
        ensure!(
            !(comparison.is_ok() == Some(true) && comparison.is_head_unmeasured),
            "the base has kernels, and the change has no scan or trace to compare with them; \
             if its trace watched nothing, name the binaries with --binary"
        );
        Ok(if comparison.blocking() > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

pub fn analyse(reports: &Standalone) -> Analysis<'_> {
    Analysis::of(reports, TimeZone::UTC.to_datetime(Timestamp::now()).date())
}
