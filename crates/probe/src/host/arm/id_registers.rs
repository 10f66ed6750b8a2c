//! The `ID_AA64…` registers. Linux lets a program read them, by emulating its `mrs`.

use std::ops::Range;

use isacov_core::isa::{Feature, FeatureSet};

/// A register, by the fields `CRm` and `op2` of its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IdRegister(u32, u32);

const PFR0: IdRegister = IdRegister(4, 0);
const PFR1: IdRegister = IdRegister(4, 1);
const PFR2: IdRegister = IdRegister(4, 2);
const ZFR0: IdRegister = IdRegister(4, 4);
const SMFR0: IdRegister = IdRegister(4, 5);
const FPFR0: IdRegister = IdRegister(4, 7);
const ISAR0: IdRegister = IdRegister(6, 0);
const ISAR1: IdRegister = IdRegister(6, 1);
const ISAR2: IdRegister = IdRegister(6, 2);

/// A field's bits, a feature, and the most that the field holds on a CPU without that feature.
const FIELDS: [(IdRegister, Range<u32>, &str, u64); 45] = [
    (PFR0, 16..20, "fp16", 0),
    (PFR0, 20..24, "fp16", 0),
    (PFR0, 32..36, "sve", 0),
    (PFR1, 24..28, "sme", 0),
    (PFR1, 24..28, "sme2", 1),
    (PFR2, 32..36, "fp8", 0),
    (ZFR0, 0..64, "sve", 0),
    (ZFR0, 0..4, "sve2", 0),
    (ZFR0, 0..4, "sve2p1", 1),
    (ZFR0, 4..8, "sve2-aes", 0),
    (ZFR0, 12..16, "sve2", 0),
    (ZFR0, 16..20, "sve2-bitperm", 0),
    (ZFR0, 20..24, "bf16", 0),
    (ZFR0, 24..28, "sve2", 0),
    (ZFR0, 32..36, "sve2-sha3", 0),
    (ZFR0, 40..44, "sve2-sm4", 0),
    (ZFR0, 44..48, "i8mm", 0),
    (ZFR0, 52..56, "f32mm", 0),
    (ZFR0, 56..60, "f64mm", 0),
    (SMFR0, 0..64, "sme", 0),
    (SMFR0, 40..48, "sme2", 0),
    (SMFR0, 48..49, "sme-f64f64", 0),
    (SMFR0, 52..56, "sme-i16i64", 0),
    (SMFR0, 56..60, "sme2", 0),
    (SMFR0, 56..60, "sme2p1", 1),
    (FPFR0, 0..64, "fp8", 0),
    (ISAR0, 4..8, "aes", 0),
    (ISAR0, 8..16, "sha2", 0),
    (ISAR0, 12..16, "sha512", 1),
    (ISAR0, 16..20, "crc", 0),
    (ISAR0, 20..24, "lse", 0),
    (ISAR0, 28..32, "rdm", 0),
    (ISAR0, 32..36, "sha3", 0),
    (ISAR0, 36..40, "sm3", 0),
    (ISAR0, 40..44, "sm4", 0),
    (ISAR0, 44..48, "dotprod", 0),
    (ISAR0, 48..52, "fhm", 0),
    (ISAR1, 12..16, "jsconv", 0),
    (ISAR1, 16..20, "fcma", 0),
    (ISAR1, 20..24, "rcpc", 0),
    (ISAR1, 44..48, "bf16", 0),
    (ISAR1, 52..56, "i8mm", 0),
    (ISAR2, 16..20, "mops", 0),
    (ISAR2, 52..56, "cssc", 0),
    (ISAR2, 56..60, "lut", 0),
];

impl IdRegister {
    /// Returns the register that an instruction reads, if a mask may change that register.
    pub fn read_by(instruction: u32) -> Option<Self> {
        let register = || Self(instruction >> 8 & 0xf, instruction >> 5 & 7);
        let register = (instruction & 0xffff_f000 == 0xd538_0000).then(register)?;
        FIELDS.iter().any(|(known, ..)| *known == register).then_some(register)
    }

    /// Returns what the register holds on a CPU without the `masked` features.
    pub fn without(self, masked: &FeatureSet, mut value: u64) -> u64 {
        for (register, bits, feature, most) in FIELDS {
            if register == self && masked.contains(&Feature::named(feature)) {
                let field = u64::MAX >> (64 - bits.len()) << bits.start;
                value = value & !field | (value & field).min(most << bits.start);
            }
        }
        value
    }

    #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
    #[expect(unsafe_code, reason = "no safe call reads these registers")]
    pub fn read(self) -> u64 {
        let mut value = 0;
        macro_rules! read_one_of {
            ($($name:ident)*) => {$(
                if self == $name {
                    // SAFETY: Linux answers for each of these since 4.11, and only `value` changes.
                    unsafe {
                        std::arch::asm!(
                            "mrs {}, S3_0_C0_C{}_{}",
                            out(reg) value,
                            const $name.0,
                            const $name.1,
                            options(nomem, nostack),
                        );
                    }
                }
            )*};
        }
        read_one_of!(PFR0 PFR1 PFR2 ZFR0 SMFR0 FPFR0 ISAR0 ISAR1 ISAR2);
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_register_with_features_is_masked() {
        let (isar0_to_x3, midr_to_x0, fpcr_to_x0) = (0xd538_0603, 0xd538_0000, 0xd53b_4400);
        assert_eq!(IdRegister::read_by(isar0_to_x3), Some(ISAR0));
        assert_eq!([midr_to_x0, fpcr_to_x0].map(IdRegister::read_by), [None, None]);
    }

    #[test]
    fn a_field_is_lowered_and_never_raised() {
        let without = |names, value| ISAR0.without(&FeatureSet::named([names]), value);
        assert_eq!(without("sha512 lse", 0x21_2120), 0x01_1120);
        assert_eq!(without("sha512", 0x21_0020), 0x21_0020);
        assert!(FIELDS.iter().all(|(_, _, name, _)| Feature::named(name).is_known()));
    }
}
