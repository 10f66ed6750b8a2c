//! The worklist's items about kernels.

use super::{Item, Kind, Members, Subject};
use crate::coverage::contradiction::{Contradiction, contradictions};
use crate::coverage::{Coverage, KernelCoverage, Verdict, advise};
use crate::summary::gaps::{KernelGap, gaps_among};
use crate::triage::kernels::KernelTriage;

/// Returns an item for each gap of the kernels with this verdict.
pub fn with_verdict(
    coverage: &Coverage,
    triage: &KernelTriage,
    verdict: Verdict,
    kind: Kind,
) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    for KernelGap { is_older_code, reason, feature, cause, kernels, advice } in
        gaps_among(coverage, verdict, |judged| !triage.is_triaged(judged.kernel()))
    {
        let previous_step = items.last().and_then(|previous| previous.advice.first());
        let is_closed_by_previous = previous_step == advice.first()
            && previous_step.is_some_and(|step| !step.is_per_kernel());
        let only = (kernels.len() == 1).then(|| Box::new(kernels[0].kernel().clone()));
        let subject = Subject::Kernels { feature, verdict, reason, is_older_code, only };
        let cause = if is_older_code {
            format!("only older code ran; today's: {cause}")
        } else {
            cause.to_string()
        };
        items.push(Item {
            advice,
            is_closed_by_previous,
            members: Members::of_kernels(&kernels),
            ..Item::new(kind, kernels.len(), subject, cause)
        });
    }
    items
}

/// Returns items for the kernels that vanished, have stale evidence, or have no evidence.
pub fn not_known(coverage: &Coverage, triage: &KernelTriage) -> Vec<Item> {
    let is_open = |judged: &&KernelCoverage| !triage.is_triaged(judged.kernel());
    let (changed, unknown): (Vec<_>, Vec<_>) = coverage
        .major_kernels()
        .filter(|kernel| kernel.today().verdict == Verdict::Unknown)
        .filter(is_open)
        .partition(|kernel| kernel.is_older_code());
    let is_stale = |kernel: &&KernelCoverage| kernel.details.stale && !kernel.is_older_code();
    let stale = coverage.major_kernels().filter(is_stale).filter(is_open).collect::<Vec<_>>();

    let item = |count, subject, reason| Item::new(Kind::Unknown, count, subject, reason);
    let unmeasured = |kernels: &[&KernelCoverage], subject, reason| Item {
        advice: advise::for_unknown(coverage, kernels),
        members: Members::of_kernels(kernels),
        ..item(kernels.len(), subject, reason)
    };
    let mut items = vec![
        item(
            coverage.vanished.len(),
            Subject::VanishedKernels,
            "the newest build no longer holds them",
        ),
        unmeasured(
            &changed,
            Subject::ChangedKernels,
            "only older code ran; today's is not measured",
        ),
        Item {
            members: Members::of_kernels(&stale),
            ..item(
                stale.len(),
                Subject::StaleKernels,
                "the evidence is old, or the code has changed",
            )
        },
        unmeasured(&unknown, Subject::UnknownKernels, "a pass does not tell which code ran"),
    ];
    items.retain(|item| item.count > 0);
    items
}

/// Counts the kernels that only an issue or a waiver keeps off the list.
pub fn count_triaged(coverage: &Coverage, triage: &KernelTriage) -> usize {
    let has_gap = |judged: &&KernelCoverage| {
        judged.today().verdict != Verdict::Native
            || judged.details.stale
            || judged.partly_run().is_some()
    };
    let with_gaps = coverage.major_kernels().filter(has_gap);
    with_gaps.filter(|judged| triage.is_triaged(judged.kernel())).count()
}

/// Returns an item for each switch that a report's own evidence contradicts.
pub fn ignored_switches(coverage: &Coverage) -> Vec<Item> {
    let item = |contradiction: Contradiction| {
        let setup = contradiction.setup;
        let subject = Subject::Target { labels: setup.target().clone(), report: setup.header.id };
        Item::new(Kind::IgnoredSwitch, 1, subject, contradiction)
    };
    contradictions(coverage).into_iter().map(item).collect()
}
