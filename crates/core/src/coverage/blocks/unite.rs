//! Unites the hits of all setups, and finds the setups whose hits are not all known.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{Build, BuildBlocks, DeclaredBlocks, KernelBlocks};
use crate::coverage::{Fleet, InventoryEntry, Setup};
use crate::model::{BlockSet, ContentHash, NameId, ReportRef};

/// What [`unite`] needs to know of a kernel's verdict.
pub(in crate::coverage) struct Judged<'a> {
    pub entry: &'a InventoryEntry,
    /// The setups that ran or entered it, or that may have.
    pub possible_on: &'a [usize],
    /// Whether today's code provably never ran.
    pub never_ran: bool,
}

/// What any setup has executed, by a kernel's name and fingerprint.
type Hits = HashMap<(NameId, ContentHash), BlockSet>;

/// Returns the blocks of each kernel that has a current table.
pub(in crate::coverage) fn unite<'a>(
    fleet: &Fleet,
    declared: &DeclaredBlocks,
    kernels: impl Iterator<Item = Judged<'a>>,
) -> Vec<Option<KernelBlocks>> {
    let builds = Build::all(fleet, declared);
    let mut hits = Hits::new();
    for (code, executed) in fleet.setups.iter().flat_map(|setup| setup.evidence.blocks.iter()) {
        hits.entry(code).or_default().add_all(executed);
    }
    // Whether a setup's traces are complete depends only on the binary.
    let mut traces = HashMap::new();
    let mut blocks_of = |kernel: Judged<'a>| {
        let InventoryEntry { id, .. } = kernel.entry;
        let builds = builds.get(&id.binary)?.get(&id.arch)?;
        let traces: &Vec<_> =
            traces.entry((&id.binary, &kernel.entry.kernel().binary)).or_insert_with(|| {
                fleet.setups.iter().map(|setup| complete_trace(kernel.entry, setup)).collect()
            });
        of_kernel(fleet, &kernel, builds, &hits, traces)
    };
    let mut united = kernels.map(|kernel| (kernel.entry, blocks_of(kernel))).collect_vec();
    for namesakes in united.chunk_by_mut(|(left, _), (right, _)| left.name == right.name) {
        share_lines(namesakes);
    }
    united.into_iter().map(|(_, blocks)| blocks).collect()
}

/// Adds to each kernel the builds of its source that ran in other binaries, so that their lines count.
fn share_lines(namesakes: &mut [(&InventoryEntry, Option<KernelBlocks>)]) {
    if namesakes.len() < 2 {
        return;
    }
    let source = |entry: &InventoryEntry| {
        let kernel = entry.kernel();
        (kernel.arch.clone(), kernel.required().headline(), kernel.location.file.clone())
    };
    let entered = namesakes.iter().flat_map(|(entry, blocks)| {
        let builds = blocks.iter().flat_map(KernelBlocks::entered_with_lines);
        builds.map(|build| (source(entry), build.clone()))
    });
    let entered =
        entered.unique_by(|(source, build)| (source.clone(), build.summary().fingerprint));
    let entered = entered.into_group_map();
    for (entry, blocks) in namesakes {
        let Some(blocks) = blocks.as_mut().filter(|it| it.entered_with_lines().next().is_some())
        else {
            continue;
        };
        let own = blocks.builds.iter().map(|build| build.summary().fingerprint).collect_vec();
        let others = entered.get(&source(entry)).into_iter().flatten();
        blocks.builds.extend(others.filter(|it| !own.contains(&it.summary().fingerprint)).cloned());
    }
}

/// Returns the oldest of the reports that together list all blocks of a binary, for all of a setup's tests.
fn complete_trace(entry: &InventoryEntry, setup: &Setup) -> Option<ReportRef> {
    setup.rules_out(
        |summary| summary.scope.covers(entry.kernel(), &entry.id.binary),
        |summary| summary.negative.lists_all_blocks,
    )
}

fn of_kernel(
    fleet: &Fleet,
    &Judged { entry, possible_on, never_ran }: &Judged,
    builds: &[Arc<Build>],
    hits: &Hits,
    complete_traces: &[Option<ReportRef>],
) -> Option<KernelBlocks> {
    let (mut builds, outdated) = current_builds(entry, builds);
    // A copy in another binary adds its hits, but only to a kernel that may have run itself.
    if !never_ran && !possible_on.is_empty() {
        for build in &mut builds {
            let code = (build.summary().name, build.summary().fingerprint);
            let mut executed = hits.get(&code).cloned().unwrap_or_default();
            executed.resize(build.total());
            build.executed = executed;
        }
    }
    builds.sort_by_key(|build| Reverse((build.executed.len() << 32) / build.total()));

    let is_measured = |index: &usize| {
        let target = fleet.setups[*index].target_index;
        let has_todays_code =
            |report| !entry.changed_since(target, report) && entry.was_in_build(target, report);
        complete_traces[*index].is_some_and(has_todays_code)
            && !outdated.iter().any(|build| target.is_some_and(|it| build.targets.contains(&it)))
    };
    let lacks_kernel = |target: usize| {
        entry.declared_on(target).is_none()
            && fleet.target_kernels[target].catalog.binaries.contains_key(&entry.id.binary)
    };
    let could_run = |index: &usize| {
        let setup = &fleet.setups[*index];
        !never_ran && setup.is_live && !setup.target_index.is_some_and(lacks_kernel)
    };
    let (measured, unmeasured): (Vec<_>, Vec<_>) =
        possible_on.iter().copied().filter(could_run).partition(is_measured);
    let is_traced = measured
        .iter()
        .any(|setup| builds.iter().any(|build| build.executed_on(&fleet.setups[*setup]).is_some()));
    (!builds.is_empty()).then_some(KernelBlocks { builds, unmeasured, never_ran, is_traced })
}

/// Returns one table for each fingerprint of today's code, and the builds that have other code, or
/// lines that cannot be compared with those. `builds` are sorted from the newest.
fn current_builds(
    entry: &InventoryEntry,
    builds: &[Arc<Build>],
) -> (Vec<BuildBlocks>, Vec<Arc<Build>>) {
    let tables = builds.iter().flat_map(|build| {
        let table = |position| BuildBlocks {
            build: build.clone(),
            position,
            executed: BlockSet::default(),
        };
        build.index.positions_of(entry.name).map(table)
    });
    let tables = tables.collect_vec();
    let is_unchanged = |table: &BuildBlocks| !entry.changed_since(None, table.build.report);
    let newest_with_lines = tables.iter().find(|table| table.has_lines() && is_unchanged(table));
    let newest_with_lines = newest_with_lines.map(|table| table.build.clone());
    let file = entry.kernel().location.file.as_deref().unwrap_or_default();
    let is_current = |table: &BuildBlocks| match &newest_with_lines {
        Some(newest) if table.has_lines() && !newest.has_same_source(&table.build, file) => false,
        _ => is_unchanged(table),
    };
    let (mut current, others): (Vec<_>, Vec<_>) = tables.into_iter().partition(is_current);
    current.sort_by_key(|table| {
        (table.summary().fingerprint, !table.has_lines(), !table.summary().has_disassembly)
    });
    current.dedup_by_key(|table| table.summary().fingerprint);
    let has_other_code = |other: &BuildBlocks| {
        current.iter().all(|table| table.summary().fingerprint != other.summary().fingerprint)
    };
    let outdated = others.into_iter().filter(has_other_code).map(|table| table.build).collect();
    (current, outdated)
}
