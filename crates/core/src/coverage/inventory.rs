//! The kernels that exist: each binary's newest list on each target.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;
use roaring::RoaringBitmap;

use super::Fleet;
use crate::isa::Arch;
use crate::model::evidence::{BinaryHistory, HistogramSummary, KernelHistory};
use crate::model::{
    BinaryName, BuildId, CommitId, Kernel, KernelId, KernelList, Layout, Location, NameId,
    Placement, Position, ReportRef, SourceUrl,
};

/// One kernel, with each target's declaration of it.
pub struct InventoryEntry {
    pub id: KernelId,
    /// The id under which evidence records the kernel's name.
    pub name: NameId,
    /// Whether another binary or arch has a kernel of this name.
    pub(super) has_namesake: bool,
    declarations: Vec<Declaration>,
    /// The index of the newest of `declarations`.
    newest: usize,
    /// The newest commit at which any target saw its code change.
    changed_at: Option<Position>,
    /// The newest declaration with its address, size and line, which the shared lists lack.
    placed: Option<Box<Kernel>>,
    /// Where the source of the newest declaration can be read.
    repository: Option<Arc<(SourceUrl, CommitId)>>,
}

/// One target's declaration of a kernel. There is one for each kernel on each target, so it is kept
/// small.
struct Declaration {
    source: Arc<Source>,
    target_index: u32,
    index_in_list: u32,
}

/// What the declarations from one list share when their kernels have the same history.
struct Source {
    build: BuildId,
    list: Arc<KernelList>,
    /// The shape of each kernel of `list`.
    shapes: Arc<[ShapeId]>,
    declared_in: ReportRef,
    first: Position,
    changed_at: Option<Position>,
}

/// Declarations of one shape differ in nothing that a finding depends on, but for their names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ShapeId(u32);

fn shape_of<'a>(binary: &'a BinaryName, kernel: &'a Kernel) -> impl Eq + Hash {
    let Kernel { binary: path, arch, requires, uses, secondary, witness, empty, .. } = kernel;
    (binary, path, arch, requires, uses, secondary, witness, empty)
}

/// One list's kernels. Many targets share a list, whose kernels are looked up only once.
struct ListIndex {
    /// Each kernel's name, its entry, and its index in the list. Sorted by name id, as catalogs are.
    kernels: Vec<(NameId, usize, u32)>,
    shapes: Arc<[ShapeId]>,
}

/// A kernel that was in a recent build, but is not in the newest.
pub struct Vanished {
    pub id: KernelId,
    pub last: ReportRef,
}

/// Lists the kernels of the fleet, sorted by id.
pub fn inventory(fleet: &Fleet) -> Vec<InventoryEntry> {
    let mut entries = Vec::<InventoryEntry>::new();
    let (mut entry_indices, mut shape_ids) = (HashMap::new(), HashMap::new());
    let mut list_indices = HashMap::new();
    for (target_index, binary, history) in current_lists(fleet) {
        for (build, declared_in) in &history.builds {
            let Some(list) = fleet.lists.get(build) else { continue };
            let index: &ListIndex = list_indices.entry((binary, build)).or_insert_with(|| {
                let mut find_name = fleet.names.finder();
                let kernels = (0..).zip(&list.0).filter_map(|(index_in_list, kernel)| {
                    let name = find_name(&kernel.name)?;
                    let entry =
                        entry_indices.entry((name, binary, &kernel.arch)).or_insert_with(|| {
                            let id = kernel_id(fleet, name, binary, &kernel.arch);
                            entries.push(InventoryEntry::new(id, name));
                            entries.len() - 1
                        });
                    Some((name, *entry, index_in_list))
                });
                let shapes = list.0.iter().map(|kernel| {
                    let next = ShapeId(shape_ids.len() as u32);
                    *shape_ids.entry(shape_of(binary, kernel)).or_insert(next)
                });
                ListIndex { kernels: kernels.sorted_unstable().collect(), shapes: shapes.collect() }
            });
            let source = |kernel: &KernelHistory| {
                Arc::new(Source {
                    build: build.clone(),
                    list: list.clone(),
                    shapes: index.shapes.clone(),
                    declared_in: *declared_in,
                    first: kernel.first,
                    // A change after the selected commit says nothing of this list.
                    changed_at: kernel.changed_at().filter(|changed_at| {
                        changed_at.compare_commits(declared_in.position).is_le()
                    }),
                })
            };
            let sources = history.histories.iter().map(source).collect_vec();
            let mut find_history = history.history_finder();
            for &(name, entry, index_in_list) in &index.kernels {
                let entry = &mut entries[entry];
                if let Some(source) = find_history(name, &entry.id.arch) {
                    entry.declare(Declaration {
                        source: sources[source].clone(),
                        target_index: target_index as u32,
                        index_in_list,
                    });
                }
            }
        }
    }

    let namesakes: HashSet<_> = entries.iter().map(|entry| entry.name).duplicates().collect();
    let finish = |entry: InventoryEntry| {
        let newest = entry.declarations.iter().position_max_by(|left, right| {
            left.source.declared_in.compare(&right.source.declared_in)
        })?;
        let changes =
            entry.declarations.iter().filter_map(|declaration| declaration.source.changed_at);
        let changed_at = changes.max_by(|left, right| left.compare_commits(*right));
        let has_namesake = namesakes.contains(&entry.name);
        Some(InventoryEntry { newest, changed_at, has_namesake, ..entry })
    };
    entries.into_iter().filter_map(finish).sorted_by(|left, right| left.id.cmp(&right.id)).collect()
}

fn kernel_id(fleet: &Fleet, name: NameId, binary: &BinaryName, arch: &Option<Arch>) -> KernelId {
    KernelId { name: fleet.names.shared(name), binary: binary.clone(), arch: arch.clone() }
}

pub(super) fn vanished(fleet: &Fleet, entries: &[InventoryEntry]) -> Vec<Vanished> {
    let mut present = BTreeMap::<_, RoaringBitmap>::new();
    for InventoryEntry { id, name, .. } in entries {
        present.entry((&id.binary, &id.arch)).or_default().insert(*name);
    }
    let mut vanished = BTreeMap::<KernelId, ReportRef>::new();
    for (_, binary, history) in current_lists(fleet) {
        for (arch, kernels) in history.kernels.iter() {
            let present = present.get(&(binary, arch));
            let absent = kernels
                .iter()
                .filter(|kernel| present.is_none_or(|names| !names.contains(kernel.name)));
            for kernel in absent {
                let id = kernel_id(fleet, kernel.name, binary, arch);
                let KernelHistory { first, last, .. } = history.histories[kernel.history as usize];
                if first.compare(history.newest.position).is_lt()
                    && !fleet.is_old(last)
                    && !fleet.ignores(&id)
                {
                    vanished
                        .entry(id)
                        .and_modify(|newest| *newest = newest.newer(last))
                        .or_insert(last);
                }
            }
        }
    }
    vanished.into_iter().map(|(id, last)| Vanished { id, last }).collect()
}

/// Returns the current kernel lists, as each target's index, a binary and its history. A list that
/// was declared once and long ago still counts, unless a live target has that binary too.
pub(super) fn current_lists(
    fleet: &Fleet,
) -> impl Iterator<Item = (usize, &BinaryName, &BinaryHistory)> {
    let live_targets = fleet.target_kernels.iter().filter(|target| fleet.is_live(&target.header));
    let live_binaries: HashSet<_> =
        live_targets.flat_map(|target| target.catalog.binaries.keys()).collect();
    let targets =
        fleet.target_kernels.iter().enumerate().filter(|(_, target)| !target.header.retired);
    targets
        .flat_map(|(index, target)| {
            target
                .catalog
                .binaries
                .iter()
                .map(move |(binary, history)| (index, target, binary, history))
        })
        .filter(move |(_, target, binary, _)| {
            fleet.is_live(&target.header) || !live_binaries.contains(binary)
        })
        .map(|(index, _, binary, history)| (index, binary, history))
}

impl InventoryEntry {
    fn new(id: KernelId, name: NameId) -> Self {
        Self {
            id,
            name,
            has_namesake: false,
            declarations: Vec::new(),
            newest: 0,
            changed_at: None,
            placed: None,
            repository: None,
        }
    }

    /// Adds a declaration. They must come in the order of their targets, and one is kept for each.
    fn declare(&mut self, new: Declaration) {
        match self.declarations.last_mut().filter(|last| last.target_index == new.target_index) {
            Some(last) if last.kernel().precedence() >= new.kernel().precedence() => {}
            Some(last) => *last = new,
            None => self.declarations.push(new),
        }
    }

    pub fn kernel(&self) -> &Kernel {
        self.placed.as_deref().unwrap_or_else(|| self.declarations[self.newest].kernel())
    }

    /// Adds what only the report of the newest declaration tells.
    pub(super) fn locate(
        &mut self,
        layout: &Layout,
        repository: Option<Arc<(SourceUrl, CommitId)>>,
    ) {
        let declaration = &self.declarations[self.newest];
        let placement = layout.find(&declaration.source.build, &self.id.arch, self.name);
        self.placed = placement.map(|Placement { address, size, line, .. }| {
            let kernel = declaration.kernel().clone();
            Box::new(Kernel {
                location: Location { address, size, line, ..kernel.location },
                ..kernel
            })
        });
        self.repository = repository;
    }

    /// Returns a link to the kernel's source, at the commit of its newest declaration.
    pub fn source_link(&self) -> Option<String> {
        let (url, commit) = self.repository.as_deref()?;
        url.link(commit, &self.kernel().location)
    }

    /// Returns the kernel as the target at `target_index` declares it, if it does.
    pub fn declared_on(&self, target_index: usize) -> Option<&Kernel> {
        self.declaration_on(Some(target_index)).map(Declaration::kernel)
    }

    pub fn declared_in(&self) -> ReportRef {
        self.declarations[self.newest].source.declared_in
    }

    /// Returns the kernel as a target's own build has it, or else its newest declaration. Compilers
    /// differ in the features that they use.
    pub(super) fn kernel_on(&self, target_index: Option<usize>) -> &Kernel {
        self.declaration_on(target_index).map_or(self.kernel(), Declaration::kernel)
    }

    /// Returns the shape of [`Self::kernel_on`].
    pub(super) fn shape_on(&self, target_index: Option<usize>) -> ShapeId {
        let Declaration { source, index_in_list, .. } =
            self.declaration_on(target_index).unwrap_or_else(|| &self.declarations[self.newest]);
        source.shapes[*index_in_list as usize]
    }

    fn declaration_on(&self, target_index: Option<usize>) -> Option<&Declaration> {
        let target_index = target_index? as u32;
        let at = |index| {
            self.declarations.get(index).filter(|it: &&Declaration| it.target_index == target_index)
        };
        // Most kernels are on every target, and need no search.
        at(target_index as usize)
            .or_else(|| at(self.declarations.partition_point(|it| it.target_index < target_index)))
    }

    /// Whether the build that a report tested contained this kernel. For a target that declares
    /// kernels, only its own declaration counts. Any other target is assumed to build what the rest
    /// declare.
    pub(crate) fn was_in_build(&self, target_index: Option<usize>, report: ReportRef) -> bool {
        let was_declared = |declaration: &Declaration| {
            declaration.source.first.compare_commits(report.position).is_le()
        };
        match target_index {
            Some(_) => self.declaration_on(target_index).is_some_and(was_declared),
            None => self.declarations.iter().any(was_declared),
        }
    }

    pub(super) fn was_in_build_of(
        &self,
        target_index: Option<usize>,
        summary: &HistogramSummary,
    ) -> bool {
        match summary.declared.get(&self.id.binary) {
            Some(declared) => declared.contains(self.name),
            None => self.was_in_build(target_index, summary.report_ref),
        }
    }

    /// Whether the kernel's code has changed since a report. A target's own build decides, unless it
    /// has not listed the kernel since another target saw a change.
    pub(super) fn changed_since(&self, target_index: Option<usize>, report: ReportRef) -> bool {
        let is_after = |change: Option<Position>, report: ReportRef| {
            change.is_some_and(|change| change.compare_commits(report.position).is_gt())
        };
        is_after(self.changed_at, report)
            && self.declaration_on(target_index).is_none_or(|Declaration { source, .. }| {
                is_after(source.changed_at, report) || is_after(self.changed_at, source.declared_in)
            })
    }
}

impl Declaration {
    fn kernel(&self) -> &Kernel {
        &self.source.list.0[self.index_in_list as usize]
    }
}
