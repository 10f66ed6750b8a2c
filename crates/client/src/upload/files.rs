//! Finds and reads the result files that the command line names.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use isacov_core::formats::{self, Part, ReadError};
use isacov_core::model::{Contents, limits};
use isacov_probe::jit;
use itertools::Itertools;
use walkdir::WalkDir;

use super::progress::progress;
use crate::paths::matching;
use crate::terminal::warn;

/// The extensions of result files. A build folder holds much else, which is not worth opening.
const EXTENSIONS: [&str; 12] =
    ["xml", "json", "trx", "tap", "csv", "log", "txt", "out", "sum", "qpa", "gz", "zst"];

pub struct InputFile {
    pub path: PathBuf,
    /// Whether the file was found by searching a folder, and so need not be a result file.
    pub is_from_folder: bool,
}

/// Reads the parts of a report, each with its file's name. A job that `did_not_finish` may lack
/// files, or leave empty ones.
pub fn read(arguments: &[PathBuf], did_not_finish: bool) -> Result<Vec<(String, Part)>> {
    read_found(find(arguments, did_not_finish)?, did_not_finish)
}

/// Expands `arguments`, each of which must lead to a file unless the job `did_not_finish`.
pub fn find(arguments: &[PathBuf], did_not_finish: bool) -> Result<Vec<InputFile>> {
    let mut found = Vec::new();
    for argument in arguments {
        match expand(argument)? {
            files if !files.is_empty() => found.extend(files),
            _ if did_not_finish => warn(&format!("{}: no such file", argument.display())),
            _ if argument.is_dir() => {
                bail!("{}: the folder holds no result files", argument.display())
            }
            _ => bail!("{}: no such file", argument.display()),
        }
    }
    Ok(found)
}

pub fn read_found(mut found: Vec<InputFile>, did_not_finish: bool) -> Result<Vec<(String, Part)>> {
    found.sort_by_key(|file| file.is_from_folder);
    let found = found
        .into_iter()
        .unique_by(|file| fs::canonicalize(&file.path).unwrap_or(file.path.clone()))
        .collect_vec();
    let size = |file: &InputFile| {
        fs::metadata(&file.path).ok().filter(fs::Metadata::is_file).map(|metadata| metadata.len())
    };
    let progress = progress("Reading", found.iter().filter_map(size).sum());

    let mut parts = Vec::new();
    for file in &found {
        let name = file.path.display().to_string();
        let may_be_empty = did_not_finish
            || (file.is_from_folder && has_extension(&file.path, &["log", "txt", "out"]));
        if may_be_empty && size(file) == Some(0) {
            continue;
        }
        match read_file(&file.path, &progress) {
            Err(error)
                if file.is_from_folder
                    && error.downcast_ref().is_some_and(ReadError::is_unknown_format) =>
            {
                progress
                    .suspend(|| warn(&format!("{name} is in no known format, and was left out")));
            }
            // This may be a build's own metadata, whose `commit` must not be taken for the report's.
            Ok(part)
                if file.is_from_folder
                    && part.contents == Contents::default()
                    && part.envelope.commit.is_some()
                    && !part.warnings.is_empty() =>
            {
                progress.suspend(|| warn(&format!("{name} holds no results, and was left out")));
            }
            outcome => parts.push((name.clone(), outcome.context(name)?)),
        }
    }
    Ok(parts)
}

/// Lists the files that `glob` matches as tests that exist.
pub fn list(glob: &str) -> Result<Part> {
    let mut part = Part::default();
    for path in matching(glob.as_ref()).context("--list-tests")?.iter().filter(|it| it.is_file()) {
        let path = path.strip_prefix(".").unwrap_or(path);
        part.contents.tests.push(path.to_string_lossy().replace('\\', "/"));
    }
    if part.contents.tests.is_empty() {
        bail!("--list-tests {glob}: no file matches");
    }
    Ok(part)
}

/// Expands a folder or a glob into files.
pub fn expand(argument: &Path) -> Result<Vec<InputFile>> {
    let mut found = Vec::new();
    for path in matching(argument)? {
        if !path.is_dir() {
            found.push(InputFile { path, is_from_folder: false });
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() && (has_extension(&path, &EXTENSIONS) || is_jitdump(&path)) {
                found.push(InputFile { path, is_from_folder: true });
            }
        }
    }
    Ok(found)
}

/// Other files with this extension are core dumps and the like.
fn is_jitdump(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"jit-") && has_extension(path, &["dump"])
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|actual| {
        extensions.iter().any(|extension| actual.eq_ignore_ascii_case(extension))
    })
}

fn read_file(path: &Path, progress: &ProgressBar) -> Result<Part> {
    let mut file = BufReader::with_capacity(1 << 16, progress.wrap_read(File::open(path)?));
    if !formats::is_compressed(file.fill_buf()?) {
        return jit::read_any(file);
    }
    let mut compressed = Vec::new();
    file.read_to_end(&mut compressed)?;
    jit::read_any(&formats::decompress(compressed.into(), limits::MAX_UPLOAD_BYTES)?[..])
}
