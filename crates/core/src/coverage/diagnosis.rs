//! Finds what keeps each unreached kernel from running.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use itertools::Itertools;

use super::library::Dispatch;
use super::obstacle::{Obstacle, Ranking};
use super::{Fleet, KernelCoverage, Setup};
use crate::isa::{Feature, FeatureSet, Setting};
use crate::model::{BinaryName, Mode};

/// The features by which dispatchers choose between levels.
pub(super) const LEVELS: [&str; 8] =
    ["ssse3", "sse4.1", "avx", "avx2", "avx512f", "sve", "sve2", "sme"];

/// Finds the obstacle of each unreached kernel, by index.
pub(super) fn obstacles(fleet: &Fleet, kernels: &[KernelCoverage]) -> Vec<(usize, Arc<Obstacle>)> {
    let activity = Activity::of(kernels);
    let mut known = HashMap::new();
    let unreached =
        kernels.iter().enumerate().filter(|(_, kernel)| !kernel.unreached_on.is_empty());
    let diagnose = |(index, kernel)| {
        let obstacle = known.entry(Case::of(kernel)).or_insert_with_key(|case| {
            Arc::new(Diagnosis { case, fleet, activity: &activity }.obstacle())
        });
        (index, obstacle.clone())
    };
    unreached.map(diagnose).collect()
}

/// All that an obstacle depends on. Thousands of kernels share a few of these.
#[derive(PartialEq, Eq, Hash)]
struct Case<'a> {
    binary: &'a BinaryName,
    dispatch: &'a Dispatch,
    setups: &'a [usize],
    siblings: Siblings<'a>,
}

#[derive(PartialEq, Eq, Hash)]
enum Siblings<'a> {
    NoneRan,
    Ran {
        rivals: &'a [FeatureSet],
        on: &'a [usize],
    },
    /// The kernel has no name, so any kernel of its binary may be a sibling.
    Unknown,
}

impl<'a> Case<'a> {
    fn of(kernel: &'a KernelCoverage) -> Self {
        let siblings = match &kernel.shadow {
            _ if kernel.kernel().is_unnamed() => Siblings::Unknown,
            Some(shadow) => Siblings::Ran { rivals: &shadow.rivals, on: &shadow.family_ran_on },
            None => Siblings::NoneRan,
        };
        Self {
            binary: &kernel.id().binary,
            dispatch: &kernel.dispatch,
            setups: &kernel.unreached_on,
            siblings,
        }
    }
}

/// What ran in each binary on each setup.
#[derive(Default)]
struct Activity<'a> {
    /// The features of the kernels that ran, with all that they imply.
    features: HashMap<(&'a BinaryName, usize), FeatureSet>,
    variants: HashSet<(&'a BinaryName, usize, &'static str)>,
}

impl<'a> Activity<'a> {
    fn of(kernels: &'a [KernelCoverage]) -> Self {
        let mut activity = Self::default();
        let alike =
            |kernel: &&'a KernelCoverage| (&kernel.id().binary, &kernel.dispatch, &kernel.ran_on);
        for kernel in kernels.iter().filter(|kernel| !kernel.ran_on.is_empty()).unique_by(alike) {
            let (binary, needs) = (&kernel.id().binary, kernel.dispatch.needs.closure());
            for &setup in &kernel.ran_on {
                activity.features.entry((binary, setup)).or_default().extend(needs.iter().cloned());
                activity
                    .variants
                    .extend(kernel.dispatch.variant.map(|variant| (binary, setup, variant.value)));
            }
        }
        activity
    }
}

struct Diagnosis<'a> {
    case: &'a Case<'a>,
    fleet: &'a Fleet,
    activity: &'a Activity<'a>,
}

impl Diagnosis<'_> {
    fn obstacle(&self) -> Obstacle {
        let Case { dispatch, setups, siblings, .. } = self.case;
        let capable = only(setups, |setup| self.setup(setup).lacks(&dispatch.needs).is_empty());
        let Some(&first) = capable.first() else { return Obstacle::NoMachine };
        if let Some(variant) = dispatch.variant {
            return self.of_variant(variant, &capable);
        }
        let allowed = only(&capable, |setup| !self.switches_off(setup, &dispatch.needs));
        if let Some(library) = dispatch.library.filter(|_| allowed.is_empty()) {
            return Obstacle::SwitchedOff { library, setup: first };
        }
        match siblings {
            Siblings::NoneRan => Obstacle::NoTest,
            Siblings::Ran { rivals, on } => self.of_shadowed(rivals, on, &allowed),
            Siblings::Unknown => self.of_unnamed(&allowed),
        }
    }

    fn of_variant(&self, variant: &'static Setting, setups: &[usize]) -> Obstacle {
        let picked_on = only(setups, |setup| {
            self.activity.variants.contains(&(self.case.binary, setup, variant.value))
        });
        match self.case.siblings {
            Siblings::NoneRan => Obstacle::NoTest,
            Siblings::Unknown if !picked_on.is_empty() => Obstacle::NoTest,
            Siblings::Ran { .. } if !picked_on.is_empty() => Obstacle::Untested(picked_on),
            _ => self.outranked(Vec::new(), Some(variant), setups),
        }
    }

    fn of_shadowed(
        &self,
        rivals: &[FeatureSet],
        family_ran_on: &[usize],
        setups: &[usize],
    ) -> Obstacle {
        let unrivalled =
            only(setups, |setup| rivals.iter().all(|rival| self.rules_out(setup, rival)));
        let passed_over_on = only(&unrivalled, |setup| family_ran_on.binary_search(&setup).is_ok());
        if !passed_over_on.is_empty() {
            Obstacle::PassedOver(passed_over_on)
        } else if !unrivalled.is_empty() {
            Obstacle::Untested(unrivalled)
        } else {
            let removes_all = |level: &&Setting| !rivals.iter().any(|rival| level.keeps(rival));
            self.outranked(rivals.to_vec(), self.lowest_level().filter(removes_all), setups)
        }
    }

    /// Takes each higher level that ran in the binary for a rival, until a run without them is made.
    fn of_unnamed(&self, setups: &[usize]) -> Obstacle {
        let own = self.case.dispatch.needs.closure();
        let lowest_level = self.lowest_level();
        let levels = FeatureSet::named(LEVELS);
        let own_level = levels.iter().rfind(|feature| own.contains(feature));
        let higher =
            lowest_level.map_or_else(|| levels.difference(&own), |level| level.removes.clone());
        let was_tried_on = |setup: usize| {
            // A switch that was not recorded shows in what ran.
            let ran_own_level =
                self.ran_any(setup) && own_level.is_none_or(|level| self.ran(setup, level));
            higher.iter().all(|feature| {
                self.rules_out(setup, &feature.clone().into())
                    || (ran_own_level && !self.ran(setup, feature))
            })
        };
        let rivals =
            higher.iter().filter(|feature| setups.iter().any(|setup| self.ran(*setup, feature)));
        let rivals = rivals.cloned().map(FeatureSet::from).collect_vec();
        if rivals.is_empty() || setups.iter().copied().any(was_tried_on) {
            return Obstacle::NoTest;
        }
        self.outranked(rivals, lowest_level, setups)
    }

    /// Returns the lowest level of the library's switch at which the kernel can run.
    fn lowest_level(&self) -> Option<&'static Setting> {
        let Dispatch { library, needs, .. } = self.case.dispatch;
        (*library)?.levels().rfind(|level| level.keeps(needs))
    }

    fn outranked(
        &self,
        rivals: Vec<FeatureSet>,
        setting: Option<&'static Setting>,
        setups: &[usize],
    ) -> Obstacle {
        let is_untried = |setting: &&Setting| {
            let mut values = self.case.setups.iter().filter_map(|setup| self.switch_value(*setup));
            !values.any(|value| value.eq_ignore_ascii_case(setting.value))
        };
        let setting = setting.filter(is_untried);
        let can_take_setting = |setup: usize| {
            let setup = self.setup(setup);
            setup.mode() == Mode::Native
                && setting.is_some_and(|setting| setup.lacks(&setting.needs).is_empty())
        };
        let preference = |setup: &usize| {
            let is_emulated = self.setup(*setup).mode() != Mode::Native;
            (!can_take_setting(*setup), is_emulated, self.switch_value(*setup).is_some())
        };
        let setup = setups.iter().copied().min_by_key(preference).unwrap_or(self.case.setups[0]);
        Obstacle::Outranked(Ranking {
            rivals,
            setup,
            setting: setting.filter(|_| can_take_setting(setup)),
        })
    }

    /// Whether code that needs `features` cannot run on a setup, and indeed did not.
    fn rules_out(&self, setup: usize, features: &FeatureSet) -> bool {
        self.setup(setup).lacks(features).iter().any(|feature| !self.ran(setup, feature))
            || self.switches_off(setup, features)
    }

    /// Whether the library's switch keeps code that needs `features` from running on a setup. A
    /// switch is not believed where such code ran.
    fn switches_off(&self, setup: usize, features: &FeatureSet) -> bool {
        self.case.dispatch.library.zip(self.switch_value(setup)).is_some_and(|(library, value)| {
            let removed =
                library.claims_to_remove(value).filter(|feature| !self.ran(setup, feature));
            features.without(&removed) != *features
        })
    }

    fn switch_value(&self, setup: usize) -> Option<&str> {
        self.setup(setup).machine().facts.value(self.case.dispatch.library?.fact())
    }

    fn ran(&self, setup: usize, feature: &Feature) -> bool {
        self.activity
            .features
            .get(&(self.case.binary, setup))
            .is_some_and(|ran| ran.contains(feature))
    }

    fn ran_any(&self, setup: usize) -> bool {
        self.activity.features.contains_key(&(self.case.binary, setup))
    }

    fn setup(&self, index: usize) -> &Setup {
        &self.fleet.setups[index]
    }
}

fn only(setups: &[usize], keep: impl Fn(usize) -> bool) -> Vec<usize> {
    setups.iter().copied().filter(|setup| keep(*setup)).collect()
}
