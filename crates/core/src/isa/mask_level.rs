//! The levels that one machine can run by masking its features, and their names.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::cpu::CPUS;
use super::masking::arch_of;
use super::{Arch, Feature, FeatureSet, MaskError, MaskTarget, Scalable, VectorLengths, ladder};

/// The label that names the level of a sweep's report.
pub const LEVEL_LABEL: &str = "as";

const HOST: &str = "host";
const WITHOUT: &str = "-no-";

/// What `--as`, `--disable` and the flags for vector lengths ask for. The default is the unmasked host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MaskLevel {
    pub base: Option<MaskTarget>,
    pub disable: FeatureSet,
    pub lengths: VectorLengths,
}

impl MaskLevel {
    /// Returns the flags of `isacov trace` that give this level.
    pub fn flags(&self) -> Vec<String> {
        let base = self.base.iter().map(|base| ["--as".to_owned(), base.name.clone()]);
        let disable = Some(&self.disable).filter(|features| !features.is_empty());
        let disable = disable.map(|features| ["--disable".to_owned(), features.iter().join(",")]);
        let lengths = self.lengths.iter();
        let lengths = lengths.map(|(kind, bits)| [format!("--{}", kind.flag()), bits.to_string()]);
        base.chain(disable).chain(lengths).flatten().collect()
    }

    pub fn features_on(&self, host: &FeatureSet) -> FeatureSet {
        self.base.as_ref().map_or(host, |base| &base.features).without(&self.disable)
    }

    /// Also hides `features`, unless the level's base lacks them anyway.
    #[must_use]
    pub fn without(mut self, features: &FeatureSet) -> Self {
        self.disable.extend(features.iter().cloned());
        let is_in_base = |feature: &Feature| {
            self.base.as_ref().is_none_or(|base| base.features.contains(feature))
        };
        Self { disable: self.disable.filter(is_in_base).roots(), ..self }
    }
}

/// Formats a name such as `host`, `haswell`, `x86-64-v2-no-sse4.1` or `neoverse-v1-sve128`.
impl fmt::Display for MaskLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.base.as_ref().map_or(HOST, |base| &base.name))?;
        self.disable.iter().try_for_each(|feature| write!(f, "{WITHOUT}{feature}"))?;
        self.lengths.iter().try_for_each(|(kind, bits)| write!(f, "-{}{bits}", kind.name()))
    }
}

impl FromStr for MaskLevel {
    type Err = MaskError;

    fn from_str(mut name: &str) -> Result<Self, MaskError> {
        let mut lengths = VectorLengths::new();
        while let Some((rest, kind, bits)) = split_length(name) {
            lengths.insert(kind, bits);
            name = rest;
        }
        let (base, disable) = name.split_once(WITHOUT).unwrap_or((name, ""));
        Ok(Self {
            base: (base != HOST).then(|| base.parse()).transpose()?,
            disable: FeatureSet::switched_off(disable.split(WITHOUT)),
            lengths,
        })
    }
}

/// Splits `host-sve256`, but not `host-no-sve2`.
fn split_length(name: &str) -> Option<(&str, Scalable, u32)> {
    let (rest, last) = name.rsplit_once('-').filter(|(rest, _)| !rest.ends_with("-no"))?;
    let bits = |kind: Scalable| last.strip_prefix(kind.name())?.parse().ok();
    Scalable::ALL.into_iter().find_map(|kind| Some((rest, kind, bits(kind)?)))
}

/// A level, with the features that it leaves on a given host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostLevel {
    pub mask: MaskLevel,
    pub features: FeatureSet,
}

impl HostLevel {
    /// Whether code that `needs` these features can run, while none that needs one of `rivals` can.
    pub fn suits(&self, needs: &FeatureSet, rivals: &[FeatureSet]) -> bool {
        needs.is_subset(&self.features)
            && !rivals.iter().any(|rival| rival.is_subset(&self.features))
    }
}

/// The levels between the highest that may run and the baseline of the binaries.
pub struct LevelRange {
    pub arch: Arch,
    pub top: HostLevel,
    /// The features that every level keeps.
    pub baseline: FeatureSet,
    /// The steps of the ladder from the highest down, and then real CPUs from the oldest on.
    named: Vec<HostLevel>,
}

impl LevelRange {
    pub fn new(host: &FeatureSet, top: MaskLevel, baseline: &FeatureSet) -> Self {
        let arch = arch_of(host);
        let host = host.on(&arch);
        let top = HostLevel { features: top.features_on(&host), mask: top };
        let baseline = baseline.on(&arch).filter(|feature| top.features.contains(feature));
        let cpus = CPUS.iter().filter(|cpu| cpu.arch == arch).map(|cpu| cpu.name);
        let named = ladder(&arch).into_iter().rev().chain(cpus).filter_map(|name| {
            let mask = name.parse::<MaskLevel>().ok()?.without(&top.mask.disable);
            let features = mask.features_on(&host);
            // Without AVX-512, `x86-64-v4` would be a false name.
            let keeps_family = features.simd() == mask.base.as_ref()?.features.simd();
            keeps_family.then_some(HostLevel { features, mask })
        });
        let is_within = |level: &HostLevel| {
            baseline.is_subset(&level.features) && level.features.is_subset(&top.features)
        };
        let named = named.filter(is_within).unique_by(|level| level.features.clone()).collect();
        Self { arch, top, baseline, named }
    }

    /// Returns the top, and the usual steps below it: on x86-64, the psABI's levels.
    pub fn ladder(&self) -> impl Iterator<Item = &HostLevel> {
        let lower = self.steps().filter(|level| level.features != self.top.features);
        [&self.top].into_iter().chain(lower)
    }

    /// Returns the levels and real CPUs that [suit](HostLevel::suits) some code.
    pub fn named_for(
        &self,
        needs: &FeatureSet,
        rivals: &[FeatureSet],
    ) -> impl Iterator<Item = &HostLevel> {
        self.named.iter().filter(move |level| level.suits(needs, rivals))
    }

    /// Returns the plainest level that suits some code. A real CPU is preferred, since a library
    /// may rightly assume that no CPU has SHA without SSE4.1.
    pub fn level_for(&self, needs: &FeatureSet, rivals: &[FeatureSet]) -> Option<HostLevel> {
        let named = self.named_for(needs, rivals).next().cloned();
        named.or_else(|| self.rule_out(self.least_with(needs).clone(), needs, rivals))
    }

    /// Takes a feature of each of `rivals` from `level`, if that leaves `needs`.
    pub fn rule_out(
        &self,
        mut level: HostLevel,
        needs: &FeatureSet,
        rivals: &[FeatureSet],
    ) -> Option<HostLevel> {
        let mut kept = needs.closure();
        kept.extend(self.baseline.iter().cloned());
        for rival in rivals {
            if rival.is_subset(&level.features) {
                let hidden = rival.difference(&kept).roots().headline()?.into();
                let features = level.features.without(&hidden);
                level = HostLevel { mask: level.mask.without(&hidden), features };
            }
        }
        level.suits(needs, rivals).then_some(level)
    }

    /// Returns the level that has just `features`, which must hold all that they imply.
    pub fn exactly(&self, features: &FeatureSet) -> HostLevel {
        let base = self.least_with(features);
        let mask = base.mask.clone().without(&base.features.difference(features));
        HostLevel { mask, features: features.clone() }
    }

    fn steps(&self) -> impl Iterator<Item = &HostLevel> {
        self.named.iter().filter(|level| {
            level
                .mask
                .base
                .as_ref()
                .is_some_and(|base| ladder(&self.arch).contains(&base.name.as_str()))
        })
    }

    fn least_with(&self, features: &FeatureSet) -> &HostLevel {
        let capable = self.named.iter().filter(|level| features.is_subset(&level.features));
        capable.min_by_key(|level| level.features.len()).unwrap_or(&self.top)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stands_for_flags() {
        for (name, flags) in [
            ("host", ""),
            ("x86-64-v3", "--as x86-64-v3"),
            ("x86-64-v2-no-sse4.1", "--as x86-64-v2 --disable sse4.1"),
            ("host-no-avx512vnni-no-amx-tile", "--disable avx512vnni,amx-tile"),
            ("host-no-sve2", "--disable sve2"),
            ("host-no-sve2-sve256", "--disable sve2 --vector-bits 256"),
            ("armv9-a-sve128-sme512", "--as armv9-a --vector-bits 128 --streaming-vector-bits 512"),
        ] {
            let level: MaskLevel = name.parse().unwrap();
            assert_eq!((level.to_string(), level.flags().join(" ")), (name.into(), flags.into()));
        }
    }

    #[test]
    fn the_ladder_lies_between_the_top_and_the_baseline() {
        let host = "znver4".parse::<MaskTarget>().unwrap().features;
        for (top, baseline, expected) in [
            ("host", "", "host x86-64-v4 x86-64-v3 x86-64-v2 x86-64-v1"),
            ("haswell", "x86-64-v2", "haswell x86-64-v3 x86-64-v2"),
            ("x86-64-v3", "avx", "x86-64-v3"),
            ("haswell-no-fma", "popcnt", "haswell-no-fma x86-64-v3-no-fma x86-64-v2"),
        ] {
            let range =
                LevelRange::new(&host, top.parse().unwrap(), &FeatureSet::named([baseline]));
            assert_eq!(range.ladder().map(|level| &level.mask).join(" "), expected);
        }
    }
}
