//! Finds the PDB of a binary, in the places where Windows' debuggers look.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use memmap2::Mmap;
use object::{CodeView, Object};

use super::file::Pdb;
use crate::scan::image::mapped::map;

/// How .NET's PDBs begin. They say nothing of machine code.
const PORTABLE_MAGIC: &[u8] = b"BSJB";

/// Returns the name of the PDB that the linker wrote with `binary`.
pub fn file_name(binary: &object::File) -> Option<String> {
    let path = String::from_utf8_lossy(binary.pdb_info().ok()??.path());
    path.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).map(str::to_owned)
}

/// Fails if the PDB that is beside the binary or in `root` is not its own, and no other is. Going on
/// without names would make every kernel seem to have vanished.
pub fn find(binary: &object::File, path: &Path, root: &Path) -> Result<Option<Mmap>> {
    let (Ok(Some(record)), Some(name)) = (binary.pdb_info(), file_name(binary)) else {
        return Ok(None);
    };
    let meant = [
        path.with_file_name(&name),
        root.join(&name),
        root.join(&name).join(symbol_store_key(&record)).join(&name),
    ];
    // What lies in these places may well be for another binary.
    let guessed = [Some(path.with_extension("pdb")), local_path(&record)];
    let mut refusal = None;
    for place in meant.iter().chain(guessed.iter().flatten()) {
        let Some(bytes) = map(place).ok().filter(|bytes| !bytes.starts_with(PORTABLE_MAGIC)) else {
            continue;
        };
        let shown = dunce::simplified(place).display();
        let is_own = Pdb { bytes: &bytes, base: 0 }.is_of(&record);
        let error = match is_own.with_context(|| format!("{shown} is damaged, or is no PDB")) {
            Ok(true) => return Ok(Some(bytes)),
            Ok(false) => anyhow!("{shown} is the PDB of another build; replace it, or remove it"),
            Err(error) => error,
        };
        refusal = refusal.or(meant.contains(place).then_some(error));
    }
    refusal.map_or(Ok(None), Err)
}

/// Returns the folder in which `symstore` keeps a build's PDB.
fn symbol_store_key(record: &CodeView) -> String {
    let mut guid = record.guid();
    // A GUID's first three fields are little-endian.
    [0..4, 4..6, 6..8].into_iter().for_each(|field| guid[field].reverse());
    format!("{}{:X}", hex::encode_upper(guid), record.age())
}

/// Returns where the linker wrote the PDB, unless opening that would contact another host.
fn local_path(record: &CodeView) -> Option<PathBuf> {
    let is_local = match record.path() {
        [_, b':', ..] => cfg!(windows),
        [b'/', ..] => cfg!(unix),
        _ => false,
    };
    is_local.then(|| String::from_utf8_lossy(record.path()).into_owned().into())
}
