//! What the reports of the current builds tell besides their kernel lists: where each kernel is, its
//! blocks, and what the scans could not see. No verdict depends on it, so it is added after judging.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::blocks::{self, DeclaredBlocks, Judged, KernelBlocks};
use super::inventory::current_lists;
use super::{Coverage, KernelCoverage, Verdict};
use crate::model::{
    BinaryName, Header, Labels, Layout, ReportId, ReportRef, ScanSummary, TargetScan,
};
use crate::selection::Selection;

/// The scans of one binary that came out alike.
pub struct AlikeScans<'a> {
    /// The newest of them. Addresses may differ in the others.
    pub newest: &'a TargetScan,
    pub targets: Vec<&'a Labels>,
}

/// Reports that may hold current scans, each with its target.
pub type ScanReports = BTreeMap<ReportId, (Labels, ReportRef)>;

impl Coverage {
    /// Returns the reports that [`Self::locate`] needs.
    pub fn declaring_reports(&self) -> BTreeSet<ReportId> {
        self.kernels.iter().map(|kernel| kernel.entry.declared_in().report).collect()
    }

    /// Gives each kernel its address, size, line and link.
    pub fn locate<'a>(&mut self, reports: impl Iterator<Item = (&'a Header, &'a Layout)>) {
        let by_id = reports.map(|(Header { id, envelope, .. }, layout)| {
            let url = self.fleet.settings.source_url_of(envelope);
            (*id, (layout, url.map(|url| Arc::new((url, envelope.commit.clone())))))
        });
        let by_id: HashMap<_, _> = by_id.collect();
        for kernel in &mut self.kernels {
            if let Some((layout, repository)) = by_id.get(&kernel.entry.declared_in().report) {
                kernel.entry.locate(layout, repository.clone());
            }
        }
    }

    /// Gives each kernel its blocks. `declared` is read from the [`Self::scan_reports`].
    pub fn add_blocks(&mut self, declared: &DeclaredBlocks) {
        let judged = self.kernels.iter().map(|kernel| Judged {
            entry: &kernel.entry,
            possible_on: &kernel.possible_on,
            never_ran: kernel.today().verdict == Verdict::Never,
        });
        let united = blocks::unite(&self.fleet, declared, judged);
        for (kernel, blocks) in self.kernels.iter_mut().zip(united) {
            kernel.blocks = blocks;
        }
        self.partly_run_order.take();
    }

    /// Returns the major kernels that ran in part: the team's own first, and then those with the
    /// most vector work left. Copies of one kernel are listed once.
    pub fn partly_run_kernels(&self) -> impl Iterator<Item = (&KernelCoverage, &KernelBlocks)> {
        let order = self.partly_run_order.get_or_init(|| {
            let major = self.kernels.iter().enumerate().filter(|(_, kernel)| kernel.is_major());
            let found =
                major.filter_map(|(index, it)| Some((index, it, &it.partly_run()?.builds[0])));
            let sorted = found.sorted_by_cached_key(|(_, kernel, best)| {
                let missed = (best.missed_vector_blocks(), best.total() - best.executed.len());
                (kernel.kernel().location.is_external, Reverse(missed))
            });
            sorted
                .unique_by(|(_, kernel, best)| (kernel.entry.name, best.summary().fingerprint))
                .map(|(index, ..)| index)
                .collect()
        });
        let kernels = order.iter().map(|index| &self.kernels[*index]);
        kernels.filter_map(|kernel| Some((kernel, kernel.blocks.as_ref()?)))
    }

    /// Returns the reports of the current lists. A scan from after `selection` counts only for the
    /// kernels that it adds.
    pub fn scan_reports(&self, selection: &Selection) -> ScanReports {
        let newest = selection.newest().map(|newest| newest.position);
        let lists = current_lists(&self.fleet).filter(|(.., history)| {
            let is_earlier = |newest| history.newest.position.compare_commits(newest).is_le();
            !history.kernels.is_empty() || newest.is_some_and(is_earlier)
        });
        let listing = lists.flat_map(|(target_index, _, history)| {
            let target = &self.fleet.target_kernels[target_index].header.envelope.labels;
            history.builds.values().map(move |report| (target, *report))
        });
        let reports = listing.unique_by(|(_, report)| report.report);
        reports.map(|(target, report)| (report.report, (target.clone(), report))).collect()
    }

    /// Keeps the scans of `reports` that no newer list or scan has replaced.
    pub fn add_scans(&mut self, reports: &ScanReports, scans: Vec<(ReportId, Vec<ScanSummary>)>) {
        let mut by_binary = BTreeMap::<_, Vec<_>>::new();
        for (id, summaries) in scans {
            let Some((target, report)) = reports.get(&id) else { continue };
            for summary in summaries {
                let binary = BinaryName::of(&summary.binary);
                let scans = by_binary.entry((binary.clone(), target)).or_default();
                scans.push(TargetScan { target: target.clone(), report: *report, binary, summary });
            }
        }
        for ((binary, target), scans) in by_binary {
            let catalog = self
                .fleet
                .target_index(target)
                .map(|index| &self.fleet.target_kernels[index].catalog);
            let list = catalog.and_then(|catalog| catalog.binaries.get(&binary));
            let reports = scans.iter().map(|scan| scan.report).chain(list.map(|list| list.newest));
            let Some(newest) = reports.reduce(ReportRef::newer) else { continue };
            let is_current =
                |scan: &TargetScan| scan.report.position.compare(newest.position).is_eq();
            self.fleet.scans.extend(scans.into_iter().filter(is_current));
        }
    }

    /// Groups the current scans, so that a binary is listed once if all targets agree on it.
    pub fn alike_scans(&self) -> Vec<AlikeScans<'_>> {
        let mut groups = BTreeMap::new();
        for scan in &self.fleet.scans {
            let ScanSummary {
                rules, is_stripped, baseline, suggested_baseline, unread_count, ..
            } = &scan.summary;
            let key =
                (&scan.binary, unread_count, is_stripped, suggested_baseline, baseline, rules);
            let group =
                groups.entry(key).or_insert(AlikeScans { newest: scan, targets: Vec::new() });
            if scan.report.compare(&group.newest.report).is_gt() {
                group.newest = scan;
            }
            if group.targets.last() != Some(&&scan.target) {
                group.targets.push(&scan.target);
            }
        }
        groups.into_values().collect()
    }
}
