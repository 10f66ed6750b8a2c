//! Tests that have begun to fail or differ.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;

use crate::coverage::Coverage;
use crate::model::{Labels, NameId};
use crate::summary::worklist::results;
use crate::triage::Annotated;
use crate::triage::flake_pattern::Kind;
use crate::triage::flakes::Flake;
use crate::triage::incidents::Incident;

/// Describes each incident's new tests. A test that is open on any target is not new, or each job of
/// one commit would announce it again. Nor is one that fails only where it is known to be flaky.
pub fn update(
    open: &mut BTreeMap<Labels, BTreeSet<String>>,
    selection: &Annotated,
    coverage: &Coverage,
    incidents: &[Incident],
    flakes: &[Flake],
) -> Vec<String> {
    let was_open: HashSet<_> =
        open.values().flatten().filter_map(|test| selection.names.id(test)).collect();
    keep_unretested(open, selection);

    let is_flaky = |flake: &&Flake| {
        flake.pattern.kind() != Kind::Change && flake.pattern.latest.fixed_at.is_none()
    };
    let flaky: HashSet<_> =
        flakes.iter().filter(is_flaky).map(|flake| (&*flake.test, &*flake.target)).collect();
    let mut texts = Vec::new();
    for incident in
        incidents.iter().filter(|incident| !incident.is_triaged && incident.flake.is_none())
    {
        let mut new_tests = Vec::new();
        for &test in &incident.tests {
            let name = selection.names.name(test);
            let mut targets = untriaged_targets(selection, test);
            targets.retain(|target| !flaky.contains(&(name, *target)));
            if !targets.is_empty() && !was_open.contains(&test) {
                new_tests.push(test);
            }
            for target in targets {
                open.entry(target.clone()).or_default().insert(name.to_owned());
            }
        }
        if !new_tests.is_empty() {
            texts.push(results::incident(selection, coverage, incident, &new_tests).to_string());
        }
    }
    texts
}

fn untriaged_targets(selection: &Annotated, test: NameId) -> Vec<&Labels> {
    let attempts = selection.problem_attempts(test).into_iter();
    let untriaged = attempts.filter(|attempt| !selection.is_triaged(test, *attempt));
    untriaged.map(|attempt| &attempt.report.envelope().labels).dedup().collect()
}

/// Keeps the tests of which their target's newest run says nothing.
fn keep_unretested(open: &mut BTreeMap<Labels, BTreeSet<String>>, selection: &Annotated) {
    let live: HashSet<_> =
        selection.reports.iter().map(|report| &report.envelope().labels).collect();
    open.retain(|target, tests| {
        tests.retain(|name| {
            let mut attempts =
                selection.names.id(name).into_iter().flat_map(|test| selection.attempts_at(test));
            !attempts.any(|attempt| {
                attempt.side().is_some() && attempt.report.envelope().labels == *target
            })
        });
        live.contains(target) && !tests.is_empty()
    });
}
