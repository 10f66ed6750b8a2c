//! Which kernels a list shows.

use isacov_core::coverage::{Coverage, KernelCoverage, Reason, Verdict};
use isacov_core::isa::FeatureSet;
use isacov_core::model::{BinaryName, Search};

/// The family of the kernels that have no symbol, each of which would otherwise be one of its own.
const UNNAMED: &str = "(unnamed)";

/// The default lets every kernel pass.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct KernelFilter {
    pub family: Option<String>,
    pub binary: Option<String>,
    pub verdicts: Vec<Verdict>,
    pub reason: Option<Reason>,
    /// A kernel must require or use one of these.
    pub features: FeatureSet,
    pub stale: Option<bool>,
    pub older_code: Option<bool>,
    pub partly_run: Option<bool>,
    pub group: Option<String>,
    pub is_external: Option<bool>,
    /// A substring or a glob of the name.
    pub search: Option<String>,
    /// Asks a page to show minor kernels and copies too.
    pub with_minor: bool,
}

impl KernelFilter {
    pub fn of_verdict(verdict: Verdict) -> Self {
        Self { verdicts: vec![verdict], ..Self::default() }
    }

    pub fn of_features(features: FeatureSet) -> Self {
        Self { features, ..Self::default() }
    }

    pub fn apply<'a>(&self, coverage: &'a Coverage) -> Vec<&'a KernelCoverage> {
        let search = Search::new(self.search.as_deref().unwrap_or_default().trim());
        let binary = self.binary.as_deref().map(BinaryName::of);
        let is_wanted = |judged: &&KernelCoverage| {
            let (kernel, details) = (judged.kernel(), &judged.details);
            let mut features = [&kernel.requires, &kernel.uses].into_iter().flatten().flatten();
            self.family.as_ref().is_none_or(|family| family == family_name(judged))
                && binary.as_ref().is_none_or(|binary| *binary == judged.id().binary)
                && (self.verdicts.is_empty() || self.verdicts.contains(&details.verdict))
                && (self.reason.is_none() || self.reason == details.reason)
                && self.stale.is_none_or(|stale| stale == details.stale)
                && self.older_code.is_none_or(|wanted| wanted == judged.is_older_code())
                && self.partly_run.is_none_or(|wanted| wanted == judged.partly_run().is_some())
                && self.is_external.is_none_or(|wanted| wanted == kernel.location.is_external)
                && self.group.as_ref().is_none_or(|group| *group == kernel.group().name)
                && search.finds(&kernel.name)
                && (self.features.is_empty()
                    || features.any(|feature| self.features.contains(feature)))
        };
        coverage.kernels.iter().filter(is_wanted).collect()
    }

    /// Returns the kernels that a page shows, and the number of minor ones and copies that it hides.
    pub fn shown<'a>(&self, coverage: &'a Coverage) -> (Vec<&'a KernelCoverage>, usize) {
        let shows_minor = self.with_minor || self.search.is_some() || self.family.is_some();
        let mut kernels = self.apply(coverage);
        let all = kernels.len();
        kernels.retain(|kernel| shows_minor || kernel.is_major());
        let hidden = all - kernels.len();
        (kernels, hidden)
    }

    /// Returns the filter as the query parameters that ask for it.
    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        let flag = |value: Option<bool>| value.map(|value| value.to_string());
        let all = [
            ("family", self.family.clone()),
            ("binary", self.binary.clone()),
            ("verdict", Some(itertools::join(&self.verdicts, ","))),
            ("reason", self.reason.map(|reason| reason.to_string())),
            ("feature", Some(itertools::join(&self.features, ","))),
            ("stale", flag(self.stale)),
            ("older_code", flag(self.older_code)),
            ("partly_run", flag(self.partly_run)),
            ("group", self.group.clone()),
            ("external", flag(self.is_external)),
            ("q", self.search.clone()),
            ("minor", flag(self.with_minor.then_some(true))),
        ];
        let set = |(name, value): (_, Option<String>)| {
            Some((name, value.filter(|value| !value.is_empty())?))
        };
        all.into_iter().filter_map(set).collect()
    }
}

pub(crate) fn family_name(kernel: &KernelCoverage) -> &str {
    if kernel.kernel().is_unnamed() { UNNAMED } else { &kernel.family }
}
