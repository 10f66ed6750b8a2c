//! How far each feature has spread through the fleet, and where that leaves gaps.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{FeatureSupport, Job};
use crate::coverage::{Coverage, Setup};
use crate::isa::{Feature, FeatureSet};
use crate::model::{Mode, TargetList, string_enum};

string_enum! {
    /// The stages that a new extension goes through on its way into CI.
    pub enum Stage as "stage" {
        Unknown = "unknown",
        Nowhere = "nowhere",
        Compiled = "compiled",
        Emulated = "emulated",
        Some = "some",
        All = "all",
    }
}

pub struct FeatureAvailability {
    pub feature: Feature,
    pub stage: Stage,
    /// The number of live machines that have the feature, and the number of machines of its arch
    /// whose features are known.
    pub machines: (usize, usize),
    /// Whether kernels need it, the settings watch it, or it is some machine's widest vector
    /// family.
    pub is_relevant: bool,
}

string_enum! {
    pub enum GapKind as "kind" {
        NoMachine = "no-machine",
        OneMachine = "one-machine",
        NeverOff = "never-off",
    }
}

pub struct FeatureGap {
    pub kind: GapKind,
    pub feature: Feature,
    pub text: String,
}

pub(super) fn of(jobs: &[Job], coverage: &Coverage) -> (Vec<FeatureAvailability>, Vec<FeatureGap>) {
    let live: Vec<_> = coverage.fleet.live().collect();
    let effective: BTreeSet<_> =
        live.iter().filter_map(|setup| setup.machine().effective()).collect();

    // Scalar extensions vary along with the vector ones, and would only add columns.
    let is_vector = |feature: &Feature| {
        FeatureSet::from(feature.clone()).closure().simd().is_some()
            || feature.name().starts_with("amx")
            || feature.name().starts_with("sme")
    };
    let machines_differ_in = |feature: &Feature| {
        let mut of_arch = effective
            .iter()
            .filter(|set| feature.arch().is_none_or(|arch| set.arch().as_ref() == Some(arch)));
        of_arch.any(|set| !set.contains(feature))
    };
    let mut wanted: FeatureSet =
        coverage.major_kernels().filter_map(|kernel| kernel.headline.clone()).collect();
    wanted.extend(coverage.fleet.settings.watch.iter().cloned());
    wanted.extend(jobs.iter().filter_map(|job| job.compiles.as_ref()?.headline()));
    let families = FeatureSet::named(effective.iter().filter_map(FeatureSet::simd));
    let available: FeatureSet = effective.iter().flatten().cloned().collect();
    let shown = wanted.iter().chain(&families).chain(available.iter().filter(|feature| {
        (is_vector(feature) || !feature.is_known()) && machines_differ_in(feature)
    }));

    let (mut availabilities, mut gaps) = (Vec::new(), Vec::new());
    for feature in shown.collect::<BTreeSet<_>>() {
        let of_arch: Vec<_> =
            live.iter().copied().filter(|setup| !setup.is_of_other_arch(feature.arch())).collect();
        let is_relevant = wanted.contains(feature) || families.contains(feature);
        let availability = FeatureAvailability {
            is_relevant,
            ..FeatureAvailability::new(feature, &of_arch, jobs)
        };
        gaps.extend(
            availability.gap(&of_arch).filter(|gap| is_relevant || gap.kind == GapKind::OneMachine),
        );
        availabilities.push(availability);
    }
    gaps.sort_by_key(|gap| gap.kind);
    (availabilities, gaps)
}

/// Returns the setups of each real machine whose features are known. A report does not name its host,
/// so setups with the same CPU and features count as one machine.
fn known_machines<'a>(setups: &[&'a Setup]) -> Vec<Vec<&'a Setup>> {
    let mut machines = BTreeMap::<_, Vec<_>>::new();
    for setup in setups.iter().copied().filter(|setup| setup.mode() == Mode::Native) {
        if let Some(features) = &setup.machine().features {
            machines.entry((&setup.machine().cpu, features)).or_default().push(setup);
        }
    }
    machines.into_values().collect()
}

fn targets<'a>(setups: impl IntoIterator<Item = &'a Setup>) -> TargetList {
    TargetList::new(&setups.into_iter().map(Setup::target).sorted().dedup().collect_vec())
}

impl FeatureAvailability {
    fn new(feature: &Feature, setups: &[&Setup], jobs: &[Job]) -> Self {
        let machines = known_machines(setups);
        let has = |setup: &&Setup| setup.machine().has(feature) == Some(true);
        let with_feature = machines.iter().filter(|setups| setups.iter().any(has)).count();
        let total = machines.len();
        let offers = |support| jobs.iter().any(|job| job.support_for(feature) == support);
        let stage = match with_feature {
            0 if offers(FeatureSupport::Emulated) => Stage::Emulated,
            0 if offers(FeatureSupport::Compiled) => Stage::Compiled,
            0 if offers(FeatureSupport::Unknown)
                || jobs.iter().all(|job| job.setups.is_empty()) =>
            {
                Stage::Unknown
            }
            0 => Stage::Nowhere,
            _ if with_feature == total => Stage::All,
            _ => Stage::Some,
        };
        Self {
            feature: feature.clone(),
            stage,
            machines: (with_feature, total),
            is_relevant: false,
        }
    }

    fn gap(&self, setups: &[&Setup]) -> Option<FeatureGap> {
        let (feature, title) = (&self.feature, self.feature.title());
        let has = |setup: &&Setup| setup.machine().has(feature) == Some(true);
        let is_always_on = |setup: &&Setup| has(setup) && !setup.runs_without(feature);
        let (setups, unstated): (Vec<&Setup>, Vec<_>) =
            setups.iter().partition(|setup| setup.machine().has(feature).is_some());
        let (kind, mut text) = match self.stage {
            _ if setups.is_empty() && !unstated.is_empty() => return None,
            Stage::Unknown if !setups.is_empty() => {
                (GapKind::NoMachine, format!("no job is known to run with {title}"))
            }
            Stage::Nowhere => (GapKind::NoMachine, format!("no job runs with {title}")),
            Stage::Compiled => (GapKind::NoMachine, format!("{title} is only compiled for")),
            Stage::Emulated => (GapKind::NoMachine, format!("{title} is only emulated")),
            Stage::All
                if !FeatureSet::baseline().contains(feature) && setups.iter().all(is_always_on) =>
            {
                (GapKind::NeverOff, format!("no job runs with {title} off"))
            }
            Stage::Some if self.machines.0 == 1 => {
                let only = targets(known_machines(&setups).into_iter().flatten().filter(has));
                (
                    GapKind::OneMachine,
                    format!("{title} is tested on only one machine, that of {only}"),
                )
            }
            Stage::Unknown | Stage::Some | Stage::All => return None,
        };
        if !unstated.is_empty() {
            text += &format!(" (not counting {}, whose features are not known)", targets(unstated));
        }
        Some(FeatureGap { kind, feature: feature.clone(), text })
    }

    /// Describes the availability, such as `on 2 of 7 machines`.
    pub fn describe(&self) -> String {
        match self.stage {
            Stage::Unknown => "not known".to_owned(),
            Stage::Nowhere => "nowhere".to_owned(),
            Stage::Compiled => "only compiled".to_owned(),
            Stage::Emulated => "only emulated".to_owned(),
            Stage::Some => format!("on {} of {} machines", self.machines.0, self.machines.1),
            Stage::All => "on all machines".to_owned(),
        }
    }
}
