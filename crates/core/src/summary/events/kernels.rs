//! Kernels that ran, and provably no longer do.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::coverage::{Coverage, Finding, KernelCoverage, Setup};
use crate::model::{CommitId, Event, EventKind, Header, KernelId};
use crate::text::plural;
use crate::triage::Annotated;
use crate::triage::kernels::KernelTriage;

const MAX_NAMED_KERNELS: usize = 3;

/// Returns an event for each commit that newly rules out kernels.
pub fn update(
    open: &mut BTreeSet<KernelId>,
    selection: &Annotated,
    coverage: &Coverage,
) -> Vec<Event> {
    let (before, unsettled) = (std::mem::take(open), selection.unsettled_runs());
    let is_settled = |report: &Header| {
        unsettled.iter().all(|run| run.header.envelope.labels != report.envelope.labels)
    };
    let mut new_by_commit = BTreeMap::<&CommitId, Vec<String>>::new();
    let have_run = coverage.major_kernels().filter(|judged| !judged.ran_on.is_empty());
    let triage = KernelTriage::new(selection);
    for judged in have_run.filter(|judged| !triage.is_triaged(judged.kernel())) {
        if before.contains(judged.id()) {
            open.extend((!runs_again(coverage, judged)).then(|| judged.id().clone()));
        } else if let Some(reports) = ruled_out_by(coverage, judged)
            && reports.iter().all(|report| is_settled(report))
            && let Some(last) = reports.iter().max_by(|a, b| a.position.compare(b.position))
        {
            new_by_commit.entry(&last.envelope.commit).or_default().push(judged.title());
            open.insert(judged.id().clone());
        }
    }
    let event = |(commit, titles): (_, Vec<String>)| {
        let mut named = titles.iter().take(MAX_NAMED_KERNELS).join(", ");
        if titles.len() > MAX_NAMED_KERNELS {
            named += &format!(" and {} more", titles.len() - MAX_NAMED_KERNELS);
        }
        let count = plural(titles.len(), "kernel");
        Event::new(
            EventKind::KernelLost,
            commit,
            &format!("{count} ({named}) ran before, and not now"),
        )
    };
    new_by_commit.into_iter().map(event).collect()
}

/// Whether the newest report of some setup proves the kernel, and nothing has ruled it out since.
fn runs_again(coverage: &Coverage, judged: &KernelCoverage) -> bool {
    let is_in_latest_run = |(setup, finding): (&Setup, Finding)| matches!(finding, Finding::Ran(proof, _) if proof.position.compare(setup.header.position).is_ge());
    coverage.findings(judged).any(is_in_latest_run) && ruled_out_by(coverage, judged).is_none()
}

/// Returns, for each live setup that ran the kernel, a later report of its target that rules the
/// kernel out. Returns `None` if one of them has no such report.
fn ruled_out_by<'a>(coverage: &'a Coverage, judged: &KernelCoverage) -> Option<Vec<&'a Header>> {
    let findings = coverage.findings(judged).filter(|(setup, _)| setup.is_live).collect_vec();
    let later_report = |(setup, finding): &(&'a Setup, Finding)| {
        if Coverage::ruled_out_later(judged, setup, finding).is_some() {
            return Some(&setup.header);
        }
        // A job that switches a feature off becomes another setup. So does one that draws another
        // CPU from a mixed pool, which loses nothing.
        let successor = findings.iter().find(|(other, finding)| {
            other.target() == setup.target()
                && other.machine().features == setup.machine().features
                && other.header.position.compare(setup.header.position).is_gt()
                && Coverage::rules_out(judged, other, finding)
        });
        successor.map(|(other, _)| &other.header)
    };
    let ran = findings.iter().filter(|(_, finding)| matches!(finding, Finding::Ran(..)));
    ran.map(later_report).collect()
}
