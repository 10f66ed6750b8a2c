//! AArch64. `disarm64` names the instruction and its extension; branches are read from their bits.

use std::sync::LazyLock;

use disarm64::{Insn, InsnDisplay, InsnOpcode, Opcode};
use isacov_core::isa::{Arch, Mask};
use itertools::Itertools;
use regex::Regex;

use super::bit_field::{bits, signed_bits};
use super::instruction::{Decoder, Flow, Instruction, NormalizedCode, Reference, Work};
use crate::scan::image::Section;

const NOP: u32 = 0xd503_201f;
/// How many instructions a compiler may schedule between the two halves of an address.
const MAX_LOOK_BACK: usize = 32;

pub struct Arm<'a> {
    section: Section<'a>,
    last: Option<Opcode>,
    other_needs: Mask,
    /// The class of each opcode decoded so far.
    classes: Vec<Option<Class>>,
}

#[derive(Clone, Copy)]
struct Class {
    features: Mask,
    other_needs: Mask,
    work: Work,
}

impl<'a> Arm<'a> {
    pub fn new(section: &Section<'a>) -> Self {
        Self { section: *section, last: None, other_needs: Mask::NONE, classes: Vec::new() }
    }

    fn class(&mut self, opcode: Opcode) -> Class {
        let index = opcode.id() as usize;
        if index >= self.classes.len() {
            self.classes.resize(index + 1, None);
        }
        *self.classes[index].get_or_insert_with(|| class(opcode.definition()))
    }

    fn reference(&self, offset: usize, word: u32) -> Option<Reference> {
        let address = self.section.address + offset as u64;
        if word & 0x3b00_0000 == 0x1800_0000 {
            let start = address.wrapping_add_signed(signed_bits(word, 5..24) * 4);
            let size = match (bits(word, 26..27), bits(word, 30..32)) {
                (1, size) => 4 << size,
                (_, 0 | 2) => 4,
                (_, 1) => 8,
                _ => return None,
            };
            Some(Reference::Data(start..start.saturating_add(size)))
        } else if is_adr(word) {
            Some(Reference::Address(address.wrapping_add_signed(adr_distance(word))))
        } else if is_add(word) {
            let page = self.page_in(bits(word, 5..10), offset)?;
            Some(Reference::Address(page + u64::from(bits(word, 10..22))))
        } else {
            None
        }
    }

    /// Returns the page that a register holds, if an `adrp` was the last to write the register.
    fn page_in(&self, register: u32, offset: usize) -> Option<u64> {
        let mut earlier = (0..offset / 4).rev().take(MAX_LOOK_BACK).map(|index| index * 4);
        let (offset, word) = earlier.find_map(|offset| {
            let word = self.section.word(offset)?;
            let computes = bits(word, 26..29) == 0b100 || bits(word, 25..28) == 0b101;
            (bits(word, 0..5) == register && (computes || is_load(word))).then_some((offset, word))
        })?;
        let page = (self.section.address + offset as u64) & !0xfff;
        is_adrp(word).then(|| page.wrapping_add_signed(adr_distance(word) << 12))
    }
}

impl Decoder for Arm<'_> {
    fn decode(&mut self, offset: usize) -> Option<Instruction> {
        let address = self.section.address + offset as u64;
        let word = self.section.word(offset).filter(|_| address.is_multiple_of(4))?;
        let opcode = disarm64::decoder::decode(word)?;
        self.last = Some(opcode);
        let Class { features, other_needs, work } = self.class(opcode);
        self.other_needs = other_needs;
        // `mov` of a vector is an `orr`, and `eor` may zero one.
        let has_one_source = word & 0x9f20_fc00 == 0x0e20_1c00 || word & 0xff20_fc00 == 0x0420_3000;
        let work = match word {
            0 | NOP => Work::Padding,
            _ if has_one_source && bits(word, 5..10) == bits(word, 16..21) => Work::Moving,
            _ => work,
        };
        let flow = flow(address, word);
        let reference = self.reference(offset, word);
        Some(Instruction { length: 4, flow, features, work, reference, is_implausible: false })
    }

    fn other_needs(&self) -> Mask {
        self.other_needs
    }

    fn reservation(&self) -> Option<bool> {
        let word = self.last?.bits();
        // `casp` lies among the exclusive pairs, with its top bit clear.
        let is_exclusive = word & 0x3fa0_0000 == 0x0800_0000 || word & 0xbfa0_0000 == 0x8820_0000;
        let is_clrex = word & 0xffff_f0ff == 0xd503_305f;
        (is_exclusive || is_clrex).then_some(is_exclusive && bits(word, 22..23) == 1)
    }

    fn mnemonic(&self) -> String {
        self.last.map_or("", |opcode| opcode.definition().mnemonic).to_owned()
    }

    fn text(&self, address: u64) -> String {
        let text = self.last.map(|opcode| opcode.display_at(address).to_string());
        text.unwrap_or_default().split_whitespace().join(" ")
    }

    fn append_normalized(&self, normalized: &mut NormalizedCode) {
        let word = self.last.map_or(0, |opcode| opcode.bits());
        let target = bits(word, 0..5);
        let base = bits(word, 5..10);
        let has_offset = word & 0x3b00_0000 == 0x3900_0000;
        let address_bits = if word & 0x7c00_0000 == 0x1400_0000 {
            0x03ff_ffff
        } else if is_adr(word) || is_adrp(word) {
            normalized.holds_address[target as usize] = is_adrp(word);
            0x60ff_ffe0
        } else if word & 0x3b00_0000 == 0x1800_0000 {
            0x00ff_ffe0
        } else if (is_add(word) || has_offset) && normalized.holds_address[base as usize] {
            normalized.holds_address[base as usize] =
                target != base || !(is_add(word) || is_load(word));
            0x003f_fc00
        } else {
            0
        };
        normalized.bytes.extend((word & !address_bits).to_le_bytes());
    }
}

fn is_adr(word: u32) -> bool {
    word & 0x9f00_0000 == 0x1000_0000
}

fn is_adrp(word: u32) -> bool {
    word & 0x9f00_0000 == 0x9000_0000
}

/// Whether this adds a 12-bit immediate to a 64-bit register.
fn is_add(word: u32) -> bool {
    word & 0xffc0_0000 == 0x9100_0000
}

/// Whether this loads a 64-bit register.
fn is_load(word: u32) -> bool {
    word & 0xfec0_0000 == 0xf840_0000
}

fn adr_distance(word: u32) -> i64 {
    signed_bits(word, 5..24) << 2 | i64::from(bits(word, 29..31))
}

fn flow(address: u64, word: u32) -> Flow {
    let target = |field| address.wrapping_add_signed(signed_bits(word, field) * 4);
    match word >> 24 {
        0x14..=0x17 => Flow::Jump(target(0..26)),
        0x94..=0x97 => Flow::Call(Some(target(0..26))),
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Flow::Branch(target(5..24)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::Branch(target(5..19)),
        0x74 | 0x75 | 0xf4 | 0xf5 => Flow::Branch(target(5..14)),
        0xd6 | 0xd7 => match bits(word, 21..24) {
            0 => Flow::IndirectJump,
            1 => Flow::Call(None),
            _ => Flow::Return,
        },
        // All exceptions but `svc`, and `udf`.
        0xd4 if word & 0x00e0_001f != 1 => Flow::Trap,
        0x00 => Flow::Trap,
        _ => Flow::Next,
    }
}

/// The features of `disarm64`'s extensions, by a pattern for their names. The first that fits counts.
const EXTENSIONS: [(&str, &str); 36] = [
    ("SIMD", "neon"),
    ("SIMD_F16|FP_F16", "fp16"),
    ("FP_16_V8_2A", "fhm"),
    ("RDMA", "rdm"),
    ("COMPNUM", "fcma"),
    ("DOTPROD", "dotprod"),
    ("I8MM", "i8mm"),
    ("BFLOAT16", "bf16"),
    ("AES", "aes"),
    ("SHA2", "sha2"),
    ("SHA3", "sha3"),
    ("SM4", "sm4"),
    ("CRC", "crc"),
    ("LUT", "lut"),
    ("CSSC", "cssc"),
    ("MOPS.*", "mops"),
    ("I8MM_SVE", "sve i8mm"),
    ("BFLOAT16_SVE", "sve bf16"),
    ("F32MM_SVE", "sve f32mm"),
    ("F64MM_SVE", "sve f64mm"),
    ("SVE2AES", "sve2-aes"),
    ("SVE2BITPERM", "sve2-bitperm"),
    ("SVE2SHA3", "sve2-sha3"),
    ("SVE2SM4", "sve2-sm4"),
    ("FP8.*SME2|SME.*F8.*", "sme sme2 fp8"),
    ("(?:FP8|F8).*SVE2?", "sve2 fp8"),
    ("(?:FP8|F8).*", "fp8"),
    // Either extension has these. Which one is meant depends on the rest of the function.
    ("SVE2P._SME.+", "sve2p1 sme2"),
    ("SVE2P.*", "sve2p1"),
    ("SME", "sme"),
    ("SME2?_F64F64", "sme sme-f64f64"),
    ("SME2?_I16I64", "sme sme-i16i64"),
    (".*SME2P.", "sme sme2p1"),
    (".*SME.*", "sme sme2"),
    (".*SVE2.*|SVE_.*", "sve2"),
    (".*SVE", "sve"),
];

fn class(definition: &Insn) -> Class {
    fn pattern(text: &str) -> Regex {
        Regex::new(&format!("^(?:{text})$")).expect("a valid pattern")
    }
    static FEATURES: LazyLock<[(Regex, &str); EXTENSIONS.len()]> =
        LazyLock::new(|| EXTENSIONS.map(|(names, features)| (pattern(names), features)));
    static MOVING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            "(?:ld|st|prf|[fsu]?mov|f?dup|f?cpy|ins|while|ptrue).*|mvni|index|pfalse|ptest|zero\
             |(?:cnt|(?:[su]q)?(?:inc|dec))[bhwd]|(?:add|rd)s?[vp]l|smstart|smstop",
        )
    });
    let extension = format!("{:?}", definition.feature_set);
    let kind = format!("{:?}", definition.class);
    let names = match definition.mnemonic {
        name if name.starts_with("sha512") => "sha512",
        name if name.starts_with("sm3") => "sm3",
        _ => FEATURES
            .iter()
            .find(|(names, _)| names.is_match(&extension))
            .map_or("", |(_, features)| features),
    };
    let is_one_lane = kind.starts_with("ASISD") || kind.starts_with("FLOAT");
    let work = match names {
        "" | "cssc" | "mops" => Work::General,
        _ if is_one_lane || MOVING.is_match(definition.mnemonic) => Work::Moving,
        _ => Work::Computing,
    };
    let other_names = match extension.as_str() {
        "LSE" | "LSE128" => "lse",
        "RCPC" | "RCPC2" | "RCPC3" => "rcpc",
        "JSCVT" => "jsconv",
        _ => "",
    };
    let [features, other_needs] = [names, other_names].map(|it| Mask::named(&Arch::Aarch64, it));
    Class { features, other_needs, work }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(words: &[u32]) -> (Instruction, String) {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut decoder = Arm::new(&Section { address: 0x1000, offset: 0, bytes: &bytes });
        (decoder.decode(bytes.len() - 4).unwrap(), decoder.mnemonic())
    }

    #[test]
    fn the_encoding_decides_features_and_work() {
        for (word, mnemonic, features, work) in [
            (0x4e22_cc20, "fmla", "neon", Work::Computing),
            (0x4e42_0c20, "fmla", "fp16", Work::Computing),
            (0x65a2_0020, "fmla", "sve", Work::Computing),
            (0x4e82_9420, "sdot", "dotprod", Work::Computing),
            (0x4e82_a420, "smmla", "i8mm", Work::Computing),
            (0x4502_9820, "smmla", "i8mm, sve", Work::Computing),
            (0x6e42_ec20, "bfmmla", "bf16", Work::Computing),
            (0x4e28_4820, "aese", "aes", Work::Computing),
            (0xce62_8020, "sha512h", "sha512", Work::Computing),
            (0x4482_4020, "smlalb", "sve2", Work::Computing),
            (0x8081_0000, "fmopa", "sme", Work::Computing),
            (0x4ea1_1c20, "orr", "neon", Work::Moving),
            (0x2598_e3e0, "ptrue", "sve", Work::Moving),
            (0x1e22_2820, "fadd", "", Work::General),
        ] {
            let (found, found_mnemonic) = decode(&[word]);
            let found_features = found.features.features(&Arch::Aarch64).to_string();
            assert_eq!((&*found_features, found.work), (features, work), "{mnemonic}");
            assert_eq!(found_mnemonic, mnemonic);
        }
    }

    #[test]
    fn a_reserved_shift_has_a_text() {
        let bytes = 0x5f05_5653_u32.to_le_bytes();
        let mut decoder = crate::scan::decoder_of_bytes(&Arch::Aarch64, 0, &bytes);
        decoder.decode(0).unwrap();
        assert!(decoder.text(0).starts_with("shl"));
    }

    #[test]
    fn atomics_show_their_reservation_and_their_feature() {
        for (word, mnemonic, reservation, needs) in [
            (0x885f_fc01, "ldaxr", Some(true), ""),
            (0xc87f_0801, "ldxp", Some(true), ""),
            (0x8802_fc01, "stlxr", Some(false), ""),
            (0xd503_3f5f, "clrex", Some(false), ""),
            (0x88df_fc01, "ldar", None, ""),
            (0x4860_7c82, "caspa", None, "lse"),
            (0xb8bf_c001, "ldapr", None, "rcpc"),
        ] {
            let bytes = u32::to_le_bytes(word);
            let mut decoder = Arm::new(&Section { address: 0, offset: 0, bytes: &bytes });
            decoder.decode(0).unwrap();
            let found = (&*decoder.mnemonic(), decoder.reservation(), decoder.other_needs());
            assert_eq!(found, (mnemonic, reservation, Mask::named(&Arch::Aarch64, needs)));
        }
    }

    #[test]
    fn literals_and_addresses_are_found() {
        let (ldr_q0, adrp_x1, add_x1, mov_x1) =
            (0x9c00_0040, 0xb000_0001, 0x9100_4021, 0xd280_0001);
        assert_eq!(decode(&[ldr_q0]).0.reference, Some(Reference::Data(0x1008..0x1018)));
        assert_eq!(decode(&[adrp_x1, NOP, add_x1]).0.reference, Some(Reference::Address(0x2010)));
        assert_eq!(decode(&[adrp_x1, mov_x1, add_x1]).0.reference, None);
    }
}
