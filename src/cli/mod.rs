//! The command line: `serve` and `copy`, and all commands of `isacov-client`.

mod copy;
mod serve;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use isacov_client::{Completions, report_error};

/// Which kernels has no machine ever executed, and why do these machines disagree?
#[derive(Parser)]
#[command(name = "isacov")]
enum Command {
    Serve(Box<serve::Serve>),
    #[command(flatten)]
    Client(Box<isacov_client::Command>),
    Copy(copy::Copy),
    Completions(Completions),
}

/// Runs the command that the process's arguments name.
pub fn run(version: &'static str) -> ExitCode {
    let interface = || Command::command().version(version);
    let command = Command::from_arg_matches(&interface().get_matches());
    let outcome = match command.unwrap_or_else(|error| error.exit()) {
        Command::Serve(serve) => serve.run().map(|()| ExitCode::SUCCESS),
        Command::Client(command) => command.run(),
        Command::Copy(copy) => copy.run().map(|()| ExitCode::SUCCESS),
        Command::Completions(completions) => completions.run(interface()),
    };
    outcome.unwrap_or_else(report_error)
}
