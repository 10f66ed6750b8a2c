//! AArch64, whose features the OS tells.

pub mod capabilities;
pub mod id_registers;
pub mod vectors;

use std::fs;
use std::path::Path;

use isacov_core::isa::{Feature, FeatureSet, VectorLengths};
use isacov_core::model::PartialMachine;

use super::cpuinfo::field;

/// Arm's own server cores, by their part number.
const PARTS: [(&str, &str); 5] = [
    ("0xd0c", "Neoverse N1"),
    ("0xd40", "Neoverse V1"),
    ("0xd49", "Neoverse N2"),
    ("0xd4f", "Neoverse V2"),
    ("0xd84", "Neoverse V3"),
];

pub(super) fn from_linux(cpuinfo: &str, lengths: &VectorLengths) -> PartialMachine {
    let features = field(cpuinfo, "Features")
        .map(|flags| FeatureSet::named([flags]).filter(Feature::is_known));
    let cpu = field(cpuinfo, "CPU implementer").zip(field(cpuinfo, "CPU part")).map(
        |(implementer, part)| {
            let known = PARTS.iter().find(|(number, _)| implementer == "0x41" && *number == part);
            known.map_or_else(
                || format!("implementer {implementer}, part {part}"),
                |(_, name)| (*name).to_owned(),
            )
        },
    );
    let facts = lengths.iter().map(|(kind, bits)| (kind.fact(), bits.to_string())).collect();
    PartialMachine { cpu, features, facts, ..PartialMachine::default() }
}

/// Whether a device tree is that of a machine whose CPU QEMU emulates. With a hypervisor, QEMU names
/// no model there.
pub(super) fn is_qemu_machine(tree: &Path) -> bool {
    let names_model = |model: Vec<u8>| !model.starts_with(b"arm,arm");
    tree.join("fw-cfg@9020000").exists()
        && fs::read(tree.join("cpus/cpu@0/compatible")).is_ok_and(names_model)
}

/// Reads lines such as `hw.optional.arm.FEAT_DotProd: 1`.
pub(super) fn from_macos(sysctl: &str) -> PartialMachine {
    let present =
        sysctl.lines().filter_map(|line| line.strip_prefix("hw.optional.")?.strip_suffix(": 1"));
    let names =
        present.map(|key| match key.trim_start_matches("arm.").trim_start_matches("FEAT_") {
            "SHA256" => "sha2",
            "armv8_crc32" => "crc",
            name => name,
        });
    let features = FeatureSet::named(names).filter(Feature::is_known);
    PartialMachine {
        cpu: field(sysctl, "machdep.cpu.brand_string").map(str::to_owned),
        features: Some(features).filter(|features| !features.is_empty()),
        ..PartialMachine::default()
    }
}

#[cfg(test)]
mod tests {
    use isacov_core::isa::{Cpu, Scalable};

    use super::*;

    #[test]
    fn linux_gives_features_and_the_vector_length() {
        let cpuinfo = "processor\t: 0\nFeatures\t: fp asimd asimddp sve svei8mm evtstrm\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n";
        let machine = from_linux(cpuinfo, &[(Scalable::Sve, 256)].into());
        assert_eq!(machine.features, Some(FeatureSet::named(["neon dotprod sve i8mm"])));
        assert_eq!(
            (machine.cpu.as_deref(), machine.facts.value("vector_bits")),
            (Some("Neoverse V1"), Some("256"))
        );
        assert_eq!(from_linux("", &[].into()).features, None);
    }

    /// The flags are those of published `/proc/cpuinfo` dumps, less the ones that isacov does not know.
    #[test]
    fn the_cpu_table_agrees_with_real_machines() {
        let common = "asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimdrdm lrcpc asimddp";
        let v1 = "jscvt fcma sha3 sha512 sve asimdfhm svei8mm svebf16 i8mm bf16";
        for (cpu, flags) in [
            ("Graviton2", String::new()),
            ("Graviton3", format!("{v1} sm3 sm4")),
            ("Graviton4", format!("{v1} sve2 sveaes svepmull svebitperm svesha3")),
            ("Cobalt 100", format!("{v1} sm3 sm4 sve2 sveaes svebitperm svesha3 svesm4")),
            (
                "NVIDIA Grace",
                format!("{v1} sm3 sm4 sve2 sveaes svepmull svebitperm svesha3 svesm4"),
            ),
        ] {
            let detected =
                from_linux(&format!("Features\t: {common} {flags}"), &[].into()).features;
            assert_eq!(detected.unwrap().closure(), Cpu::named(cpu).unwrap().features, "{cpu}");
        }
        let [fourth, fifth] = ["Graviton4", "Graviton5"].map(|name| Cpu::named(name).unwrap());
        assert!(fourth.features.is_subset(&fifth.features));
    }

    #[test]
    fn a_machine_of_qemu_is_emulated_only_if_it_names_a_model() {
        let tree = tempfile::tempdir().unwrap();
        let shows_qemu = |model: &str| {
            fs::create_dir_all(tree.path().join("cpus/cpu@0")).unwrap();
            fs::write(tree.path().join("cpus/cpu@0/compatible"), model).unwrap();
            is_qemu_machine(tree.path())
        };
        assert!(!shows_qemu("arm,neoverse-n1\0"));
        fs::create_dir(tree.path().join("fw-cfg@9020000")).unwrap();
        assert!(shows_qemu("arm,neoverse-n1\0"));
        assert!(!shows_qemu("arm,arm-v8\0") && !shows_qemu("arm,armv8\0"));
    }

    #[test]
    fn macos_gives_sme_without_sve() {
        let sysctl = "hw.optional.arm.FEAT_SME2: 1\nhw.optional.arm.FEAT_SME_F64F64: 1\nhw.optional.arm.FEAT_CSSC: 0\n\
                      hw.optional.AdvSIMD: 1\nmachdep.cpu.brand_string: Apple M4\n";
        let machine = from_macos(sysctl);
        assert_eq!(machine.features, Some(FeatureSet::named(["neon sme2 sme-f64f64"])));
        assert_eq!(machine.cpu.as_deref(), Some("Apple M4"));
    }
}
