//! What a scan asks of line tables, whether they are DWARF or a PDB's.

use std::ops::Range;

use anyhow::Result;

/// A file and a line. Line 0 is unknown.
pub type Frame<'a> = (&'a str, u32);

pub trait Lines {
    /// Passes `found` the index and the source of each of `addresses` that has one. After an
    /// error it goes on, since the damage may lie in one compilation unit, and returns the first.
    fn source_lines(
        &self,
        addresses: &[u64],
        found: &mut dyn FnMut(usize, SourceLine),
    ) -> Result<()>;

    /// For each row of the line table within `addresses`, passes `found` its extent and its chain:
    /// its own frame, and then that of each call that it is inlined into.
    fn inline_chains(
        &self,
        addresses: Range<u64>,
        found: &mut dyn FnMut(Range<u64>, &[Frame]),
    ) -> Result<()>;

    /// Returns the markers within `addresses`, which must lie in one compilation unit.
    fn markers(&self, _addresses: Range<u64>) -> Result<Vec<Marker<'_>>> {
        Ok(Vec::new())
    }
}

pub struct SourceLine {
    pub file: String,
    pub line: Option<u32>,
    /// The line at which the function that holds the address is declared.
    pub function_line: Option<u32>,
}

/// A row without code, by which GCC says where a statement would have begun. addr2line drops these.
#[derive(Clone, Copy)]
pub struct Marker<'a> {
    pub address: u64,
    /// The end of the file's path.
    pub file: &'a [u8],
    pub line: u32,
}
