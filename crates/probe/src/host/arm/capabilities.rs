//! The words of the auxiliary vector in which Linux tells a process the CPU's features.

use isacov_core::isa::{Feature, FeatureSet};

/// `AT_HWCAP`, `AT_HWCAP2` and `AT_HWCAP3`, and Linux's name for each of their bits. After a slash
/// comes a feature that the bit needs, beyond what its name stands for.
const WORDS: [(u64, &str); 3] = [
    (
        16,
        "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma \
         lrcpc dcpop sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit uscat ilrcpc/rcpc flagm ssbs sb \
         paca pacg gcs cmpbr fprcvt f8mm8/fp8 f8mm4/fp8 svef16mm/sve2 sveeltperm/sve2 \
         sveaes2/sve2-aes svebfscale/sve2 sve2p2/sve2p1 sme2p2/sme2p1 smesbitperm/sme2 smeaes/sme2 \
         smesfexpa/sme2 smestmop/sme2 smesmop4/sme2",
    ),
    (
        26,
        "dcpodp sve2 sveaes svepmull svebitperm svesha3 svesm4 flagm2 frint svei8mm/sve svef32mm \
         svef64mm svebf16/sve i8mm bf16 dgh rng bti mte ecv afp rpres mte3 sme smei16i64 smef64f64 \
         smei8i32/sme smef16f32/sme smeb16f32/sme smef32f32/sme smefa64/sme wfxt ebf16/bf16 \
         sveebf16/sve/bf16 cssc rprfm sve2p1 sme2 sme2p1 smei16i32/sme2 smebi32i32/sme2 \
         smeb16b16/sme2 smef16f16/sme2 mops hbc sveb16b16/sve2 lrcpc3/rcpc lse128/lse fpmr/fp8 lut \
         faminmax f8cvt f8fma/fp8 f8dp4/fp8 f8dp2/fp8 f8e4m3/fp8 f8e5m2/fp8 smelutv2/sme2 \
         smef8f16/sme2/fp8 smef8f32/sme2/fp8 smesf8fma/sme2/fp8 smesf8dp4/sme2/fp8 \
         smesf8dp2/sme2/fp8 poe",
    ),
    (
        29,
        "mtefar mtestoreonly lsfe ls64 sveb16mm/sve2 sve2p3/sve2p1 smelut6/sme2 sme2p3/sme2p1 \
         f16mm/fp16 f16f32dot/fp16 f16f32mm/fp16 svelut6/sve2/lut",
    ),
];

fn bits(key: u64) -> impl Iterator<Item = (u64, impl Iterator<Item = Feature>)> {
    let all = WORDS.iter().filter(move |(own, _)| *own == key).flat_map(|(_, all)| all.split(' '));
    all.zip(0..).map(|(names, bit)| (1 << bit, names.split('/').map(Feature::named)))
}

/// Returns the known features that an entry of the auxiliary vector lists.
pub fn features(key: u64, value: u64) -> impl Iterator<Item = Feature> {
    let present = bits(key).filter(move |(bit, _)| value & bit != 0);
    present.filter_map(|(_, mut needs)| needs.next()).filter(Feature::is_known)
}

/// Returns an entry's value on a CPU without the `masked` features.
pub fn without(masked: &FeatureSet, key: u64, value: u64) -> u64 {
    bits(key).fold(value, |value, (bit, mut needs)| {
        if needs.any(|feature| masked.contains(&feature)) { value & !bit } else { value }
    })
}

#[cfg(test)]
mod tests {
    use isacov_core::isa::Arch;

    use super::*;

    fn listed(masked: &FeatureSet) -> FeatureSet {
        WORDS.iter().flat_map(|(key, _)| features(*key, without(masked, *key, u64::MAX))).collect()
    }

    #[test]
    fn hiding_a_feature_leaves_just_those_that_do_without_it() {
        let all = listed(&FeatureSet::default());
        assert_eq!(all, all.on(&Arch::Aarch64));
        for feature in &all {
            let kept = all.without(&feature.clone().into());
            assert_eq!(listed(&all.difference(&kept)), kept, "{feature}");
        }
    }

    #[test]
    fn a_variant_for_sve_goes_with_sve() {
        let [svei8mm, i8mm] = [1 << 9, 1 << 13];
        assert_eq!(without(&FeatureSet::named(["sve"]), 26, svei8mm | i8mm), i8mm);
        assert_eq!(without(&FeatureSet::named(["sve"]), 6, 1 << 22), 1 << 22);
    }
}
