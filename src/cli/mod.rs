//! The command line, a file for each subcommand.

mod check;
mod client;
mod serve;
mod settings;
mod upload;

use std::process::ExitCode;

use clap::Parser;

/// Which kernels has no machine ever executed, and why do these machines disagree?
#[derive(Parser)]
#[command(name = "isacov", version)]
enum Command {
    Serve(serve::Serve),
    Upload(Box<upload::Upload>),
    #[command(subcommand)]
    Settings(settings::Settings),
    Check(check::Check),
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
        Command::Settings(settings) => settings.run().map(done),
        Command::Check(check) => check.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("isacov: {}", printable(&format!("{error:#}")));
        ExitCode::from(if error.is::<client::ServerError>() { SERVER_FAILED } else { BAD_INPUT })
    })
}

fn warn(warning: &str) {
    eprintln!("warning: {}", printable(warning));
}

/// Messages quote files, and a file must not be able to steer a terminal or a CI runner.
fn printable(message: &str) -> String {
    message.replace(char::is_control, " ")
}
