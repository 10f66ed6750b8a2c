//! The instructions of masked features that executed.

use std::collections::HashMap;
use std::fmt::Display;

use isacov_core::isa::{Arch, Mask};
use isacov_core::model::Leak;
use itertools::Itertools;

use super::{ProbeId, Record};
use crate::scan::{self, STREAMING};

impl Record {
    /// Returns the first leak of each feature in each function, in the order in which they executed.
    pub fn leaks(&self, options: &scan::Options) -> Vec<Leak> {
        let by_unit = self.leaks.iter().map(|probe| (probe.unit, probe.index)).into_group_map();
        let describe = |(unit, probes): (usize, Vec<usize>)| {
            Some((unit, self.binary(unit)?.leaks(&probes, options).into_iter()))
        };
        let mut described: HashMap<_, _> = by_unit.into_iter().filter_map(describe).collect();
        let in_order = self.leaks.iter().filter_map(|probe| described.get_mut(&probe.unit)?.next());
        in_order
            .chain(self.jit_leaks.iter().cloned())
            .unique_by(|it| (it.binary.clone(), it.function.clone(), it.feature.clone()))
            .collect()
    }

    /// Takes back the newest leak if SME and SVE share its instruction, and the one in use is not masked.
    pub fn excuse_leak(&mut self, probe: ProbeId, is_streaming: impl FnOnce() -> bool) {
        let scan::Scan { arch, plan, .. } = &*self.units[probe.unit].scan;
        if self.leaks.last() != Some(&probe) || *arch != Arch::Aarch64 {
            return;
        }
        let mut needs = plan.probes[probe.index].features;
        if is_streaming() {
            needs = (needs - Mask::named(arch, STREAMING)) | Mask::named(arch, "sme");
        } else if needs.intersects(Mask::named(arch, "sve2p1")) {
            needs = needs - Mask::named(arch, "sme2");
        }
        if !needs.intersects(plan.masked) {
            self.leaks.pop();
        }
    }

    /// Notes that a program may have learnt of a masked feature.
    pub fn doubt_mask(&mut self, why: impl Display) {
        self.mark_incomplete(format!("the mask may not have held: {why}"));
    }

    pub(super) fn leaked_features(&self, unit: usize) -> Mask {
        let probes = self.leaks.iter().filter(|probe| probe.unit == unit);
        probes.fold(Mask::NONE, |all, probe| all | self.plan(unit).probes[probe.index].features)
    }
}
