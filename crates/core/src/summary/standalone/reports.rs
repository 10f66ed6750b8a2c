//! The reports of one commit, the head, and perhaps of a base to compare it with.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;

use super::prepared::{Parts, PreparedReport};
use crate::coverage::blocks::DeclaredBlocks;
use crate::coverage::vacuous::Vacuous;
use crate::coverage::{Basis, Coverage, ReportEvidence, Sources, inventory};
use crate::model::evidence::{Catalog, Rollups, names_in};
use crate::model::settings::{Claimed, Days};
use crate::model::{
    BlockData, BlockIndex, BlockManifest, BlockTables, BuildId, ContentHash, Envelope, GitRef,
    Header, KernelList, Names, Note, OrderKey, Position, Report, ReportId, Revision, ScanSummary,
    Settings, Statuses,
};
use crate::parallel;
use crate::results::histograms::EvidenceByReport;
use crate::results::leaks::LeakRuns;
use crate::selection::{Attempt, Head, Heads, Selection};
use crate::summary::comparison::{BaseRule, Comparison, Side, compare};
use crate::triage::Annotated;
use crate::triage::history::{History, TargetHistory};

/// The base plays the default branch, and the head a branch that is ahead of it.
const BASE_BRANCH: &str = "base";

/// Each side is one run, whatever its reports state. Reports are numbered from 1, as they are added.
#[derive(Default)]
pub struct Standalone {
    settings: Arc<Settings>,
    names: Arc<Names>,
    entries: Vec<Entry>,
    lists: HashMap<BuildId, Arc<KernelList>>,
    indexes: HashMap<ContentHash, Arc<BlockIndex>>,
    tables: BlockTables,
    texts: HashMap<ContentHash, String>,
}

struct Entry {
    is_base: bool,
    header: Header,
    manifest: Arc<BlockManifest>,
    parts: Parts,
}

impl Standalone {
    pub fn new(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), ..Self::default() }
    }

    /// Adds one report to the head, in all three steps.
    pub fn add_report(&mut self, file: String, report: Report, warnings: Vec<String>) {
        self.add_names(&report);
        self.add(self.prepare(file, report, warnings));
    }

    pub fn add_names(&mut self, Report { envelope, contents }: &Report) {
        let mut id_of = self.names.finder();
        let new = names_in(contents).filter(move |name| id_of(name).is_none());
        let new = new.unique().map(str::to_owned).collect();
        Arc::make_mut(&mut self.names).add_batch(new, envelope.started_at);
    }

    /// The report's names must have been added.
    pub fn prepare(&self, file: String, report: Report, warnings: Vec<String>) -> PreparedReport {
        PreparedReport::new(file, report, warnings, &self.names)
    }

    pub fn add(&mut self, report: PreparedReport) {
        self.insert(report, false);
    }

    pub fn add_to_base(&mut self, report: PreparedReport) {
        self.insert(report, true);
    }

    fn insert(&mut self, report: PreparedReport, is_base: bool) {
        let PreparedReport { envelope, summary, blocks, mut parts } = report;
        for (build, list) in parts.lists.values_mut() {
            *list = self.lists.entry(build.clone()).or_insert_with(|| list.clone()).clone();
        }
        let BlockData { manifest, indexes, tables, texts } = blocks;
        self.indexes.extend(indexes);
        self.tables.extend(tables);
        self.texts.extend(texts);

        let order = OrderKey { at: 0, id: Revision(if is_base { 1 } else { 2 }) };
        let branch = is_base.then(|| BASE_BRANCH.to_owned());
        let header = Header {
            id: ReportId(self.entries.len() as i64 + 1),
            envelope: Envelope { branch, pr: None, run: None, ..envelope },
            summary,
            position: Position { ahead: false, commit: order, run: order },
            retired: false,
            expired: false,
        };
        self.entries.push(Entry { is_base, header, manifest: Arc::new(manifest), parts });
    }

    /// Returns each report's file and header, and whether it belongs to the base.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Header, bool)> {
        self.entries.iter().map(|entry| (entry.parts.file.as_str(), &entry.header, entry.is_base))
    }

    pub fn scans(&self) -> impl Iterator<Item = &ScanSummary> {
        self.head().into_iter().flat_map(|entry| &entry.parts.scans)
    }

    pub fn block_tables(&self) -> &BlockTables {
        &self.tables
    }

    pub fn source_texts(&self) -> &HashMap<ContentHash, String> {
        &self.texts
    }

    pub fn note(&self, attempt: Attempt) -> &Note {
        &self.entry(attempt.report.header.id).parts.notes[attempt.stored_index()]
    }

    /// Returns the verdicts of the head.
    pub fn coverage(&self) -> Coverage {
        self.coverage_of(&self.select(&self.head(), &[]), &[])
    }

    /// Judges the head as if there were no base.
    pub(super) fn judge_head(&self) -> (Annotated, Coverage) {
        self.judge(&self.head(), &[])
    }

    /// Returns `None` if there is no base.
    pub(super) fn compare(&self, today: Date) -> Option<Comparison> {
        let (base, head): (Vec<_>, Vec<_>) = self.entries.iter().partition(|entry| entry.is_base);
        let sides =
            (!base.is_empty()).then(|| [&base, &head].map(|side| self.judge(side, &base)))?;
        let [base, head] =
            sides.each_ref().map(|(selection, coverage)| Side { selection, coverage });
        Some(compare(base, head, &self.tables, BaseRule::Stated, today))
    }

    pub(super) fn histograms(&self, selection: &Selection) -> EvidenceByReport {
        let headers = selection.headers().into_iter();
        let headers = headers.filter(|header| header.summary.histograms > 0);
        headers.map(|header| (header.id, self.entry(header.id).parts.evidence.clone())).collect()
    }

    /// Returns the one run of each target, in which retries may still show a flake.
    pub(super) fn history(&self, selection: &Selection) -> History {
        let jobs = self.head().into_iter().filter(|entry| entry.header.summary.is_test_job);
        let reports = jobs.map(|Entry { header, parts, .. }| {
            (header.envelope.labels.clone(), (header.clone(), Statuses::new(parts.attempts.iter())))
        });
        let targets = reports.into_group_map().into_iter();
        let targets = targets.map(|(target, run)| (target, Arc::new(TargetHistory::new(run))));
        History::new(targets.collect(), selection, None)
    }

    fn entry(&self, ReportId(id): ReportId) -> &Entry {
        &self.entries[id as usize - 1]
    }

    fn head(&self) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| !entry.is_base).collect()
    }

    fn judge(&self, side: &[&Entry], base: &[&Entry]) -> (Annotated, Coverage) {
        let selection = self.select(side, base);
        let coverage = self.coverage_of(&selection, base);
        let mut claims = self.settings.claims.iter();
        let claims_kernels = claims.any(|claim| matches!(claim.claimed, Claimed::Kernels(_)));
        let kernels = if claims_kernels { inventory(&coverage.fleet) } else { Vec::new() };
        let vacuous = Vacuous::find(&selection, &self.histograms(&selection), &kernels);
        let runs = LeakRuns::new(&selection, &[]);
        let leaks = runs.reports().into_iter().map(|id| (id, self.entry(id).parts.leaks.clone()));
        let sightings = runs.sightings(&selection, leaks.collect());
        (Annotated::new(selection, Vec::new(), vacuous, sightings), coverage)
    }

    fn select(&self, side: &[&Entry], base: &[&Entry]) -> Selection {
        let expected = if base.is_empty() { side } else { base };
        let headers = expected.iter().map(|entry| &entry.header);
        let test_jobs = headers.clone().filter(|header| header.summary.is_test_job);
        let test_jobs: BTreeSet<_> = test_jobs.map(|header| &header.envelope.labels).collect();
        let heads = headers.map(|header| Head {
            header: header.clone(),
            is_test_job: test_jobs.contains(&header.envelope.labels),
        });
        // A file that was handed in counts, however old it is.
        let heads = Heads::live(heads.collect(), Days(u32::MAX));
        let reports = side.iter().map(|entry| (entry.header.clone(), entry.parts.attempts.clone()));
        let reports =
            heads.with_reports(reports.collect(), &[GitRef::Branch(BASE_BRANCH.to_owned())]);
        let all = self.head().into_iter().chain(base.iter().copied());
        let now = all.map(|entry| entry.header.envelope.started_at).max().unwrap_or_default();
        Selection::new(reports, self.names.clone(), self.settings.clone(), now)
    }

    fn coverage_of(&self, selection: &Selection, base: &[&Entry]) -> Coverage {
        let reports = parallel::map(selection.headers(), |header| {
            let Parts { evidence, lists, .. } = &self.entry(header.id).parts;
            ReportEvidence::new(header.clone(), evidence, lists.clone(), &self.names)
        });
        let declaring = base.iter().filter(|entry| !entry.parts.lists.is_empty());
        let catalogs = declaring.map(|Entry { header, parts, .. }| {
            (header.clone(), Arc::new(Catalog::of(header, &parts.lists, &self.names)))
        });
        let rollups = Rollups { evidence: Vec::new(), catalogs: catalogs.collect() };
        let sources = Sources { rollups, reports, names: self.names.clone() };
        let mut fleet = Basis::Selection.gather(selection, None, sources);
        for build in fleet.missing_builds() {
            fleet.add_list(build.clone(), self.lists[&build].clone());
        }

        let mut coverage = Coverage::judge(fleet);
        let reports = coverage.scan_reports(selection);
        let scanned = reports.keys().map(|id| self.entry(*id));
        let with_blocks = scanned.clone().filter(|entry| !entry.manifest.indexes.is_empty());
        let manifests = with_blocks
            .map(|Entry { header, manifest, .. }| (header.id, (header.clone(), manifest.clone())));
        let indexes = self.indexes.clone();
        coverage.add_blocks(&DeclaredBlocks { reports: manifests.collect(), indexes });
        let declaring = coverage.declaring_reports().into_iter().map(|id| self.entry(id));
        coverage.locate(declaring.map(|entry| (&entry.header, &entry.parts.layout)));
        let scans = scanned.map(|entry| (entry.header.id, entry.parts.scans.clone()));
        coverage.add_scans(&reports, scans.collect());
        coverage
    }
}
