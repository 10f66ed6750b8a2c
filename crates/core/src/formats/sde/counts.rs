//! Adds up the rows of one section of a mix, by feature and by mnemonic.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::isa::{Feature, FeatureSet, xed};
use crate::model::FeatureCounts;

/// The features of each `*isa-set-` and `*isa-ext-` row, looked up once for a whole file.
#[derive(Default)]
pub struct FeatureCache(HashMap<String, Rc<FeatureSet>>);

impl FeatureCache {
    fn features(&mut self, row: &str, look_up: impl FnOnce() -> FeatureSet) -> Rc<FeatureSet> {
        match self.0.get(row) {
            Some(features) => features.clone(),
            None => self.0.entry(row.to_owned()).or_insert(Rc::new(look_up())).clone(),
        }
    }
}

#[derive(Default)]
pub struct Counts {
    pub total: u64,
    sets: Rows,
    /// Coarser than sets, but all that the oldest mixes have.
    extensions: Rows,
    /// APX forms of old instructions may keep their old set.
    apx: u64,
    opcodes: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Rows {
    sum: u64,
    rows: Vec<(Rc<FeatureSet>, u64)>,
    /// Whether a row names AVX or AMX instructions that the feature table does not know.
    has_unknown_vector_group: bool,
}

impl Rows {
    fn add(&mut self, name: &str, features: Rc<FeatureSet>, count: u64) {
        self.sum = self.sum.saturating_add(count);
        if !features.is_empty() {
            self.rows.push((features, count));
        } else if name.starts_with("AVX") || name.starts_with("AMX") {
            self.has_unknown_vector_group = true;
        }
    }

    fn merge(&mut self, other: Self) {
        self.sum = self.sum.saturating_add(other.sum);
        self.rows.extend(other.rows);
        self.has_unknown_vector_group |= other.has_unknown_vector_group;
    }
}

impl Counts {
    pub fn add(&mut self, row: &str, count: u64, cache: &mut FeatureCache) {
        if let Some(set) = row.strip_prefix("*isa-set-") {
            self.sets.add(set, cache.features(row, || xed::features_of_set(set)), count);
        } else if let Some(extension) = row.strip_prefix("*isa-ext-") {
            let features = cache.features(row, || xed::features_of_extension(extension));
            self.extensions.add(extension, features, count);
        } else if row == "*total" {
            self.total = self.total.saturating_add(count);
        } else if row == "*apx" || row == "*rex2_prefix" {
            self.apx = self.apx.max(count);
        } else if !row.starts_with('*') {
            let sum = self.opcodes.entry(mnemonic(row)).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.apx = self.apx.saturating_add(other.apx);
        self.sets.merge(other.sets);
        self.extensions.merge(other.extensions);
    }

    fn has_sets(&self) -> bool {
        self.sets.sum > 0
    }

    fn finest_rows(&self) -> &Rows {
        if self.has_sets() { &self.sets } else { &self.extensions }
    }

    /// The features that may or may not have run, because the mix only counts an extension that
    /// covers several. Empty if the mix has isa-sets.
    fn ambiguous(&self) -> FeatureSet {
        if self.has_sets() {
            return FeatureSet::default();
        }
        let shared = self.extensions.rows.iter().filter(|(features, _)| features.len() > 1);
        shared.flat_map(|(features, _)| features.iter().cloned()).collect()
    }

    /// Whether any AVX-512 or AMX instructions can be assigned to features. If not, the function would
    /// seem to have returned before it reached them.
    pub fn identifies_vector_features(&self) -> bool {
        let ambiguous = self.ambiguous();
        ["avx512f", "amx-tile"].iter().all(|name| !ambiguous.contains(&Feature::named(name)))
    }

    pub fn features(&self) -> FeatureCounts {
        let mut counts = FeatureCounts::default();
        for (features, count) in &self.finest_rows().rows {
            if self.has_sets() || features.len() == 1 {
                for feature in features.iter() {
                    counts.add(feature.clone(), *count);
                }
            }
        }
        if self.apx > 0 {
            let apx = counts.entry(Feature::named("apxf"));
            *apx = self.apx.max(*apx);
        }
        counts
    }

    /// Returns the counts of a whole process, and whether they are complete. If only some features
    /// are ambiguous, the others that did not run get an explicit zero.
    pub fn process_features(&self) -> (FeatureCounts, bool) {
        let mut counts = self.features();
        let rows = self.finest_rows();
        if self.total == 0 || rows.sum < self.total || rows.has_unknown_vector_group {
            return (counts, false);
        }
        let ambiguous = self.ambiguous();
        if !ambiguous.is_empty() {
            for feature in &xed::countable().difference(&ambiguous) {
                counts.add(feature.clone(), 0);
            }
        }
        (counts, ambiguous.is_empty())
    }

    pub fn mnemonics(&self) -> BTreeMap<String, u64> {
        self.opcodes.clone()
    }

    pub fn lists_all_mnemonics(&self) -> bool {
        self.total > 0
            && self.opcodes.values().fold(0_u64, |sum, n| sum.saturating_add(*n)) >= self.total
    }
}

/// The mnemonic in XED's name: `movsq` in `REP_MOVSQ`, or `vpxor` in `VPXOR_XMMdq_XMMdq_XMMdq`.
fn mnemonic(opcode: &str) -> String {
    let mut words = opcode.split('_').filter(|word| !["REP", "REPE", "REPNE"].contains(word));
    words.next().unwrap_or(opcode).to_lowercase()
}
