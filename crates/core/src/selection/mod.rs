//! The reports that a view shows.

pub mod ancestry;
mod listing;
mod past;
mod relabel;
mod report;
mod runs;
mod shards;
mod sides;

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
pub use past::PastReport;
pub use report::{Attempt, Presence, SelectedReport};
pub use runs::{Head, Heads, newest_runs};
pub use shards::{UnsettledRun, missing_shards};

use crate::model::{Header, NameId, Names, Settings};

#[derive(Clone)]
pub struct Selection {
    pub names: Arc<Names>,
    /// The reports, in the order of their targets.
    pub reports: Vec<Arc<SelectedReport>>,
    pub settings: Arc<Settings>,
    /// When the project's newest report started. An upload to any branch moves it, so the server keys
    /// its cache by the ages that rules compare with it. A new such rule needs a place in that key.
    pub now: Timestamp,
    /// Whether these are the default branch's newest runs, and not those of a commit or another
    /// ref.
    pub is_latest: bool,
}

impl Selection {
    pub fn new(
        reports: Vec<SelectedReport>,
        mut names: Arc<Names>,
        settings: Arc<Settings>,
        now: Timestamp,
    ) -> Self {
        let mut reports = relabel::split(reports, &mut names, &settings.name_patterns);
        reports.sort_by_cached_key(|report| {
            (report.envelope().labels.clone(), report.target.clone(), report.header.id)
        });
        (0..).zip(&mut reports).for_each(|(position, report)| report.position = position);
        sides::resolve(&mut reports);
        listing::drop_collected_files(&mut reports, &names);

        Self {
            names,
            reports: reports.into_iter().map(Arc::new).collect(),
            settings,
            now,
            is_latest: false,
        }
    }

    #[must_use]
    pub fn filtered(&self, keep: impl Fn(&SelectedReport) -> bool) -> Self {
        let reports = self.reports.iter().filter(|report| keep(report));
        Self { reports: reports.cloned().collect(), ..self.clone() }
    }

    /// Returns the real reports, without the placeholders for absent targets.
    pub fn present(&self) -> impl Iterator<Item = &SelectedReport> {
        self.reports.iter().map(Arc::as_ref).filter(|report| report.presence != Presence::Absent)
    }

    /// Returns each report's header once, even if `label_from_name` split the report.
    pub fn headers(&self) -> Vec<&Header> {
        self.present().map(|report| &report.header).unique_by(|header| header.id).collect()
    }

    pub fn attempts_at(&self, test: NameId) -> impl Iterator<Item = Attempt<'_>> {
        self.reports.iter().flat_map(move |report| report.attempts_at(test))
    }

    /// Returns the id of a test, if one of these reports has a result for it or lists it.
    pub fn test(&self, name: &str) -> Option<NameId> {
        let has_test = |report: &SelectedReport, test| {
            !report.attempts.of(test).is_empty() || report.listed.binary_search(&test).is_ok()
        };
        self.names.id(name).filter(|test| self.present().any(|report| has_test(report, *test)))
    }

    /// Returns a report at the newest commit.
    pub fn newest(&self) -> Option<&Header> {
        self.present()
            .map(|report| &report.header)
            .max_by(|left, right| left.report_ref().compare(&right.report_ref()))
    }

    /// Returns the key of every label, fact and built-in that some report has.
    pub fn dimension_keys(&self) -> Vec<&str> {
        let labels = self.reports.iter().flat_map(|report| report.target.keys()).sorted();
        let others =
            self.reports.iter().flat_map(|report| report.dimensions.values.keys()).sorted();
        labels.chain(others).map(String::as_str).unique().collect()
    }
}
