//! Kernels that need attention, grouped by their cause.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use crate::coverage::{Advice, Coverage, KernelCoverage, Reason, Verdict, VerdictCause, advise};
use crate::isa::Feature;

/// Kernels of one feature that have the same verdict for the same cause, and the same first step.
pub struct KernelGap<'a> {
    /// Whether their older code has run. The verdict and the cause are those of today's.
    pub is_older_code: bool,
    pub reason: Option<Reason>,
    pub feature: Option<Feature>,
    pub cause: VerdictCause,
    pub kernels: Vec<&'a KernelCoverage>,
    /// The steps that would close the gap, cheapest first.
    pub advice: Vec<Advice>,
}

/// Groups the kernels that have `verdict` into gaps, leaving out minor kernels. Gaps that the same
/// step closes are adjacent, and the step that reaches most kernels for its cost comes first.
pub fn gaps(coverage: &Coverage, verdict: Verdict) -> Vec<KernelGap<'_>> {
    gaps_among(coverage, verdict, |_| true)
}

/// Like [`gaps`], for the kernels that `keep` accepts.
pub fn gaps_among(
    coverage: &Coverage,
    verdict: Verdict,
    keep: impl Fn(&KernelCoverage) -> bool,
) -> Vec<KernelGap<'_>> {
    let kernels =
        coverage.major_kernels().filter(|kernel| kernel.today().verdict == verdict && keep(kernel));
    let mut gaps = Vec::<KernelGap>::new();
    let mut index_of = HashMap::new();
    for (advice, kernels) in advise::for_kernels(coverage, kernels) {
        let by_line = kernels.into_iter().into_group_map_by(|kernel| {
            let details = kernel.today();
            let missing_feature = details
                .missing
                .headline()
                .filter(|_| details.reason == Some(Reason::NoCapableMachine));
            let feature = missing_feature.or_else(|| kernel.headline.clone());
            (
                kernel.is_older_code(),
                details.reason,
                feature,
                VerdictCause::of_kernel(coverage, kernel),
            )
        });
        for (line, kernels) in by_line {
            let index =
                *index_of.entry((line.clone(), advice.first().cloned())).or_insert_with(|| {
                    let (is_older_code, reason, feature, cause) = line;
                    gaps.push(KernelGap {
                        is_older_code,
                        reason,
                        feature,
                        cause,
                        kernels: Vec::new(),
                        advice: advice.clone(),
                    });
                    gaps.len() - 1
                });
            // A later step stays only if it serves every kernel of the gap.
            gaps[index].advice.retain(|step| advice.contains(step));
            gaps[index].kernels.extend(kernels);
        }
    }
    gaps.sort_by_cached_key(|gap| {
        let size = Reverse(gap.kernels.len());
        (size, gap.reason, gap.feature.clone(), gap.cause.to_string(), gap.is_older_code)
    });

    let mut by_step = gaps
        .into_iter()
        .into_group_map_by(|gap| gap.advice.first().cloned())
        .into_iter()
        .collect_vec();
    by_step.sort_by_cached_key(|(step, gaps)| {
        let kernels: usize = gaps.iter().map(|gap| gap.kernels.len()).sum();
        let worth = step.as_ref().map(|step| kernels_per_cost(step, kernels));
        (
            Reverse(worth),
            Reverse(kernels),
            gaps[0].reason,
            gaps[0].feature.clone(),
            step.as_ref().map(Advice::to_string),
        )
    });
    by_step.into_iter().flat_map(|(_, gaps)| gaps).collect()
}

/// In thousandths, so that it can be sorted.
fn kernels_per_cost(step: &Advice, kernels: usize) -> usize {
    1000 * if step.is_per_kernel() { 1 } else { kernels } / step.cost()
}

/// A step of advice, with the features and the number of kernels that it would cover.
pub struct Action {
    pub step: Advice,
    pub features: Vec<Feature>,
    pub kernels: usize,
}

/// Returns the cheapest step for each gap of kernels that never ran, in the order of [`gaps`].
pub fn actions(coverage: &Coverage) -> Vec<Action> {
    let action = |gaps: &[KernelGap]| {
        Some(Action {
            step: gaps[0].advice.first()?.clone(),
            features: gaps.iter().filter_map(|gap| gap.feature.clone()).unique().collect(),
            kernels: gaps.iter().map(|gap| gap.kernels.len()).sum(),
        })
    };
    let gaps = gaps(coverage, Verdict::Never);
    gaps.chunk_by(|a, b| a.advice.first() == b.advice.first()).filter_map(action).collect()
}
