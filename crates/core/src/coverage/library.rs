//! Which library a kernel belongs to, and what its name tells of its dispatch.

use std::collections::HashMap;

use itertools::Itertools;

use super::InventoryEntry;
use crate::isa::{Arch, Feature, FeatureSet, Library, Setting, VariantName};
use crate::model::{BinaryName, Kernel};

/// How the dispatcher comes to pick a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dispatch {
    pub library: Option<&'static Library>,
    /// The value that picks the kernel, if its library picks kernels by name.
    pub variant: Option<&'static Setting>,
    /// The features that the dispatcher likely checks. A scan sees only those that the code uses,
    /// and the name may tell more. Advice follows this, but no verdict does.
    pub needs: FeatureSet,
}

pub struct Libraries(HashMap<BinaryName, &'static Library>);

impl Libraries {
    pub fn of(entries: &[InventoryEntry]) -> Self {
        let names =
            entries.iter().map(|entry| (&entry.id.binary, &*entry.id.name)).into_group_map();
        let recognised = names.into_iter().filter_map(|(binary, names)| {
            Some((binary.clone(), Library::of_binary(binary.as_str(), names.into_iter())?))
        });
        Self(recognised.collect())
    }

    pub fn dispatch(&self, entry: &InventoryEntry, parsed: &VariantName) -> Dispatch {
        let kernel = entry.kernel();
        let library = Library::of_kernel(&kernel.name).or(self.0.get(&entry.id.binary).copied());
        // The table has the switches' values for x86-64 only.
        let library =
            library.filter(|_| entry.id.arch.as_ref().is_none_or(|arch| *arch == Arch::X86_64));
        let name = kernel.location.caller.as_ref().unwrap_or(&kernel.name);
        let variant = library.and_then(|library| library.variant_of(name));

        let mut needs = kernel.required();
        match variant {
            Some(variant) => needs.extend(variant.needs.iter().cloned()),
            None if kernel.requires.is_none() => {
                needs.extend(named_features(kernel, parsed).iter().cloned())
            }
            None => {}
        }
        Dispatch { library, variant, needs }
    }
}

/// Returns the features that a kernel's name promises, as in `sad_avx2` or `sum.arch_x86_64_v3`.
fn named_features(kernel: &Kernel, parsed: &VariantName) -> FeatureSet {
    if kernel.name == parsed.family || kernel.is_unnamed() {
        return FeatureSet::default();
    }
    let features = parsed.features().unwrap_or_default();
    let is_of_arch =
        |feature: &Feature| feature.arch().is_none_or(|arch| Some(arch) == kernel.arch.as_ref());
    features.filter(is_of_arch)
}
