//! The fleet as its owner sees it: what each job offers, and what none does.

mod availability;
mod contribution;
mod job;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

pub use availability::{FeatureAvailability, FeatureGap, GapKind, Stage};
pub use contribution::Contribution;
use itertools::Itertools;
pub use job::{FeatureSupport, Job};

use crate::coverage::{Coverage, Setup};
use crate::model::evidence::SetupKey;
use crate::model::{Mode, Names};
use crate::selection::Selection;
use crate::summary::gaps::Action;
use crate::summary::target_status::TargetStatus;
use crate::summary::{gaps, target_status};
use crate::triage::history::History;

pub struct FleetSummary {
    pub jobs: Vec<Job>,
    /// The features that kernels need, that settings watch, or in which machines differ.
    pub features: Vec<FeatureAvailability>,
    pub gaps: Vec<FeatureGap>,
    pub actions: Vec<Action>,
    /// The names of the jobs' tests and kernels, as they were uploaded.
    pub names: Arc<Names>,
}

pub fn fleet_summary(
    selection: &Selection,
    coverage: &Coverage,
    history: &History,
) -> FleetSummary {
    let statuses = target_status::target_statuses(selection, &selection.settings);
    let silent: BTreeSet<_> = statuses
        .iter()
        .filter(|status| status.is_silent)
        .map(|status| &status.latest.envelope().labels)
        .collect();
    let workloads = contribution::Workloads::new(selection, coverage, history, &silent);

    let job = |status: &TargetStatus| {
        let latest = status.latest.envelope();
        let recent = history
            .targets
            .get(&latest.labels)
            .into_iter()
            .flat_map(|target_history| target_history.reports());
        let recent = recent
            .map(|past| &past.report.header)
            .filter(|header| header.summary.executed)
            .collect_vec();
        let recent_setups =
            recent.iter().map(|header| SetupKey::of(&header.envelope)).collect_vec();
        let setup = |setup: &Setup| {
            let key = SetupKey::of(&setup.header.envelope);
            (
                setup.header.envelope.clone(),
                recent_setups.iter().filter(|recent| **recent == key).count(),
            )
        };
        let cpus = recent.iter().filter_map(|header| header.envelope.machine.cpu.clone()).counts();
        Job {
            labels: latest.labels.clone(),
            last_seen: latest.started_at,
            last_report: status.latest.header.id,
            is_silent: status.is_silent,
            setups: coverage
                .fleet
                .live()
                .filter(|setup| *setup.target() == latest.labels)
                .map(setup)
                .collect(),
            cpus: cpus
                .into_iter()
                .sorted_by_key(|(cpu, count)| (Reverse(*count), cpu.clone()))
                .collect(),
            compiles: (latest.mode == Mode::CompileOnly).then(|| status.latest.compiled_features()),
            contribution: workloads.of(&latest.labels),
        }
    };
    let jobs: Vec<_> = statuses.iter().map(job).collect();
    let (features, gaps) = availability::of(&jobs, coverage);
    FleetSummary {
        jobs,
        features,
        gaps,
        actions: gaps::actions(coverage),
        names: coverage.fleet.names.clone(),
    }
}
