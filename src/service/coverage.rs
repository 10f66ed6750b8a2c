//! Gathering the evidence on which a view's kernels are judged.

use std::sync::Arc;

use isacov_core::coverage::{Basis, Coverage, Fleet, ReportEvidence, Sources};
use isacov_core::model::evidence::{Evidence, Lists, RawEvidence};
use isacov_core::model::{
    BuildId, Condition, Header, KernelList, Names, Project, ProjectId, ReportId,
};
use isacov_core::results::histograms::EvidenceByReport;
use isacov_core::selection::Selection;
use isacov_core::triage::suspects::Suspects;

use super::cache::{Answer, Key};
use super::{Result, Service, View, compute};

impl Service {
    pub async fn coverage(&self, view: &View) -> Result<Arc<Coverage>> {
        self.cached_coverage(view, Basis::History, Answer::Coverage).await
    }

    /// Returns the verdicts from which [`Suspects`] are found, unless there can be no suspects.
    pub async fn coverage_for_suspects(&self, view: &View) -> Result<Option<Arc<Coverage>>> {
        if !Suspects::have_evidence(&view.selection) {
            return Ok(None);
        }
        self.coverage_of_selection(view).await.map(Some)
    }

    pub(super) async fn coverage_of_selection(&self, view: &View) -> Result<Arc<Coverage>> {
        self.cached_coverage(view, Basis::Selection, Answer::CoverageOfSelection).await
    }

    async fn cached_coverage(
        &self,
        view: &View,
        basis: Basis,
        answer: Answer,
    ) -> Result<Arc<Coverage>> {
        let make = async {
            let coverage = self.compute_coverage(view, basis).await?;
            let bytes = (1 + coverage.kernels.len()) * (1024 + 48 * coverage.fleet.setups.len());
            Ok((coverage, bytes))
        };
        self.cache.get(Key::View(view.key(), answer), make).await
    }

    pub(super) async fn compute_coverage(&self, view: &View, basis: Basis) -> Result<Coverage> {
        let fleet =
            self.fleet(&view.project, &view.unfiltered, view.query.filter.as_ref(), basis).await?;
        let coverage = compute(|| Coverage::judge(fleet)).await?;
        self.with_scans(view, coverage).await
    }

    /// Adds where each kernel is, its blocks, and what the scans could not see.
    async fn with_scans(&self, view: &View, mut coverage: Coverage) -> Result<Coverage> {
        let (declaring, reports) =
            (coverage.declaring_reports(), coverage.scan_reports(&view.unfiltered));
        let ids: Vec<_> = reports.keys().copied().collect();
        let wanted: Vec<_> = declaring.iter().chain(&ids).copied().collect();
        let (headers, scans) =
            tokio::try_join!(self.store.headers(&wanted), self.store.scans(&ids))?;
        let mut layouts = Vec::new();
        for header in &headers {
            if declaring.contains(&header.id) {
                layouts.push((header.clone(), self.store.layout(header.id).await?));
            }
        }
        let blocks = self.declared_blocks(view.project.id, &ids, headers).await?;
        compute(move || {
            coverage.add_blocks(&blocks);
            coverage.locate(layouts.iter().map(|(header, layout)| (header, layout)));
            coverage.add_scans(&reports, scans);
            coverage
        })
        .await
    }

    pub(super) async fn fleet(
        &self,
        project: &Project,
        unfiltered: &Selection,
        filter: Option<&Condition>,
        basis: Basis,
    ) -> Result<Fleet> {
        let rollups = self
            .store
            .rollups(project.id, &project.default_refs(), basis == Basis::History)
            .await?;
        let rollups = self.decode_rollups(project.id, rollups).await?;
        let names = self.store.names(project.id).await?;
        let mut reports = Vec::new();
        for header in basis.reports_to_read(unfiltered) {
            reports.push(self.report_evidence(project.id, header, &names).await?);
        }
        let sources = Sources { rollups, reports, names };
        let (unfiltered, filter) = (unfiltered.clone(), filter.cloned());
        let fleet = compute(move || basis.gather(&unfiltered, filter.as_ref(), sources)).await?;
        self.with_kernel_lists(project, fleet).await
    }

    async fn report_evidence(
        &self,
        project: ProjectId,
        header: &Header,
        names: &Names,
    ) -> Result<ReportEvidence> {
        let raw = self.evidence(header.id).await?;
        let lists = self.lists(project, &raw).await?;
        let make = async {
            let evidence = Evidence::of(header, &raw, &lists, names);
            let bytes = approximate_bytes(&evidence, &raw);
            Ok((evidence, bytes))
        };
        let evidence = self.cache.get(Key::ReportRollup(header.report_ref()), make).await?;
        Ok(ReportEvidence { header: header.clone(), evidence, lists })
    }

    pub(super) async fn with_kernel_lists(
        &self,
        project: &Project,
        mut fleet: Fleet,
    ) -> Result<Fleet> {
        for build in fleet.missing_builds() {
            let list = self.kernel_list(project.id, build.clone()).await?;
            fleet.add_list(build, list);
        }
        Ok(fleet)
    }

    /// Loads the histograms that may list a JIT's methods.
    pub async fn jit_histograms(&self, view: &View) -> Result<EvidenceByReport> {
        let has_jit = self.coverage(view).await?.has_jit;
        self.histograms(if has_jit { view.selection.headers() } else { Vec::new() }).await
    }

    /// Loads the evidence of those `reports` that have histograms.
    pub(super) async fn histograms(&self, reports: Vec<&Header>) -> Result<EvidenceByReport> {
        let mut evidence = EvidenceByReport::new();
        for header in reports.into_iter().filter(|header| header.summary.histograms > 0) {
            evidence.insert(header.id, self.evidence(header.id).await?);
        }
        Ok(evidence)
    }

    async fn evidence(&self, report: ReportId) -> Result<Arc<RawEvidence>> {
        let make = async {
            let raw = self.store.evidence(report).await?;
            let entries = raw.histograms.iter().map(|histogram| {
                2 + histogram.kernels.len() / 2
                    + histogram.functions.len()
                    + histogram.blocks.as_ref().map_or(0, |blocks| blocks.len() / 2)
                    + histogram.methods.len()
                    + histogram.mnemonics.len() / 4
            });
            let bytes = 400 * entries.sum::<usize>() + raw.ran.serialized_size();
            Ok((raw, bytes))
        };
        self.cache.get(Key::Evidence(report), make).await
    }

    pub(super) async fn lists(&self, project: ProjectId, raw: &RawEvidence) -> Result<Lists> {
        let mut lists = Lists::new();
        for (binary, id) in &raw.lists {
            lists
                .insert(binary.clone(), (id.clone(), self.kernel_list(project, id.clone()).await?));
        }
        Ok(lists)
    }

    async fn kernel_list(&self, project: ProjectId, id: BuildId) -> Result<Arc<KernelList>> {
        let make = async {
            let list = self.store.kernel_list(project, &id).await?;
            let bytes = 500 * list.0.len();
            Ok((list, bytes))
        };
        self.cache.get(Key::KernelList(project, id.clone()), make).await
    }
}

fn approximate_bytes(evidence: &Evidence, raw: &RawEvidence) -> usize {
    let summaries = evidence.histogram_sets.values().flat_map(|set| &set.summaries);
    let bitmaps = summaries.flat_map(|summary| summary.declared.values().chain([&summary.tests]));
    let bitmaps = bitmaps.chain([&raw.ran]).map(|bitmap| 512 + bitmap.serialized_size());
    let hits = raw.histograms.iter().map(|it| 100 * (it.kernels.len() + it.mnemonics.len()));
    bitmaps.chain(hits).sum()
}
