//! One report's evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use roaring::RoaringBitmap;

use crate::model::{BinaryName, BuildId, Contents, Histogram, Kernel, KernelList, Names, bitmap};

/// A report's kernel lists. The keys only tell them apart: they are the names that the release which
/// stored the report gave, and several may be one binary today.
pub type Lists = BTreeMap<BinaryName, (BuildId, Arc<KernelList>)>;

/// Groups lists by the binary that their kernels name, or an empty list by its key.
pub(super) fn by_binary(lists: &Lists) -> BTreeMap<BinaryName, Vec<(&BuildId, &KernelList)>> {
    let mut binaries = BTreeMap::<_, Vec<_>>::new();
    for (key, (build, list)) in lists {
        let binary = list.0.first().map_or_else(|| key.clone(), Kernel::binary_name);
        binaries.entry(binary).or_default().push((build, &**list));
    }
    binaries
}

/// One report's evidence. It is stored whole so that a rollup can be rebuilt when another report is
/// withdrawn.
#[derive(Debug, Default, PartialEq)]
pub struct RawEvidence {
    pub histograms: Vec<Histogram>,
    /// The tests that ran.
    pub ran: RoaringBitmap,
    /// The kernels that results say they ran.
    pub named: RoaringBitmap,
    pub lists: BTreeMap<BinaryName, BuildId>,
}

impl RawEvidence {
    /// Collects a report's evidence, and moves the histograms out of `contents`. `names` must hold
    /// all of its names.
    pub fn take(contents: &mut Contents, lists: &Lists, names: &Names) -> Self {
        let ran = contents.results.iter().filter(|result| result.status.side().is_some());
        let mut id_of = names.finder();
        let ran = bitmap(ran.filter_map(|result| id_of(&result.test)));
        let checked = contents.results.iter().filter(|result| result.status.reached_checks());
        let details = checked.filter_map(|result| result.detail.as_ref());
        let named = details.flat_map(|detail| &detail.kernels);
        Self {
            ran,
            named: named.filter_map(|kernel| names.id(kernel)).collect(),
            histograms: std::mem::take(&mut contents.histograms),
            lists: lists.iter().map(|(binary, (id, _))| (binary.clone(), id.clone())).collect(),
        }
    }
}

/// Returns every test and kernel name in `contents`.
pub fn names_in(contents: &Contents) -> impl Iterator<Item = &str> {
    let details = contents.results.iter().filter_map(|result| result.detail.as_ref());
    let entered: BTreeSet<_> =
        contents.histograms.iter().flat_map(Histogram::entered).map(|(name, ..)| name).collect();
    (contents.results.iter().map(|result| &result.test))
        .chain(&contents.tests)
        .chain(contents.kernels.iter().map(|kernel| &kernel.name))
        .chain(details.flat_map(|detail| &detail.kernels))
        .map(String::as_str)
        .chain(entered)
        .chain(contents.histograms.iter().filter_map(Histogram::single_test))
}
