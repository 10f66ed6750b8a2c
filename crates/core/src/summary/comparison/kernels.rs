//! Changes in which kernels exist, and which ran.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::builds::{BuildDiff, Difference};
use super::draws::Draws;
use super::sides::{OTHER_CPU, Sides};
use super::{Change, Kind, Subject, blocks};
use crate::coverage::{Coverage, KernelCoverage, Setup, Verdict, VerdictCause, advise};
use crate::model::{Kernel, Labels};
use crate::text::plural;

pub(super) fn changes(sides: &Sides, warnings: &mut Vec<String>) -> Vec<Change> {
    let (base, head) = (sides.base.coverage, sides.head.coverage);
    let BuildDiff { new_or_changed, vanished, mut emptied, moved } =
        BuildDiff::compare(sides, warnings);
    let vanished = vanished.0.into_values();
    let mut changes =
        vanished.map(|gone| build_change(sides, Kind::KernelVanished, gone)).collect_vec();
    let before: HashMap<_, _> = base.kernels.iter().map(|kernel| (kernel.id(), kernel)).collect();
    let draws = Draws::of(sides);
    let at_head: BTreeSet<_> = head.fleet.setups.iter().map(Setup::target).collect();
    let absent = base.fleet.setups.iter().filter(|it| !at_head.contains(it.target())).collect_vec();
    let mut unmeasured_count = 0;
    for new in &head.kernels {
        let old = moved.get(new.id()).or(before.get(new.id())).copied();
        let novelty = new_or_changed.0.get(new.id());
        let in_execution = if !new.ran_on.is_empty() {
            old.and_then(|old| gained(sides, old, new))
        } else if let Some(change) = old.and_then(|old| lost(sides, &draws, old, new, novelty)) {
            Some(change)
        } else if let Some(novelty) = novelty.filter(|_| new.same_code_ran_in.is_none()) {
            let change = unexecuted(sides, &absent, new, novelty);
            unmeasured_count += usize::from(change.is_none() && !new.kernel().minor);
            change
        } else {
            None
        };
        changes.extend(novelty.and_then(|novelty| partly_run(sides, new, novelty)));
        let in_code =
            emptied.0.remove(new.id()).map(|loss| build_change(sides, Kind::KernelLost, loss));
        changes.extend(
            in_code.into_iter().chain(in_execution).min_by_key(|change| !change.is_blocking()),
        );
    }
    if unmeasured_count > 0 {
        warnings.push(format!(
            "no histogram tells whether {} ran",
            plural(unmeasured_count, "new or changed kernel")
        ));
    }
    changes
}

fn build_change(sides: &Sides, kind: Kind, difference: Difference) -> Change {
    let Difference { judged, is_minor, detail, excuse, targets } = difference;
    let kernel = Kernel { minor: is_minor, ..judged.kernel().clone() };
    Change {
        targets,
        source_link: judged.entry.source_link(),
        ..kernel_change(sides, kind, &kernel, detail, excuse)
    }
}

/// Builds a kernel's change, with any excuse that the settings or the known issues give it.
fn kernel_change(
    sides: &Sides,
    kind: Kind,
    kernel: &Kernel,
    mut detail: String,
    excuse: Option<String>,
) -> Change {
    let selection = sides.head.selection;
    let waivers = selection.settings.kernel_rules.iter().filter_map(|rule| rule.waiver_of(kernel));
    let waiver = match waivers.max_by_key(|waiver| waiver.until) {
        Some(waiver) if waiver.until < sides.today => {
            detail = format!("{detail} (its waiver ended on {})", waiver.until);
            None
        }
        waiver => waiver.map(ToString::to_string),
    };
    let issue = selection.known.issues.iter().find(|issue| issue.is_about_kernel(kernel));
    let excuses = [
        waiver,
        issue.map(|issue| format!("known: {}", issue.url)),
        kernel.minor.then(|| "a minor kernel".to_owned()),
        excuse,
    ];
    Change {
        excuse: excuses.into_iter().flatten().next(),
        ..Change::new(kind, Subject::Kernel(Box::new(kernel.clone())), detail)
    }
}

/// Returns the targets that reported at both commits, and ran the kernel on the side of `coverage`.
fn shared_targets_that_ran<'a>(
    sides: &Sides,
    coverage: &'a Coverage,
    kernel_coverage: &KernelCoverage,
) -> BTreeSet<&'a Labels> {
    let targets = kernel_coverage.ran_on.iter().map(|setup| coverage.fleet.setups[*setup].target());
    targets.filter(|target| sides.shared.contains_key(target)).collect()
}

fn gained(sides: &Sides, old: &KernelCoverage, new: &KernelCoverage) -> Option<Change> {
    let did_not_run = matches!(old.details.verdict, Verdict::Never | Verdict::Partial);
    did_not_run.then(|| Change {
        targets: sides.head.coverage.targets(&new.details).into_iter().cloned().collect(),
        source_link: new.entry.source_link(),
        ..Change::new(
            Kind::KernelGained,
            Subject::Kernel(Box::new(new.kernel().clone())),
            "runs now",
        )
    })
}

/// Returns a change if the kernel ran at the base, and every target that ran it now rules it out.
fn lost(
    sides: &Sides,
    draws: &Draws,
    old: &KernelCoverage,
    new: &KernelCoverage,
    novelty: Option<&Difference>,
) -> Option<Change> {
    let (head, targets) =
        (sides.head.coverage, shared_targets_that_ran(sides, sides.base.coverage, old));
    if targets.is_empty() {
        return None;
    }
    let findings = head.findings(new).enumerate();
    let findings =
        findings.filter(|(_, (setup, _))| targets.contains(setup.target())).collect_vec();
    let measured_targets = findings.iter().map(|(_, (setup, _))| setup.target()).dedup().count();
    if measured_targets < targets.len()
        || !findings.iter().all(|(_, (setup, finding))| Coverage::rules_out(new, setup, finding))
    {
        return None;
    }
    let is_other_cpu = findings.iter().all(|(index, (_, it))| draws.explain(new, *index, it));
    let excuse = is_other_cpu.then_some(OTHER_CPU);
    let copy =
        new.same_code_ran_in.as_ref().map(|_| VerdictCause::of_kernel(head, new).to_string());
    let lost_on = findings.iter().map(|(index, _)| *index).collect_vec();
    let instead = head.shadow_on(new, &lost_on);
    let instead = instead.map(|sibling| format!(": {} ran instead", sibling.kernel().name));
    let detail = format!("ran at the base, and does not now{}", instead.unwrap_or_default());
    Some(Change {
        targets: targets.into_iter().cloned().collect(),
        source_link: new.entry.source_link(),
        ..kernel_change(
            sides,
            Kind::KernelLost,
            new.kernel(),
            detail,
            copy.or(excuse.map(str::to_owned)).or_else(|| novelty?.excuse.clone()),
        )
    })
}

fn partly_run(sides: &Sides, judged: &KernelCoverage, novelty: &Difference) -> Option<Change> {
    let (gap, excuse) = blocks::gap(sides, judged, novelty)?;
    let detail = format!("{}, and {gap}", novelty.detail);
    Some(Change {
        source_link: gap.source_link.or_else(|| judged.entry.source_link()),
        ..kernel_change(sides, Kind::BlocksUnexecuted, judged.kernel(), detail, excuse)
    })
}

/// Returns a change if every setup rules out a kernel that is new or changed. `absent` are the base's
/// setups whose targets have none at the head.
fn unexecuted(
    sides: &Sides,
    absent: &[&Setup],
    kernel_coverage: &KernelCoverage,
    novelty: &Difference,
) -> Option<Change> {
    let (head, kernel) = (sides.head.coverage, kernel_coverage.kernel());
    if kernel_coverage.details.verdict == Verdict::Unknown
        || !head
            .findings(kernel_coverage)
            .all(|(setup, finding)| Coverage::rules_out(kernel_coverage, setup, &finding))
    {
        return None;
    }
    let could_run = |setup: &&Setup| {
        !setup.is_of_other_arch(kernel.arch.as_ref()) && setup.lacks(&kernel.required()).is_empty()
    };
    let absent_capable_setup = absent.iter().copied().find(could_run);
    let no_setup_can_run = !head.fleet.setups.iter().any(|setup| could_run(&setup));
    let capable_target_is_absent = absent_capable_setup
        .filter(|_| no_setup_can_run)
        .map(|setup| format!("{} could run it, and has not", setup.target()));
    let is_external = kernel.location.is_external.then(|| "it is in a dependency".to_owned());
    let excuse = novelty.excuse.clone().or(is_external).or(capable_target_is_absent);
    let cause = VerdictCause::of_kernel(head, kernel_coverage);
    let detail = format!("{}, and never ran: {cause}", novelty.detail);
    Some(Change {
        source_link: kernel_coverage.entry.source_link(),
        advice: advise::for_kernel(head, kernel_coverage),
        ..kernel_change(sides, Kind::KernelUnexecuted, kernel, detail, excuse)
    })
}
