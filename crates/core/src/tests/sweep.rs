//! The levels that a sweep chooses, for a library that picks the first of its kernels that can run.

use itertools::Itertools;
use serde_json::json;

use super::check;
use crate::coverage::sweep::{next_length, next_level};
use crate::isa::{Cpu, FeatureSet, LevelRange, MaskLevel, OfferedLengths, Scalable};
use crate::summary::standalone::Standalone;
use crate::testing::report;

/// Each kernel is `uses`, or `uses/checked` if its dispatcher checks more. `;` separates families.
/// If `is_stripped`, they have no names.
fn levels(cpu: &str, baseline: &str, families: &str, is_stripped: bool) -> String {
    let host = &Cpu::named(cpu).unwrap().features;
    let range = LevelRange::new(host, MaskLevel::default(), &FeatureSet::named([baseline]));
    let (mut reports, mut tried) = (Standalone::default(), Vec::new());
    let mut next = Some(range.top.clone());
    while let Some(level) = next {
        let disabled = host.difference(&level.features).iter().join(",");
        let mut run =
            report(1).with(&format!("cpu={cpu} disabled={disabled} label.as={}", level.mask));
        let mut ran = json!({});
        for (family, kernels) in families.split(';').enumerate() {
            let mut is_picked = false;
            for (index, kernel) in kernels.split_whitespace().enumerate() {
                let uses = FeatureSet::named(kernel.split('/').next());
                let name = format!("kernel{family}{index}");
                let mut declared = json!({"name": name, "binary": "lib.so", "uses": uses});
                if is_stripped {
                    declared["fingerprint"] = json!(name);
                } else {
                    declared["family"] = json!(family.to_string());
                }
                run = run.kernel(declared);
                if !is_picked && FeatureSet::named(kernel.split('/')).is_subset(&level.features) {
                    is_picked = true;
                    ran[&name] = uses.iter().map(|feature| (feature.name(), 1)).collect();
                }
            }
        }
        let run = run.trace_with("", json!({"kernels": ran})).build();
        reports.add_report(String::new(), run, Vec::new());
        tried.push(level);
        assert!(tried.len() < 10);
        let coverage = reports.coverage();
        let other = OfferedLengths([(Scalable::Sve, vec![128]), (Scalable::Sme, vec![256])].into());
        next = next_level(&coverage, &range, &tried)
            .or_else(|| next_length(&coverage, &other, &tried));
    }
    tried.iter().map(|level| &level.mask).join(" ")
}

#[test]
fn each_kernel_gets_its_chance_in_the_fewest_levels() {
    let cases = [
        ("zen4", "", "avx512f avx2 sse2", "host x86-64-v3 x86-64-v2"),
        ("zen3", "", "avx512f avx2 sse2", "host x86-64-v2"),
        ("zen3", "", "sse2", "host"),
        ("zen3", "", "avx2 sse2; sse4.1 sse2", "host x86-64-v1"),
        ("zen3", "x86-64-v2", "avx2 sse2; sse4.1 sse2", "host x86-64-v2"),
        (
            "zen3",
            "",
            "avx2 avx ssse3; sse4.1 ssse3",
            "host sandybridge x86-64-v2-no-sse4.1 x86-64-v1",
        ),
        ("zen4", "x86-64-v4", "avx512vnni avx512bw; avx512vbmi2 avx512bw", "host x86-64-v4"),
        (
            "sapphirerapids",
            "x86-64-v4",
            "amx-int8 avx512vnni avx512bw",
            "host cascadelake x86-64-v4",
        ),
        (
            "zen4",
            "x86-64-v4",
            "avx512vbmi2 avx512vbmi",
            "host icelake-client-no-avx512vbmi2 x86-64-v4",
        ),
        ("alderlake", "x86-64-v3", "avxvnni avx2", "host x86-64-v3"),
        ("zen3", "x86-64-v3", "sha avx2", "host x86-64-v3"),
        ("zen3", "x86-64-v2", "vaes aes sse2", "host westmere x86-64-v3"),
        // As in Highway, whose AVX2 target needs AES.
        ("zen4", "", "avx512f avx2/aes sse2", "host x86-64-v3 haswell"),
        // Plain code runs in this kernel's place, and no scan lists it.
        ("zen3", "", "avx2", "host x86-64-v2"),
    ];
    let cases = cases
        .map(|(cpu, baseline, kernels, expected)| (kernels, (cpu, baseline, kernels), expected));
    check(cases, |(cpu, baseline, kernels)| levels(cpu, baseline, kernels, false));
}

#[test]
fn without_names_every_higher_level_is_taken_for_a_rival() {
    let cases = [
        ("avx512vnni avx512bw avx2 sse2", "host x86-64-v4 x86-64-v3 x86-64-v1"),
        ("avx512f avx2/aes", "host x86-64-v3 haswell x86-64-v2"),
        ("avx2 sse4.1 ssse3 sse2", "host x86-64-v2 x86-64-v2-no-sse4.1 x86-64-v1"),
    ];
    let cases = cases.map(|(kernels, expected)| (kernels, kernels, expected));
    check(cases, |kernels| levels("zen4", "", kernels, true));
}

#[test]
fn an_arm_kernel_gets_its_chance_and_each_length() {
    for (cpu, families, expected) in [
        (
            "cobalt-100",
            "sve2 sve neon",
            "host neoverse-v1 neoverse-n1 host-sve128 neoverse-v1-sve128",
        ),
        ("cobalt-100", "sve neon", "host neoverse-n1 host-sve128"),
        ("cobalt-100", "i8mm dotprod neon", "host neoverse-n1 armv8-a"),
        ("neoverse-n1", "sve neon", "host"),
        ("apple-m4", "sme neon", "host neoverse-n1 host-sme256"),
    ] {
        assert_eq!(levels(cpu, "", families, false), expected, "{cpu}: {families}");
    }
}
