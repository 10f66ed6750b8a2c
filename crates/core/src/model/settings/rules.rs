//! The settings' rules about tests, kernels and leaks.

use std::fmt;

use jiff::civil::Date;
use serde::Deserialize;

use crate::isa::{Arch, Feature, FeatureSet};
use crate::model::{BinaryGlob, BinaryName, Condition, Glob, Kernel, Leak, string_enum};

/// How far the values of passing tests may differ before they diverge.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    /// The tests that it applies to. If absent, it applies to all.
    pub tests: Option<Glob>,
    /// Limits the tolerance to pairs of groups in which all attempts of one group match.
    pub when: Option<Condition>,
    pub ulp: Option<u64>,
    pub abs: Option<Bound>,
    pub rel: Option<Bound>,
    pub nan: Option<Any>,
    pub zero: Option<Any>,
    pub subnormal: Option<Flush>,
}

string_enum! {
    pub enum Any as "value" {
        Any = "any",
    }
}

string_enum! {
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

/// A claim that certain tests run certain code. A pass that provably did not run it is vacuous.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "ClaimTable")]
pub struct Claim {
    pub tests: Glob,
    pub when: Option<Condition>,
    pub claimed: Claimed,
}

#[derive(Clone, Debug)]
pub enum Claimed {
    /// At least one of the kernels that the glob matches.
    Kernels(Glob),
    /// A feature or a level, as it was spelt.
    Feature(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClaimTable {
    tests: Option<Glob>,
    when: Option<Condition>,
    kernels: Option<Glob>,
    feature: Option<String>,
}

impl TryFrom<ClaimTable> for Claim {
    type Error = String;

    fn try_from(table: ClaimTable) -> Result<Self, String> {
        let claimed = match (table.kernels, table.feature) {
            (Some(kernels), None) => Claimed::Kernels(kernels),
            (None, Some(name)) => {
                let features = FeatureSet::named([&name]);
                if features.is_empty() || !features.iter().all(Feature::is_known) {
                    return Err(format!("the claim's feature `{name}` is not one that is known"));
                }
                Claimed::Feature(name)
            }
            _ => return Err("a claim needs either `kernels` or `feature`".to_owned()),
        };
        Ok(Self { tests: table.tests.unwrap_or_else(|| Glob::new("*")), when: table.when, claimed })
    }
}

/// Corrects what a scan or a declaration says of the kernels that `name`, `binary` and `arch`
/// match.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "KernelTable")]
pub struct KernelRule {
    name: Glob,
    binary: Option<BinaryGlob>,
    arch: Option<Arch>,
    requires: Option<FeatureSet>,
    ignore: bool,
    waiver: Option<Waiver>,
    must_run: Option<MustRun>,
}

/// The parts of a new or changed kernel that must have run for a change to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MustRun {
    Nothing,
    /// Every block with vector work.
    Vector,
    /// Those, and some of every line. Without lines, every block.
    All,
}

/// Keeps a kernel or a leak from blocking a change, up to and including a day in UTC.
#[derive(Clone, Debug)]
pub struct Waiver {
    pub reason: String,
    pub until: Date,
}

impl Waiver {
    const INCOMPLETE: &str = "a waiver needs both a reason in `waive` and a date in `until`";

    fn read(
        reason: Option<String>,
        until: Option<toml::Value>,
    ) -> Result<Option<Self>, &'static str> {
        match (reason.filter(|reason| !reason.trim().is_empty()), until) {
            (None, None) => Ok(None),
            (Some(reason), Some(until)) => {
                let until = until.as_str().map_or_else(|| until.to_string(), str::to_owned);
                let until =
                    until.parse().map_err(|_| "`until` must be a date such as 2027-06-01")?;
                Ok(Some(Self { reason, until }))
            }
            _ => Err(Self::INCOMPLETE),
        }
    }

    /// Writes the `[[kernel]]` table that gives this waiver to `kernel`, and not to its namesakes.
    pub fn rule_for(&self, kernel: &Kernel) -> String {
        let binary = Some(kernel.binary_name()).filter(|binary| !binary.is_unspecified());
        let keys = [
            ("name", Some(kernel.name.clone())),
            ("binary", binary.map(|binary| binary.to_string())),
            ("arch", kernel.arch.as_ref().map(|arch| arch.name().to_owned())),
            ("waive", Some(self.reason.clone())),
        ];
        let line = |(key, value): (&str, Option<String>)| {
            Some(format!("{key} = {}\n", toml::Value::String(value?)))
        };
        let lines: String = keys.into_iter().filter_map(line).collect();
        format!("[[kernel]]\n{lines}until = {}\n", self.until)
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "waived until {}: {}", self.until, self.reason)
    }
}

fn binary_glob(binary: Option<&str>) -> Result<Option<BinaryGlob>, &'static str> {
    if binary.is_some_and(|binary| BinaryName::of(binary).is_unspecified()) {
        return Err("`binary` must be a file's name or a glob; leave it out to mean any");
    }
    Ok(binary.map(BinaryGlob::of))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KernelTable {
    name: Glob,
    binary: Option<String>,
    arch: Option<Arch>,
    requires: Option<FeatureSet>,
    #[serde(default)]
    ignore: bool,
    must_run: Option<MustRun>,
    waive: Option<String>,
    until: Option<toml::Value>,
}

impl TryFrom<KernelTable> for KernelRule {
    type Error = &'static str;

    fn try_from(table: KernelTable) -> Result<Self, Self::Error> {
        let waiver = Waiver::read(table.waive, table.until)?;
        let KernelTable { name, binary, arch, requires, ignore, must_run, .. } = table;
        if arch
            .as_ref()
            .is_some_and(|arch| arch.name().is_empty() || arch.name().contains(['*', '?']))
        {
            return Err("`arch` must be one arch, such as aarch64; leave it out to mean any");
        }
        let binary = binary_glob(binary.as_deref())?;
        Ok(Self { name, binary, arch, requires, ignore, waiver, must_run })
    }
}

impl KernelRule {
    /// Returns the corrected kernel, or `None` if it is to be ignored.
    pub fn apply(&self, kernel: Kernel) -> Option<Kernel> {
        if !self.matches(&kernel) {
            return Some(kernel);
        }
        (!self.ignore)
            .then(|| Kernel { requires: self.requires.clone().or(kernel.requires), ..kernel })
    }

    pub fn waiver_of(&self, kernel: &Kernel) -> Option<&Waiver> {
        self.waiver.as_ref().filter(|_| self.matches(kernel))
    }

    pub fn must_run(&self, kernel: &Kernel) -> Option<MustRun> {
        self.must_run.filter(|_| self.matches(kernel))
    }

    pub fn ignores(&self, kernel: &Kernel) -> bool {
        self.ignore && self.matches(kernel)
    }

    fn matches(&self, kernel: &Kernel) -> bool {
        let is_in =
            |binary: &BinaryGlob| binary.matches(&kernel.binary_name(), kernel.binary.as_deref());
        self.name.matches(&kernel.name)
            && (self.arch.is_none() || self.arch == kernel.arch)
            && self.binary.as_ref().is_none_or(is_in)
    }
}

/// Waives the leaks that `function`, `binary` and `feature` match.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "LeakTable")]
pub struct LeakRule {
    function: Glob,
    binary: Option<BinaryGlob>,
    feature: Option<Feature>,
    waiver: Waiver,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LeakTable {
    function: Glob,
    binary: Option<String>,
    feature: Option<String>,
    waive: Option<String>,
    until: Option<toml::Value>,
}

impl TryFrom<LeakTable> for LeakRule {
    type Error = &'static str;

    fn try_from(table: LeakTable) -> Result<Self, Self::Error> {
        let waiver = Waiver::read(table.waive, table.until)?.ok_or(Waiver::INCOMPLETE)?;
        let feature = table.feature.as_deref().map(Feature::named);
        if feature.as_ref().is_some_and(|feature| !feature.is_known()) {
            return Err(
                "`feature` must be one known feature, such as avx2; leave it out to mean any",
            );
        }
        let binary = binary_glob(table.binary.as_deref())?;
        Ok(Self { function: table.function, binary, feature, waiver })
    }
}

impl LeakRule {
    /// `binary` is the name of the leak's binary.
    pub fn waiver_of(&self, leak: &Leak, binary: &BinaryName) -> Option<&Waiver> {
        let matches = self.feature.as_ref().is_none_or(|feature| *feature == leak.feature)
            && self.binary.as_ref().is_none_or(|glob| glob.matches(binary, Some(&leak.binary)))
            && self.function.matches(&leak.function);
        matches.then_some(&self.waiver)
    }
}
