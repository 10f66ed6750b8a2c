//! A cache of files derived from a binary, keyed by the binary's content. It only saves time.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_128;

const MAX_BYTES: u64 = 1 << 30;
const PREFIX: &str = "scan-";

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Opens the cache in `folder`, or else in the user's cache folder.
    pub fn new(folder: Option<PathBuf>) -> Option<Self> {
        let default_folder = || {
            let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().filter_map(std::env::var_os);
            let caches = named.map(PathBuf::from).find(|path| path.is_absolute());
            Some(caches.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("isacov"))
        };
        let folder = folder.or_else(default_folder)?;
        fs::create_dir_all(&folder).ok()?;
        Some(Self { folder: folder.canonicalize().ok()? })
    }

    /// Returns the key of what this build of isacov computes from `inputs`.
    pub fn key(inputs: impl Debug) -> String {
        let program = std::env::current_exe().and_then(fs::metadata).ok();
        let build = program.map(|file| (file.len(), file.modified().ok()));
        let text = format!("{inputs:?} {build:?} {}", env!("CARGO_PKG_VERSION"));
        format!("{:032x}", xxh3_128(text.as_bytes()))
    }

    /// Returns the value of an entry, which is computed and stored if the cache lacks it.
    pub fn memoize<T: Serialize + DeserializeOwned>(
        cache: Option<&Self>,
        key: &str,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(cache) = cache else { return compute() };
        let stored = cache.get(key).and_then(|path| fs::read(path).ok());
        if let Some(value) = stored.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok(value);
        }
        let value = compute()?;
        let encoded = postcard::to_stdvec(&value)?;
        cache.put(key, |file| file.write_all(&encoded));
        Ok(value)
    }

    /// Returns the path of an entry, if the entry exists.
    pub fn get(&self, key: &str) -> Option<PathBuf> {
        let path = self.path(key);
        // The least recently used entries are evicted first.
        // Windows sets a time only through a handle that may write.
        let file = File::options().read(true).write(cfg!(windows)).open(&path).ok()?;
        _ = file.set_modified(SystemTime::now());
        Some(path)
    }

    /// Creates an entry atomically, and returns its path.
    pub fn put(
        &self,
        key: &str,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Option<PathBuf> {
        _ = self.trim();
        let mut file = NamedTempFile::with_prefix_in(PREFIX, &self.folder).ok()?;
        write(file.as_file_mut()).and_then(|()| file.as_file().sync_data()).ok()?;
        file.persist(self.path(key)).ok()?;
        Some(self.path(key))
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{PREFIX}{key}"))
    }

    fn trim(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                let metadata = entry.metadata()?;
                entries.push((metadata.modified()?, metadata.len(), entry.path()));
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > MAX_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
