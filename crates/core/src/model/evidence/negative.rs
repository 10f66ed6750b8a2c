//! What a histogram shows did *not* run, and which binaries it covers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::isa::{Feature, xed};
use crate::model::{BinaryGlob, BinaryName, Completeness, Histogram, Kernel};

/// The binaries that a histogram watched, by their normalised names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BinaryScope {
    WholeJob,
    Binary(BinaryGlob),
    /// A whole process, which loaded these binaries.
    Process(BTreeSet<BinaryName>),
}

impl BinaryScope {
    pub fn of(histogram: &Histogram) -> Self {
        match &histogram.binary {
            Some(binary) => Self::binary(binary.as_str()),
            None if histogram.images.is_empty() => Self::WholeJob,
            None => {
                Self::Process(histogram.images.iter().map(|path| BinaryName::of(path)).collect())
            }
        }
    }

    pub fn binary(path: &str) -> Self {
        Self::Binary(BinaryGlob::of(path))
    }

    /// Whether `kernel`, which is in `binary`, would have been seen. A kernel that names no binary
    /// could be in any, so watching a single binary does not rule it out.
    pub fn covers(&self, kernel: &Kernel, binary: &BinaryName) -> bool {
        match self {
            Self::WholeJob => true,
            Self::Binary(glob) => glob.matches(binary, kernel.binary.as_deref()),
            Self::Process(images) => binary.is_unspecified() || images.contains(binary),
        }
    }

    /// Whether a namesake that was seen in this scope can be `kernel`, which is in `binary`.
    pub fn may_include(&self, kernel: &Kernel, binary: &BinaryName) -> bool {
        binary.is_unspecified() || self.covers(kernel, binary)
    }
}

/// The features or mnemonics whose count is zero.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ZeroCounts<T: Ord> {
    These(BTreeSet<T>),
    AllBut(BTreeSet<T>),
}

impl<T: Ord> ZeroCounts<T> {
    fn none() -> Self {
        Self::These(BTreeSet::new())
    }

    pub fn contains(&self, item: &T) -> bool {
        match self {
            Self::These(zeros) => zeros.contains(item),
            Self::AllBut(counted) => !counted.contains(item),
        }
    }
}

impl ZeroCounts<Feature> {
    pub fn of_features(histogram: &Histogram) -> Self {
        let executed = histogram.executed_features();
        let stated = histogram.features.stated().cloned();
        let unexecuted = |feature: &Feature| !executed.contains(feature);
        if !histogram.is_complete(Completeness::Features) {
            Self::These(stated.filter(unexecuted).collect())
        } else if histogram.tool.as_deref() == Some("sde") {
            let countable = xed::countable();
            Self::These(countable.iter().cloned().chain(stated).filter(unexecuted).collect())
        } else {
            Self::AllBut(executed.iter().cloned().collect())
        }
    }

    fn of_emitted(histogram: &Histogram) -> Self {
        let emitted = histogram.possibly_emitted_features();
        if histogram.is_complete(Completeness::Emitted) {
            return Self::AllBut(emitted.iter().cloned().collect());
        }
        let stated = histogram.emitted.iter().flat_map(|counts| counts.stated());
        Self::These(stated.filter(|feature| !emitted.contains(feature)).cloned().collect())
    }

    pub fn rules_out(&self, feature: &Feature) -> bool {
        self.contains(feature) && (feature.has_instructions() || matches!(self, Self::These(_)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NegativeEvidence {
    pub features: ZeroCounts<Feature>,
    pub mnemonics: ZeroCounts<String>,
    /// Whether the histogram lists every kernel that was entered.
    pub lists_all_kernels: bool,
    /// Whether it also lists every block that executed in them.
    pub lists_all_blocks: bool,
    /// The features that a JIT did not emit.
    pub emitted: ZeroCounts<Feature>,
}

impl NegativeEvidence {
    pub fn of(histogram: &Histogram) -> Self {
        let executed = histogram.executed_mnemonics();
        let mnemonics = if histogram.is_complete(Completeness::Mnemonics) {
            ZeroCounts::AllBut(executed)
        } else {
            let stated = histogram.mnemonics.keys().map(|name| name.to_lowercase());
            ZeroCounts::These(stated.filter(|name| !executed.contains(name)).collect())
        };
        Self {
            features: ZeroCounts::of_features(histogram),
            mnemonics,
            lists_all_kernels: histogram.is_complete(Completeness::Kernels),
            lists_all_blocks: histogram.lists_all_blocks(),
            emitted: ZeroCounts::of_emitted(histogram),
        }
    }

    /// Returns the evidence of a job that was cut short, which rules nothing out.
    pub fn for_unfinished_job() -> Self {
        Self {
            features: ZeroCounts::none(),
            mnemonics: ZeroCounts::none(),
            lists_all_kernels: false,
            lists_all_blocks: false,
            emitted: ZeroCounts::none(),
        }
    }

    /// Whether a feature did not execute in the watched code, or was not even in it.
    pub fn rules_out_in_jit(&self, feature: &Feature) -> bool {
        self.features.rules_out(feature) || self.emitted.rules_out(feature)
    }
}
