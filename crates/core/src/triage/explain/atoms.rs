//! The simple conditions from which causes are built, and the order in which they are preferred.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::bits::Points;
use super::naming::{has_meaningful_order, is_counter, is_naming_key};
use crate::isa::{
    Emulator, Feature, FeatureSet, LEVEL_LABEL, MASK_FACT, MaskLevel, QemuCpu,
    STREAMING_VECTOR_BITS, VECTOR_BITS,
};
use crate::model::{Condition, Dimensions, Glob, Labels, Relation, Version};

/// The kinds of atom, from the most preferred to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// This ranks before labels, since the label of an emulated job only restates that it is one.
    Mode,
    /// A label of which several targets share a value.
    SharedLabel,
    /// What someone varied on purpose: a feature that is switched off, or an emulator's property.
    Switch,
    UniqueLabel,
    Word,
    Fact,
    Arch,
    Feature,
    Vendor,
    Cpu,
    Bound,
    /// A label or a fact that only names a target or a host.
    Name,
}

pub struct Atom {
    pub condition: Condition,
    pub rank: Rank,
    pub points: Points,
}

/// The points at the last value that a bound includes, and at the first that it does not.
pub struct Edge {
    pub inside: Points,
    pub outside: Points,
}

pub struct Atoms {
    /// The atoms that split the points, best first, and then the bounds.
    pub atoms: Vec<Atom>,
    /// The edge of each bound.
    pub edges: Vec<Edge>,
}

impl Atoms {
    pub fn new(points: &[&Dimensions], targets: &BTreeSet<&Labels>) -> Self {
        let keys = keys(points, targets);
        let conditions = keys.iter().flat_map(Key::conditions).chain(feature_conditions(points));
        let atoms = conditions.map(|(rank, condition)| Atom {
            points: points.iter().positions(|point| condition.matches(point)).collect(),
            condition,
            rank,
        });
        let atoms = atoms.filter(|atom| (1..points.len()).contains(&(atom.points.len() as usize)));
        // `suite~mtl` says no more than `suite=mtl` where only that value holds the word.
        let atoms = atoms.unique_by(|atom| match atom.condition.keys()[..] {
            [key] => (key.to_owned(), atom.points),
            _ => (atom.condition.to_string(), atom.points),
        });
        let (bounds, edges): (Vec<_>, _) = keys.iter().flat_map(|key| key.bounds(points)).unzip();
        Self { atoms: atoms.sorted_by_key(|atom| atom.rank).chain(bounds).collect(), edges }
    }
}

/// Returns the feature of `has:x` with `true`, or that of `!has:x` with `false`.
pub fn feature_of(condition: &Condition) -> Option<(Feature, bool)> {
    match condition {
        Condition::Has(name) => Some((Feature::named(name), true)),
        Condition::Not(inner) => {
            feature_of(inner).map(|(feature, is_present)| (feature, !is_present))
        }
        _ => None,
    }
}

/// A label, a fact or a built-in, with the values that it has at any point.
struct Key<'a> {
    name: &'a str,
    values: BTreeSet<&'a str>,
    rank: Rank,
    is_label: bool,
}

fn keys<'a>(points: &[&'a Dimensions], targets: &BTreeSet<&Labels>) -> Vec<Key<'a>> {
    let mut values = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (key, value) in points.iter().flat_map(|point| point.values.iter()) {
        values.entry(key).or_default().insert(value);
    }
    let varied = varied_properties(points);
    let has_lengths =
        [VECTOR_BITS, STREAMING_VECTOR_BITS].iter().any(|key| values.contains_key(key));
    let has_masks = values.contains_key(MASK_FACT);
    let sets_length = |name: &&str| name.parse().is_ok_and(|it: MaskLevel| !it.lengths.is_empty());
    let sweeps_lengths =
        has_lengths && values.get(LEVEL_LABEL).is_some_and(|names| names.iter().any(sets_length));
    let keys = values.into_iter().filter_map(|(name, values)| {
        let labels = targets.iter().filter_map(|target| target.value(name)).collect_vec();
        let is_label = !labels.is_empty();
        let rank = match name {
            // One atom would stand for a feature and a length, and hide both.
            LEVEL_LABEL if sweeps_lengths => return None,
            // A length that was not swept only restates that its feature is there.
            VECTOR_BITS | STREAMING_VECTOR_BITS if sweeps_lengths && values.len() > 1 => {
                Rank::Switch
            }
            // A sweep's label only restates its mask.
            LEVEL_LABEL if is_label && has_masks => Rank::UniqueLabel,
            _ if !labels.iter().all_unique() => Rank::SharedLabel,
            _ if is_naming_key(name) || (is_label && is_counter(&values)) => Rank::Name,
            _ if is_label => Rank::UniqueLabel,
            // A commit is only ever a rival, and `simd` restates the features.
            "commit" | "simd" => return None,
            _ if has_lengths && QemuCpu::is_length_property(name) => return None,
            "mode" => Rank::Mode,
            "arch" => Rank::Arch,
            "vendor" => Rank::Vendor,
            "cpu" | "emulator" => Rank::Cpu,
            _ if varied.contains(name) => Rank::Switch,
            _ => Rank::Fact,
        };
        Some(Key { name, values, rank, is_label })
    });
    keys.collect()
}

/// Returns the facts in which the lines of two emulators of one arch differ.
fn varied_properties(points: &[&Dimensions]) -> BTreeSet<String> {
    let lines = points.iter().filter_map(|point| point.values.value("emulator")).unique();
    let facts_by_arch = lines.map(Emulator::parse).map(|emulator| {
        let mut facts = emulator.properties;
        facts.extend(
            emulator.vector_lengths.iter().map(|(name, bits)| (name.to_string(), bits.to_string())),
        );
        (emulator.arch, facts)
    });
    let mut varied = BTreeSet::new();
    for lines in facts_by_arch.into_group_map().values() {
        let names = lines.iter().flat_map(BTreeMap::keys).unique();
        varied.extend(
            names.filter(|name| !lines.iter().map(|facts| facts.get(*name)).all_equal()).cloned(),
        );
    }
    varied
}

impl Key<'_> {
    fn conditions(&self) -> Vec<(Rank, Condition)> {
        let Self { name, ref values, rank, is_label } = *self;
        let equals = |value: &&str| Condition::Is(name.into(), Glob::new(*value));
        let mut conditions = values.iter().map(|value| (rank, equals(value))).collect_vec();
        // A line that leaves a property at its default has no value to be named by.
        if rank == Rank::Switch
            && ![VECTOR_BITS, STREAMING_VECTOR_BITS].contains(&name)
            && let Ok(value) = values.iter().exactly_one()
        {
            conditions.push((rank, Condition::Not(Box::new(equals(value)))));
        }
        let hyphenated = values.iter().filter(|value| is_label && value.contains('-'));
        let words = hyphenated.flat_map(|value| value.split('-')).filter(|word| !word.is_empty());
        conditions.extend(
            words
                .unique()
                .map(|word| (Rank::Word, Condition::ContainsWord(name.into(), word.into()))),
        );
        conditions
    }

    /// Returns the bounds that include at least two of the key's versions, but not all of them.
    fn bounds(&self, points: &[&Dimensions]) -> Vec<(Atom, Edge)> {
        let is_stated = self.is_label || [Rank::Switch, Rank::Fact].contains(&self.rank);
        if self.values.len() < 3 || !is_stated || !has_meaningful_order(self.name, &self.values) {
            return Vec::new();
        }
        let versions = points.iter().enumerate().filter_map(|(point, dimensions)| {
            Some((Version::new(dimensions.values.value(self.name)?)?, point))
        });
        let versions = versions.sorted_by(|(a, _), (b, _)| a.compare(b)).collect_vec();
        let mut steps: Vec<(&Version, Points)> = versions
            .chunk_by(|(a, _), (b, _)| a.compare(b).is_eq())
            .map(|equals| (&equals[0].0, equals.iter().map(|(_, point)| *point).collect()))
            .collect();
        let mut bounds = Vec::new();
        for relation in [Relation::AtLeast, Relation::AtMost] {
            steps.reverse();
            let mut points = Points::EMPTY;
            for (&(_, before), &(limit, inside), &(_, outside)) in steps.iter().tuple_windows() {
                points = points | before | inside;
                let condition = Condition::Bound(self.name.into(), relation, limit.clone());
                bounds.push((
                    Atom { condition, rank: Rank::Bound, points },
                    Edge { inside, outside },
                ));
            }
        }
        bounds
    }
}

fn feature_conditions(points: &[&Dimensions]) -> Vec<(Rank, Condition)> {
    let (mut features, mut switched_off) = (FeatureSet::default(), FeatureSet::default());
    for Dimensions { machine, .. } in points {
        features.extend(machine.features.iter().flatten().chain(&machine.disabled).cloned());
        if !machine.disabled.is_empty() {
            let present = machine.features.as_ref().unwrap_or(&machine.disabled);
            switched_off
                .extend(present.difference(&present.without(&machine.disabled)).iter().cloned());
        }
    }
    let conditions = features.iter().flat_map(|feature| {
        let rank = if switched_off.contains(feature) { Rank::Switch } else { Rank::Feature };
        let has = Condition::Has(feature.to_string());
        [(rank, Condition::Not(Box::new(has.clone()))), (rank, has)]
    });
    conditions.collect()
}
