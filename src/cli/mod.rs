//! The command line, a file for each subcommand.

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
}

/// Bad usage or input. clap exits with the same code.
const BAD_INPUT: u8 = 2;
/// The server could not be reached, or refused.
const SERVER_FAILED: u8 = 3;

pub fn run() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(serve) => serve.run(),
        Command::Upload(upload) => upload.run(),
        Command::Settings(settings) => settings.run(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("isacov: {}", printable(&format!("{error:#}")));
    ExitCode::from(if error.is::<client::ServerError>() { SERVER_FAILED } else { BAD_INPUT })
}

fn warn(warning: &str) {
    eprintln!("warning: {}", printable(warning));
}

/// Messages quote files, and a file must not be able to steer a terminal or a CI runner.
fn printable(message: &str) -> String {
    message.replace(char::is_control, " ")
}
