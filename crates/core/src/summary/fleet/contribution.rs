//! What each job alone contributes, and whether the others together do all that it does.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringBitmap;

use crate::coverage::{Coverage, Setup};
use crate::isa::FeatureSet;
use crate::model::evidence::SetupKey;
use crate::model::{Labels, NameId, Side, bitmap};
use crate::selection::{SelectedReport, Selection};
use crate::triage::history::History;

#[derive(Default)]
pub struct Contribution {
    /// The tests, kernels and features that no other job that still reports runs or has.
    pub tests: Vec<NameId>,
    pub kernels: Vec<NameId>,
    pub features: FeatureSet,
    /// Present if other jobs run all its tests and kernels, in the same modes and with the same
    /// features.
    pub redundant: Option<Redundancy>,
}

pub struct Redundancy {
    pub covered_by: Vec<Labels>,
    /// The labels and facts in which the job differs from all of `covered_by`. They may be the
    /// reason why it exists.
    pub differs_in: Labels,
}

/// The tests, kernels and features of each live setup.
pub(super) struct Workloads<'a> {
    setups: Vec<Workload<'a>>,
    tests: Spread,
    kernels: Spread,
}

/// The tests or kernels that the jobs which still report run.
#[derive(Default)]
struct Spread {
    in_any: RoaringBitmap,
    in_several: RoaringBitmap,
}

impl Spread {
    /// `workloads` must be sorted by target.
    fn of(workloads: &[Workload], ids_of: IdsOf) -> Self {
        let reporting: Vec<_> = workloads.iter().filter(|workload| !workload.is_silent).collect();
        let mut spread = Self::default();
        for job in reporting.chunk_by(|left, right| left.setup.target() == right.setup.target()) {
            let ids = union(job, ids_of);
            spread.in_several |= &spread.in_any & &ids;
            spread.in_any |= ids;
        }
        spread
    }

    /// Returns the ids that only the job with the setups `own` runs.
    fn only_in(&self, own: &[&Workload], ids_of: IdsOf) -> Vec<NameId> {
        let is_silent = own.iter().any(|workload| workload.is_silent);
        let elsewhere = if is_silent { &self.in_any } else { &self.in_several };
        (union(own, ids_of) - elsewhere).iter().collect()
    }
}

struct Workload<'a> {
    setup: &'a Setup,
    key: SetupKey,
    is_silent: bool,
    tests: RoaringBitmap,
    kernels: RoaringBitmap,
    features: FeatureSet,
}

impl<'a> Workloads<'a> {
    pub fn new(
        selection: &Selection,
        coverage: &'a Coverage,
        history: &History,
        silent: &BTreeSet<&Labels>,
    ) -> Self {
        // A test that a target has stopped running is not part of its workload.
        let mut current_tests = BTreeMap::<_, RoaringBitmap>::new();
        for report in selection.present().filter(|report| report.header.summary.executed) {
            *current_tests.entry(&report.envelope().labels).or_default() |=
                tests_run(report, history);
        }
        let mut kernels = vec![RoaringBitmap::new(); coverage.fleet.setups.len()];
        for kernel in &coverage.kernels {
            kernel.ran_on.iter().for_each(|setup| _ = kernels[*setup].insert(kernel.entry.name));
        }
        let setups = coverage.fleet.setups.iter().zip(kernels).filter(|(setup, _)| setup.is_live);
        let workload = |(setup, kernels): (&'a Setup, _)| Workload {
            setup,
            key: SetupKey::of(&setup.header.envelope),
            is_silent: silent.contains(setup.target()),
            tests: current_tests
                .get(setup.target())
                .map_or_else(|| setup.tests.clone(), |current| current & &setup.tests),
            kernels,
            features: setup.machine().effective().unwrap_or_default(),
        };
        let setups: Vec<_> = setups.map(workload).collect();
        Self {
            tests: Spread::of(&setups, |workload| &workload.tests),
            kernels: Spread::of(&setups, |workload| &workload.kernels),
            setups,
        }
    }

    pub fn of(&self, target: &Labels) -> Contribution {
        let (own, mut others): (Vec<_>, Vec<_>) =
            self.setups.iter().partition(|workload| workload.setup.target() == target);
        others.retain(|other| !other.is_silent);
        let features = own.iter().flat_map(|workload| &workload.features);
        let features =
            features.filter(|feature| others.iter().all(|other| !other.features.contains(feature)));
        Contribution {
            tests: self.tests.only_in(&own, |workload| &workload.tests),
            kernels: self.kernels.only_in(&own, |workload| &workload.kernels),
            features: features.cloned().collect(),
            redundant: redundancy(&own, &others),
        }
    }
}

/// Returns the tests that passed or failed in a report. The history has them as bitmaps already.
fn tests_run(report: &SelectedReport, history: &History) -> RoaringBitmap {
    let recent = history.targets.get(&report.envelope().labels).into_iter();
    match recent.flat_map(|it| it.reports()).find(|past| past.report.header.id == report.header.id)
    {
        Some(past) => past.statuses.on(Side::Passing) | past.statuses.on(Side::Failing),
        None => {
            let ran = report.stored().iter().filter(|(_, status)| status.side().is_some());
            bitmap(ran.map(|(test, _)| test))
        }
    }
}

/// Whether `others` together have all the ids of `workload`. Mostly the first of them does.
fn is_covered(workload: &Workload, others: &[&Workload], ids_of: IdsOf) -> bool {
    let mut left = ids_of(workload).clone();
    others.iter().any(|other| {
        left -= ids_of(other);
        left.is_empty()
    })
}

/// Selects the tests or the kernels of a workload.
type IdsOf = for<'a> fn(&'a Workload) -> &'a RoaringBitmap;

fn union(workloads: &[&Workload], ids_of: IdsOf) -> RoaringBitmap {
    workloads.iter().fold(RoaringBitmap::new(), |all, workload| all | ids_of(workload))
}

fn redundancy(own: &[&Workload], others: &[&Workload]) -> Option<Redundancy> {
    let mut covering = Vec::new();
    for workload in own {
        let same_machine: Vec<_> = others
            .iter()
            .copied()
            .filter(|other| other.key.is_same_machine(&workload.key))
            .collect();
        let id_sets: [IdsOf; 2] = [|workload| &workload.tests, |workload| &workload.kernels];
        if !id_sets.iter().all(|ids_of| is_covered(workload, &same_machine, *ids_of)) {
            return None;
        }
        covering.extend(same_machine.into_iter().filter(|other| {
            workload.tests.is_empty() || !other.tests.is_disjoint(&workload.tests)
        }));
    }
    let labels_and_facts = |workload: &Workload| -> Labels {
        workload.setup.machine().facts.iter().chain(workload.setup.target().iter()).collect()
    };
    let mut differs_in = labels_and_facts(own.first()?);
    let covering_labels: Vec<_> = covering.iter().map(|other| labels_and_facts(other)).collect();
    differs_in
        .retain(|key, value| covering_labels.iter().all(|other| other.get(key) != Some(value)));
    let covered_by: BTreeSet<_> =
        covering.iter().map(|other| other.setup.target().clone()).collect();
    Some(Redundancy { covered_by: covered_by.into_iter().collect(), differs_in })
}
