//! The commands that run on a CI machine, a module for each. Both `isacov` and `isacov-client` offer them.
//!
//! This library is internal to isacov. Its API may change in any release.

mod check;
mod connection;
mod levels;
mod paths;
mod platform;
mod report;
mod scan;
mod settings;
mod show;
mod table;
mod terminal;
mod token;
mod trace;
mod upload;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use crate::connection::ServerError;
pub use crate::connection::use_ring_for_tls;
use crate::terminal::printable;

/// The exit code for bad usage or input. clap exits with the same code.
const BAD_INPUT: u8 = 2;
/// The exit code for a server that could not be reached, or refused.
const SERVER_FAILED: u8 = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    Upload(Box<upload::Upload>),
    Scan(scan::Scan),
    Show(show::Show),
    Trace(trace::Trace),
    Sweep(Box<levels::Sweep>),
    Bisect(levels::Bisect),
    Report(report::Report),
    #[command(subcommand)]
    Settings(settings::Settings),
    Check(check::Check),
    #[command(subcommand)]
    Token(token::Token),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Trace(trace) => return trace.run(),
            Self::Sweep(sweep) => return sweep.run(),
            Self::Bisect(bisect) => return bisect.run(),
            Self::Report(report) => return report.run(),
            Self::Check(check) => return check.run(),
            Self::Upload(upload) => upload.run()?,
            Self::Scan(scan) => scan.run()?,
            Self::Show(show) => show.run()?,
            Self::Settings(settings) => settings.run()?,
            Self::Token(token) => token.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Print a shell's completions for these commands.
#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, mut command: clap::Command) -> Result<ExitCode> {
        let program = command.get_name().to_owned();
        // `generate` panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, program, &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints a command's error, and returns the exit code for it.
pub fn report_error(error: anyhow::Error) -> ExitCode {
    eprintln!("isacov: {}", printable(&format!("{error:#}")));
    ExitCode::from(if error.is::<ServerError>() { SERVER_FAILED } else { BAD_INPUT })
}
