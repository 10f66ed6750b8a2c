//! The kernels that ran wherever a test fails, and nowhere that it passes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::coverage::{Coverage, KernelCoverage};
use crate::model::evidence::SetupKey;
use crate::model::{NameId, ReportId, Side};
use crate::selection::{Attempt, Selection};
use crate::triage::explain::Explanation;

/// Indices into the fleet.
type Setups = BTreeSet<usize>;

/// Finds suspects, once for all the tests that split the setups alike.
pub struct Suspects<'a> {
    pub(super) selection: &'a Selection,
    pub(super) coverage: &'a Coverage,
    setup_of: HashMap<ReportId, usize>,
    found: HashMap<[Setups; 2], Arc<[&'a KernelCoverage]>>,
}

impl<'a> Suspects<'a> {
    /// Whether any report could prove that a kernel ran. If none does, there are no suspects.
    pub fn have_evidence(selection: &Selection) -> bool {
        selection.present().any(|report| {
            report.header.summary.histograms > 0
                || report.stored().tags.distinct.iter().any(|tags| !tags.kernels.is_empty())
        })
    }

    /// `coverage` must rest on the selection alone, since earlier runs tell nothing of these failures.
    pub fn new(selection: &'a Selection, coverage: &'a Coverage) -> Self {
        let keys = coverage.fleet.setups.iter().map(|setup| SetupKey::of(&setup.header.envelope));
        let keys = keys.collect_vec();
        let setup_of = selection.headers().into_iter().filter_map(|header| {
            Some((header.id, keys.binary_search(&SetupKey::of(&header.envelope)).ok()?))
        });
        Self { selection, coverage, setup_of: setup_of.collect(), found: HashMap::new() }
    }

    /// Returns a test's suspects, the team's own major kernels first.
    pub fn of(
        &mut self,
        test: NameId,
        explanation: Option<&Explanation>,
    ) -> Arc<[&'a KernelCoverage]> {
        let sides = self.setups(&attempts_by_side(self.selection, test, explanation));
        self.found.entry(sides).or_insert_with_key(|sides| between(self.coverage, sides)).clone()
    }

    pub(super) fn setups(&self, sides: &[Vec<Attempt>; 2]) -> [Setups; 2] {
        let setup_of = |attempt: &Attempt| self.setup_of.get(&attempt.report.header.id).copied();
        sides.each_ref().map(|attempts| attempts.iter().filter_map(setup_of).collect())
    }
}

/// Returns a test's failing attempts and its passing ones. If only its values differ, the attempts of
/// its first cause stand for the failing ones.
pub(super) fn attempts_by_side<'a>(
    selection: &'a Selection,
    test: NameId,
    explanation: Option<&Explanation>,
) -> [Vec<Attempt<'a>>; 2] {
    let attempts = selection.attempts_at(test).filter(|attempt| attempt.side().is_some());
    let attempts = attempts.collect_vec();
    let has_sides = !attempts.iter().map(|attempt| attempt.side()).all_equal();
    let cause = explanation.and_then(|explanation| explanation.causes.first());
    let (failing, passing) = attempts.into_iter().partition(|attempt| match cause {
        Some(cause) if !has_sides => cause.matches(attempt.report),
        _ => attempt.side() == Some(Side::Failing),
    });
    [failing, passing]
}

fn between<'a>(
    coverage: &'a Coverage,
    [failing, passing]: &[Setups; 2],
) -> Arc<[&'a KernelCoverage]> {
    if failing.is_empty() || passing.is_empty() {
        return Arc::default();
    }
    let ran_in_passing =
        |kernel: &&KernelCoverage| kernel.ran_on.iter().any(|it| passing.contains(it));
    // A copy in another binary clears a kernel too.
    let code = |kernel: &'a KernelCoverage| (kernel.entry.name, &kernel.kernel().fingerprint);
    let cleared: HashSet<_> = coverage.kernels.iter().filter(ran_in_passing).map(code).collect();
    let is_ruled_out = |kernel: &KernelCoverage| {
        let findings = coverage.findings(kernel).enumerate();
        findings.filter(|(index, _)| passing.contains(index)).all(|(_, (setup, finding))| {
            let target = coverage.fleet.target_index(setup.target());
            let is_not_built =
                target.is_some_and(|target| kernel.entry.declared_on(target).is_none());
            is_not_built || Coverage::rules_out(kernel, setup, &finding)
        })
    };
    let suspects = coverage.kernels.iter().filter(|kernel| {
        failing.iter().all(|setup| kernel.ran_on.binary_search(setup).is_ok())
            && !cleared.contains(&code(kernel))
            && is_ruled_out(kernel)
    });
    let rank =
        |kernel: &&KernelCoverage| (kernel.kernel().location.is_external, kernel.kernel().minor);
    suspects.sorted_by_key(rank).unique_by(|kernel| kernel.entry.name).collect()
}
