//! The command line, a file for each subcommand.

mod check;
mod client;
mod copy;
mod scan;
mod serve;
mod settings;
mod token;
mod trace;
mod upload;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Which kernels has no machine ever executed, and why do these machines disagree?
#[derive(Parser)]
#[command(name = "isacov", version)]
enum Command {
    Serve(Box<serve::Serve>),
    Upload(Box<upload::Upload>),
    Scan(scan::Scan),
    Trace(trace::Trace),
    #[command(subcommand)]
    Settings(settings::Settings),
    Check(check::Check),
    #[command(subcommand)]
    Token(token::Token),
    Copy(copy::Copy),
    /// Print a shell's completions for these commands.
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Bad usage or input. clap exits with the same code.
const BAD_INPUT: u8 = 2;
/// The server could not be reached, or refused.
const SERVER_FAILED: u8 = 3;

pub fn run() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let outcome = match Command::parse() {
        Command::Serve(serve) => serve.run().map(done),
        Command::Upload(upload) => upload.run().map(done),
        Command::Scan(scan) => scan.run().map(done),
        Command::Trace(trace) => trace.run(),
        Command::Settings(settings) => settings.run().map(done),
        Command::Check(check) => check.run(),
        Command::Token(token) => token.run().map(done),
        Command::Copy(copy) => copy.run().map(done),
        Command::Completions { shell } => print_completions(shell).map(done),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("isacov: {}", printable(&format!("{error:#}")));
        ExitCode::from(if error.is::<client::ServerError>() { SERVER_FAILED } else { BAD_INPUT })
    })
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "isacov", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

fn warn(warning: &str) {
    eprintln!("warning: {}", printable(warning));
}

/// Messages quote files, and a file must not be able to steer a terminal or a CI runner.
fn printable(message: &str) -> String {
    message.replace(char::is_control, " ")
}
