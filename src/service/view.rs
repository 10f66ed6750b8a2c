//! What a reader asks to see, and the reports that answer it.

use std::collections::BTreeMap;
use std::sync::Arc;

use isacov_core::model::{
    Condition, GitRef, Labels, OrderKey, Position, Project, ProjectId, ReportId, Revision,
};
use isacov_core::selection::Presence;
use isacov_core::triage::Annotated;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::Date;

/// The parameters that select reports. The default selects the default branch's newest runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SelectionQuery {
    /// A commit, or a unique prefix of one.
    pub commit: Option<String>,
    pub git_ref: Option<GitRef>,
    pub filter: Option<Condition>,
    /// Selects the reports that existed at this revision, which pins pages and permalinks.
    pub revision: Option<Revision>,
    pub cutoff: Cutoff,
}

/// The newest commit whose runs are selected. By default there is no such limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cutoff {
    pub up_to: Option<OrderKey>,
    /// The targets for which it is another commit.
    pub exceptions: BTreeMap<Labels, OrderKey>,
}

impl Cutoff {
    pub fn up_to(commit: OrderKey) -> Self {
        Self { up_to: Some(commit), ..Self::default() }
    }

    pub fn of(&self, target: &Labels) -> Option<OrderKey> {
        self.exceptions.get(target).copied().or(self.up_to)
    }

    pub fn distinct(&self) -> impl Iterator<Item = Option<OrderKey>> {
        self.exceptions.values().copied().map(Some).chain([self.up_to]).unique()
    }
}

#[derive(Clone)]
pub struct View {
    pub project: Project,
    pub query: SelectionQuery,
    /// The revision whose reports it shows.
    pub revision: Revision,
    pub selection: Annotated,
    /// The selection without the query's filter.
    pub unfiltered: Arc<Annotated>,
    /// The time of the request. Rules use the selection's `now` instead.
    pub viewed_at: Timestamp,
    pub(super) key: ViewKey,
}

impl SelectionQuery {
    /// Returns the bytes to charge an answer for data that it shares with other cache entries. The
    /// default view's data is always in use and stays cached, so it is not counted twice.
    pub(super) fn chargeable_bytes(&self, shared_bytes: usize) -> usize {
        let is_default_view = Self { filter: None, ..self.clone() } == Self::default();
        if is_default_view { 0 } else { shared_bytes }
    }
}

impl View {
    pub(super) fn key(&self) -> Box<ViewKey> {
        Box::new(self.key.clone())
    }
}

/// A query at one revision of a project. Any write changes it, so it keys only what is cheap to find.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct QueryKey {
    pub project: ProjectId,
    pub revision: Revision,
    pub query: SelectionQuery,
}

impl QueryKey {
    pub fn new(project: &Project, query: SelectionQuery) -> Box<Self> {
        Box::new(Self { project: project.id, revision: project.revision, query })
    }
}

/// All that an unfiltered selection and its analyses depend on. An upload to a ref that it does not
/// show leaves it the same, unless that upload's time makes a report silent or stale.
#[derive(PartialEq, Eq, Hash)]
pub struct SelectionKey {
    pub project: ProjectId,
    /// This stands for the settings, the known issues, and the default branch's reports and rollups.
    pub default_version: i64,
    pub query: SelectionQuery,
    pub reports: Vec<ReportKey>,
    /// The last upload to each other ref that it shows, which stands for that ref's history.
    pub last_uploads: Vec<Option<ReportId>>,
    /// The starts of the default branch's newest reports that are beyond `stale_days` and `live_days`.
    pub aged_up_to: [Option<Timestamp>; 2],
    /// The day of the project's newest report, if the settings may hold waivers.
    pub day: Option<Date>,
}

/// A selected report, with all that can change about it.
#[derive(PartialEq, Eq, Hash)]
pub struct ReportKey {
    pub id: ReportId,
    pub position: Position,
    pub presence: Presence,
    pub is_retired: bool,
    pub is_expired: bool,
    /// Whether it is beyond `silent_days`, `stale_days` and `live_days`.
    pub has_aged: [bool; 3],
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ViewKey {
    pub selection: Arc<SelectionKey>,
    pub filter: Option<Condition>,
    /// How many names the project had when the selection was made. The names that `label_from_name`
    /// makes are numbered from there, so a selection that is made again may give them other ids.
    pub stored_names: usize,
    /// How many known issues are beyond `stale_days`.
    pub old_issues: usize,
}
