//! The summary by feature.

use isacov_core::coverage::features::{self, FeatureCoverage};
use isacov_core::coverage::{Advice, Coverage, KernelCoverage, Verdict, VerdictCause, advise};
use isacov_core::selection::Selection;
use itertools::Itertools;

use super::StateCounts;
use crate::filter::KernelFilter;
use crate::site::{Link, PageRef, Site};

pub struct FeatureLine {
    pub link: Link,
    pub verdict: Verdict,
    pub cause: String,
    /// The number of kernels with this headline feature, by state.
    pub kernels: StateCounts,
    pub advice: Vec<Advice>,
}

impl FeatureLine {
    /// Builds a line for each feature that is watched, or is some kernel's headline feature.
    /// The other features only accompany those.
    pub fn all(site: &dyn Site, coverage: &Coverage, selection: &Selection) -> Vec<Self> {
        let by_headline =
            coverage.major_kernels().into_group_map_by(|kernel| kernel.headline.as_ref());
        let features = features::verdicts(coverage, selection);
        let lines = features.iter().filter_map(|feature_coverage| {
            let feature = &feature_coverage.feature;
            let kernels = by_headline.get(&Some(feature)).map_or(&[][..], Vec::as_slice);
            // With a JIT, the watched features are in its table.
            let is_watched = coverage.fleet.settings.watch.contains(feature) && !coverage.has_jit;
            let is_listed = !kernels.is_empty() || is_watched;
            is_listed.then(|| Self::new(site, coverage, feature_coverage, kernels))
        });
        let urgency = |line: &Self| {
            let worst_kernel = line.kernels.worst().map(|(state, _)| state);
            (line.verdict != Verdict::Never, worst_kernel)
        };
        lines.sorted_by_key(urgency).collect()
    }

    fn new(
        site: &dyn Site,
        coverage: &Coverage,
        feature_coverage: &FeatureCoverage,
        kernels: &[&KernelCoverage],
    ) -> Self {
        let FeatureCoverage { feature, details, compiled, .. } = feature_coverage;
        let states = kernels.iter().map(|kernel| kernel.state());
        let counted = KernelFilter { headline: Some(feature.clone()), ..KernelFilter::default() };
        let compiled_note = if *compiled { "; a compile-only job targets it" } else { "" };
        Self {
            link: site.link(
                feature.title(),
                PageRef::Kernels(KernelFilter::of_features(feature.clone().into())),
            ),
            verdict: details.verdict,
            cause: format!(
                "{}{compiled_note}",
                VerdictCause::of_feature(coverage, feature_coverage)
            ),
            kernels: StateCounts::of(site, &counted, states),
            advice: if details.verdict == Verdict::Unknown {
                Vec::new()
            } else {
                advise::for_feature(coverage, feature_coverage)
            },
        }
    }
}
