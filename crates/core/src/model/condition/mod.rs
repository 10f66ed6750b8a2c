//! The condition language that filters, explanations, known issues, tolerances and claims share.

mod syntax;

use std::cmp::Ordering;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Glob, Labels, Machine, Version};
use crate::isa::FeatureSet;

/// The properties of a report that a condition can test.
#[derive(Clone, Debug, Default)]
pub struct Dimensions {
    /// Labels, machine facts and built-ins.
    pub values: Labels,
    pub machine: Machine,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Condition {
    /// `key=value`
    Is(String, Glob),
    /// `key~word`
    ContainsWord(String, String),
    /// `key<version` and the like.
    Bound(String, Relation, Version),
    /// `has:feature`, where the name may be a level's.
    Has(String),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Below,
    AtMost,
    Above,
    AtLeast,
}

impl Relation {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Below => "<",
            Self::AtMost => "<=",
            Self::Above => ">",
            Self::AtLeast => ">=",
        }
    }

    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::Below => Self::AtLeast,
            Self::AtMost => Self::Above,
            Self::Above => Self::AtMost,
            Self::AtLeast => Self::Below,
        }
    }

    fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Below => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::Above => ordering.is_gt(),
            Self::AtLeast => ordering.is_ge(),
        }
    }
}

impl Condition {
    pub fn matches(&self, dimensions: &Dimensions) -> bool {
        self.evaluate(dimensions) == Some(true)
    }

    /// Evaluates the condition in three-valued logic, so that neither `has:x` nor `!has:x` holds
    /// where the features are unknown. A bound is likewise unknown where there is no version.
    fn evaluate(&self, dimensions: &Dimensions) -> Option<bool> {
        let value = |key: &str| dimensions.values.value(key);
        match self {
            Self::Is(key, glob) => Some(value(key).is_some_and(|value| glob.matches(value))),
            Self::ContainsWord(key, word) => Some(
                value(key).is_some_and(|value| format!("-{value}-").contains(&format!("-{word}-"))),
            ),
            Self::Bound(key, relation, limit) => {
                Some(relation.accepts(Version::new(value(key)?)?.compare(limit)))
            }
            Self::Has(name) => all_true(
                FeatureSet::named([name]).iter().map(|feature| dimensions.machine.has(feature)),
            ),
            Self::Not(inner) => inner.evaluate(dimensions).map(|truth| !truth),
            Self::All(terms) => all_true(terms.iter().map(|term| term.evaluate(dimensions))),
            Self::Any(terms) => {
                let negated =
                    terms.iter().map(|term| term.evaluate(dimensions).map(|truth| !truth));
                all_true(negated).map(|all_false| !all_false)
            }
        }
    }

    /// Returns the condition's atoms, each with its own negation.
    pub fn atoms(&self) -> Vec<&Self> {
        match self {
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::atoms).collect(),
            _ => vec![self],
        }
    }

    /// Returns the labels, facts and built-ins that the condition tests.
    pub fn keys(&self) -> Vec<&str> {
        match self {
            Self::Is(key, _) | Self::ContainsWord(key, _) | Self::Bound(key, ..) => vec![key],
            Self::Has(_) => Vec::new(),
            Self::Not(inner) => inner.keys(),
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::keys).collect(),
        }
    }

    /// Joins `terms` with `&&`. A single term is returned as it is.
    pub fn all(terms: Vec<Self>) -> Self {
        terms.into_iter().exactly_one().unwrap_or_else(|terms| Self::All(terms.collect()))
    }

    /// Joins two conditions with `&&`, without repeating a term.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let terms = [self, other].into_iter().flat_map(|condition| match condition {
            Self::All(terms) => terms,
            term => vec![term],
        });
        Self::all(terms.unique().collect())
    }

    pub fn any(terms: Vec<Self>) -> Self {
        terms.into_iter().exactly_one().unwrap_or_else(|terms| Self::Any(terms.collect()))
    }
}

/// Combines `truths` with a three-valued "and", in which `None` is unknown.
fn all_true(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(true);
    for truth in truths {
        match truth {
            Some(false) => return Some(false),
            None => result = None,
            Some(true) => {}
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str, features: Option<&str>) -> bool {
        let dimensions = Dimensions {
            values: [("suite", "clang-warp-d3d12"), ("cpu", "Sierra Forest"), ("libc", "2.9")]
                .into_iter()
                .collect(),
            machine: Machine {
                features: features.map(|names| FeatureSet::named([names]).closure()),
                ..Machine::default()
            },
        };
        text.parse::<Condition>().unwrap().matches(&dimensions)
    }

    #[test]
    fn atoms_match_values_words_and_features() {
        for text in
            ["suite~warp", "suite=clang-*", "cpu=\"Sierra Forest\"", "has:AVX_VNNI", "!os=linux"]
        {
            assert!(holds(text, Some("avxvnni")), "{text}");
        }
        for text in ["suite~war", "suite=clang", "has:avx512f", "has:x86-64-v3", "os=*"] {
            assert!(!holds(text, Some("avxvnni")), "{text}");
        }
    }

    #[test]
    fn and_binds_tighter_than_or() {
        assert!(holds("suite~warp || suite~vk && suite~mtl", None));
        assert!(!holds("(suite~warp || suite~vk) && suite~mtl", None));
    }

    #[test]
    fn unknown_features_satisfy_neither_an_atom_nor_its_negation() {
        assert!(!holds("has:avx2", None));
        assert!(!holds("!has:avx2", None));
        assert!(!holds("!(has:avx2 && suite~warp)", None));
        assert!(holds("has:avx2 || suite~warp", None));
    }

    #[test]
    fn bounds_compare_versions() {
        for text in ["libc<2.31", "libc<=2.9.0", "libc>=2.9", "libc > 2.8", "!libc>2.9"] {
            assert!(holds(text, None), "{text}");
        }
        for text in ["libc<2.9", "libc>2.9", "libc>=2.10", "libc<=2.8"] {
            assert!(!holds(text, None), "{text}");
        }
    }

    #[test]
    fn what_is_no_version_satisfies_neither_a_bound_nor_its_negation() {
        for text in ["driver<5", "!driver<5", "suite>=0", "!suite>=0"] {
            assert!(!holds(text, None), "{text}");
        }
    }
}
