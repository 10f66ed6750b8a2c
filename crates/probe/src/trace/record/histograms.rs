//! The histograms that follow from the probes that were hit.

use std::collections::{BTreeSet, HashMap};

use isacov_core::isa::Mask;
use isacov_core::model::{Completeness, FeatureCounts, Glob, Histogram};
use itertools::Itertools;

use super::{CodeUnit, Hits, Record, RoutineId, blocks};
use crate::scan::{ScannedKernel, TO_SHARED_CODE};

impl Record {
    /// Returns a histogram of the whole command for each code unit that may have run, and each JIT.
    pub fn histograms(&self, tool: &str, tests: Option<&Glob>) -> Vec<Histogram> {
        let all_hits = merged(&self.periods);
        let mut histograms = self.histograms_of(tool, &[(tests.cloned(), &all_hits)]);
        let of_jits = self.jits.iter().map(|jit| jit.histogram(tool, self.is_complete()));
        histograms
            .extend(of_jits.map(|histogram| Histogram { tests: tests.cloned(), ..histogram }));
        histograms
    }

    /// Like [`Self::histograms`], for each test that was seen to end.
    pub fn test_histograms(&self, tool: &str) -> Vec<Histogram> {
        let ended = self.tests.iter().filter(|(_, test)| test.has_ended);
        let periods = ended.map(|(name, test)| {
            let periods = test.inner.iter().chain([&test.period]);
            (Glob::new(name), merged(periods.map(|period| &self.periods[period.0])))
        });
        // A name with `*` or `?` would speak for other tests too.
        let periods = periods.filter(|(name, _)| name.is_literal()).collect_vec();
        let periods = periods.iter().map(|(name, hits)| (Some(name.clone()), hits));
        self.histograms_of(tool, &periods.collect_vec())
    }

    fn histograms_of(&self, tool: &str, periods: &[(Option<Glob>, &Hits)]) -> Vec<Histogram> {
        let complete = BTreeSet::from_iter(self.is_complete().then_some(Completeness::Kernels));
        let mut histograms = Vec::new();
        for (unit, CodeUnit { name, scan, is_loaded, .. }) in self.units.iter().enumerate() {
            // Even an empty incomplete histogram stops the job's other traces from seeming complete.
            let may_have_run = if self.is_named(unit) {
                *is_loaded || !self.is_complete()
            } else {
                *is_loaded && !scan.kernels.is_empty()
            };
            if !may_have_run || periods.is_empty() {
                continue;
            }
            let owners: HashMap<_, _> = scan
                .kernels
                .iter()
                .flat_map(|kernel| kernel.exclusive.iter().map(move |routine| (*routine, kernel)))
                .collect();
            let used = scan.used();
            for (tests, hits) in periods {
                let routines = hits.probes.keys().filter(|routine| routine.unit == unit);
                let entered = routines.filter_map(|routine| owners.get(&routine.index));
                let entered = entered.unique_by(|kernel| &kernel.name).collect_vec();
                let blocks = entered.iter().filter_map(|kernel| {
                    Some((kernel.name.clone(), blocks::of_kernel(hits, unit, scan, kernel)?))
                });
                histograms.push(Histogram {
                    tool: Some(tool.to_owned()),
                    binary: Some(Glob::new(name)),
                    tests: tests.clone(),
                    features: self.unit_counts(hits, unit, used),
                    blocks: scan.plan.has_blocks.then(|| blocks.collect()),
                    kernels: entered
                        .iter()
                        .map(|kernel| (kernel.name.clone(), self.kernel_counts(hits, unit, kernel)))
                        .collect(),
                    complete: complete.clone(),
                    ..Histogram::default()
                });
            }
        }
        // Each doctest is a file of its own, and most enter the same kernels.
        histograms.dedup();
        histograms
    }

    /// Returns 1 for each feature that executed, and 0 for each of `used` that cannot have.
    fn unit_counts(&self, hits: &Hits, unit: usize, used: Mask) -> FeatureCounts {
        let CodeUnit { scan, unsupported, .. } = &self.units[unit];
        let mut executed_mask = Mask::NONE;
        let mut in_entered_routines = Mask::NONE;
        let mut unwatched = scan.unwatched;
        for routine in hits.probes.keys().filter(|routine| routine.unit == unit) {
            executed_mask |= self.executed_features(hits, *routine).unwrap_or_default();
            in_entered_routines |= scan.plan.routines[routine.index].features;
            unwatched |= scan.plan.routines[routine.index].unwatched;
        }
        let executed = executed_mask.features(&scan.arch);
        // AVX2's arithmetic comes with AVX's moves, which have no probes.
        let implied = in_entered_routines & Mask::of(&scan.arch, &executed.closure());
        let possible = ((unwatched | implied) - *unsupported) | self.leaked_features(unit);
        let ruled_out = (used - possible).features(&scan.arch).difference(&executed);
        let ones = executed.iter().map(|feature| (feature.clone(), 1));
        let zeros = ruled_out.iter().map(|feature| (feature.clone(), 0));
        ones.chain(zeros.filter(|_| self.is_complete())).collect()
    }

    fn kernel_counts(&self, hits: &Hits, unit: usize, kernel: &ScannedKernel) -> FeatureCounts {
        let executed_in = |routines: &[usize]| {
            let routines = routines.iter().map(|&index| RoutineId { unit, index });
            let features = routines.filter_map(|routine| self.executed_features(hits, routine));
            features.fold(Mask::NONE, |all, features| all | features)
        };
        let mut executed = executed_in(&kernel.exclusive);
        if executed.intersects(TO_SHARED_CODE) {
            executed |= executed_in(&kernel.shared);
        }
        let proved = (executed & kernel.uses).features(&self.units[unit].scan.arch);
        proved.iter().map(|feature| (feature.clone(), 1)).collect()
    }
}

fn merged<'a>(periods: impl IntoIterator<Item = &'a Hits>) -> Hits {
    let mut all_hits = Hits::default();
    for period in periods {
        for (routine, hits) in &period.probes {
            all_hits.probes.entry(*routine).or_default().extend(hits);
        }
        for (routine, hits) in &period.blocks {
            all_hits.blocks.entry(*routine).or_default().add_all(hits);
        }
    }
    all_hits
}
