//! The worklist's items about tests and their known issues.

use itertools::Itertools;

use super::{Item, Kind, Subject};
use crate::coverage::{Coverage, advise};
use crate::model::{KnownIssue, NameId, TargetList};
use crate::selection::Selection;
use crate::text::time::age;
use crate::triage::Annotated;
use crate::triage::flake_pattern::FlakeCause;
use crate::triage::flakes::Flake;
use crate::triage::incidents::Incident;
use crate::triage::issue_state::State;
use crate::triage::never_ran::NeverRan;

fn names<'a>(
    selection: &'a Selection,
    tests: &'a [NameId],
) -> impl Iterator<Item = &'a str> + Clone {
    tests.iter().map(|test| selection.names.name(*test))
}

/// Returns an item for each incident that nobody has triaged yet.
pub fn incidents(selection: &Selection, coverage: &Coverage, incidents: &[Incident]) -> Vec<Item> {
    let untriaged = incidents.iter().filter(|incident| !incident.is_triaged);
    untriaged.map(|found| incident(selection, coverage, found, &found.tests)).collect()
}

/// Returns the item about these `tests` of an incident.
pub fn incident(
    selection: &Selection,
    coverage: &Coverage,
    incident: &Incident,
    tests: &[NameId],
) -> Item {
    let Incident { cause, fit, .. } = incident;
    let fails_everywhere = cause.is_none() && fit.others == 0 && !fit.is_about_values;
    let (kind, symptom) = match &incident.flake {
        Some(flake) => (Kind::Flaky, format!("fails only on some machines of {}", flake.targets)),
        None if fails_everywhere => (Kind::Failing, fit.describe(false)),
        None => (Kind::Divergent, fit.describe(cause.is_some())),
    };
    let mut remarks = vec![symptom];
    if let Some(rival) = cause.as_ref().and_then(|cause| cause.rivals.first()) {
        remarks.push(format!("{} fits as well", rival.when));
    }
    if incident.stopped_early {
        remarks.push("the search stopped early".to_owned());
    }
    let when = cause.as_ref().map(|cause| cause.when.clone());
    let failing_when = when.as_ref().filter(|_| !fit.is_about_values);
    let advice = Vec::from_iter(failing_when.and_then(|when| advise::for_failures(coverage, when)));
    Item { when, advice, ..Item::of_tests(kind, names(selection, tests), remarks.join("; ")) }
}

pub fn vacuous_passes(selection: &Annotated) -> Vec<Item> {
    let items = selection.vacuous_groups().into_iter().map(|group| {
        let reason = format!("passed on {}, but {}", group.target, group.reason);
        Item::of_tests(Kind::Vacuous, names(selection, &group.tests), reason)
    });
    items.collect()
}

pub fn never_ran(selection: &Selection, tests: &[NeverRan]) -> Vec<Item> {
    let groups = tests.iter().into_group_map_by(|test| (test.reason, &test.missing));
    let items = groups.into_iter().sorted_by_key(|(key, _)| *key).map(|(_, tests)| {
        let reason = NeverRan::describe_all(&tests);
        let reason = match tests.iter().filter_map(|test| test.since).max() {
            Some(since) => format!("{reason}, for {}", age(since, selection.now)),
            None => reason,
        };
        Item::of_tests(
            Kind::NeverRan,
            tests.iter().map(|entry| selection.names.name(entry.test)),
            reason,
        )
    });
    items.collect()
}

/// Returns an item for the flakes that nothing explains. The other kinds are incidents, or fixes.
pub fn random_flakes(flakes: &[Flake]) -> Option<Item> {
    let random = flakes.iter().filter(|flake| {
        let latest = &flake.pattern.latest;
        latest.fixed_at.is_none() && matches!(latest.cause, FlakeCause::Random)
    });
    // Thousands of flakes point to a few targets, and pointers are cheaper to compare.
    let targets =
        random.clone().map(|flake| &*flake.target).unique_by(|target| std::ptr::from_ref(*target));
    let targets = targets.sorted().dedup().collect_vec();
    let reason = format!("comes and goes, on {}", TargetList::new(&targets));
    let tests = random.map(|flake| &*flake.test).dedup();
    (!targets.is_empty()).then(|| Item::of_tests(Kind::Flaky, tests, reason))
}

/// Returns an item if a known issue is stale, or closed but still failing and not filed again.
pub fn known_issue(selection: &Annotated, (issue, state): (&KnownIssue, State)) -> Option<Item> {
    let reason = match state {
        State::Active => return None,
        _ if selection.known.issues.iter().any(|later| later.replaces(issue)) => return None,
        State::Stale if issue.kernel.is_some() => {
            "stale: the gap is gone, so the issue can be closed"
        }
        State::ClosedButFailing if issue.kernel.is_some() => "closed, but the gap remains",
        State::Stale => "stale: it no longer fails, so the issue can be closed",
        State::ClosedButFailing => "closed, but still failing",
    };
    let subject = Subject::Issue { url: issue.url.clone() };
    Some(Item { when: issue.when.clone(), ..Item::new(Kind::KnownIssue, 1, subject, reason) })
}
