//! The list of what needs attention. Things that share a cause are on one line.

mod blocks;
mod features;
mod item;
pub(super) mod jobs;
mod kernels;
pub(super) mod leaks;
mod members;
pub(super) mod results;

use std::collections::HashSet;

pub use blocks::tables_to_read;
pub use item::{Item, Kind, Subject};
use itertools::Itertools;
pub use members::Members;

use super::target_status::target_statuses;
use crate::coverage::{Coverage, Setup, Verdict};
use crate::model::{BlockTables, ContentHash, Counts};
use crate::triage::Annotated;
use crate::triage::flakes::Flake;
use crate::triage::incidents::Incident;
use crate::triage::issue_state::IssueStates;
use crate::triage::kernels::KernelTriage;
use crate::triage::never_ran::NeverRan;
use crate::triage::rows::Row;

pub struct Worklist {
    /// The items, sorted by kind.
    pub items: Vec<Item>,
    pub totals: Totals,
}

/// The amount of data behind the worklist, so that an empty list is not mistaken for a healthy
/// project.
pub struct Totals {
    pub targets: usize,
    /// The number of targets with a report at the newest commit.
    pub reported: usize,
    pub silent: usize,
    /// The number of targets with evidence of which code ran.
    pub measured: usize,
    pub kernels: usize,
    pub has_jit: bool,
    pub tests: usize,
    pub results: Counts,
    /// The number of incidents that are left off the list because they are known or expected.
    pub triaged_incidents: usize,
    /// Likewise the leaks and the kernels that are known or waived.
    pub triaged_leaks: usize,
    pub triaged_kernels: usize,
}

/// The analyses of one selection.
pub struct Inputs<'a> {
    pub selection: &'a Annotated,
    pub issue_states: &'a IssueStates,
    pub coverage: &'a Coverage,
    /// The tables that [`tables_to_read`] names.
    pub tables: &'a BlockTables,
    pub rows: &'a [Row],
    pub incidents: &'a [Incident],
    pub flakes: &'a [Flake],
    pub never_ran: &'a [NeverRan],
}

impl Worklist {
    pub fn new(inputs: &Inputs) -> Self {
        let &Inputs { selection, coverage, .. } = inputs;
        let targets = target_statuses(selection, &selection.settings);
        let issues = inputs.issue_states.of(selection);
        let triage = KernelTriage::new(selection);
        let found_leaks = selection.leaks();
        let items = [
            leaks::untriaged(&found_leaks),
            kernels::ignored_switches(coverage),
            kernels::with_verdict(coverage, &triage, Verdict::Never, Kind::NeverExecuted),
            kernels::with_verdict(coverage, &triage, Verdict::Partial, Kind::Partial),
            results::incidents(selection, coverage, inputs.incidents),
            results::vacuous_passes(selection),
            results::never_ran(selection, inputs.never_ran),
            results::random_flakes(inputs.flakes).into_iter().collect(),
            issues.filter_map(|issue| results::known_issue(selection, issue)).collect(),
            targets.iter().filter_map(jobs::problem).collect(),
            kernels::with_verdict(coverage, &triage, Verdict::Emulated, Kind::Emulated),
            kernels::not_known(coverage, &triage),
            blocks::items(coverage, &triage, inputs.tables),
            features::of_jits(coverage, selection),
        ];

        let mut results = Counts::default();
        results.extend(selection.present().flat_map(|report| report.counts.iter()));
        let measured = coverage.fleet.live().filter(|setup| setup.has_evidence());
        let totals = Totals {
            targets: targets.len(),
            reported: targets.iter().filter(|target| target.is_current).count(),
            silent: targets.iter().filter(|target| target.is_silent).count(),
            measured: measured.map(Setup::target).dedup().count(),
            kernels: coverage.kernels.len(),
            has_jit: coverage.has_jit,
            tests: inputs.rows.len(),
            results,
            triaged_leaks: found_leaks.iter().filter(|found| found.is_triaged()).count(),
            triaged_kernels: kernels::count_triaged(coverage, &triage),
            triaged_incidents: inputs
                .incidents
                .iter()
                .filter(|incident| incident.is_triaged)
                .count(),
        };
        let mut items = items.into_iter().flatten().sorted_by_key(|item| item.kind).collect_vec();
        assign_ids(&mut items);
        Self { items, totals }
    }

    pub fn item(&self, id: ContentHash) -> Option<&Item> {
        self.items.iter().find(|item| item.id == id && !item.members.is_empty())
    }

    /// Returns the items grouped by kind, without the kinds that have none.
    pub fn sections(&self) -> impl Iterator<Item = (Kind, &[Item])> {
        self.items.chunk_by(|a, b| a.kind == b.kind).map(|items| (items[0].kind, items))
    }
}

/// An id leaves out the line's counts and place, so that a link outlasts the next upload.
fn assign_ids(items: &mut [Item]) {
    let mut taken = HashSet::new();
    for item in items.iter_mut().filter(|item| !item.members.is_empty()) {
        let when = item.when.as_ref().map(ToString::to_string);
        item.id = ContentHash::of_value(&(item.kind.as_str(), when, item.members.representative()));
        while !taken.insert(item.id) {
            item.id = ContentHash::of_value(&item.id);
        }
    }
}
