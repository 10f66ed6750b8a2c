//! The vector lengths of a series of runs.

use anyhow::Result;
use isacov_core::isa::{FeatureSet, HostLevel, MaskLevel, OfferedLengths, Scalable, VectorLengths};
use isacov_probe::host::arm::vectors;
use itertools::Itertools;

use super::flags::TraceFlags;

pub struct Lengths {
    offered: OfferedLengths,
    /// What the flags ask for, at each level that has the extension and names no length.
    stated: VectorLengths,
}

impl Lengths {
    pub fn take_from(flags: &mut TraceFlags) -> Result<Self> {
        let (offered, mut stated) = (vectors::offered(), VectorLengths::new());
        for kind in Scalable::ALL {
            if let Some(bits) = flags.take(&kind.flag()).pop() {
                stated.insert(kind, bits.parse()?);
            }
        }
        offered.check(&stated, &stated.keys().map(|kind| kind.feature()).collect())?;
        Ok(Self { offered, stated })
    }

    pub fn check(&self, level: &HostLevel) -> Result<()> {
        Ok(self.offered.check(&level.mask.lengths, &level.features)?)
    }

    pub fn with_stated(&self, level: &MaskLevel, host: &FeatureSet) -> MaskLevel {
        let features = level.features_on(host);
        let stated = self.stated.iter().filter(|(kind, _)| features.contains(&kind.feature()));
        let lengths = stated.chain(&level.lengths).map(|(kind, bits)| (*kind, *bits)).collect();
        MaskLevel { lengths, ..level.clone() }
    }

    /// Returns the lengths to try besides the machine's own.
    pub fn others(&self) -> OfferedLengths {
        let (mut others, own) = (self.offered.clone(), vectors::current());
        others.0.retain(|kind, _| !self.stated.contains_key(kind));
        others.0.iter_mut().for_each(|(kind, all)| all.retain(|bits| own.get(kind) != Some(bits)));
        others
    }

    /// Tells of each level at which the length decides whether the command fails.
    pub fn explain<'a>(&self, runs: impl Iterator<Item = (&'a HostLevel, bool)>) -> Vec<String> {
        let plain = |level: &HostLevel| MaskLevel { lengths: [].into(), ..level.mask.clone() };
        let runs = runs.collect_vec();
        let own: VectorLengths =
            vectors::current().into_iter().chain(self.stated.clone()).collect();
        let levels = runs.iter().map(|(level, _)| plain(level)).unique();
        let notes = levels.cartesian_product(&own).filter_map(|(name, (kind, own_bits))| {
            let series = runs.iter().filter(|(level, _)| {
                plain(level) == name && level.mask.lengths.keys().all(|other| other == kind)
            });
            let is_decisive = !series.clone().map(|(_, has_failed)| has_failed).all_equal();
            let failing = series.filter(|(_, has_failed)| *has_failed);
            let bits = failing.map(|(level, _)| level.mask.lengths.get(kind).unwrap_or(own_bits));
            let when = bits.sorted().map(|bits| format!("{}={bits}", kind.fact())).join(" or ");
            is_decisive.then(|| format!("As {name}, the command fails when {when}."))
        });
        notes.collect()
    }
}
