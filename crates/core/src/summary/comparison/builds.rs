//! The differences between the head's builds and the base's, target by target.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::{EitherOrBoth, Itertools};

use super::emptied::{Counterparts, Loss, Successors};
use super::scanners::Scanners;
use super::sides::{OTHER_CPU, Run, Sides, cpu_features};
use crate::coverage::{Coverage, KernelCoverage};
use crate::model::evidence::BinaryHistory;
use crate::model::{BinaryName, BuildId, Kernel, KernelId, Labels};
use crate::text::plural;

const IDLE_DEPENDENCY: &str = "it is in a dependency, and was not seen to run at the base";

#[derive(Default)]
pub(super) struct BuildDiff<'a> {
    pub new_or_changed: Differences<'a>,
    /// The kernels that the base built and the head does not.
    pub vanished: Differences<'a>,
    /// The kernels that remain, without their vector code.
    pub emptied: Differences<'a>,
    /// The base's kernel, for each that has another name or binary now.
    pub moved: HashMap<&'a KernelId, &'a KernelCoverage>,
}

#[derive(Default)]
pub(super) struct Differences<'a>(pub BTreeMap<&'a KernelId, Difference<'a>>);

pub(super) struct Difference<'a> {
    pub judged: &'a KernelCoverage,
    pub is_minor: bool,
    pub detail: String,
    /// Present only if every one of `targets` has an excuse.
    pub excuse: Option<String>,
    pub targets: Vec<Labels>,
}

impl<'a> Differences<'a> {
    /// `kernel` is the target's own declaration.
    fn add(
        &mut self,
        target: &Labels,
        (judged, kernel): (&'a KernelCoverage, &Kernel),
        detail: &str,
        excuse: Option<String>,
    ) {
        let difference = self.0.entry(judged.id()).or_insert_with(|| Difference {
            judged,
            is_minor: kernel.minor,
            detail: detail.to_owned(),
            excuse: excuse.clone(),
            targets: Vec::new(),
        });
        if excuse.is_none() && difference.excuse.take().is_some() {
            difference.detail = detail.to_owned();
        }
        difference.targets.push(target.clone());
    }
}

/// The kernels that one target declares, as it declares them, sorted by id.
type Build<'a> = Vec<(&'a KernelCoverage, &'a Kernel)>;

impl<'a> BuildDiff<'a> {
    pub fn compare(sides: &Sides<'a>, warnings: &mut Vec<String>) -> Self {
        let (mut diff, mut rescanned_count) = (Self::default(), 0);
        let (base, head) = (sides.base.coverage, sides.head.coverage);
        let declares_kernels =
            |run: &Run| run.iter().any(|report| report.header.summary.kernels > 0);
        for (target, runs @ [base_run, head_run]) in &sides.shared {
            let [old_index, new_index] = [base, head].map(|side| side.fleet.target_index(target));
            let Some((old_index, new_index)) = old_index.zip(new_index) else { continue };
            let old_binaries = listed_binaries(base, old_index, base_run);
            let new_binaries = listed_binaries(head, new_index, head_run);
            if declares_kernels(base_run) && !declares_kernels(head_run) {
                warnings
                    .push(format!("{target} lists its kernels at the base, and none at the head"));
            }
            if new_binaries.is_empty() || build_ids(&old_binaries).eq(build_ids(&new_binaries)) {
                continue;
            }
            let scanners = Scanners::of([base, head], target, runs);
            rescanned_count +=
                usize::from(new_binaries.keys().any(|binary| scanners.have_other_rules(binary)));

            // The base may not have listed a binary again that it had already.
            let existed = |kernel: &KernelCoverage| {
                base_run.iter().any(|report| {
                    kernel.entry.was_in_build(Some(old_index), report.header.report_ref())
                })
            };
            let old =
                build(base, old_index, |kernel| is_in(&old_binaries, kernel) || existed(kernel));
            let new = build(head, new_index, |kernel| is_in(&new_binaries, kernel));
            let (mut gone, fresh) = (only_in(&old, &new), only_in(&new, &old));
            gone.retain(|(kernel, _)| is_in(&old_binaries, kernel) || is_in(&new_binaries, kernel));
            // The name decides before the code.
            diff.moved.extend(unique_pairs(&gone, &fresh, |kernel| kernel.fingerprint.as_deref()));
            diff.moved.extend(unique_pairs(&gone, &fresh, |kernel| Some(&kernel.name)));
            let (mut removed, added) = (without_moved(&gone, &fresh), without_moved(&fresh, &gone));
            // A binary that the head does not list may be in a shard that has yet to report.
            removed.retain(|(kernel, _)| is_in(&new_binaries, kernel));

            diff.add_vanished(target, &scanners, [&removed, &added], &new);
            diff.add_changed(target, &scanners, runs, [&old, &new]);
            let old_code = LazyCell::new(|| all_code(&old));
            for &(judged, kernel) in &added {
                let is_copy = code(kernel).is_some_and(|code| old_code.contains(&code));
                let excuse = (scanners.explain_absence(&judged.id().binary, kernel))
                    .or(is_copy.then_some("another binary had the same code at the base"));
                diff.new_or_changed.add(
                    target,
                    (judged, kernel),
                    "is new",
                    excuse.map(str::to_owned),
                );
            }
        }
        if rescanned_count > 0 {
            warnings.push(format!(
                "on {}, the base was scanned by another version of isacov, so kernels that appear, \
                 vanish or change there do not block; they will once both commits have the same version",
                plural(rescanned_count, "target")
            ));
        }
        diff
    }

    fn add_vanished(
        &mut self,
        target: &Labels,
        scanners: &Scanners,
        [removed, added]: [&Build<'a>; 2],
        new: &Build,
    ) {
        let remaining = LazyCell::new(|| all_code(new));
        let added_features: HashSet<_> =
            added.iter().map(|(_, kernel)| kernel.required()).collect();
        let running_in_dependencies: HashSet<_> = added
            .iter()
            .filter(|(judged, kernel)| kernel.location.is_external && !judged.ran_on.is_empty())
            .map(|(_, kernel)| kernel.required())
            .collect();
        for &(judged, kernel) in removed {
            let excuse = if let Some(why) = scanners.explain_absence(&judged.id().binary, kernel) {
                Some(why)
            } else if code(kernel).is_some_and(|code| remaining.contains(&code)) {
                Some("another binary still has the same code")
            } else if kernel.is_unnamed() && added_features.contains(&kernel.required()) {
                // A kernel without a name is named after its code, so any edit replaces it.
                Some("it has no name, and a new kernel needs the same features")
            } else if is_idle_dependency(judged, kernel) {
                Some(IDLE_DEPENDENCY)
            } else if kernel.location.is_external
                && running_in_dependencies.contains(&kernel.required())
            {
                Some("it is in a dependency, where a new kernel with the same features runs")
            } else {
                None
            };
            self.vanished.add(
                target,
                (judged, kernel),
                "is no longer in the build",
                excuse.map(str::to_owned),
            );
        }
    }

    fn add_changed(
        &mut self,
        target: &Labels,
        scanners: &Scanners,
        runs: &[Run; 2],
        [old, new]: [&Build<'a>; 2],
    ) {
        let counterparts = old.iter().merge_join_by(new, by_id).filter_map(|pair| {
            let (old, new) = pair.left_and_right();
            Some(Counterparts { old: old.copied(), new: *new? })
        });
        let counterparts = counterparts.collect_vec();
        let successors = LazyCell::new(|| Successors::among(&counterparts));
        let cpus = runs.each_ref().map(cpu_features);
        for pair in &counterparts {
            let (Some((old_judged, old)), (judged, new)) = (pair.old, pair.new) else { continue };
            if !differs(old, new) && old.uses == new.uses {
                continue;
            }
            let binary = &judged.id().binary;
            let rescanned = scanners.explain_difference(binary, old, new);
            if differs(old, new) {
                self.new_or_changed.add(target, pair.new, "is changed", rescanned.map(Into::into));
            }
            let Some(loss) = Loss::between(old, new, &scanners.widest_baseline(binary)) else {
                continue;
            };
            // A build for the host's own CPU leaves out what that CPU cannot run.
            let [could_run, can_run] =
                cpus.each_ref().map(|cpus| cpus.iter().any(|cpu| old.required().is_subset(cpu)));
            let is_other_cpu = could_run && !can_run && !cpus[1].is_empty();
            let excuse = rescanned
                .or(is_other_cpu.then_some(OTHER_CPU))
                .or(is_idle_dependency(old_judged, old).then_some(IDLE_DEPENDENCY));
            let excuse = excuse.map(str::to_owned).or_else(|| {
                let successor = successors.of(pair, &loss)?;
                Some(format!("that code seems to have moved to {}", successor.name))
            });
            // Without its vector code a kernel may look minor, so the base decides that.
            self.emptied.add(target, (judged, old), &loss.describe(), excuse);
        }
    }
}

fn differs(old: &Kernel, new: &Kernel) -> bool {
    let fingerprints = old.fingerprint.as_ref().zip(new.fingerprint.as_ref());
    let has_same_sets = (&old.requires, &old.uses) == (&new.requires, &new.uses);
    (!has_same_sets && old.required() != new.required())
        || (&old.secondary, old.empty) != (&new.secondary, new.empty)
        || fingerprints.is_some_and(|(old, new)| old != new)
}

fn is_idle_dependency(at_base: &KernelCoverage, kernel: &Kernel) -> bool {
    kernel.location.is_external && at_base.ran_on.is_empty()
}

type Binaries<'a> = BTreeMap<&'a BinaryName, &'a BinaryHistory>;

/// Returns the binaries that a run itself listed. A target's catalog also has those of other commits.
fn listed_binaries<'a>(coverage: &'a Coverage, target_index: usize, run: &Run) -> Binaries<'a> {
    let reports: HashSet<_> = run.iter().map(|report| report.header.id).collect();
    let binaries = coverage.fleet.target_kernels[target_index].catalog.binaries.iter();
    binaries
        .filter(|(_, binary)| binary.builds.values().any(|listed| reports.contains(&listed.report)))
        .collect()
}

fn build_ids<'a>(binaries: &Binaries<'a>) -> impl Iterator<Item = &'a BuildId> {
    binaries.values().flat_map(|binary| binary.builds.keys())
}

fn is_in(binaries: &Binaries, kernel: &KernelCoverage) -> bool {
    binaries.contains_key(&kernel.id().binary)
}

fn build(
    coverage: &Coverage,
    target_index: usize,
    is_wanted: impl Fn(&KernelCoverage) -> bool,
) -> Build<'_> {
    let wanted = coverage.kernels.iter().filter(|kernel| is_wanted(kernel));
    wanted.filter_map(|kernel| Some((kernel, kernel.entry.declared_on(target_index)?))).collect()
}

/// Returns the kernels of `own` that `other` lacks in that binary and arch.
fn only_in<'a>(own: &Build<'a>, other: &Build) -> Build<'a> {
    own.iter().merge_join_by(other, by_id).filter_map(EitherOrBoth::just_left).copied().collect()
}

fn by_id(left: &&(&KernelCoverage, &Kernel), right: &&(&KernelCoverage, &Kernel)) -> Ordering {
    left.0.id().cmp(right.0.id())
}

/// Given the kernels that only one side has, leaves out those that were moved to another binary or
/// renamed: the other side alone has a kernel with their name or their code.
fn without_moved<'a>(own: &Build<'a>, other: &Build) -> Build<'a> {
    let names: HashSet<_> = other.iter().map(|(_, kernel)| &kernel.name).collect();
    let fingerprints: HashSet<_> =
        other.iter().filter_map(|(_, kernel)| kernel.fingerprint.as_ref()).collect();
    let is_moved = |kernel: &Kernel| {
        names.contains(&kernel.name)
            || kernel
                .fingerprint
                .as_ref()
                .is_some_and(|fingerprint| fingerprints.contains(fingerprint))
    };
    own.iter().copied().filter(|(_, kernel)| !is_moved(kernel)).collect()
}

/// Pairs a kernel of `fresh` with one of `gone`, where each is the only one with that key and arch.
fn unique_pairs<'a>(
    gone: &Build<'a>,
    fresh: &Build<'a>,
    key: fn(&Kernel) -> Option<&str>,
) -> Vec<(&'a KernelId, &'a KernelCoverage)> {
    let by_key = |build: &Build<'a>| {
        let keyed = build
            .iter()
            .filter_map(|&(judged, kernel)| Some(((key(kernel)?, &kernel.arch), judged)));
        keyed.into_group_map()
    };
    let gone = by_key(gone);
    let pair = |(key, new): (_, Vec<&'a KernelCoverage>)| match (&new[..], &gone.get(&key)?[..]) {
        ([new], [old]) => Some((new.id(), *old)),
        _ => None,
    };
    by_key(fresh).into_iter().filter_map(pair).collect()
}

/// Returns what the copies of a kernel in several binaries share.
fn code(kernel: &Kernel) -> Option<(&str, &str)> {
    Some((&kernel.name, kernel.fingerprint.as_ref()?))
}

fn all_code<'a>(build: &Build<'a>) -> HashSet<(&'a str, &'a str)> {
    build.iter().filter_map(|(_, kernel)| code(kernel)).collect()
}
