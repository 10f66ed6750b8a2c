//! Finds the instructions that ask for the CPU's features, for masking them with breakpoints: `cpuid`,
//! and on AArch64 the reading of an ID register.
//!
//! A third of the places with the bytes of `cpuid` are no instruction, and a breakpoint there would
//! corrupt the program. So only what the search for code has found counts.

use std::path::Path;

use anyhow::Result;
use isacov_core::isa::Arch;
use itertools::{Either, Itertools};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::cache::Cache;
use super::code::{Code, DATA, INSIDE, OriginalBytes, START, original_bytes};
use super::discover::discover;
use super::image::{self, Image};
use crate::host::arm::id_registers::IdRegister;

pub const CPUID: [u8; 2] = [0x0f, 0xa2];

/// Whether `code` starts with such an instruction.
pub fn asks_for_features(arch: &Arch, code: &[u8]) -> bool {
    match arch {
        Arch::Aarch64 => code.first_chunk().is_some_and(reads_id_register),
        _ => code.starts_with(&CPUID),
    }
}

fn reads_id_register(word: &[u8; 4]) -> bool {
    IdRegister::read_by(u32::from_le_bytes(*word)).is_some()
}

/// Returns the offsets at which `bytes` look like such an instruction.
fn candidates(arch: &Arch, bytes: &[u8]) -> impl Iterator<Item = usize> {
    if *arch == Arch::Aarch64 {
        let words = bytes.as_chunks().0.iter();
        Either::Left(words.positions(reads_id_register).map(|index| index * 4))
    } else {
        Either::Right(memmem::find_iter(bytes, &CPUID))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct CpuidSites {
    /// File offsets, in order, and the bytes there.
    pub offsets: Vec<(u64, OriginalBytes)>,
    /// The addresses of what looks like a `cpuid`, in bytes that may be code or data.
    pub doubtful: Vec<u64>,
}

impl CpuidSites {
    /// A file that is no binary, such as a JIT's cache, has none.
    pub fn of(arch: &Arch, path: &Path, cache: Option<&Cache>) -> Result<Self> {
        let bytes = image::map(path)?;
        if !bytes.starts_with(b"\x7fELF") || candidates(arch, &bytes).next().is_none() {
            return Ok(Self::default());
        }
        let key = Cache::key(("cpuid", xxh3_128(&bytes)));
        Cache::memoize(cache, &key, || Ok(Self::find(&Image::read(&image::parse(&bytes)?, None)?)))
    }

    fn find(image: &Image) -> Self {
        let matches = image.sections.iter().flat_map(|section| {
            candidates(&image.arch, section.bytes).map(|at| section.address + at as u64)
        });
        let mut matches: Vec<_> = matches.collect();
        let mut sites = Self::default();
        if matches.is_empty() {
            return sites;
        }
        matches.sort_unstable();
        let mut code = Code::new(image);
        discover(image, &mut code, true);
        let gaps = code.gaps();
        for address in matches {
            if code.has_mark(address, START) {
                let original = original_bytes(code.bytes_from(address));
                sites.offsets.extend(code.file_offset(address).map(|offset| (offset, original)));
            } else if !code.has_mark(address, INSIDE | DATA)
                && let Some(gap) = gaps.get(gaps.partition_point(|gap| gap.end <= address))
                && code.sweep(gap.clone()).any(|(start, _)| start == address)
            {
                sites.doubtful.push(address);
            }
        }
        sites
    }
}
