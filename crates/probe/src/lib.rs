//! What isacov learns on a CI machine: the kernels in a binary, which of them run, the CPU and the job.
//!
//! This library is internal to isacov. Its API may change in any release.

pub mod ci;
pub mod host;
pub mod jit;
pub mod scan;
pub mod switches;
#[cfg(test)]
mod testing;
pub mod trace;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

/// Environment variables. Their names are compared without case, as Windows does.
pub struct Environment(BTreeMap<String, (String, String)>);

impl Environment {
    pub fn of_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect()
    }

    /// Applies what a command such as `env -u A B=1 program` does to the variables.
    #[must_use]
    pub fn with_assignments(mut self, command: &[OsString]) -> Self {
        let words = &command[..command.len() - after_assignments(command).len()];
        let mut words = words.iter().skip(1).map(|word| word.to_str().unwrap_or_default());
        while let Some(word) = words.next() {
            match word {
                "-i" => self.0.clear(),
                "-u" => _ = self.0.remove(&words.next().unwrap_or_default().to_uppercase()),
                _ => self.0.extend(Self::from_iter(word.split_once('=')).0),
            }
        }
        self
    }

    /// Returns the trimmed value of a variable, unless that is empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(&name.to_uppercase())
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    /// Returns the value of the first of `names` that is set.
    fn first_of(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.get(name)).map(str::to_owned)
    }

    /// Returns the values of those of `names` that are set, between slashes.
    fn joined(&self, names: &[&str]) -> String {
        names.iter().filter_map(|name| self.get(name)).collect::<Vec<_>>().join("/")
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|(name, _)| name.as_str())
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        let pairs = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(
            pairs
                .map(|(name, value): (String, String)| (name.to_uppercase(), (name, value)))
                .collect(),
        )
    }
}

/// Returns `program …` from a command such as `env -u A B=1 program …`.
fn after_assignments(command: &[OsString]) -> &[OsString] {
    let mut words = match command {
        [program, words @ ..] if Path::new(program).ends_with("env") => words,
        _ => return command,
    };
    loop {
        words = match words {
            [flag, _, rest @ ..] if flag == "-u" => rest,
            [word, rest @ ..] if word == "-i" || word.as_encoded_bytes().contains(&b'=') => rest,
            _ => return words,
        };
    }
}

/// Returns a program's output, if the program exists, succeeds and prints something.
fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_sets_and_removes_variables() {
        for (command, names) in
            [("env -u A C=3 run D=4", "B C"), ("env -i C=3 run D=4", "C"), ("run D=4", "A B")]
        {
            let command: Vec<_> = command.split(' ').map(OsString::from).collect();
            let env = Environment::from_iter([("A", "1"), ("B", "2")]).with_assignments(&command);
            assert!(env.names().eq(names.split(' ')), "{command:?}");
            assert_eq!(after_assignments(&command), ["run", "D=4"]);
        }
    }
}
