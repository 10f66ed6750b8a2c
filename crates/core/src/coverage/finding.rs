//! What one setup's evidence shows about one kernel.

use std::collections::BTreeMap;
use std::fmt;

use super::inventory::InventoryEntry;
use super::{Execution, ProofCriteria, Setup};
use crate::isa::{Feature, FeatureSet};
use crate::model::ReportRef;
use crate::model::evidence::HistogramSummary;

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Ran(ReportRef, Proof),
    /// The kernel was entered, but these proof features did not execute.
    Entered(ReportRef, FeatureSet),
    /// The setup's machine is known to lack these features.
    Lacks(FeatureSet),
    OtherArch,
    /// The setup could have run it, and provably did not.
    NotReached(ReportRef),
    /// The setup's JIT could have emitted the feature, and provably did not. No kernel has this finding.
    NotEmitted(ReportRef),
    Unmeasured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Instructions,
    Witness,
    Result,
}

impl Finding {
    /// Returns the report that the finding is based on.
    pub fn report_ref(&self) -> Option<ReportRef> {
        match self {
            Self::Ran(report, _)
            | Self::Entered(report, _)
            | Self::NotReached(report)
            | Self::NotEmitted(report) => Some(*report),
            Self::Lacks(_) | Self::OtherArch | Self::Unmeasured => None,
        }
    }

    pub(super) fn may_have_run(&self) -> bool {
        matches!(self, Self::Ran(..) | Self::Entered(..) | Self::Unmeasured)
    }

    pub(super) fn missing_features(&self) -> Option<&FeatureSet> {
        match self {
            Self::Entered(_, features) | Self::Lacks(features) => Some(features),
            _ => None,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran(_, Proof::Instructions) => {
                f.write_str("ran: a histogram shows its instructions")
            }
            Self::Ran(_, Proof::Witness) => f.write_str("ran: a histogram counts its witness"),
            Self::Ran(_, Proof::Result) => f.write_str("ran: a result names it"),
            Self::Entered(_, missing) => write!(f, "entered, but ran no {}", missing.titles()),
            Self::Lacks(features) => write!(f, "lacks {}", features.roots().titles()),
            Self::OtherArch => f.write_str("another arch"),
            Self::NotReached(_) => f.write_str(
                "did not run: what all its tests executed was recorded, and rules it out",
            ),
            Self::NotEmitted(_) => f.write_str("never emitted"),
            Self::Unmeasured => {
                f.write_str("may have run: no trace or histogram covers all its tests")
            }
        }
    }
}

/// Finds what a setup's evidence shows about a kernel. `lacks` holds the kernel's required features
/// that the setup is known not to have. Only the reports for which `counts` holds are used, and if
/// it holds for one, it must hold for all newer ones.
pub(super) fn find(
    entry: &InventoryEntry,
    criteria: &ProofCriteria,
    setup: &Setup,
    lacks: &FeatureSet,
    counts: impl Fn(&ReportRef) -> bool + Copy,
) -> Finding {
    if setup.is_of_other_arch(criteria.kernel.arch.as_ref()) {
        return Finding::OtherArch;
    }
    // Evidence that the kernel ran overrides the machine's feature list.
    if let Some(finding) = find_execution(entry, criteria, setup, lacks, counts) {
        return finding;
    }
    if !lacks.is_empty() {
        return Finding::Lacks(lacks.clone());
    }
    let ruled_out_by = setup.rules_out(
        |summary| {
            counts(&summary.report_ref) && summary.scope.covers(criteria.kernel, &entry.id.binary)
        },
        |summary| {
            entry.was_in_build_of(setup.target_index, summary)
                && criteria.ruled_out(&summary.negative)
        },
    );
    ruled_out_by.map_or(Finding::Unmeasured, Finding::NotReached)
}

/// Returns `Ran` or `Entered` if the setup has evidence that the kernel executed.
fn find_execution(
    entry: &InventoryEntry,
    criteria: &ProofCriteria,
    setup: &Setup,
    lacks: &FeatureSet,
    counts: impl Fn(&ReportRef) -> bool + Copy,
) -> Option<Finding> {
    let evidence = &setup.evidence;
    let in_scope = evidence
        .entered
        .iter()
        .filter(|(scope, _)| scope.may_include(criteria.kernel, &entry.id.binary));
    let mut entered: Option<ReportRef> = None;
    let mut executed = BTreeMap::<&Feature, ReportRef>::new();
    for (_, hits) in in_scope {
        let Some(report) = hits.entered.get(entry.name).filter(counts) else { continue };
        entered = Some(entered.map_or(report, |newest| newest.newer(report)));
        for (feature, last_seen) in &hits.features {
            let Some(report) = last_seen.get(entry.name).filter(counts) else { continue };
            executed
                .entry(feature)
                .and_modify(|newest| *newest = newest.newer(report))
                .or_insert(report);
        }
    }
    let by_instructions = entered.and_then(|entered| newest_proof(criteria, entered, &executed));

    let usable_mnemonics = evidence.mnemonics.iter().filter(|((scope, zeros), _)| {
        !criteria.witnesses.is_empty()
            && scope.may_include(criteria.kernel, &entry.id.binary)
            && !criteria.features_ruled_out(zeros)
    });
    let by_witness = usable_mnemonics
        .flat_map(|(_, mnemonics)| {
            criteria.witnesses.iter().filter_map(|witness| mnemonics.get(witness).copied())
        })
        .filter(counts)
        // A histogram's counts inside the kernel are better evidence than its count of a witness.
        .filter(|witnessed| entered.is_none_or(|entered| entered.report != witnessed.report))
        .filter(|witnessed| entry.was_in_build(setup.target_index, *witnessed))
        .reduce(ReportRef::newer);

    // A result names no binary. If several kernels have the name, it means one that could run.
    let by_result = evidence
        .named
        .get(entry.name)
        .filter(counts)
        .filter(|_| !entry.has_namesake || lacks.is_empty());
    let proofs = [
        (by_result, Proof::Result),
        (by_witness, Proof::Witness),
        (by_instructions, Proof::Instructions),
    ];
    let newest = proofs
        .into_iter()
        .filter_map(|(report, proof)| Some((report?, proof)))
        .max_by(|(left, _), (right, _)| left.compare(right));
    match newest {
        Some((report, proof)) => Some(Finding::Ran(report, proof)),
        None => Some(Finding::Entered(
            entered?,
            criteria.proof_features.filter(|feature| !executed.contains_key(feature)),
        )),
    }
}

/// Finds the newest report since which enough features have executed to prove the kernel.
fn newest_proof(
    criteria: &ProofCriteria,
    entered: ReportRef,
    executed: &BTreeMap<&Feature, ReportRef>,
) -> Option<ReportRef> {
    let proves = |since: &ReportRef| {
        let recent = executed.iter().filter(|(_, seen)| seen.compare(since).is_ge());
        criteria.judge(recent.map(|(feature, _)| *feature)) == Execution::Ran
    };
    Some(entered)
        .filter(proves)
        .or_else(|| executed.values().copied().filter(proves).reduce(ReportRef::newer))
}

/// Whether a kernel that a setup entered provably ran none of the code that it is named for.
pub(super) fn is_entry_ruled_out(
    entry: &InventoryEntry,
    setup: &Setup,
    missing: &FeatureSet,
    counts: impl Fn(&ReportRef) -> bool,
) -> bool {
    let criteria = ProofCriteria::of(entry.kernel_on(setup.target_index));
    let applies = |summary: &HistogramSummary| {
        counts(&summary.report_ref) && summary.scope.covers(criteria.kernel, &entry.id.binary)
    };
    criteria.proof_features.headline().is_some_and(|headline| missing.contains(&headline))
        && setup.rules_out(applies, |summary| criteria.ruled_out(&summary.negative)).is_some()
}

/// Returns the report in which a setup ruled a kernel out, in a later run than that of `proof`.
pub(super) fn ruled_out_after(
    entry: &InventoryEntry,
    setup: &Setup,
    proof: ReportRef,
) -> Option<ReportRef> {
    let criteria = ProofCriteria::of(entry.kernel_on(setup.target_index));
    let is_later = |report: &ReportRef| report.position.compare(proof.position).is_gt();
    // The proof shows that the setup lacks nothing, whatever its feature list says.
    match find(entry, &criteria, setup, &FeatureSet::default(), is_later) {
        Finding::NotReached(report) => Some(report),
        Finding::Entered(report, missing) => {
            is_entry_ruled_out(entry, setup, &missing, is_later).then_some(report)
        }
        _ => None,
    }
}
