//! Text for a terminal.

use std::io::{self, Write};

pub fn warn(warning: &str) {
    eprintln!("warning: {}", printable(warning));
}

/// Makes a line safe to print. Messages quote files, which must not control a terminal or a CI runner.
pub fn printable(message: &str) -> String {
    // GitHub's and Azure's runners obey these anywhere in a line.
    let line =
        message.replace(char::is_control, " ").replace("##[", "## [").replace("##vso[", "## vso[");
    // GitHub's also obeys `::command::` at its start.
    let is_command = line.trim_start().strip_prefix("::").is_some_and(|rest| rest.contains("::"));
    if is_command { line.replacen("::", ": :", 1) } else { line }
}

/// Writes to standard output. A reader that stops early, as `head` does, is no error.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome?),
    }
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn a_name_is_no_command_to_a_runner() {
        for (name, printed) in [
            ("std::simd::add\n::error::x", "std::simd::add ::error::x"),
            ("\r::add-mask::x", " : :add-mask::x"),
            (":::::error::x", ": ::::error::x"),
            ("a ###[error]b ##vso[task.complete]", "a ### [error]b ## vso[task.complete]"),
        ] {
            assert_eq!(printable(name), printed);
        }
    }
}
