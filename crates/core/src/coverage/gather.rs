//! Gathers the evidence and the kernel lists that a selection's verdicts are based on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Fleet, TargetKernels};
use crate::model::evidence::{Catalog, Evidence, Lists, RawEvidence, Rollups};
use crate::model::{Condition, Header, Labels, Names};
use crate::selection::{Selection, UnsettledRun};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The default branch's whole history, plus the selection.
    History,
    /// The selection alone, as a comparison needs.
    Selection,
}

/// One report's evidence, with the kernel lists that it names.
pub struct ReportEvidence {
    pub header: Header,
    pub evidence: Arc<Evidence>,
    pub lists: Lists,
}

impl ReportEvidence {
    pub fn new(header: Header, raw: &RawEvidence, lists: Lists, names: &Names) -> Self {
        Self { evidence: Arc::new(Evidence::of(&header, raw, &lists, names)), header, lists }
    }
}

/// What has to be read from storage for [`Basis::gather`].
pub struct Sources {
    /// The rollups of the default branch.
    pub rollups: Rollups,
    /// The reports that [`Basis::reports_to_read`] names.
    pub reports: Vec<ReportEvidence>,
    /// The names as they were uploaded, without those that `label_from_name` makes.
    pub names: Arc<Names>,
}

impl Basis {
    /// Returns the reports whose own evidence is needed in addition to the rollups.
    pub fn reports_to_read(self, selection: &Selection) -> Vec<&Header> {
        if self == Self::History && selection.is_latest { Vec::new() } else { selection.headers() }
    }

    /// Builds the fleet of an unfiltered selection, with the setups that match `filter`. The caller
    /// must then add its [`Fleet::missing_builds`].
    pub fn gather(
        self,
        selection: &Selection,
        filter: Option<&Condition>,
        sources: Sources,
    ) -> Fleet {
        let Sources { rollups, reports, names } = sources;
        let of_report = |report: &ReportEvidence| (report.header.clone(), report.evidence.clone());
        let executed = reports.iter().filter(|report| report.header.summary.executed);
        let (mut evidence, now): (Vec<_>, _) = match self {
            Self::History => {
                // Reports of the default branch are in the rollups already.
                let ahead = executed.filter(|report| report.header.position.ahead);
                (rollups.evidence.into_iter().chain(ahead.map(of_report)).collect(), selection.now)
            }
            Self::Selection => {
                let newest = selection.newest().map(|header| header.envelope.started_at);
                (executed.map(of_report).collect(), newest.unwrap_or(selection.now))
            }
        };
        if let Some(filter) = filter {
            evidence.retain(|(header, _)| filter.matches(&header.envelope.dimensions()));
        }
        // Until all shards are in, a kernel that none has run may yet run in another.
        for UnsettledRun { header: run, .. } in selection.unsettled_runs() {
            let of_target = evidence
                .iter_mut()
                .filter(|(header, _)| header.envelope.labels == run.envelope.labels);
            for (_, evidence) in of_target {
                let sets = Arc::make_mut(evidence).histogram_sets.values_mut();
                sets.filter(|set| set.position.compare(run.position).is_eq())
                    .for_each(|set| set.summaries.clear());
            }
        }
        let target_kernels = if selection.is_latest {
            by_target(rollups.catalogs)
        } else {
            kernels_as_of(&reports, rollups.catalogs, &names)
        };
        let settings = (*selection.settings).clone();
        Fleet::new(evidence, target_kernels.into_values().collect(), names, settings, now)
    }
}

/// Returns each target's kernels, with the lists that `reports` declare as the current ones.
fn kernels_as_of(
    reports: &[ReportEvidence],
    mut catalogs: Vec<(Header, Arc<Catalog>)>,
    names: &Names,
) -> BTreeMap<Labels, TargetKernels> {
    let mut earlier = Vec::new();
    for ReportEvidence { header, lists, .. } in
        reports.iter().filter(|report| !report.lists.is_empty())
    {
        if header.position.ahead {
            catalogs.push((header.clone(), Arc::new(Catalog::of(header, lists, names))));
        } else {
            earlier.push((header.clone(), Arc::new(Catalog::of_lists_only(header, lists))));
        }
    }
    let mut targets = by_target(catalogs);
    for (target, earlier) in by_target(earlier) {
        if let Some(kernels) = targets.get_mut(&target) {
            Arc::make_mut(&mut kernels.catalog).rewind_to(Arc::unwrap_or_clone(earlier.catalog));
        }
    }
    targets
}

fn by_target(catalogs: Vec<(Header, Arc<Catalog>)>) -> BTreeMap<Labels, TargetKernels> {
    let mut targets = BTreeMap::<_, TargetKernels>::new();
    for (header, catalog) in catalogs {
        let Some(kernels) = targets.get_mut(&header.envelope.labels) else {
            targets.insert(header.envelope.labels.clone(), TargetKernels { header, catalog });
            continue;
        };
        Arc::make_mut(&mut kernels.catalog).merge(Arc::unwrap_or_clone(catalog));
        if header.report_ref().compare(&kernels.header.report_ref()).is_gt() {
            kernels.header = header;
        }
    }
    targets
}
