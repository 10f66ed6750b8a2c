use std::collections::{BTreeMap, BTreeSet};
use std::convert::identity;

use itertools::Itertools;
use serde::{Deserialize, Serialize, Serializer};

use super::{BlockHits, Glob, MethodFeatures, string_enum};
use crate::isa::{Feature, FeatureSet};

/// Evidence of what executed in one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    pub tool: Option<String>,
    /// The binary that was watched. If absent, the whole job was.
    pub binary: Option<Glob>,
    /// The tests that were watched. If absent, the whole job was.
    pub tests: Option<Glob>,
    /// The binaries that the process loaded, where the tool lists them.
    pub images: Vec<String>,
    /// The number of instructions executed.
    pub total: Option<u64>,
    pub features: FeatureCounts,
    pub mnemonics: BTreeMap<String, u64>,
    /// Each kernel that was entered, with the features that executed in it.
    pub kernels: BTreeMap<String, FeatureCounts>,
    /// Details of the entries of `kernels`, from a tool that counts by function.
    pub functions: BTreeMap<String, Function>,
    /// The blocks that executed in each entry of `kernels`. Absent if blocks were not measured.
    pub blocks: Option<BTreeMap<String, BlockHits>>,
    /// What a JIT compiled, whether or not it ran. Absent if the histogram watched no JIT.
    pub emitted: Option<FeatureCounts>,
    /// The methods behind `emitted`.
    pub methods: BTreeMap<String, MethodFeatures>,
    /// The features of methods that a filter left out, and that may have inlined those that it kept.
    pub maybe_inlined: FeatureSet,
    pub complete: BTreeSet<Completeness>,
}

string_enum! {
    /// A map of a histogram that lists everything that ran.
    pub enum Completeness as "map" {
        Features = "features",
        Mnemonics = "mnemonics",
        Kernels = "kernels",
        /// It lists everything that a JIT compiled.
        Emitted = "emitted",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    pub images: BTreeSet<String>,
    pub total: u64,
    /// The number of calls. Zero means that the counts belong to unnamed code near this symbol.
    pub calls: Option<u64>,
}

/// Instruction counts by feature. Two spellings of one feature add up.
///
/// It is a sorted list, because there is one for each entered kernel, and most are short.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, u64>")]
pub struct FeatureCounts(Vec<(Feature, u64)>);

impl FeatureCounts {
    pub fn add(&mut self, feature: Feature, count: u64) {
        let total = self.entry(feature);
        *total = total.saturating_add(count);
    }

    /// Returns a feature's count, which starts at zero.
    pub fn entry(&mut self, feature: Feature) -> &mut u64 {
        let place = self.0.binary_search_by(|(other, _)| other.cmp(&feature));
        let index = place.inspect_err(|index| self.0.insert(*index, (feature, 0)));
        &mut self.0[index.unwrap_or_else(identity)].1
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Feature, u64)> + Clone {
        self.0.iter().map(|(feature, count)| (feature, *count))
    }

    /// Returns the features that have a count, even of zero.
    pub fn stated(&self) -> impl Iterator<Item = &Feature> + Clone {
        self.iter().map(|(feature, _)| feature)
    }

    pub fn executed(&self) -> FeatureSet {
        self.iter().filter(|(_, count)| *count > 0).map(|(feature, _)| feature.clone()).collect()
    }
}

impl FromIterator<(Feature, u64)> for FeatureCounts {
    fn from_iter<I: IntoIterator<Item = (Feature, u64)>>(counts: I) -> Self {
        let sorted = counts.into_iter().sorted_unstable();
        let mut sums = Self(Vec::with_capacity(sorted.len()));
        sorted.for_each(|(feature, count)| sums.add(feature, count));
        sums
    }
}

impl From<BTreeMap<String, u64>> for FeatureCounts {
    fn from(by_name: BTreeMap<String, u64>) -> Self {
        by_name.into_iter().map(|(name, count)| (Feature::named(&name), count)).collect()
    }
}

impl Serialize for FeatureCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Histogram {
    pub fn is_complete(&self, map: Completeness) -> bool {
        self.complete.contains(&map)
    }

    /// Whether the histogram lists every block that executed in any kernel.
    pub fn lists_all_blocks(&self) -> bool {
        let has_all =
            |blocks: &BTreeMap<_, _>| self.kernels.keys().all(|name| blocks.contains_key(name));
        self.is_complete(Completeness::Kernels) && self.blocks.as_ref().is_some_and(has_all)
    }

    /// Returns the tests that were watched, unless that is all of them.
    pub fn test_filter(&self) -> Option<&Glob> {
        self.tests.as_ref().filter(|tests| tests.as_str() != "*")
    }

    /// Returns the test that was watched, if there is exactly one.
    pub fn single_test(&self) -> Option<&str> {
        self.tests.as_ref().filter(|tests| tests.is_literal()).map(Glob::as_str)
    }

    /// Returns every feature with a count above zero, for the process or in a kernel.
    pub fn executed_features(&self) -> FeatureSet {
        let counts = self.kernels.values().chain([&self.features]).flat_map(FeatureCounts::iter);
        // Few are distinct, and `collect` would sort them all first.
        let mut executed = BTreeSet::new();
        executed.extend(counts.filter(|(_, count)| *count > 0).map(|(feature, _)| feature));
        executed.into_iter().cloned().collect()
    }

    pub fn emitted_features(&self) -> FeatureSet {
        self.emitted.as_ref().map(FeatureCounts::executed).unwrap_or_default()
    }

    /// Returns the features that the watched methods have, or may have where they were inlined.
    pub fn possibly_emitted_features(&self) -> FeatureSet {
        self.emitted_features().iter().chain(&self.maybe_inlined).cloned().collect()
    }

    /// Returns every mnemonic with a count above zero, in lower case.
    pub fn executed_mnemonics(&self) -> BTreeSet<String> {
        self.mnemonics
            .iter()
            .filter(|(_, count)| **count > 0)
            .map(|(name, _)| name.to_lowercase())
            .collect()
    }

    /// Returns the kernels that were entered, under each name that a declaration may give them.
    pub fn entered(&self) -> impl Iterator<Item = (&str, &FeatureCounts, Option<&Function>)> {
        self.kernels.iter().flat_map(|(name, counts)| {
            let function = self.functions.get(name);
            let was_called = function.is_none_or(|function| function.calls != Some(0));
            let bare = function.and_then(|_| without_signature(name));
            let names = [Some(name.as_str()), bare].into_iter().flatten();
            names.filter(move |_| was_called).map(move |name| (name, counts, function))
        })
    }
}

/// Extracts the bare name from a demangled symbol: `ns::gemm<8>` from `void ns::gemm<8>(float*)
/// (.constprop.0)`.
fn without_signature(symbol: &str) -> Option<&str> {
    const ANONYMOUS: &str = "(anonymous namespace)";
    let (mut depth, mut start, mut skip_to) = (0_usize, 0, 0);
    for (offset, character) in symbol.char_indices() {
        match character {
            _ if offset < skip_to => {}
            '(' if symbol[offset..].starts_with(ANONYMOUS) => skip_to = offset + ANONYMOUS.len(),
            '(' if depth == 0 => {
                return Some(&symbol[start..offset]).filter(|name| !name.is_empty());
            }
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 => start = offset + 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_demangled_symbol_is_known_by_its_bare_name_too() {
        assert_eq!(
            without_signature("void ns::gemm<int, 8>(float*) (.part.0)"),
            Some("ns::gemm<int, 8>")
        );
        assert_eq!(
            without_signature("(anonymous namespace)::dot(int)"),
            Some("(anonymous namespace)::dot")
        );
        assert_eq!(without_signature("sgemm_kernel"), None);
    }
}
