//! A cache of results that are costly to compute, within one memory budget.
//!
//! Nothing is ever invalidated: a key names all that its value was computed from. So replicas do not
//! need to know of each other's writes.

use std::any::Any;
use std::sync::Arc;

use isacov_core::model::{
    BuildId, ContentHash, NameId, Project, ProjectId, ReportId, ReportRef, Revision,
};
use isacov_core::summary::comparison::BaseRule;
use jiff::civil::Date;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use quick_cache::sync::DefaultLifecycle;
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use super::view::{QueryKey, SelectionKey, ViewKey};
use super::{Error, Result};
use crate::store::Version;

const BUDGET_BYTES: u64 = 160 << 20;
/// The share of the budget for values that were used again, and the limit on one value. The rest
/// holds new values until their second use. By default it is too small for one view's verdicts.
const REUSED_SHARE: f64 = 0.6;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Attempts(ReportId),
    BlockIndex(ProjectId, ContentHash),
    Evidence(ReportId),
    /// A report's evidence as a rollup of its own, which holds the report's position.
    ReportRollup(ReportRef),
    KernelList(ProjectId, BuildId),
    /// The decoded form of a stored rollup, by the hash of its bytes.
    Catalog(ProjectId, ContentHash),
    Rollup(ProjectId, ContentHash),
    TargetHistory(Vec<Version>),
    ReportCount(ProjectId, Revision),
    /// Which reports a query selects.
    Plan(Box<QueryKey>),
    /// Which two selections a query compares, given the base that it states.
    Sides(Box<QueryKey>, Option<String>),
    Selection(Arc<SelectionKey>),
    View(Box<ViewKey>, Answer),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Answer {
    Rows,
    Overview,
    Coverage,
    CoverageOfSelection,
    Explanations,
    Suspects(NameId),
    History,
    Incidents,
    Flakes,
    NeverRan,
    /// The worklist, with these ages of the tests that ran nowhere.
    Worklist(Vec<String>),
    FleetSummary,
    IssueStates,
    /// A comparison with this base, and with the waivers that are in force on this day.
    Comparison(Box<ViewKey>, BaseRule, Date),
}

impl Key {
    /// Returns the label under which a miss is counted.
    fn kind(&self) -> &'static str {
        match self {
            Self::Attempts(_) => "results",
            Self::BlockIndex(..) => "block-index",
            Self::Evidence(_) => "evidence",
            Self::KernelList(..) => "kernel-list",
            Self::Catalog(..) | Self::Rollup(..) | Self::ReportRollup(_) => "rollup",
            Self::TargetHistory(_) => "target-history",
            Self::Plan(_) | Self::Sides(..) | Self::ReportCount(..) => "lookup",
            Self::Selection(_) => "selection",
            Self::View(_, Answer::Coverage | Answer::CoverageOfSelection) => "verdicts",
            Self::View(..) => "analysis",
        }
    }

    /// Whether the key is of an earlier state of `project`, which nobody will ask for again.
    fn is_outdated_in(&self, project: &Project) -> bool {
        let is_outdated = |selection: &SelectionKey| {
            selection.project == project.id && selection.default_version < project.default_version
        };
        match self {
            Self::Plan(query) | Self::Sides(query, _) => {
                query.project == project.id && query.revision < project.revision
            }
            Self::ReportCount(id, revision) => *id == project.id && *revision < project.revision,
            Self::Selection(selection) => is_outdated(selection),
            Self::View(view, _) => is_outdated(&view.selection),
            _ => false,
        }
    }
}

/// How many values had to be loaded or computed, by their kind.
pub type CacheMisses = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Entry> for BySize {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        entry.bytes as u64 + 256
    }
}

pub struct Cache {
    entries: quick_cache::sync::Cache<Key, Entry, BySize>,
    pub misses: CacheMisses,
}

impl Cache {
    pub fn new() -> Self {
        // One shard, since each would have only its share of the budget for a large view.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(1000)
            .weight_capacity(BUDGET_BYTES)
            .hot_allocation(REUSED_SHARE)
            .build()
            .expect("the options are complete");
        let entries = quick_cache::sync::Cache::with_options(
            options,
            BySize,
            DefaultHashBuilder::default(),
            DefaultLifecycle::default(),
        );
        Self { entries, misses: CacheMisses::default() }
    }

    /// Frees the answers for a project's earlier states.
    pub fn drop_outdated(&self, project: &Project) {
        self.entries.retain(|key, _| !key.is_outdated_in(project));
    }

    /// Returns the value under `key`. On a miss, `make` computes it along with its rough size in
    /// bytes, and runs only once for concurrent requests.
    pub fn get<T: Any + Send + Sync>(
        &self,
        key: Key,
        make: impl Future<Output = Result<(T, usize)>>,
    ) -> impl Future<Output = Result<Arc<T>>> {
        // Cached values are built from other cached values. Unboxed, each future would contain all
        // those below it.
        let make = Box::pin(make);
        async move {
            let make = async {
                self.misses.get_or_create(&[("kind", key.kind())]).inc();
                make.await.map(|(value, bytes)| Entry { value: Arc::new(value), bytes })
            };
            let entry = self.entries.get_or_insert_async(&key, make).await?;
            entry
                .value
                .downcast()
                .map_err(|_| Error::internal("one cache key was used for two types"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_new_value_stays_in_a_full_cache_until_its_second_use() {
        let cache = Cache::new();
        let get = |report, mebibytes: usize, value: &'static str| {
            cache.get(Key::Evidence(ReportId(report)), async move { Ok((value, mebibytes << 20)) })
        };
        for report in (0..200).flat_map(|report| [report; 2]) {
            get(report, 1, "old").await.unwrap();
        }
        get(1000, 35, "first").await.unwrap();
        for report in 200..210 {
            get(report, 1, "small").await.unwrap();
        }
        assert_eq!(*get(1000, 35, "second").await.unwrap(), "first");
    }
}
