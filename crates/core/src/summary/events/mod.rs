//! What is new on the default branch since the last check.
//!
//! A problem is announced when it opens, and again only after it has closed. Missing results close
//! nothing, so a build error between two failures does not repeat them.

mod incidents;
mod kernels;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::target_status::target_statuses;
use super::worklist::{jobs, leaks};
use crate::coverage::Coverage;
use crate::model::{CommitId, Event, EventKind, KernelId, Labels, LeakId};
use crate::triage::Annotated;
use crate::triage::flakes::Flake;
use crate::triage::incidents::Incident;

/// The number of events of one kind from one check. Any more are only counted.
const MAX_EVENTS_OF_KIND: usize = 5;

/// The problems that have been announced, and have not closed since.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpenProblems {
    /// The tests of untriaged incidents, by the targets on which they fail or differ.
    pub tests: BTreeMap<Labels, BTreeSet<String>>,
    pub kernels: BTreeSet<KernelId>,
    pub leaks: BTreeSet<LeakId>,
    pub silent_targets: BTreeSet<Labels>,
}

impl OpenProblems {
    /// Updates the problems from the default branch's newest runs, and returns the events for those
    /// that opened.
    pub fn update(
        &mut self,
        selection: &Annotated,
        coverage: &Coverage,
        incidents: &[Incident],
        flakes: &[Flake],
    ) -> Vec<Event> {
        let Some(newest) = selection.newest() else { return Vec::new() };
        let commit = &newest.envelope.commit;
        let at_newest = |kind, texts: Vec<String>| {
            texts.iter().map(|text| Event::new(kind, commit, text)).collect_vec()
        };
        let by_kind = [
            at_newest(EventKind::Leak, update_leaks(&mut self.leaks, selection)),
            at_newest(
                EventKind::Incident,
                incidents::update(&mut self.tests, selection, coverage, incidents, flakes),
            ),
            kernels::update(&mut self.kernels, selection, coverage),
            at_newest(EventKind::TargetSilent, update_silent(&mut self.silent_targets, selection)),
        ];
        by_kind.into_iter().flat_map(|events| capped(events, commit)).collect()
    }
}

fn capped(mut events: Vec<Event>, commit: &CommitId) -> Vec<Event> {
    if events.len() > MAX_EVENTS_OF_KIND {
        let others = events.split_off(MAX_EVENTS_OF_KIND - 1);
        events.push(Event::new(others[0].kind, commit, &format!("and {} more", others.len())));
    }
    events
}

/// A selection keeps a leak until a whole run lacks it, so its absence closes it.
fn update_leaks(open: &mut BTreeSet<LeakId>, selection: &Annotated) -> Vec<String> {
    let mut found = selection.leaks();
    found.retain(|leak| !leak.is_triaged());
    let before = std::mem::replace(open, found.iter().map(|leak| leak.id().lasting()).collect());
    found.retain(|leak| !before.contains(&leak.id().lasting()));
    leaks::untriaged(&found).iter().map(ToString::to_string).collect()
}

fn update_silent(open: &mut BTreeSet<Labels>, selection: &Annotated) -> Vec<String> {
    let (before, mut texts) = (std::mem::take(open), Vec::new());
    let statuses = target_statuses(selection, &selection.settings);
    for status in statuses.iter().filter(|status| status.is_silent) {
        let target = &status.latest.envelope().labels;
        if !before.contains(target) {
            texts.extend(jobs::problem(status).map(|item| item.to_string()));
        }
        open.insert(target.clone());
    }
    texts
}
