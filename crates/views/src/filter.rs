//! Which kernels a list shows.

use isacov_core::coverage::{Coverage, KernelCoverage, KernelState, Reason, Verdict};
use isacov_core::isa::{Feature, FeatureSet};
use isacov_core::model::{BinaryName, KernelGroup, Search};
use isacov_core::summary::worklist::Members;

use crate::level::Level;

/// The family of the kernels that have no symbol, each of which would otherwise be one of its own.
const UNNAMED: &str = "(unnamed)";
/// The binary of the kernels that name none, since an empty parameter counts as absent.
const NO_BINARY: &str = "(none)";

/// The default lets every kernel pass.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct KernelFilter {
    pub family: Option<String>,
    pub binary: Option<String>,
    pub verdicts: Vec<Verdict>,
    pub reason: Option<Reason>,
    pub state: Option<KernelState>,
    pub level: Option<Level>,
    /// The feature by which people would name the kernel.
    pub headline: Option<Feature>,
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
    /// The kernels of a line of the worklist, or of an issue. No parameter stands for them.
    pub members: Option<Members>,
}

impl KernelFilter {
    /// Narrows the filter to the kernels of one state among those that it shows.
    #[must_use]
    pub fn in_state(&self, state: KernelState) -> Self {
        Self { state: Some(state), with_minor: self.shows_minor(), ..self.clone() }
    }

    pub fn of_group(group: &KernelGroup) -> Self {
        let (group, is_external) = (Some(group.name.clone()), Some(group.is_external));
        Self { group, is_external, ..Self::default() }
    }

    pub fn of_family(kernel: &KernelCoverage) -> Self {
        let binary = &kernel.id().binary;
        let binary =
            Some(if binary.is_unspecified() { NO_BINARY } else { binary.as_str() }.to_owned());
        Self { family: Some(family_name(kernel).to_owned()), binary, ..Self::default() }
    }

    pub fn of_features(features: FeatureSet) -> Self {
        Self { features, ..Self::default() }
    }

    pub fn apply<'a>(&self, coverage: &'a Coverage) -> Vec<&'a KernelCoverage> {
        let search = Search::new(self.search.as_deref().unwrap_or_default().trim());
        let binary = self
            .binary
            .as_deref()
            .map(|name| BinaryName::of(if name == NO_BINARY { "" } else { name }));
        let is_wanted = |judged: &&KernelCoverage| {
            let (kernel, details) = (judged.kernel(), &judged.details);
            let mut features = [&kernel.requires, &kernel.uses].into_iter().flatten().flatten();
            self.family.as_ref().is_none_or(|family| family == family_name(judged))
                && binary.as_ref().is_none_or(|binary| *binary == judged.id().binary)
                && (self.verdicts.is_empty() || self.verdicts.contains(&details.verdict))
                && (self.reason.is_none() || self.reason == details.reason)
                && self.state.is_none_or(|state| state == judged.state())
                && self.level.as_ref().is_none_or(|level| *level == Level::of(judged))
                && (self.headline.is_none() || self.headline == judged.headline)
                && self.members.as_ref().is_none_or(|members| members.contains(judged.id()))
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

    /// Whether a page lists the kernels one by one. Otherwise it draws a map of their families.
    pub fn is_list(&self) -> bool {
        self.family.is_some() || self.state.is_some() || self.members.is_some()
    }

    /// Whoever names a kernel wants to find it, but the list behind a count must hold no more than it.
    fn shows_minor(&self) -> bool {
        let is_by_name = self.search.is_some() || self.family.is_some();
        self.with_minor || self.members.is_some() || (is_by_name && self.state.is_none())
    }

    /// Returns the kernels that a page shows, and the number of minor ones and copies that it hides.
    pub fn shown<'a>(&self, coverage: &'a Coverage) -> (Vec<&'a KernelCoverage>, usize) {
        let shows_minor = self.shows_minor();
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
            ("kernel_state", self.state.map(|state| state.to_string())),
            ("level", self.level.as_ref().map(|level| level.name().to_owned())),
            ("headline", self.headline.as_ref().map(ToString::to_string)),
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
