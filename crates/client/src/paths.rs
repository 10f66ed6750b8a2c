//! Globs on the command line. Windows' shells leave them to the program.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use glob::{MatchOptions, Pattern};
use itertools::Itertools;

/// Returns what an argument names: itself if it exists, or else what it matches as a glob.
pub fn matching(argument: &Path) -> Result<Vec<PathBuf>> {
    if argument.exists() {
        return Ok(vec![argument.to_owned()]);
    }
    let Some(pattern) = pattern(argument) else { return Ok(Vec::new()) };
    let options = MatchOptions { case_sensitive: !cfg!(windows), ..MatchOptions::new() };
    let paths = glob::glob_with(&pattern, options)
        .with_context(|| format!("{}: not a valid glob", argument.display()))?;
    Ok(paths.try_collect()?)
}

/// Replaces each glob by its matches. One that has none stays, so that opening it fails.
pub fn expand(arguments: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for argument in arguments {
        match matching(argument)? {
            matches if matches.is_empty() => paths.push(argument.clone()),
            matches => paths.extend(matches),
        }
    }
    Ok(paths)
}

/// Escapes the folders that exist, since one may be called `Debug [x64]`.
fn pattern(argument: &Path) -> Option<String> {
    let folder = argument.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new(""));
    let mut pattern = PathBuf::new();
    for part in folder.components() {
        match part {
            Component::Normal(name) => pattern.push(Pattern::escape(name.to_str()?)),
            _ => pattern.push(part),
        }
    }
    // Joining the rest as a path would drop a last slash, which asks for folders only.
    let rest = argument.to_str()?.strip_prefix(folder.to_str()?)?;
    let rest = rest.trim_start_matches(std::path::is_separator);
    pattern.join(rest).into_os_string().into_string().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_that_exists_is_no_pattern() {
        let top = tempfile::tempdir().unwrap();
        for folder in ["a [1]", "a 1", "a 2"] {
            fs::create_dir(top.path().join(folder)).unwrap();
            fs::write(top.path().join(folder).join("r.trx"), "").unwrap();
        }
        for (glob, expected) in [
            ("a [1]/*.trx", &["a [1]/r.trx"][..]),
            ("a [12]/*.trx", &["a 1/r.trx", "a 2/r.trx"]),
            ("**/r.t?x", &["a 1/r.trx", "a 2/r.trx", "a [1]/r.trx"]),
            ("a 1/*/", &[]),
            ("a 1/absent", &[]),
        ] {
            let expected = expected.iter().map(|path| top.path().join(path)).collect_vec();
            assert_eq!(matching(&top.path().join(glob)).unwrap(), expected, "{glob}");
        }
    }
}
