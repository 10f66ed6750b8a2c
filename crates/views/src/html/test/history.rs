//! A test's last runs on each target, with the CPU that each ran on.

use std::sync::Arc;

use isacov_core::model::{Mode, NameId};
use isacov_core::selection::{SelectedReport, Selection};
use isacov_core::summary::matrix::CellStatus;
use isacov_core::triage::history::{History, TargetHistory};
use itertools::Itertools;

use crate::site::{PageRef, Site};

/// The limit on entries in the whole page, shared by its timelines.
const MAX_ENTRIES: usize = 1200;

/// A test's recent results on one target.
pub struct Timeline {
    pub target: String,
    /// The results, oldest first.
    pub entries: Vec<Entry>,
    /// The CPUs that the entries refer to, numbered from 1.
    pub cpus: Vec<String>,
    pub pattern: Option<String>,
}

pub struct Entry {
    pub status: CellStatus,
    /// The number of the CPU, set only if the target ran on several.
    pub cpu: Option<usize>,
    pub title: String,
    pub href: String,
}

/// Builds each target's timeline, or none if no target has more than one run.
pub fn timelines(
    history: &History,
    selection: &Selection,
    test: NameId,
    site: &dyn Site,
) -> Vec<Timeline> {
    if history.targets.values().all(|target_history| target_history.runs.len() < 2) {
        return Vec::new();
    }
    // With `label_from_name`, one row combines several uploaded names.
    let stored_names = selection
        .attempts_at(test)
        .map(|attempt| attempt.stored_test())
        .chain([test])
        .unique()
        .collect_vec();
    let rows = history.targets.iter().cartesian_product(&stored_names).filter_map(
        |((job, target_history), test)| {
            let statuses = reports(target_history, *test).collect_vec();
            statuses.iter().find(|(_, status)| *status != CellStatus::Missing)?;
            let (_, target) = history.shown_as(&Arc::new(job.clone()), target_history, *test)?;
            Some((target, statuses, target_history.flaky_test(*test)))
        },
    );
    let rows = rows.collect_vec();
    let max_per_timeline = MAX_ENTRIES.div_ceil(rows.len().max(1));
    let timelines = rows.into_iter().map(|(target, reports, flaky_test)| {
        let reports = reports
            .into_iter()
            .tail(max_per_timeline)
            .map(|(report, status)| (report, status, cpu(report)))
            .collect_vec();
        let cpus = reports.iter().map(|(.., cpu)| cpu.clone()).unique().collect_vec();
        let entries = reports.iter().map(|(report, status, cpu)| Entry {
            status: *status,
            cpu: cpus
                .iter()
                .position(|other| other == cpu)
                .filter(|_| cpus.len() > 1)
                .map(|index| index + 1),
            title: format!("{status} at {}, on {cpu}", report.envelope().commit.short()),
            href: site.url(PageRef::Report(report.header.id)),
        });
        Timeline {
            target: target.to_string(),
            entries: entries.collect(),
            pattern: flaky_test.map(|flaky_test| flaky_test.pattern.describe()),
            cpus,
        }
    });
    timelines.collect()
}

/// Returns each report that ran the test, and one report of each run that did not.
fn reports(
    target_history: &TargetHistory,
    test: NameId,
) -> impl Iterator<Item = (&SelectedReport, CellStatus)> {
    target_history.runs.iter().flat_map(move |run| {
        let all = run
            .iter()
            .map(|past| (&past.report, CellStatus::of([(&past.report, past.statuses.of(test))])));
        let ran = all
            .clone()
            .filter(|(_, status)| !matches!(status, CellStatus::Missing | CellStatus::BuildError))
            .collect_vec();
        if ran.is_empty() { all.take(1).collect() } else { ran }
    })
}

/// Names a report's CPU and its widest vectors, since one model can come with and without a feature.
fn cpu(report: &SelectedReport) -> String {
    let values = &report.dimensions.values;
    let name = values.value("cpu").unwrap_or("an unnamed CPU");
    let envelope = report.envelope();
    let bits = envelope.machine.vector_bits().map(|bits| format!("{bits} bits"));
    let emulated = (envelope.mode == Mode::Emulated).then_some("emulated");
    match [values.value("simd"), bits.as_deref(), emulated].into_iter().flatten().join(", ") {
        notes if notes.is_empty() => name.to_owned(),
        notes => format!("{name} ({notes})"),
    }
}
