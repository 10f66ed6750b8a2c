//! A project in memory. It stands in for the database: it numbers, orders and rolls up reports, and
//! leaves every decision to the core.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::date;

use super::ReportBuilder;
use crate::coverage::blocks::DeclaredBlocks;
use crate::coverage::vacuous::Vacuous;
use crate::coverage::{Basis, Coverage, ReportEvidence, Sources, inventory};
use crate::model::evidence::{Catalog, Evidence, Lists, RawEvidence, Rollups, SetupKey, names_in};
use crate::model::{
    Attempts, BlockData, BlockTables, BuildId, Condition, Envelope, GitRef, Header, KernelList,
    Labels, Leak, Names, OrderKey, Position, Report, ReportId, Revision, ScanSummary, Settings,
    digest,
};
use crate::results::histograms::EvidenceByReport;
use crate::results::known::applies;
use crate::results::leaks::{LeakRuns, Sighting};
use crate::selection::{self, Head, Heads, Selection};
use crate::summary::comparison::{BaseRule, Comparison, Side, compare};
use crate::triage::Annotated;

#[derive(Default)]
pub struct Project {
    settings: Settings,
    names: Arc<Names>,
    /// In the order of their arrival.
    reports: Vec<Stored>,
    uploads: i64,
}

struct Stored {
    header: Header,
    attempts: Arc<Attempts>,
    evidence: Arc<RawEvidence>,
    lists: Lists,
    blocks: BlockData,
    scans: Vec<ScanSummary>,
    leaks: Vec<Leak>,
}

/// The default is the default branch's newest runs.
#[derive(Clone, Default)]
pub struct Query {
    pub commit: Option<u32>,
    pub git_ref: Option<GitRef>,
    pub filter: Option<Condition>,
}

impl Query {
    pub fn commit(commit: u32) -> Self {
        Self { commit: Some(commit), ..Self::default() }
    }

    pub fn on(git_ref: GitRef) -> Self {
        Self { git_ref: Some(git_ref), ..Self::default() }
    }

    pub fn filter(condition: &str) -> Self {
        Self { filter: Some(condition.parse().unwrap()), ..Self::default() }
    }
}

fn default_refs() -> [GitRef; 2] {
    [GitRef::Unnamed, GitRef::Branch("main".to_owned())]
}

impl Project {
    /// Uploads `reports` in this order. Their ids count from 1.
    pub fn of(reports: impl IntoIterator<Item = ReportBuilder>) -> Self {
        let mut project = Self::default();
        for report in reports {
            project.upload(report.build());
        }
        project
    }

    pub fn with_settings(self, toml: &str) -> Self {
        Self { settings: toml.parse().unwrap(), ..self }
    }

    fn upload(&mut self, report: Report) {
        let summary = report.summary(Vec::new());
        let Report { envelope, mut contents } = report;
        let new_names = names_in(&contents).filter(|name| self.names.id(name).is_none());
        let new_names = new_names.unique().map(str::to_owned).collect();
        Arc::make_mut(&mut self.names).add_batch(new_names, envelope.started_at);

        let lists = KernelList::of_report(
            &contents.kernels,
            &contents.scans,
            envelope.machine.arch.as_ref(),
        )
        .into_iter();
        let lists = lists
            .map(|(binary, list)| (binary, (BuildId(digest(format!("{list:?}"))), Arc::new(list))))
            .collect();
        let evidence = Arc::new(RawEvidence::take(&mut contents, &lists, &self.names));
        let arch = envelope.machine.arch.as_ref();
        let blocks = BlockData::take(&mut contents, &lists, &self.names, arch);
        let scans = std::mem::take(&mut contents.scans);
        let leaks = std::mem::take(&mut contents.leaks);
        let attempts = Arc::new(Attempts::split(contents, &self.names).0);

        self.uploads += 1;
        let position = self.position_of(&envelope);
        let header = Header {
            id: ReportId(self.uploads),
            envelope,
            summary,
            position,
            retired: false,
            expired: false,
        };
        self.reports.push(Stored { header, attempts, evidence, lists, blocks, scans, leaks });
    }

    /// A commit or a run is placed by its first report.
    fn position_of(&self, envelope: &Envelope) -> Position {
        let new = OrderKey { at: envelope.started_at.as_microsecond(), id: Revision(self.uploads) };
        let at_commit =
            self.headers().filter(|other| other.envelope.commit == envelope.commit).collect_vec();
        let in_run = at_commit.iter().find(|other| other.envelope.run == envelope.run);
        Position {
            ahead: false,
            commit: at_commit.first().map_or(new, |other| other.position.commit),
            run: in_run.map_or(new, |other| other.position.run),
        }
    }

    /// As in the database, the report's names and its place in history stay, and the others are rolled
    /// up again in the order of their commits.
    pub fn withdraw(mut self, id: i64) -> Self {
        self.reports.retain(|report| report.header.id != ReportId(id));
        self.reports.sort_by(|a, b| a.header.report_ref().compare(&b.header.report_ref()));
        self
    }

    pub fn retire(mut self, job: &str) -> Self {
        for Stored { header, .. } in &mut self.reports {
            header.retired |= header.envelope.labels.value("job") == Some(job);
        }
        self
    }

    fn headers(&self) -> impl Iterator<Item = &Header> {
        self.reports.iter().map(|report| &report.header)
    }

    fn stored(&self, id: ReportId) -> &Stored {
        self.reports.iter().find(|report| report.header.id == id).unwrap()
    }

    fn heads(&self, refs: &[GitRef]) -> Heads {
        let head = |header: &Header| {
            let mut of_target =
                self.headers().filter(|other| other.envelope.labels == header.envelope.labels);
            Head {
                header: header.clone(),
                is_test_job: of_target.any(|other| other.summary.is_test_job),
            }
        };
        let on_refs = self.headers().filter(|header| refs.contains(&header.envelope.git_ref()));
        Heads::live(on_refs.map(head).collect(), self.settings.live_days)
    }

    fn unfiltered(&self, query: &Query) -> Selection {
        let refs = query.git_ref.clone().map_or(default_refs().into(), |git_ref| vec![git_ref]);
        let headers = self.headers().cloned();
        let headers = match query.commit {
            Some(commit) => selection::newest_runs(
                headers
                    .filter(|header| header.envelope.commit.as_str() == format!("c{commit}"))
                    .collect(),
            ),
            None => {
                let heads = self.heads(&refs);
                headers.filter(|header| heads.includes(header, &refs)).collect()
            }
        };
        let reports = headers.into_iter().map(|header| {
            let attempts = self.stored(header.id).attempts.clone();
            (header, attempts)
        });
        let reports = self.heads(&default_refs()).with_reports(reports.collect(), &default_refs());
        let now = self.headers().map(|header| header.envelope.started_at).max().unwrap_or_default();
        let selection =
            Selection::new(reports, self.names.clone(), Arc::new(self.settings.clone()), now);
        Selection { is_latest: query.commit.is_none() && query.git_ref.is_none(), ..selection }
    }

    pub fn select(&self, query: &Query) -> Annotated {
        let selection = self.unfiltered(query);
        let kernels = inventory(&self.coverage(query).fleet);
        let vacuous = Vacuous::find(&selection, &self.evidence(), &kernels);
        let sightings = self.sightings(&selection);
        Annotated::new(selection, Vec::new(), vacuous, sightings)
            .filtered(|report| applies(query.filter.as_ref(), report))
    }

    fn sightings(&self, selection: &Selection) -> Vec<Sighting> {
        let earlier = LeakRuns::inconclusive(selection).into_iter().flat_map(|newest| {
            self.headers().filter(|header| {
                header.envelope.labels == newest.envelope.labels
                    && header.envelope.git_ref() == newest.envelope.git_ref()
                    && header.position.compare(newest.position).is_lt()
            })
        });
        let runs = LeakRuns::new(selection, &earlier.cloned().collect_vec());
        let leaks = runs.reports().into_iter().map(|id| (id, self.stored(id).leaks.clone()));
        runs.sightings(selection, leaks.collect())
    }

    pub fn coverage(&self, query: &Query) -> Coverage {
        self.judge(query, Basis::History)
    }

    pub fn compare(&self, base: u32, head: u32) -> Comparison {
        let [base, head] = [base, head]
            .map(Query::commit)
            .map(|query| (self.select(&query), self.judge(&query, Basis::Selection)));
        let [base, head] = [&base, &head].map(|(selection, coverage)| Side { selection, coverage });
        compare(base, head, &self.tables(), BaseRule::Stated, date(2026, 6, 1))
    }

    pub fn judge(&self, query: &Query, basis: Basis) -> Coverage {
        let selection = self.unfiltered(query);
        let reports = basis.reports_to_read(&selection).into_iter().map(|header| {
            let Stored { evidence, lists, .. } = self.stored(header.id);
            ReportEvidence::new(header.clone(), evidence, lists.clone(), &self.names)
        });
        let sources = Sources {
            rollups: self.rollups(),
            reports: reports.collect(),
            names: self.names.clone(),
        };
        let mut fleet = basis.gather(&selection, query.filter.as_ref(), sources);
        let lists: BTreeMap<_, _> =
            self.reports.iter().flat_map(|report| report.lists.values().cloned()).collect();
        for build in fleet.missing_builds() {
            fleet.add_list(build.clone(), lists[&build].clone());
        }
        let mut coverage = Coverage::judge(fleet);
        let reports = coverage.scan_reports(&selection);
        let scans = reports.keys().map(|id| (*id, self.stored(*id).scans.clone())).collect();
        coverage.add_scans(&reports, scans);
        let mut declared = DeclaredBlocks::default();
        for Stored { header, blocks, .. } in reports.keys().map(|id| self.stored(*id)) {
            declared.reports.insert(header.id, (header.clone(), Arc::new(blocks.manifest.clone())));
            declared.indexes.extend(blocks.indexes.clone());
        }
        coverage.add_blocks(&declared);
        coverage
    }

    pub fn tables(&self) -> BlockTables {
        self.reports.iter().flat_map(|report| report.blocks.tables.clone()).collect()
    }

    pub fn evidence(&self) -> EvidenceByReport {
        self.reports.iter().map(|report| (report.header.id, report.evidence.clone())).collect()
    }

    /// Merges the default branch's reports in the order of their arrival.
    fn rollups(&self) -> Rollups {
        let mut by_setup = BTreeMap::<SetupKey, Evidence>::new();
        let mut by_target = BTreeMap::<&Labels, Catalog>::new();
        for Stored { header, evidence, lists, .. } in &self.reports {
            if !default_refs().contains(&header.envelope.git_ref()) {
                continue;
            }
            if header.summary.executed {
                let new = Evidence::of(header, evidence, lists, &self.names);
                by_setup
                    .entry(SetupKey::of(&header.envelope))
                    .and_modify(|merged| merged.merge(new.clone()))
                    .or_insert(new);
            }
            by_target.entry(&header.envelope.labels).or_default().merge(Catalog::of(
                header,
                lists,
                &self.names,
            ));
        }
        let header = |id| self.stored(id).header.clone();
        let catalogs = by_target.into_values().filter_map(|catalog| {
            let newest = catalog
                .binaries
                .values()
                .map(|binary| binary.newest)
                .max_by_key(|newest| newest.time())?;
            Some((header(newest.report), catalog))
        });
        let evidence =
            by_setup.into_values().map(|evidence| (header(evidence.latest.report), evidence));
        Rollups {
            evidence: evidence.map(|(header, evidence)| (header, Arc::new(evidence))).collect(),
            catalogs: catalogs.map(|(header, catalog)| (header, Arc::new(catalog))).collect(),
        }
    }
}
