use std::sync::LazyLock;
use std::{fmt, slice};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::level::{self, Level};
use super::{Arch, Feature};

/// Vector families, widest first within each arch.
static SIMD_FAMILIES: LazyLock<[(&str, Feature); 12]> = LazyLock::new(|| {
    [
        "avx512f", "avx2", "avx", "sse4.2", "sse4.1", "ssse3", "sse3", "sse2", "sve2", "sve",
        "neon", "v",
    ]
    .map(|name| (name, Feature::named(name)))
});

/// A set of features.
///
/// It is stored as a sorted list, because there are several sets per kernel and most are small.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct FeatureSet(Vec<Feature>);

impl FeatureSet {
    /// The features that these names, aliases and levels stand for.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::expand(names, |level| &level.features)
    }

    /// The features that switching off `names` removes. For a level, that is only what it adds.
    pub fn switched_off(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::expand(names, |level| &level.adds)
    }

    fn expand(
        names: impl IntoIterator<Item = impl AsRef<str>>,
        of_level: fn(&Level) -> &[Feature],
    ) -> Self {
        let mut set = Vec::new();
        for text in names {
            // Tools print lists with commas or spaces, and people paste them as one name.
            let is_separator = |c: char| c == ',' || c.is_whitespace();
            for name in text.as_ref().split(is_separator).filter(|name| !name.is_empty()) {
                match level::named(name) {
                    Some(level) => set.extend(of_level(level).iter().cloned()),
                    None => set.push(Feature::named(name)),
                }
            }
        }
        set.into_iter().collect()
    }

    /// The union of the features that each known arch guarantees.
    pub fn baseline() -> Self {
        Arch::KNOWN.iter().flat_map(|arch| Self::default().on(arch).0).collect()
    }

    /// The arch that most of these features belong to.
    pub fn arch(&self) -> Option<Arch> {
        let votes =
            |arch: &Arch| self.iter().filter(|feature| feature.arch() == Some(arch)).count();
        Arch::KNOWN.into_iter().filter(|arch| votes(arch) > 0).max_by_key(votes)
    }

    /// These features, and all that they imply.
    pub fn closure(&self) -> Self {
        let arch = self.arch();
        let (mut closed, mut pending) = (Vec::with_capacity(16), Vec::with_capacity(16));
        pending.extend(self);
        while let Some(feature) = pending.pop() {
            if let Err(place) = closed.binary_search(feature) {
                closed.insert(place, feature.clone());
                pending.extend(feature.directly_implies(arch.as_ref()));
            }
        }
        Self(closed)
    }

    /// All the features of a CPU of `arch` that lists this set, including implied ones.
    ///
    /// Names from another arch are dropped: `sme` in an AMD CPU's flags is memory encryption.
    pub fn on(&self, arch: &Arch) -> Self {
        let belongs = |feature: &Feature| {
            matches!(arch, Arch::Other(_)) || !feature.is_known() || feature.row(arch).is_some()
        };
        let mut listed = self.filter(belongs);
        listed.extend(arch.baseline().map(Feature::named));
        listed.closure()
    }

    /// Removes each feature that another one in the set implies.
    pub fn reduced(&self) -> Self {
        let arch = self.arch();
        let implied: Self = self
            .iter()
            .flat_map(|feature| feature.directly_implies(arch.as_ref()))
            .cloned()
            .collect();
        self.difference(&implied.closure())
    }

    /// Removes each feature that implies another one. Switching off the rest disables the whole set.
    pub fn roots(&self) -> Self {
        self.filter(|feature| {
            let single = Self::from(feature.clone());
            single.closure().difference(&single).is_disjoint(self)
        })
    }

    /// Removes the `disabled` features, and every feature that implies one of them.
    pub fn without(&self, disabled: &Self) -> Self {
        if disabled.is_empty() {
            return self.clone();
        }
        let arch = self.arch();
        self.filter(|feature| {
            let implied: Self = feature.directly_implies(arch.as_ref()).iter().cloned().collect();
            !disabled.contains(feature) && implied.closure().is_disjoint(disabled)
        })
    }

    /// The widest vector family among these features.
    pub fn simd(&self) -> Option<&'static str> {
        SIMD_FAMILIES.iter().find(|(_, feature)| self.contains(feature)).map(|(name, _)| *name)
    }

    /// The newest of these features, by which people would name the whole set.
    pub fn headline(&self) -> Option<Feature> {
        self.reduced().0.pop()
    }

    pub fn titles(&self) -> String {
        self.iter().map(Feature::title).join(", ")
    }

    pub fn filter(&self, keep: impl Fn(&Feature) -> bool) -> Self {
        Self(self.iter().filter(|feature| keep(feature)).cloned().collect())
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.filter(|feature| !other.contains(feature))
    }

    pub fn contains(&self, feature: &Feature) -> bool {
        self.0.binary_search(feature).is_ok()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|feature| other.contains(feature))
    }

    fn is_disjoint(&self, other: &Self) -> bool {
        !self.iter().any(|feature| other.contains(feature))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> slice::Iter<'_, Feature> {
        self.0.iter()
    }
}

impl From<Vec<String>> for FeatureSet {
    fn from(names: Vec<String>) -> Self {
        Self::named(names)
    }
}

impl From<Feature> for FeatureSet {
    fn from(feature: Feature) -> Self {
        Self([feature].into())
    }
}

impl FromIterator<Feature> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        let mut set = Self::default();
        set.extend(features);
        set
    }
}

impl Extend<Feature> for FeatureSet {
    fn extend<I: IntoIterator<Item = Feature>>(&mut self, features: I) {
        self.0.extend(features);
        self.0.sort();
        self.0.dedup();
    }
}

impl<'a> IntoIterator for &'a FeatureSet {
    type Item = &'a Feature;
    type IntoIter = slice::Iter<'a, Feature>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().format(", ").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(names: &str) -> FeatureSet {
        FeatureSet::named([names])
    }

    #[test]
    fn a_newer_feature_does_not_imply_every_older_one() {
        let closed = set("avx512vnni").closure();
        assert!(set("avx512f avx2 fma sse2").is_subset(&closed));
        assert!(!set("avxvnni").is_subset(&closed));
        assert!(!set("sve").is_subset(&set("sme2").closure()));
    }

    #[test]
    fn levels_stand_for_sets() {
        assert_eq!(set("X86_V4"), set("x86-64-v4"));
        assert_eq!(set("AVX3"), set("x86-64-v4"));
        assert!(set("popcnt bmi2 avx512vl").is_subset(&set("x86-64-v4")));
    }

    #[test]
    fn switching_a_level_off_removes_what_it_adds_and_all_that_imply_it() {
        let machine = set("AVX512_SPR avxvnni").closure();
        let left = machine.without(&FeatureSet::switched_off(["X86_V4"]));
        assert_eq!(left.simd(), Some("avx2"));
        assert!(set("x86-64-v3 avxvnni").is_subset(&left));
        assert!(!set("avx512fp16").is_subset(&left));
        assert_eq!(machine.without(&FeatureSet::switched_off(["X86_V3"])).simd(), Some("sse4.2"));
    }

    #[test]
    fn a_name_that_two_arches_share_follows_the_other_features() {
        let graviton = set("asimd aes sha512 sm3 sve");
        assert_eq!(graviton.arch(), Some(Arch::Aarch64));
        assert_eq!(graviton.closure(), set("neon aes sha512 sm3 sve"));
        assert_eq!(set("sme sse3").on(&Arch::X86_64), set("sse sse2 sse3"));
    }

    #[test]
    fn reducing_keeps_what_nothing_else_implies() {
        assert_eq!(set("avx2 fma avxneconvert sse2").reduced(), set("fma avxneconvert"));
        assert_eq!(set("avx2 fma avxneconvert").headline(), Some(Feature::named("avxneconvert")));
    }
}
