//! A run with a feature hidden, which decides between two causes without a new machine.

use std::fmt;

use super::atoms::feature_of;
use super::bits::Points;
use super::space::Space;
use crate::coverage::{Command, Trace};
use crate::isa::{Arch, Feature, FeatureSet, MaskLevel};
use crate::model::{Condition, Dimensions, Mode};

#[derive(Clone, Debug)]
pub struct MaskedRun {
    feature: Feature,
    /// The machines on which the two causes then predict different outcomes.
    on: Condition,
}

impl MaskedRun {
    /// Finds a feature of either cause whose absence at one of `points` would satisfy only one.
    pub(super) fn find(
        space: &Space,
        points: Points,
        cause: &[Condition],
        rival: &[Condition],
    ) -> Option<Self> {
        let terms = || cause.iter().chain(rival);
        let maskable = space.points.iter().enumerate();
        let maskable = maskable.filter(|(index, point)| points.contains(*index) && can_mask(point));
        let features = terms().filter_map(feature_of).map(|(feature, _)| feature);
        let mut features = features.filter(|feature| !FeatureSet::baseline().contains(feature));
        features.find_map(|feature| {
            let decides = |(_, point): &(usize, &&Dimensions)| {
                let mut masked = (**point).clone();
                masked.machine.disabled.extend([feature.clone()]);
                let holds = |terms: &[Condition]| terms.iter().all(|term| term.matches(&masked));
                point.machine.has(&feature) == Some(true) && holds(cause) != holds(rival)
            };
            let (_, point) = maskable.clone().find(decides)?;
            let mut on = vec![Condition::Has(feature.to_string())];
            for term in terms().filter(|term| term.matches(point)) {
                if !on.contains(term) {
                    on.push(term.clone());
                }
            }
            Some(Self { feature, on: Condition::all(on) })
        })
    }

    pub fn command(&self) -> Command {
        Trace::default().at(&MaskLevel::default().without(&self.feature.clone().into()))
    }
}

impl fmt::Display for MaskedRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on Linux with {}", self.command(), self.on)
    }
}

/// Reports do not state their system, so any that no label rules out is taken to be Linux.
fn can_mask(Dimensions { values, machine }: &Dimensions) -> bool {
    let names_other_system = |value: &String| {
        ["windows", "macos", "darwin", "bsd"].iter().any(|name| value.to_lowercase().contains(name))
    };
    machine.detected
        && machine.arch.as_ref().is_some_and(Arch::can_be_masked)
        && values.value("mode") == Some(Mode::Native.as_str())
        && !values.values().any(names_other_system)
}
