//! isacov without the server, for CI machines.

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use isacov_client::{Completions, report_error};

/// A faster allocator, since reading result files is mostly small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Find the kernels in a binary, prove which of them ran, and report to an isacov server.
#[derive(Parser)]
#[command(name = program_name(), version = isacov_version::version!())]
enum Command {
    #[command(flatten)]
    Client(Box<isacov_client::Command>),
    Completions(Completions),
}

/// The wheel installs this program as `isacov`, and completions must be for the name that is typed.
fn program_name() -> &'static str {
    let program = std::env::args_os().next().unwrap_or_default();
    let is_renamed = Path::new(&program).file_stem().is_some_and(|name| name == "isacov");
    if is_renamed { "isacov" } else { "isacov-client" }
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Client(command) => command.run(),
        Command::Completions(completions) => completions.run(Command::command()),
    };
    outcome.unwrap_or_else(report_error)
}
