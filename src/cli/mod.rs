//! The command line, a file for each subcommand.

mod serve;

use std::process::ExitCode;

use clap::Parser;

/// Which kernels has no machine ever executed, and why do these machines disagree?
#[derive(Parser)]
#[command(name = "isacov", version)]
enum Command {
    Serve(serve::Serve),
}

/// Bad usage or input. clap exits with the same code.
const BAD_INPUT: u8 = 2;

pub fn run() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(serve) => serve.run(),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("isacov: {error:#}");
            ExitCode::from(BAD_INPUT)
        },
        |()| ExitCode::SUCCESS,
    )
}
