//! Files in memory.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};
use memmap2::Mmap;

pub fn map(path: &Path) -> Result<Mmap> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.is_file(), "not a file");
    #[expect(
        unsafe_code,
        reason = "reading gigabytes of debug information would be the alternative"
    )]
    // SAFETY: the map is read-only, and is dropped before any command that might rebuild the file.
    Ok(unsafe { Mmap::map(&file)? })
}
