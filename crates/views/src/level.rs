//! The columns of the map of kernels.

use std::convert::Infallible;
use std::str::FromStr;
use std::sync::LazyLock;

use isacov_core::coverage::KernelCoverage;
use isacov_core::isa::{Feature, FeatureSet};

const PLAIN: &str = "plain";
const X86_LEVELS: [&str; 4] = ["x86-64-v1", "x86-64-v2", "x86-64-v3", "x86-64-v4"];

static X86_FEATURES: LazyLock<[FeatureSet; 4]> =
    LazyLock::new(|| X86_LEVELS.map(|level| FeatureSet::named([level])));

/// The lowest psABI level that has a kernel's headline feature, or else that feature itself.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// The kernel needs no extension.
    Plain,
    X86(&'static str),
    Extension(Feature),
}

impl Level {
    pub fn of(kernel: &KernelCoverage) -> Self {
        let Some(feature) = &kernel.headline else { return Self::Plain };
        match X86_FEATURES.iter().position(|features| features.contains(feature)) {
            Some(index) => Self::X86(X86_LEVELS[index]),
            None => Self::Extension(feature.clone()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Plain => PLAIN,
            Self::X86(name) => name,
            Self::Extension(feature) => feature.name(),
        }
    }

    pub fn title(&self) -> &str {
        match self {
            Self::Plain => "no ISA extension",
            Self::X86(name) => name,
            Self::Extension(feature) => feature.title(),
        }
    }
}

impl FromStr for Level {
    type Err = Infallible;

    fn from_str(name: &str) -> Result<Self, Infallible> {
        Ok(match X86_LEVELS.into_iter().find(|level| *level == name) {
            Some(level) => Self::X86(level),
            None if name == PLAIN => Self::Plain,
            None => Self::Extension(Feature::named(name)),
        })
    }
}
