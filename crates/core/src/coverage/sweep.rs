//! Chooses the levels of a sweep. `docs/sweep.md` has the rules.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;

use super::diagnosis::LEVELS;
use super::{Coverage, KernelCoverage};
use crate::isa::{
    Arch, Feature, FeatureSet, HostLevel, LEVEL_LABEL, LevelRange, MaskTarget, OfferedLengths,
    Scalable, VariantName, ladder,
};

/// A run that some code needs in order to be picked.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Want {
    needs: FeatureSet,
    /// For each kernel that would be picked first, the features that it needs beyond these.
    rivals: Vec<FeatureSet>,
    worth: Worth,
}

/// The oddest level that a want justifies. The less sure it is, the plainer the level must be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    LadderStep,
    RealCpu,
    AnyLevel,
}

/// Returns the level to run after those that were `tried`, or `None` if all code has had its chance.
///
/// It serves the code with the newest features that is still waiting, and as much else as it can.
/// Where the kernels form a ladder, that gives the fewest levels.
pub fn next_level(
    coverage: &Coverage,
    range: &LevelRange,
    tried: &[HostLevel],
) -> Option<HostLevel> {
    let binaries = coverage.kernels.iter().into_group_map_by(|kernel| &kernel.id().binary);
    let wants: BTreeSet<_> = binaries
        .values()
        .flat_map(|kernels| Binary::new(coverage, range, tried, kernels).wants())
        .collect();
    let is_open = |want: &Want| {
        let Want { needs, rivals, worth } = want;
        !tried.iter().any(|level| want.is_met_by(level))
            && match worth {
                Worth::LadderStep => range.ladder().any(|level| want.is_met_by(level)),
                Worth::RealCpu => range.named_for(needs, rivals).next().is_some(),
                Worth::AnyLevel => range.level_for(needs, rivals).is_some(),
            }
    };
    let wants = wants.into_iter().filter(is_open).collect_vec();
    let leader = wants.iter().max_by_key(|want| {
        (want.needs.headline(), Reverse(want.rivals.iter().map(FeatureSet::headline).min()))
    });
    let Some(leader) = leader else {
        // What a JIT would emit at a level is not known until it has run there.
        let is_new =
            |level: &&HostLevel| tried.iter().all(|other| other.features != level.features);
        return range.ladder().find(is_new).filter(|_| coverage.has_jit).cloned();
    };
    let unmet = |level: &&HostLevel| wants.iter().filter(|want| !want.is_met_by(level)).count();
    if let Some(level) = range.named_for(&leader.needs, &leader.rivals).min_by_key(unmet) {
        return Some(level.clone());
    }
    let mut level = range.level_for(&leader.needs, &leader.rivals)?;
    let mut needs = leader.needs.clone();
    for want in wants.iter().filter(|want| range.named_for(&want.needs, &want.rivals).count() == 0)
    {
        let both = needs.iter().chain(&want.needs).cloned().collect();
        if let Some(lower) = range.rule_out(level.clone(), &both, &want.rivals) {
            (level, needs) = (lower, both);
        }
    }
    Some(level)
}

/// Returns a level that was `tried`, with one of the `other` vector lengths than the machine's own.
/// Each scalable kernel gets each length once, at the first level that picked it.
pub fn next_length(
    coverage: &Coverage,
    other: &OfferedLengths,
    tried: &[HostLevel],
) -> Option<HostLevel> {
    let plain = tried.iter().filter(|level| level.mask.lengths.is_empty());
    let is_first_for = |level: &HostLevel, kind: Scalable| {
        let needs_it = |it: &&KernelCoverage| it.dispatch.needs.closure().contains(&kind.feature());
        let first = |kernel| plain.clone().find(|level| is_picked_at(coverage, kernel, level));
        level.features.contains(&kind.feature())
            && coverage.kernels.iter().filter(needs_it).any(|kernel| first(kernel) == Some(level))
    };
    let wanted = plain.clone().cartesian_product(&other.0);
    let wanted = wanted.filter(|(level, (kind, _))| is_first_for(level, **kind));
    let mut levels = wanted.flat_map(|(level, (kind, all))| {
        all.iter().map(move |bits| {
            let mut level = level.clone();
            level.mask.lengths.insert(*kind, *bits);
            level
        })
    });
    levels.find(|level| !tried.contains(level))
}

fn is_picked_at(coverage: &Coverage, kernel: &KernelCoverage, level: &HostLevel) -> bool {
    kernel.picked_on.iter().any(|setup| {
        let name = coverage.fleet.setups[*setup].target().value(LEVEL_LABEL);
        name == Some(&level.mask.to_string())
    })
}

/// Adds to `needs` what the psABI's levels leave out, and some dispatchers check: Highway's targets
/// from SSE4 on need AES, whether or not a kernel uses it. Returns `None` for older code.
pub(super) fn with_aes(needs: &FeatureSet) -> Option<FeatureSet> {
    let both = needs.iter().cloned().chain(["aes", "pclmulqdq"].map(Feature::named));
    needs.closure().contains(&Feature::named("sse4.1")).then(|| both.collect())
}

/// Returns the features of a step of an arch's ladder, counted from 0.
fn step(arch: &Arch, index: usize) -> FeatureSet {
    ladder(arch)[index].parse().map(|step: MaskTarget| step.features).unwrap_or_default()
}

impl Want {
    fn is_met_by(&self, level: &HostLevel) -> bool {
        level.suits(&self.needs, &self.rivals)
    }
}

/// The kernels of one binary, and what ran of them.
struct Binary<'a> {
    range: &'a LevelRange,
    kernels: &'a [&'a KernelCoverage],
    /// Each level that ran, with the features of the kernels that it picked.
    runs: Vec<(&'a HostLevel, FeatureSet)>,
    /// The features of the ladder's highest step. Any other is an extension.
    usual: FeatureSet,
}

impl<'a> Binary<'a> {
    fn new(
        coverage: &Coverage,
        range: &'a LevelRange,
        tried: &'a [HostLevel],
        kernels: &'a [&'a KernelCoverage],
    ) -> Self {
        let run = |level: &'a HostLevel| {
            let picked = kernels.iter().filter(|kernel| is_picked_at(coverage, kernel, level));
            let features = picked.map(|kernel| &kernel.dispatch.needs).unique().flatten();
            (level, features.cloned().collect::<FeatureSet>().closure())
        };
        Self { range, kernels, runs: tried.iter().map(run).collect(), usual: step(&range.arch, 3) }
    }

    fn wants(&self) -> Vec<Want> {
        let families = self.kernels.iter().copied().into_group_map_by(|kernel| &kernel.family);
        // Thousands of families have the same few shapes.
        let shape = |family: &Vec<&KernelCoverage>| {
            let members = family.iter().map(|kernel| Member::of(kernel));
            members.sorted().dedup().collect_vec()
        };
        let shapes: BTreeSet<_> = families.values().map(shape).collect();
        let of_family = |family: &Vec<Member>| {
            family.iter().filter_map(|member| self.want(member, family)).collect_vec()
        };
        shapes.iter().flat_map(of_family).collect()
    }

    fn want(&self, member: &Member, family: &[Member]) -> Option<Want> {
        let needs = member.needs.on(&self.range.arch);
        if member.was_picked {
            // What runs in its place may be plain code that no scan lists, and nothing else would
            // show that it lacks a guard.
            let is_lowest = family.iter().all(|other| other.needs.headline() >= needs.headline());
            return (is_lowest && !member.is_picked_by_model).then(|| Want {
                needs: self.range.baseline.clone(),
                rivals: vec![needs],
                worth: Worth::LadderStep,
            });
        }
        if family.iter().any(|sibling| sibling.was_picked) {
            let rivals = family.iter().filter_map(|sibling| self.rival(sibling, &needs)).collect();
            return Some(if member.is_picked_by_model {
                Want { needs, rivals, worth: Worth::RealCpu }
            } else {
                self.with_second_chance(Want { needs, rivals, worth: Worth::AnyLevel })
            });
        }
        let is_alone = family.iter().all(|other| other.needs == member.needs);
        let is_dispatched = member.is_unnamed || !needs.is_subset(&self.range.baseline);
        // Real CPUs cover the steps from x86-64-v2 to AVX2, and those of AArch64.
        let has_few_cpus = self.range.arch == Arch::X86_64
            && (needs.is_subset(&step(&Arch::X86_64, 1))
                || needs.contains(&Feature::named("avx2")));
        let worth = match member {
            Member { is_unnamed: true, .. } if has_few_cpus => Worth::AnyLevel,
            Member { is_unnamed: true, .. } | Member { is_named_for_isa: true, .. } => {
                Worth::RealCpu
            }
            _ => Worth::LadderStep,
        };
        if !is_alone || !is_dispatched || member.is_minor {
            return None;
        }
        let want = Want { rivals: self.likely_rivals(&needs), needs, worth };
        Some(if member.is_unnamed { self.with_second_chance(want) } else { want })
    }

    /// Returns what a sibling needs beyond `needs`, if the dispatcher would prefer it.
    fn rival(&self, sibling: &Member, needs: &FeatureSet) -> Option<FeatureSet> {
        let extra = sibling.needs.difference(needs);
        let is_newer = sibling.needs.headline() > needs.headline();
        // SHA is older than AVX2, yet its kernels are faster.
        let is_special = sibling.was_picked && !extra.is_subset(&self.usual);
        ((is_newer || is_special) && !extra.is_empty()).then_some(extra)
    }

    /// Guesses the rivals of a kernel that has no known siblings: each higher level that ran, and
    /// each extension.
    fn likely_rivals(&self, needs: &FeatureSet) -> Vec<FeatureSet> {
        let ran: FeatureSet = self.runs.iter().flat_map(|(_, ran)| ran).cloned().collect();
        let levels = FeatureSet::named(LEVELS);
        let is_rival = |rival: &FeatureSet| {
            let implied = rival.closure();
            let is_extension = !rival.is_subset(&self.usual) && implied.simd().is_some();
            let extends_kernel = needs.headline().is_some_and(|own| implied.contains(&own));
            rival.is_subset(&levels)
                || (is_extension && (extends_kernel || needs.is_subset(&self.usual)))
        };
        ran.difference(needs).iter().cloned().map(FeatureSet::from).filter(is_rival).collect()
    }

    /// Asks for AES too, if a level without it ran nothing of the kernel's vector family.
    fn with_second_chance(&self, want: Want) -> Want {
        let family = want.needs.simd().map(Feature::named);
        let was_passed_over = self.runs.iter().any(|(level, ran)| {
            want.is_met_by(level) && family.as_ref().is_some_and(|family| !ran.contains(family))
        });
        match with_aes(&want.needs).filter(|_| was_passed_over) {
            Some(needs) => Want { needs, worth: Worth::RealCpu, ..want },
            None => want,
        }
    }
}

/// All that the choice of levels depends on in a kernel.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    needs: FeatureSet,
    was_picked: bool,
    /// Its library goes by the CPU's model, which a mask leaves alone.
    is_picked_by_model: bool,
    is_unnamed: bool,
    is_named_for_isa: bool,
    is_minor: bool,
}

impl Member {
    fn of(kernel: &KernelCoverage) -> Self {
        // A scan tells namesakes apart by their features, as in `sum [avx]`.
        let name = &kernel.kernel().name;
        let symbol = name.rsplit_once(" [").map_or(name.as_str(), |(symbol, _)| symbol);
        Self {
            needs: kernel.dispatch.needs.clone(),
            was_picked: !kernel.picked_on.is_empty(),
            is_picked_by_model: kernel.dispatch.variant.is_some(),
            is_unnamed: kernel.kernel().is_unnamed(),
            is_named_for_isa: !VariantName::parse(symbol).isa.is_empty(),
            is_minor: kernel.kernel().minor,
        }
    }
}
