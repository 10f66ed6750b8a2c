//! The settings' rules about tests and kernels.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::isa::FeatureSet;
use crate::model::{Condition, Glob, Kernel, words};

/// How far the values of passing tests may differ before they diverge.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    /// Absent: all tests.
    pub tests: Option<Glob>,
    /// It covers a pair of groups if all attempts of one of them match.
    pub when: Option<Condition>,
    pub ulp: Option<u64>,
    pub abs: Option<Bound>,
    pub rel: Option<Bound>,
    pub nan: Option<Any>,
    pub zero: Option<Any>,
    pub subnormal: Option<Flush>,
}

words! {
    pub enum Any as "value" {
        Any = "any",
    }
}

words! {
    pub enum Flush as "value" {
        Flush = "flush",
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Bound(pub f64);

impl TryFrom<f64> for Bound {
    type Error = &'static str;

    fn try_from(bound: f64) -> Result<Self, Self::Error> {
        if bound.is_finite() && bound >= 0.0 {
            Ok(Self(bound))
        } else {
            Err("a tolerance must be zero or more")
        }
    }
}

/// Corrects what a scan or a declaration says of the kernels that `name` matches.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelRule {
    name: Glob,
    requires: Option<FeatureSet>,
    #[serde(default)]
    ignore: bool,
    pub(super) waive: Option<String>,
    pub(super) until: Option<IgnoredAny>,
}

impl KernelRule {
    /// The kernel as corrected; nothing, if it is to be ignored.
    pub fn apply(&self, kernel: Kernel) -> Option<Kernel> {
        if !self.name.matches(&kernel.name) {
            return Some(kernel);
        }
        (!self.ignore)
            .then(|| Kernel { requires: self.requires.clone().or(kernel.requires), ..kernel })
    }

    pub fn ignores(&self, name: &str) -> bool {
        self.ignore && self.name.matches(name)
    }
}
