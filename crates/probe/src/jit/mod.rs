//! What a JIT emitted, from its jitdump. The reader is not among the core's, since it needs a decoder.

pub mod dump;
pub mod names;
pub mod tally;

use std::io::BufRead;

use anyhow::{Result, anyhow};
use isacov_core::formats::{self, Part};
use isacov_core::isa::jit::{DUMP_TOOL, Runtime};
use isacov_core::model::limits;
use tally::Tally;

/// Reads a jitdump, or a file of any format that the core reads.
pub fn read_any(mut input: impl BufRead) -> Result<Part> {
    if !dump::is_dump(input.fill_buf()?) {
        return Ok(formats::read(input)?);
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    read_dump(&bytes)
}

/// Like [`read_any`], for a file that is already in memory.
pub fn read_any_bytes(bytes: &[u8]) -> Result<Part> {
    if dump::is_dump(bytes) { read_dump(bytes) } else { Ok(formats::read_bytes(bytes)?) }
}

pub fn read_dump(bytes: &[u8]) -> Result<Part> {
    let (arch, mut records) = dump::parse(bytes)?;
    let mut tally = Tally::new(names::runtime_of(records.clone()), arch);
    for code in &mut records {
        tally.add_unwatched(&code);
        limits::check(tally.method_count(), limits::MAX_METHODS, "methods")
            .and_then(|()| formats::budget::check())
            .map_err(|why| anyhow!(why))?;
    }
    tally.check_end(bytes, &records);
    // Other writers may lose code and still close the dump, or die between two records.
    let is_whole = tally.runtime == Runtime::Onednn && records.is_closed;
    if !is_whole && records.rest.is_empty() && tally.method_count() > 0 {
        tally.mark_incomplete("the dump does not show that it lists all that was emitted");
    }
    let mut part = Part::default();
    part.contents.histograms.push(tally.histogram(DUMP_TOOL, true));
    part.warnings = tally.warnings();
    Ok(part)
}

#[cfg(test)]
mod tests {
    use isacov_core::model::{Completeness, JitState};
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    fn record(kind: u32, body: &[u8]) -> Vec<u8> {
        [&kind.to_le_bytes()[..], &(16 + body.len() as u32).to_le_bytes(), &[0; 8], body].concat()
    }

    fn method(name: &str, code: &str) -> Vec<u8> {
        let code = hex::decode(code).unwrap();
        let fields = [7, 0x1000, 0x1000, code.len() as u64, 0].map(u64::to_le_bytes).concat();
        record(0, &[&fields, name.as_bytes(), &[0], &code].concat())
    }

    /// Two kernels, with AVX2 and with FMA, and a record of another kind between them.
    fn dump() -> Vec<u8> {
        let header = [0x4a69_5444, 1, 40, 62, 0, 7, 0, 0, 0, 0].map(u32::to_le_bytes).concat();
        let [add, fused] =
            [("jit_add", "c5f5fec2c3"), ("jit_fused", "c4e275b8c2c3")].map(|it| method(it.0, it.1));
        [header, add, record(4, b"unwinding"), fused, record(3, b"")].concat()
    }

    #[test]
    fn a_whole_dump_shows_what_was_emitted_and_nothing_as_executed() {
        let part = read_any(&dump()[..]).unwrap();
        let histogram = &part.contents.histograms[0];
        assert_eq!(histogram.emitted_features().to_string(), "fma, avx2");
        assert!(histogram.is_complete(Completeness::Emitted) && part.warnings.is_empty());
        assert_eq!(histogram.features.stated().count(), 0);
        assert!(histogram.methods.values().flatten().all(|(_, state)| *state == JitState::Emitted));
    }

    #[test]
    fn padding_on_either_side_is_not_taken_for_code() {
        for padded in ["000000c5f5fec2c3", "c5f5fec2c3000000"] {
            let mut record = method("jit_add", padded);
            record[40] = 5;
            let part = read_dump(&[&dump()[..40], &record].concat()).unwrap();
            assert_eq!(part.contents.histograms[0].emitted_features().to_string(), "avx2");
        }
    }

    #[test]
    fn a_dump_that_ends_anywhere_else_is_refused_or_incomplete_and_says_why() {
        let dump = dump();
        for length in 4..dump.len() {
            match read_any(&dump[..length]) {
                Ok(part) => {
                    assert!(part.contents.histograms[0].complete.is_empty(), "{length}");
                    assert!(part.warnings[0].contains("is not complete"), "{length}");
                }
                Err(error) => {
                    assert!(length < 40 && error.to_string().contains("header"), "{error}")
                }
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn a_damaged_dump_is_refused_or_gives_a_valid_report(
            changes in prop::collection::vec((any::<Index>(), prop_oneof![Just(0xff), any::<u8>()]), 1..6),
        ) {
            let mut bytes = dump();
            for (place, byte) in changes {
                *place.get_mut(&mut bytes) = byte;
            }
            if let Ok(part) = read_dump(&bytes) {
                let mut written = Vec::new();
                formats::write(&part, &mut written).unwrap();
                prop_assert_eq!(formats::read(&written[..]).unwrap().contents, part.contents);
            }
        }
    }
}
