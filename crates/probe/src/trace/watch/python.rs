//! Finds the Python packages that were installed from the project, as by `pip install .`.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::version::FileVersion;

/// The files of such packages, for each state of each `site-packages`. The command may install more.
#[derive(Default)]
pub struct LocalPackages(HashMap<(PathBuf, Option<FileVersion>), HashSet<PathBuf>>);

impl LocalPackages {
    pub fn holds(&mut self, site_packages: &Path, file: &Path, root: &Path) -> bool {
        let state = (site_packages.to_owned(), FileVersion::of(site_packages));
        self.0.entry(state).or_insert_with(|| local_files(site_packages, root)).contains(file)
    }
}

fn local_files(site_packages: &Path, root: &Path) -> HashSet<PathBuf> {
    let mut files = HashSet::new();
    for entry in fs::read_dir(site_packages).into_iter().flatten().flatten() {
        let metadata = entry.path();
        let is_metadata = metadata.extension().is_some_and(|extension| extension == "dist-info");
        // Tests are often run from a folder inside the package's source.
        let is_related = |source: PathBuf| source.starts_with(root) || root.starts_with(source);
        if is_metadata && source_of(&metadata).is_some_and(is_related) {
            let record = fs::read_to_string(metadata.join("RECORD")).unwrap_or_default();
            // Each line is a path, a hash and a size.
            let paths = record.lines().filter_map(|line| line.rsplitn(3, ',').nth(2));
            files.extend(paths.map(|path| site_packages.join(path.trim_matches('"'))));
        }
    }
    files
}

/// Returns the local folder or wheel that a package was installed from, which PEP 610 records.
fn source_of(metadata: &Path) -> Option<PathBuf> {
    let origin: serde_json::Value =
        serde_json::from_slice(&fs::read(metadata.join("direct_url.json")).ok()?).ok()?;
    let encoded = origin["url"].as_str()?.strip_prefix("file://")?;
    let path = PathBuf::from(&*percent_encoding::percent_decode_str(encoded).decode_utf8().ok()?);
    Some(path.canonicalize().unwrap_or(path)).filter(|path| path.is_absolute())
}
