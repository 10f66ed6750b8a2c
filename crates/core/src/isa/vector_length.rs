//! The lengths of AArch64's scalable vectors, which Linux lets a process choose.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Feature, FeatureSet, STREAMING_VECTOR_BITS, VECTOR_BITS};

/// An extension with a vector length of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalable {
    Sve,
    Sme,
}

impl Scalable {
    pub const ALL: [Self; 2] = [Self::Sve, Self::Sme];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sve => "sve",
            Self::Sme => "sme",
        }
    }

    pub fn feature(self) -> Feature {
        Feature::named(self.name())
    }

    /// Returns the fact that holds the length.
    pub fn fact(self) -> &'static str {
        match self {
            Self::Sve => VECTOR_BITS,
            Self::Sme => STREAMING_VECTOR_BITS,
        }
    }

    /// Returns the flag that sets the length, without its dashes.
    pub fn flag(self) -> String {
        self.fact().replace('_', "-")
    }
}

/// Lengths in bits.
pub type VectorLengths = BTreeMap<Scalable, u32>;

/// The lengths that a machine offers for each extension that it has, shortest first.
#[derive(Clone, Debug, Default)]
pub struct OfferedLengths(pub BTreeMap<Scalable, Vec<u32>>);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LengthError {
    #[error(
        "this machine has no {}; under qemu-aarch64, `-cpu max,{}{}=on` sets the length",
        .0.feature().title(), .0.name(), .1
    )]
    NoExtension(Scalable, u32),
    #[error(
        "this machine has no {} vectors of {} bits, only of {}",
        .0.feature().title(), .1, .2.iter().join(", ")
    )]
    NotOffered(Scalable, u32, Vec<u32>),
    #[error("{} is hidden, so its vectors can have no length", .0.feature().title())]
    Hidden(Scalable),
}

impl OfferedLengths {
    /// Fails unless a run with `features` can have the `wanted` lengths.
    pub fn check(&self, wanted: &VectorLengths, features: &FeatureSet) -> Result<(), LengthError> {
        wanted.iter().try_for_each(|(&kind, &bits)| match self.0.get(&kind) {
            None => Err(LengthError::NoExtension(kind, bits)),
            Some(all) if !all.contains(&bits) => {
                Err(LengthError::NotOffered(kind, bits, all.clone()))
            }
            Some(_) if !features.contains(&kind.feature()) => Err(LengthError::Hidden(kind)),
            Some(_) => Ok(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_that_cannot_be_had_says_why() {
        let offered = OfferedLengths([(Scalable::Sve, vec![128, 256])].into());
        let check = |kind, bits, features| {
            let outcome = offered.check(&[(kind, bits)].into(), &FeatureSet::named([features]));
            outcome.map_or_else(|error| error.to_string(), |()| "fine".to_owned())
        };
        assert_eq!(check(Scalable::Sve, 128, "sve"), "fine");
        assert!(check(Scalable::Sve, 384, "sve").ends_with("of 384 bits, only of 128, 256"));
        assert!(check(Scalable::Sve, 128, "neon").starts_with("SVE is hidden"));
        assert!(check(Scalable::Sme, 512, "sve").contains("-cpu max,sme512=on"));
    }
}
