//! Kernels that are not reached because the dispatcher prefers a sibling.

use std::sync::Arc;

use itertools::Itertools;

use super::KernelCoverage;
use super::kernel::Shadow;
use crate::isa::{Feature, FeatureSet};
use crate::parallel;

/// How many kernels of a family are searched. A family has a variant for each ISA or CPU.
const MAX_SIBLINGS: usize = 200;
const FAMILIES_PER_BATCH: usize = 128;

/// Finds the shadowed kernels, by index.
pub(super) fn shadows(kernels: &[KernelCoverage]) -> Vec<(usize, Shadow)> {
    let families = (0..kernels.len())
        .into_group_map_by(|index| (&kernels[*index].family, &kernels[*index].id().binary));
    let is_unreached = |index: &usize| !kernels[*index].unreached_on.is_empty();
    let in_family = |members: &Vec<usize>| {
        let family = Family::new(kernels, members);
        let unreached = members.iter().copied().filter(is_unreached);
        unreached.filter_map(|index| Some((index, family.shadow(index)?))).collect_vec()
    };
    let families = families.values().filter(|it| it.len() > 1 && it.iter().any(is_unreached));
    parallel::map_in_batches(families.collect(), FAMILIES_PER_BATCH, |batch| {
        batch.into_iter().flat_map(in_family).collect()
    })
}

struct Family<'a> {
    kernels: &'a [KernelCoverage],
    /// The distinct sets of features that its kernels need, each with its headline.
    levels: Vec<(&'a FeatureSet, Feature)>,
    executed: Vec<usize>,
    ran_on: Arc<[usize]>,
}

impl<'a> Family<'a> {
    fn new(kernels: &'a [KernelCoverage], members: &[usize]) -> Self {
        let executed =
            members.iter().copied().filter(|index| !kernels[*index].picked_on.is_empty());
        let ran_on = executed.clone().flat_map(|index| &kernels[index].picked_on).copied();
        let needs =
            members.iter().map(|index| &kernels[*index].dispatch.needs).unique().take(MAX_SIBLINGS);
        Self {
            kernels,
            levels: needs.filter_map(|needs| Some((needs, needs.headline()?))).collect(),
            ran_on: ran_on.sorted().dedup().collect(),
            executed: executed.take(MAX_SIBLINGS).collect(),
        }
    }

    fn shadow(&self, index: usize) -> Option<Shadow> {
        let judged = &self.kernels[index];
        let ran_instead = |(_, sibling): &(usize, &KernelCoverage)| {
            // What ran before a change did not run in place of today's code.
            !(judged.is_older_code() && sibling.is_older_code())
                && sibling
                    .picked_on
                    .iter()
                    .any(|setup| judged.unreached_on.binary_search(setup).is_ok())
        };
        let executed = self.executed.iter().map(|index| (*index, &self.kernels[*index]));
        let mut instead = executed.filter(ran_instead).collect_vec();
        if instead.is_empty() {
            return None;
        }
        let own = judged.dispatch.needs.closure();
        let is_twin = |sibling: &KernelCoverage| {
            let fingerprint = &judged.kernel().fingerprint;
            fingerprint.is_some() && *fingerprint == sibling.kernel().fingerprint
        };
        // Features sort from old to new, and a sibling that needs nothing more comes last.
        instead.sort_by_key(|(_, sibling)| {
            let newest = sibling.dispatch.needs.iter().rfind(|feature| !own.contains(feature));
            (!is_twin(sibling), newest.is_none(), newest)
        });

        // Without the features of those that ran, the dispatcher would fall back to the levels between.
        let preferred = instead.iter().map(|(_, sibling)| &sibling.dispatch.needs);
        let available = preferred.clone().flatten().cloned().collect::<FeatureSet>().closure();
        let headline = judged.dispatch.needs.headline();
        let between = self
            .levels
            .iter()
            .filter(|(_, newest)| Some(newest) > headline.as_ref() && available.contains(newest));
        let rivals =
            preferred.chain(between.map(|(needs, _)| *needs)).map(|needs| needs.difference(&own));
        Some(Shadow {
            ran: instead.iter().map(|(index, _)| *index).collect(),
            is_twin: is_twin(instead[0].1),
            rivals: rivals.filter(|extra| !extra.is_empty()).sorted().dedup().collect(),
            family_ran_on: self.ran_on.clone(),
        })
    }
}
