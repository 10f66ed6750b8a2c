//! Copies of one kernel in several binaries, as Cargo and Go link it into each test program.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::{Fleet, KernelCoverage, Verdict};

/// Pairs each kernel that is less proven than one of its copies with the best proven of them.
/// `kernels` must be sorted by name.
pub(super) fn proven_copies(fleet: &Fleet, kernels: &[KernelCoverage]) -> Vec<(usize, usize)> {
    let (mut pairs, mut start) = (Vec::new(), 0);
    for namesakes in kernels.chunk_by(|left, right| left.id().name == right.id().name) {
        if namesakes.len() > 1 {
            let found = among_namesakes(fleet, namesakes).into_iter();
            pairs.extend(found.map(|(index, copy)| (start + index, start + copy)));
        }
        start += namesakes.len();
    }
    pairs
}

fn among_namesakes(fleet: &Fleet, kernels: &[KernelCoverage]) -> Vec<(usize, usize)> {
    // Compilers differ, so fingerprints are compared on the target on which the proven kernel ran.
    let code = |index: usize, target: Option<usize>| {
        let kernel = &kernels[index];
        Some((target, &kernel.id().arch, kernel.entry.kernel_on(target).fingerprint.as_ref()?))
    };
    let rank = |index: usize| (kernels[index].today().verdict, Reverse(index));

    let mut best_by_code = HashMap::new();
    for index in (0..kernels.len()).filter(|index| rank(*index).0 >= Verdict::Emulated) {
        let targets = kernels[index].details.setups.iter().map(|it| fleet.setups[*it].target_index);
        for code in targets.filter_map(|target| code(index, target)) {
            let best = best_by_code.entry(code).or_insert(rank(index));
            *best = rank(index).max(*best);
        }
    }
    let targets: BTreeSet<_> = best_by_code.keys().map(|(target, ..)| *target).collect();
    let better_copy = |index: usize| {
        let copies = targets.iter().filter_map(|target| best_by_code.get(&code(index, *target)?));
        let &(verdict, Reverse(copy)) = copies.max()?;
        (verdict > rank(index).0).then_some((index, copy))
    };
    (0..kernels.len()).filter_map(better_copy).collect()
}
