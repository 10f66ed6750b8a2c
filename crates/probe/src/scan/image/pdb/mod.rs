//! Names and lines from a PDB.

mod file;
mod lines;
mod search;
mod symbols;

pub use file::Pdb;
pub use lines::PdbLines;
pub use search::{file_name, find};
pub use symbols::{Procedure, Symbols};
