//! The kernels that exist: each binary's newest list on each target.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::Fleet;
use crate::isa::Arch;
use crate::model::evidence::{Declared, Span, View};
use crate::model::{Kernel, KernelList, NameId, Position, Stamp};

/// One kernel, with each target's declaration of it.
pub struct Entry {
    pub name: NameId,
    /// The stem of its binary.
    pub binary: String,
    /// Another binary or arch has a kernel of this name.
    pub(super) has_namesake: bool,
    declarations: Vec<Declaration>,
    newest: usize,
}

struct Declaration {
    shelf: usize,
    list: Arc<KernelList>,
    index: usize,
    stamp: Stamp,
    first: Position,
    changed: Option<Position>,
}

/// A kernel that a recent build held, and that the newest does not.
pub struct Vanished {
    pub name: String,
    pub binary: String,
    pub last: Stamp,
}

type Key<'a> = (&'a str, &'a str, &'a Option<Arch>);

/// The kernels by name, binary and arch, and those that have vanished.
pub fn inventory(fleet: &Fleet) -> (Vec<Entry>, Vec<Vanished>) {
    let mut kernels = BTreeMap::<Key, (NameId, Vec<Declaration>)>::new();
    for (shelf, binary, declared) in current_lists(fleet) {
        for (id, stamp) in &declared.lists {
            let Some(list) = fleet.lists.get(id) else { continue };
            for (index, kernel) in list.0.iter().enumerate() {
                let Some(name) = fleet.names.id(&kernel.name) else { continue };
                let Some(&Span { first, changed, .. }) =
                    declared.spans.get(&(name, kernel.arch.clone()))
                else {
                    continue;
                };
                let declaration =
                    Declaration { shelf, list: list.clone(), index, stamp: *stamp, first, changed };
                kernels
                    .entry((&kernel.name, binary, &kernel.arch))
                    .or_insert((name, Vec::new()))
                    .1
                    .push(declaration);
            }
        }
    }

    let mut vanished = BTreeMap::<Key, Stamp>::new();
    for (_, binary, declared) in current_lists(fleet) {
        for ((name, arch), span) in &declared.spans {
            let key = (fleet.names.name(*name), binary, arch);
            let came_before = span.first.compare(declared.newest.position).is_lt();
            let is_ignored = || fleet.settings.kernel_rules.iter().any(|rule| rule.ignores(key.0));
            if came_before
                && !fleet.is_old(span.last)
                && !kernels.contains_key(&key)
                && !is_ignored()
            {
                vanished
                    .entry(key)
                    .and_modify(|last| *last = last.newer(span.last))
                    .or_insert(span.last);
            }
        }
    }

    let namesakes: HashSet<_> = kernels.values().map(|(name, _)| *name).duplicates().collect();
    let entries = kernels.into_iter().map(|((_, binary, _), (name, declarations))| {
        let newest = (0..declarations.len())
            .max_by(|a, b| declarations[*a].stamp.compare(&declarations[*b].stamp));
        Entry {
            name,
            binary: binary.to_owned(),
            has_namesake: namesakes.contains(&name),
            newest: newest.unwrap_or(0),
            declarations,
        }
    });
    let vanished = vanished.into_iter().map(|((name, binary, _), last)| Vanished {
        name: name.into(),
        binary: binary.into(),
        last,
    });
    (entries.collect(), vanished.collect())
}

/// A list that was declared once and long ago still counts, unless a live target has that binary too.
fn current_lists(fleet: &Fleet) -> impl Iterator<Item = (usize, &str, &Declared)> {
    let live = fleet.shelves.iter().filter(|shelf| fleet.is_live(&shelf.header));
    let live: HashSet<_> = live.flat_map(|shelf| shelf.catalog.binaries.keys()).collect();
    let shelves = fleet.shelves.iter().enumerate().filter(|(_, shelf)| !shelf.header.retired);
    shelves
        .flat_map(|(index, shelf)| {
            shelf.catalog.binaries.iter().map(move |list| (index, shelf, list))
        })
        .filter(move |(_, shelf, (binary, _))| {
            fleet.is_live(&shelf.header) || !live.contains(binary)
        })
        .map(|(index, _, (binary, declared))| (index, binary.as_str(), declared))
}

impl Entry {
    pub fn kernel(&self) -> &Kernel {
        self.declarations[self.newest].kernel()
    }

    /// The kernel as the target at `shelf` declares it, if it does.
    pub fn declared_on(&self, shelf: usize) -> Option<&Kernel> {
        self.own(Some(shelf)).map(Declaration::kernel)
    }

    pub fn declared_in(&self) -> Stamp {
        self.declarations[self.newest].stamp
    }

    /// The kernel as a target's own build has it: compilers differ in what they use.
    pub(super) fn kernel_on(&self, shelf: Option<usize>) -> &Kernel {
        self.own(shelf).map_or(self.kernel(), Declaration::kernel)
    }

    fn own(&self, shelf: Option<usize>) -> Option<&Declaration> {
        let index = self.declarations.partition_point(|it| Some(it.shelf) < shelf);
        self.declarations.get(index).filter(|it| Some(it.shelf) == shelf)
    }

    /// Whether the build behind a report held this kernel. A target that declares kernels itself is
    /// taken at its word; any other builds what the rest declare.
    pub(super) fn was_held(&self, shelf: Option<usize>, stamp: Stamp) -> bool {
        let held =
            |declaration: &Declaration| declaration.first.compare_commits(stamp.position).is_le();
        match shelf {
            Some(_) => self.own(shelf).is_some_and(held),
            None => self.declarations.iter().any(held),
        }
    }

    pub(super) fn was_held_in(&self, shelf: Option<usize>, view: &View) -> bool {
        match view.declared.get(&self.binary) {
            Some(declared) => declared.contains(self.name),
            None => self.was_held(shelf, view.stamp),
        }
    }

    /// Whether its code has changed since a report.
    pub(super) fn changed_since(&self, shelf: Option<usize>, stamp: Stamp) -> bool {
        let changed = |it: &Declaration| {
            it.changed.is_some_and(|at| at.compare_commits(stamp.position).is_gt())
        };
        self.own(shelf).map_or_else(|| self.declarations.iter().any(changed), changed)
    }
}

impl Declaration {
    fn kernel(&self) -> &Kernel {
        &self.list.0[self.index]
    }
}
