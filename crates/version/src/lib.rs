//! The text of `--version`.
//!
//! This is a macro, so that a commit rebuilds only the `main.rs` that calls it. A build script would
//! rebuild its package's library too.

use std::path::{Path, PathBuf};
use std::process::Command;

use proc_macro::TokenStream;

/// `git archive` puts the commit here, as `.gitattributes` asks.
const ARCHIVED_COMMIT: &str = "$Format:%H$";
const DIGITS: usize = 12;

/// Expands to a `&str` such as `0.1.0 (4f2a9c1d07be)`.
#[proc_macro]
pub fn version(_: TokenStream) -> TokenStream {
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let stated = std::env::var("ISACOV_COMMIT").ok().filter(|commit| !commit.is_empty());
    let archived = || ARCHIVED_COMMIT.get(..DIGITS).filter(|commit| !commit.starts_with('$'));
    let commit = stated.or_else(|| Some(archived()?.to_owned())).or_else(|| checked_out(&package));
    let text = format!(
        "{} ({})",
        env!("CARGO_PKG_VERSION"),
        commit.as_deref().unwrap_or("unknown commit")
    );

    // Cargo compiles the caller again when a file or a variable that it names has changed.
    let inputs =
        files_of_head(&package).map(|file| format!("const _: &[u8] = include_bytes!({file:?});"));
    let inputs: String = inputs.collect();
    let code =
        format!(r#"{{ {inputs} const _: Option<&str> = option_env!("ISACOV_COMMIT"); {text:?} }}"#);
    code.parse().expect("a string's debug form is a literal")
}

/// Returns the commit of the checkout that tracks `package`. Unpacked sources may lie in another's.
fn checked_out(package: &Path) -> Option<String> {
    git(package, &["ls-files", "--error-unmatch", "Cargo.toml"])?;
    let head = git(package, &["rev-parse", "HEAD"])?;
    let is_modified = !git(package, &["status", "--porcelain", "--untracked-files=no"])?.is_empty();
    Some(format!("{}{}", head.get(..DIGITS)?, if is_modified { ", modified" } else { "" }))
}

/// Returns files of which one changes whenever `HEAD` moves.
fn files_of_head(package: &Path) -> impl Iterator<Item = String> {
    let branch = git(package, &["symbolic-ref", "HEAD"]);
    let names = ["HEAD", "logs/HEAD", "reftable/tables.list"].map(String::from);
    names.into_iter().chain(branch).filter_map(move |name| {
        let file = package.join(git(package, &["rev-parse", "--git-path", &name])?);
        file.to_str().filter(|_| file.is_file()).map(str::to_owned)
    })
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    let output =
        git.arg("--no-optional-locks").args(arguments).current_dir(folder).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    #[ignore = "needs git"]
    fn only_a_checkout_that_tracks_the_package_names_a_commit() {
        let folder = tempfile::tempdir().unwrap();
        let package = folder.path();
        let run = |words: &str| git(package, &Vec::from_iter(words.split(' '))).unwrap();
        let commit = || run("-c user.name=n -c user.email=n@example.com commit --allow-empty -m m");
        let watched = || Vec::from_iter(files_of_head(package).map(|file| fs::read(file).unwrap()));
        fs::write(package.join("Cargo.toml"), "").unwrap();
        run("init");
        commit();
        assert_eq!(checked_out(package), None);

        let before = watched();
        run("add Cargo.toml");
        commit();
        let head = run("rev-parse --short=12 HEAD");
        assert_eq!(checked_out(package), Some(head.clone()));
        assert_ne!(watched(), before);

        fs::write(package.join("Cargo.toml"), "changed").unwrap();
        assert_eq!(checked_out(package), Some(format!("{head}, modified")));
    }
}
