//! Readers that turn a file into a [`Part`] of a report, with a module for each format.
//!
//! `detect.rs` chooses the reader from the file's content alone.

mod benchdnn;
mod boost;
pub mod budget;
pub mod callgrind;
mod catch2;
mod census;
mod check;
mod checkasm;
mod console;
mod cppunit;
mod ctest;
mod ctrf;
mod decompress;
mod dejagnu;
mod deqp;
mod detect;
mod doctest;
mod error;
mod ggml;
mod go;
mod gtest;
mod json;
mod junit;
mod libtest;
mod lit;
mod log;
mod merge;
mod meson;
pub mod native;
mod nunit;
mod part;
mod pattern;
mod properties;
mod qpa;
mod sde;
mod sections;
mod signal;
mod tap;
mod text;
mod trx;
mod utest;
mod values;
mod xml;
mod xunit;

pub use decompress::{DecompressError, decompress, is_compressed};
pub use detect::{read, read_bytes};
pub use error::ReadError;
pub use json::parse as parse_json;
pub use merge::merge;
pub use native::write;
pub use part::Part;
use part::{NO_NAME, PASSED_ON_RETRY, check_name};

#[cfg(test)]
mod tests;
