//! The separate file with a binary's symbols and line tables.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memmap2::Mmap;
use object::{BinaryFormat, Object};

use super::dwarf::with_dwarf;
use super::lines::Lines;
use super::mapped::map;
use super::pdb::{self, Pdb, PdbLines};

#[expect(clippy::large_enum_variant, reason = "a scan has one")]
pub enum DebugFile<'a> {
    Object(object::File<'a>),
    Pdb(Pdb<'a>),
}

impl<'a> DebugFile<'a> {
    /// `bytes` are what [`find`] returned for `binary`.
    pub fn parse(bytes: &'a [u8], binary: &object::File) -> Self {
        let pdb = Self::Pdb(Pdb { bytes, base: binary.relative_address_base() });
        object::File::parse(bytes).map_or(pdb, Self::Object)
    }
}

/// Calls `read` with the line tables of `binary`, if it has any. They cover at least the functions
/// that hold `addresses`.
pub fn with_lines(
    binary: &object::File,
    debug: Option<&DebugFile>,
    addresses: &[u64],
    read: impl FnOnce(Option<&dyn Lines>) -> Result<()>,
) -> Result<()> {
    let file = match debug {
        // MinGW's linker can write a PDB without lines beside the binary's DWARF.
        Some(DebugFile::Pdb(_)) if binary.section_by_name(".debug_line").is_some() => binary,
        Some(DebugFile::Pdb(pdb)) => {
            let lines =
                PdbLines::read(*pdb, addresses).context("its PDB's lines cannot be read")?;
            return read(Some(&lines));
        }
        Some(DebugFile::Object(file)) => file,
        None => binary,
    };
    with_dwarf(file, read).context("its DWARF cannot be read")
}

/// `root` is the folder of debug files, such as `/usr/lib/debug`.
pub fn find(binary: &object::File, path: &Path, root: &Path) -> Result<Option<Mmap>> {
    match find_dwarf(binary, path, root) {
        None if binary.format() == BinaryFormat::Pe => pdb::find(binary, path, root),
        found => Ok(found),
    }
}

/// Looks where GDB does. A file of another build is ignored.
fn find_dwarf(binary: &object::File, path: &Path, root: &Path) -> Option<Mmap> {
    if binary.symbols().next().is_some() && binary.section_by_name(".debug_line").is_some() {
        return None;
    }
    let id = binary.build_id().ok()?;
    let link = binary.gnu_debuglink().ok()?;
    let mut places = Vec::<PathBuf>::new();
    if let Some([first, rest @ ..]) = id {
        places.push(root.join(format!(".build-id/{first:02x}/{}.debug", hex::encode(rest))));
    }
    if let Some(((name, _), folder)) = link.zip(path.parent()) {
        let below_root = root.join(folder.strip_prefix("/").unwrap_or(folder));
        let folders = [folder, &folder.join(".debug"), &below_root, root];
        places.extend(folders.map(|folder| folder.join(&*String::from_utf8_lossy(name))));
    }
    let is_of_this_build = |bytes: &Mmap| match (object::File::parse(&bytes[..]), id) {
        (Err(_), _) => false,
        (Ok(file), Some(_)) => file.build_id() == Ok(id),
        (Ok(_), None) => {
            let mut sum = flate2::Crc::new();
            sum.update(bytes);
            link.is_some_and(|(_, expected)| sum.sum() == expected)
        }
    };
    let others = places.iter().filter(|place| *place != path);
    others.filter_map(|place| map(place).ok()).find(is_of_this_build)
}
