//! Which features a machine must hide to pass for a lower level or an older CPU.

use std::str::FromStr;

use itertools::Itertools;

use super::cpu::CPUS;
use super::{Arch, Cpu, EmulatorCommand, Feature, FeatureSet, level};

/// The fact that says how a report's features were masked.
pub const MASK_FACT: &str = "cpuid_mask";
/// The levels of the x86-64 psABI, lowest first.
const PSABI_LEVELS: [&str; 4] = ["x86-64-v1", "x86-64-v2", "x86-64-v3", "x86-64-v4"];
/// Arm's versions leave most vector features optional, so real CPUs make better steps.
const ARM_STEPS: [&str; 4] = ["armv8-a", "neoverse-n1", "neoverse-v1", "neoverse-v2"];

/// Returns the usual steps from an arch's baseline upwards.
pub fn ladder(arch: &Arch) -> [&'static str; 4] {
    if *arch == Arch::Aarch64 { ARM_STEPS } else { PSABI_LEVELS }
}

/// A level or a CPU, as `--as` takes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MaskTarget {
    pub name: String,
    pub features: FeatureSet,
}

impl FromStr for MaskTarget {
    type Err = MaskError;

    fn from_str(name: &str) -> Result<Self, MaskError> {
        let of_level = || level::named(name).map(|level| level.features.iter().cloned().collect());
        let features: Option<FeatureSet> =
            Cpu::named(name).map(|cpu| cpu.features.clone()).or_else(of_level);
        let features = features.unwrap_or_default();
        let arch = features.arch().filter(Arch::can_be_masked);
        let arch = arch.ok_or_else(|| MaskError::Unknown(name.to_owned()))?;
        Ok(Self { name: name.to_owned(), features: features.on(&arch) })
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MaskError {
    #[error(
        "`{0}` is no level or CPU. The levels are {levels}, and the CPUs {cpus}. \
         On AArch64 they are armv8-a to armv9-a, and {arm_cpus}",
        levels = PSABI_LEVELS.join(", "),
        cpus = cpu_names(&Arch::X86_64),
        arm_cpus = cpu_names(&Arch::Aarch64),
    )]
    Unknown(String),
    #[error("`{0}` is no {title} level or CPU", title = title(.1))]
    OfOtherArch(String, Arch),
    #[error("this machine lacks {} of {target}, and a mask only takes features away{}", missing.titles(), suggest(emulator))]
    HostLacks { target: String, missing: FeatureSet, emulator: Option<EmulatorCommand> },
    #[error("{} cannot be masked, since every {} program may use it", .0.titles(), title(.1))]
    Guaranteed(FeatureSet, Arch),
    #[error("{} is no feature of {}", .0.titles(), title(.1))]
    Foreign(FeatureSet, Arch),
}

fn cpu_names(arch: &Arch) -> String {
    CPUS.iter().filter(|cpu| cpu.arch == *arch).map(|cpu| cpu.name).join(", ")
}

fn title(arch: &Arch) -> &'static str {
    if *arch == Arch::Aarch64 { "AArch64" } else { "x86-64" }
}

/// Returns the arch of a machine that can be masked, from its features.
pub(super) fn arch_of(host: &FeatureSet) -> Arch {
    host.arch().unwrap_or(Arch::X86_64)
}

fn suggest(emulator: &Option<EmulatorCommand>) -> String {
    emulator.iter().map(|emulator| format!("; emulate it with `{emulator}`")).collect()
}

/// Returns the features of `host` that `target` lacks, that are in `disable`, or that imply those.
pub fn masked_features(
    host: &FeatureSet,
    target: Option<&MaskTarget>,
    disable: &FeatureSet,
) -> Result<FeatureSet, MaskError> {
    let arch = arch_of(host);
    let host = host.on(&arch);
    if let Some(target) = target.filter(|target| arch_of(&target.features) != arch) {
        return Err(MaskError::OfOtherArch(target.name.clone(), arch));
    }
    let foreign = disable.filter(|feature| feature.row(&arch).is_none());
    if !foreign.is_empty() {
        return Err(MaskError::Foreign(foreign, arch));
    }
    let guaranteed = FeatureSet::default().on(&arch).filter(|feature| disable.contains(feature));
    if !guaranteed.is_empty() {
        return Err(MaskError::Guaranteed(guaranteed, arch));
    }
    let kept = target.map_or(&host, |target| &target.features).without(disable);
    let missing = kept.difference(&host);
    match target {
        Some(target) if !missing.is_empty() => {
            let emulator =
                EmulatorCommand::for_features(&kept, &[], Some(&arch)).into_iter().next();
            Err(MaskError::HostLacks { target: target.name.clone(), missing, emulator })
        }
        _ => Ok(host.difference(&kept)),
    }
}

/// Whether some real CPU has just these of the psABI levels' features. Libraries take one feature of
/// a level for the others, as AVX2 for FMA and BMI2, so any other mask makes sound code leak.
pub fn is_realistic(kept: &FeatureSet) -> bool {
    let in_levels = FeatureSet::named(PSABI_LEVELS);
    let part = |features: &FeatureSet| features.filter(|feature| in_levels.contains(feature));
    !kept.contains(&Feature::named("avx"))
        || CPUS.iter().any(|cpu| part(&cpu.features) == part(kept))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(target: Option<&str>, disable: &str) -> Result<String, String> {
        let host = &Cpu::named("haswell").unwrap().features;
        let target = target.map(str::parse::<MaskTarget>).transpose();
        target
            .and_then(|target| {
                masked_features(host, target.as_ref(), &FeatureSet::switched_off([disable]))
            })
            .map(|features| features.to_string())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_mask_hides_what_the_target_lacks_and_what_depends_on_it() {
        for (target, disable, expected) in [
            (Some("haswell"), "", ""),
            (Some("x86-64-v3"), "", "rdrand, aes, pclmulqdq"),
            (Some("Ivy Bridge"), "aes", "lzcnt, movbe, bmi1, bmi2, aes, fma, avx2"),
            (None, "avx", "avx, f16c, fma, avx2"),
            (None, "avx512f", ""),
            (Some("broadwell"), "adx rdseed", ""),
        ] {
            assert_eq!(masked(target, disable).as_deref(), Ok(expected), "{target:?} {disable}");
        }
    }

    #[test]
    fn an_arm_machine_has_its_own_levels_and_baseline() {
        let host = &Cpu::named("cobalt-100").unwrap().features;
        let masked = |target: &str, disable| {
            let disable = FeatureSet::named([disable]);
            match masked_features(host, target.parse().ok().as_ref(), &disable) {
                Ok(features) => features.roots().to_string(),
                Err(error) => error.to_string(),
            }
        };
        assert_eq!(masked("Graviton3", ""), "sve2");
        assert_eq!(masked("", "sve"), "sve");
        assert!(masked("armv8-a", "").contains("lse"));
        assert_eq!(masked("haswell", ""), "`haswell` is no AArch64 level or CPU");
        assert!(masked("", "neon").contains("every AArch64 program"));
        assert!(masked("apple-m4", "").contains("lacks SME"));
    }

    #[test]
    fn no_cpu_has_avx2_without_fma() {
        let without = |names| {
            Cpu::named("icelake-server").unwrap().features.without(&FeatureSet::named([names]))
        };
        assert!(
            ["avx512f", "avx512vnni", "avx", "sha"]
                .iter()
                .all(|names| is_realistic(&without(names)))
        );
        assert!(["fma", "bmi2", "avx512vl"].iter().all(|names| !is_realistic(&without(names))));
    }

    #[test]
    fn what_cannot_be_masked_says_why() {
        for (target, disable, why) in [
            (
                Some("v9"),
                "",
                "The levels are x86-64-v1, x86-64-v2, x86-64-v3, x86-64-v4, and the CPUs nehalem",
            ),
            (Some("neoverse-v2"), "", "no x86-64 level or CPU"),
            (Some("x86-64-v4"), "", "lacks AVX-512F"),
            (Some("x86-64-v4"), "", "emulate it with `sde -skx`"),
            (None, "sse2", "cannot be masked"),
            (None, "sve", "no feature of x86-64"),
        ] {
            let error = masked(target, disable).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }
}
