//! The flags that `scan` and `trace` share.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use isacov_core::isa::FeatureSet;
use isacov_core::model::Glob;
use isacov_probe::scan::{Binary, Cache, Filter, Options};
use itertools::Itertools;

/// Scans and traces of one binary must be given the same, or their lists of kernels will differ.
#[derive(clap::Args)]
#[command(next_help_heading = "Scanning")]
pub struct Flags {
    /// What all of the binary is compiled for, and so makes no function a kernel [default: the level
    /// that the binary requires, or sse2]
    #[arg(long, value_name = "LEVEL", value_parser = known_features)]
    baseline: Option<FeatureSet>,
    /// List these functions too, whatever they hold.
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// List only the kernels whose name, source file or package matches.
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Leave out the kernels whose name, source file or package matches.
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Leave out assembly that only a pointer, a jump table or an untyped symbol leads to.
    #[arg(long)]
    no_guess: bool,
    /// Leave out the blocks and lines inside kernels.
    #[arg(long)]
    no_blocks: bool,
    /// Where separate debug files and PDBs are, if not beside their binaries.
    #[arg(long, value_name = "FOLDER", default_value = "/usr/lib/debug")]
    debug_dir: PathBuf,
    /// Where scans are kept [default: isacov, in the user's folder for caches]
    #[arg(long, env = "ISACOV_CACHE", value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// Scan afresh, and keep nothing.
    #[arg(long)]
    no_cache: bool,
    /// The features that a trace masks.
    #[arg(skip)]
    pub masked: FeatureSet,
}

pub fn known_features(text: &str) -> Result<FeatureSet, String> {
    let features = FeatureSet::named([text]);
    match features.iter().find(|feature| !feature.is_known()) {
        Some(unknown) => {
            Err(format!("`{unknown}` is no feature or level, such as avx2 or x86-64-v3"))
        }
        None => Ok(features),
    }
}

impl Flags {
    pub fn cache(&self) -> Option<Cache> {
        (!self.no_cache).then(|| Cache::new(self.cache.clone()))?
    }

    pub fn options(&self) -> Options {
        let globs = |patterns: &[String]| patterns.iter().map(Glob::new).collect();
        Options {
            baseline: self.baseline.clone(),
            include: globs(&self.include),
            filter: Filter { only: globs(&self.only), exclude: globs(&self.exclude) },
            no_guess: self.no_guess,
            no_blocks: self.no_blocks,
            masked: self.masked.clone(),
            debug_folder: self.debug_dir.clone(),
        }
    }

    pub fn scan(&self, paths: &[PathBuf]) -> Result<Vec<Binary>> {
        let (options, cache) = (self.options(), self.cache());
        let open = |path: &PathBuf| {
            Binary::open(path, &options, cache.as_ref()).with_context(|| path.display().to_string())
        };
        let mut binaries: Vec<_> = paths.iter().map(open).try_collect()?;
        binaries = binaries.into_iter().unique_by(|binary| binary.content).collect();
        let names = binaries.iter().map(|binary| (binary.name.to_lowercase(), &binary.scan.arch));
        if let Some((name, _)) = names.duplicates().next() {
            bail!("two different files are called {name}; give each a report of its own");
        }
        Ok(binaries)
    }
}
