//! The kernels that one target has declared over time.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::raw::by_binary;
use super::rollup::merge_maps;
use super::{KernelHistory, Lists};
use crate::isa::Arch;
use crate::model::{BinaryName, BuildId, Header, KernelList, NameId, Names, ReportRef};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub binaries: BTreeMap<BinaryName, BinaryHistory>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BinaryHistory {
    pub newest: ReportRef,
    /// The builds that the newest run declared, in any of its shards.
    pub builds: BTreeMap<BuildId, ReportRef>,
    /// Every kernel that the binary ever had, sorted by name id. Rewound copies share this.
    pub kernels: Arc<BTreeMap<Option<Arch>, Vec<DeclaredKernel>>>,
    /// Each distinct history once, since thousands of kernels share a few.
    pub histories: Vec<KernelHistory>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclaredKernel {
    pub name: NameId,
    /// An index into [`BinaryHistory::histories`].
    pub history: u32,
    /// The hash of its newest fingerprint.
    fingerprint: Option<u64>,
}

impl Catalog {
    pub fn of(header: &Header, lists: &Lists, names: &Names) -> Self {
        let mut catalog = Self::of_lists_only(header, lists);
        for (binary, lists) in catalog.binaries.values_mut().zip(by_binary(lists).values()) {
            let list = match lists[..] {
                [(_, only)] => only,
                _ => &KernelList::of(lists.iter().flat_map(|(_, list)| list.0.clone())),
            };
            binary.histories = [false, true]
                .map(|has_fingerprint| KernelHistory::new(header.report_ref(), has_fingerprint))
                .into();
            let (by_arch, mut find_name) = (Arc::make_mut(&mut binary.kernels), names.finder());
            for kernel in &list.0 {
                let Some(name) = find_name(&kernel.name) else { continue };
                let fingerprint = kernel.fingerprint.as_ref().map(|text| xxh3_64(text.as_bytes()));
                let declared =
                    DeclaredKernel { name, history: fingerprint.is_some().into(), fingerprint };
                by_arch.entry(kernel.arch.clone()).or_default().push(declared);
            }
            for kernels in by_arch.values_mut() {
                kernels.sort_by_key(|kernel| kernel.name);
            }
        }
        catalog
    }

    /// Makes a catalog without kernels, which is all that [`Self::rewind_to`] needs.
    pub fn of_lists_only(header: &Header, lists: &Lists) -> Self {
        let newest = header.report_ref();
        let binaries = by_binary(lists).into_iter().map(|(binary, lists)| {
            let builds = lists.into_iter().map(|(build, _)| (build.clone(), newest)).collect();
            (
                binary,
                BinaryHistory { newest, builds, kernels: Arc::default(), histories: Vec::new() },
            )
        });
        Self { binaries: binaries.collect() }
    }

    /// Makes the builds of an earlier commit the current ones, and keeps the history.
    pub fn rewind_to(&mut self, earlier: Self) {
        merge_maps(&mut self.binaries, earlier.binaries, |binary, earlier| {
            binary.newest = earlier.newest;
            binary.builds = earlier.builds;
        });
    }

    pub fn merge(&mut self, other: Self) {
        merge_maps(&mut self.binaries, other.binaries, BinaryHistory::merge);
    }
}

impl BinaryHistory {
    /// Returns a function that gives the index of a kernel's history in `histories`. It needs no
    /// search while kernels are asked for in the order of their ids, which is the usual one.
    pub fn history_finder(&self) -> impl FnMut(NameId, &Option<Arch>) -> Option<usize> {
        let mut next = 0;
        move |name, arch| {
            let kernels = self.kernels.get(arch)?;
            let index = match kernels.get(next) {
                Some(kernel) if kernel.name == name => next,
                _ => kernels.binary_search_by_key(&name, |kernel| kernel.name).ok()?,
            };
            next = index + 1;
            Some(kernels[index].history as usize)
        }
    }

    fn merge(&mut self, other: Self) {
        match other.newest.position.compare(self.newest.position) {
            Ordering::Greater => self.builds = other.builds,
            Ordering::Equal => merge_maps(&mut self.builds, other.builds, |newest, report| {
                *newest = newest.newer(report)
            }),
            Ordering::Less => {}
        }
        self.newest = self.newest.newer(other.newest);

        let (own, mut added) =
            (Arc::make_mut(&mut self.kernels), Arc::unwrap_or_clone(other.kernels));
        for arch in added.keys() {
            own.entry(arch.clone()).or_default();
        }
        let mut merger = KernelMerger::new(&self.histories, &other.histories);
        for (arch, left) in own {
            let right = added.remove(arch).unwrap_or_default();
            let pairs =
                left.drain(..).merge_join_by(right, |left, right| left.name.cmp(&right.name));
            *left = pairs.map(|pair| merger.merge(pair)).collect();
        }
        self.histories = merger.merged;
    }
}

/// Merges the kernels of two catalogs, and each pair of their histories only once.
struct KernelMerger<'a> {
    left: &'a [KernelHistory],
    right: &'a [KernelHistory],
    merged: Vec<KernelHistory>,
    index_of: HashMap<KernelHistory, u32>,
    /// A cache of indices into `merged`. The key is the indices of the two histories, and whether
    /// the fingerprints are equal.
    cache: HashMap<(EitherOrBoth<u32>, bool), u32>,
}

impl<'a> KernelMerger<'a> {
    fn new(left: &'a [KernelHistory], right: &'a [KernelHistory]) -> Self {
        Self { left, right, merged: Vec::new(), index_of: HashMap::new(), cache: HashMap::new() }
    }

    fn merge(&mut self, kernels: EitherOrBoth<DeclaredKernel>) -> DeclaredKernel {
        let index = |kernel: &DeclaredKernel| kernel.history;
        let indices = kernels.as_ref().map_any(index, index);
        let histories =
            indices.map_any(|left| &self.left[left as usize], |right| &self.right[right as usize]);
        let is_same_code = kernels
            .as_ref()
            .both()
            .is_some_and(|(left, right)| left.fingerprint == right.fingerprint);
        let is_left_newer =
            histories.as_ref().both().is_some_and(|(left, right)| left.has_newer_code_than(right));

        let history = *self.cache.entry((indices, is_same_code)).or_insert_with(|| {
            let merged = match histories {
                EitherOrBoth::Both(left, right) => left.merge(right, is_same_code),
                EitherOrBoth::Left(only) | EitherOrBoth::Right(only) => only.clone(),
            };
            *self.index_of.entry(merged).or_insert_with_key(|merged| {
                self.merged.push(merged.clone());
                self.merged.len() as u32 - 1
            })
        });
        DeclaredKernel {
            history,
            ..kernels.reduce(|left, right| if is_left_newer { left } else { right })
        }
    }
}
