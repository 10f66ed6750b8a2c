//! A file with its scan, which may come from the cache.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use isacov_core::isa::Mask;
use isacov_core::model::{Kernel, ScanSummary, limits};
use itertools::Itertools;
use object::{Object, ObjectSection};
use xxhash_rust::xxh3::xxh3_128;

use super::image::DebugFile;
use super::repository::Repository;
use super::{Cache, Options, RULES, Scan, SourceTree, image};

pub struct Binary {
    /// The canonical path, so that a library has one name however it is reached.
    pub path: PathBuf,
    pub name: String,
    /// A hash of the file.
    pub content: u128,
    /// A key for caching what depends on the file and its probes.
    pub key: String,
    pub scan: Arc<Scan>,
    pub sources: SourceTree,
}

impl Binary {
    pub fn open(path: &Path, options: &Options, cache: Option<&Cache>) -> Result<Self> {
        let path = path.canonicalize()?;
        with_files(&path, options, |bytes, file, debug| {
            let content = xxh3_128(bytes);
            let key = cache_key(content, debug, options);
            let mut scan = Cache::memoize(cache, &key, || Scan::of(file, debug, options))?;
            // These steps depend on the working directory, so they are not cached.
            let mut repository = Repository::around(&path);
            for kernel in &mut scan.kernels {
                repository.relocate(&mut kernel.location);
            }
            scan.lines.files.iter_mut().for_each(|file| repository.relocate_inlined(file));
            let built = path.metadata().and_then(|file| file.modified()).ok();
            let sources = SourceTree { root: repository.root().map(Path::to_owned), built };
            if let Some(is_wanted) = options.filter.matcher() {
                scan.retain(is_wanted);
            }
            let counts = scan.plan.routines.iter().map(|it| it.probes.len() + it.blocks.list.len());
            let probed = counts.flat_map(usize::to_le_bytes);
            let key = Cache::key((key, xxh3_128(&probed.collect_vec())));
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Ok(Self { path: path.clone(), name, content, key, scan: Arc::new(scan), sources })
        })
    }

    /// Returns the kernels as a report lists them.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> {
        let arch = &self.scan.arch;
        let mut sets = HashMap::new();
        let mut features =
            move |mask: Mask| sets.entry(mask).or_insert_with(|| mask.features(arch)).clone();
        self.scan.kernels.iter().map(move |kernel| Kernel {
            name: kernel.name.clone(),
            binary: Some(self.name.clone()),
            arch: Some(arch.clone()),
            requires: Some(features(kernel.promised)).filter(|promised| !promised.is_empty()),
            uses: Some(features(kernel.uses)),
            secondary: features(kernel.secondary),
            fingerprint: Some(kernel.fingerprint.clone()),
            family: Some(kernel.family.clone()),
            minor: kernel.is_minor,
            empty: !kernel.promised.is_empty(),
            location: kernel.location.clone(),
            witness: Vec::new(),
            blocks: self.scan.block_table(kernel).map(Arc::new),
        })
    }

    pub fn summary(&self) -> ScanSummary {
        let scan = &self.scan;
        ScanSummary {
            binary: self.name.clone(),
            rules: RULES,
            is_stripped: scan.is_stripped,
            baseline: scan.baseline.features(&scan.arch),
            suggested_baseline: scan.suggested_baseline.clone(),
            unread: scan.unread.iter().take(limits::MAX_UNREAD).cloned().collect(),
            unread_count: scan.unread.len() as u64,
        }
    }
}

fn cache_key(content: u128, debug: Option<&DebugFile>, options: &Options) -> String {
    // One build may have a full debug file, and one with only its symbols.
    let debug_file = debug.map(|debug| match debug {
        DebugFile::Pdb(pdb) => xxh3_128(pdb.bytes),
        DebugFile::Object(file) => file.sections().map(|it| u128::from(it.size())).sum(),
    });
    let Options { baseline, include, no_guess, no_blocks, masked, debug_folder: _, filter: _ } =
        options;
    Cache::key((content, debug_file, baseline, include, no_guess, no_blocks, masked))
}

/// Calls `read` with a binary's bytes, its headers, and those of its debug file.
pub(super) fn with_files<T>(
    path: &Path,
    options: &Options,
    read: impl FnOnce(&[u8], &object::File, Option<&DebugFile>) -> Result<T>,
) -> Result<T> {
    let bytes = image::map(path)?;
    let file = image::parse(&bytes)?;
    let debug = image::debug_file(&file, path, &options.debug_folder)?;
    read(&bytes, &file, debug.as_deref().map(|debug| DebugFile::parse(debug, &file)).as_ref())
}
