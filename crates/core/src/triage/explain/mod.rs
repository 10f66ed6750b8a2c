//! Explanations of why attempts disagree. `docs/triage.md` has the rules.

mod atoms;
mod bits;
mod cause;
mod masked_run;
mod naming;
mod search;
mod space;

use std::collections::HashMap;
use std::sync::Arc;

pub use bits::Points;
pub use cause::{Cause, Rival};
pub use space::Space;

use crate::model::{Condition, NameId, Side};
use crate::results::divergence::Groups;
use crate::selection::{Attempt, Selection};
use crate::triage::rows::{Row, Standing};

/// The search steps for a whole selection, which are shared among its patterns.
const BUDGET: usize = 16_000_000;
/// The bounds on one pattern's share of the steps.
const MIN_SHARE: usize = 4_000;
const MAX_SHARE: usize = 4_000_000;
/// With more distinct values than this, a test is taken to have no pattern.
const MAX_GROUPS: usize = 16;

#[derive(Debug, Default)]
pub struct Explanation {
    /// The causes, which are empty if nothing separates the groups.
    pub causes: Vec<Cause>,
    /// Whether the causes separate values, rather than failures from passes.
    pub is_about_values: bool,
    /// Whether the search was cut off, so that there may be a simpler explanation.
    pub stopped_early: bool,
}

/// The explanation of each divergent test.
pub type Explanations = HashMap<NameId, Arc<Explanation>>;

/// The points of a test's attempts, by group. Tests with the same pattern are solved once.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Pattern {
    /// The failing points, and the passing ones.
    Failures(Box<[Points; 2]>),
    Values(Vec<Points>),
}

pub fn explain_all(selection: &Selection, rows: &[Row]) -> Explanations {
    let tests = rows.iter().filter(|row| row.standing == Standing::Divergent).map(|row| row.test);
    let Some(space) =
        Space::new(selection.present().filter(|report| !report.attempts.tests.is_empty()), true)
    else {
        let unknown = Arc::new(Explanation { stopped_early: true, ..Explanation::default() });
        return tests.map(|test| (test, unknown.clone())).collect();
    };
    let mut patterns = HashMap::<_, Vec<_>>::new();
    tests.for_each(|test| patterns.entry(pattern(&space, selection, test)).or_default().push(test));

    let share = (BUDGET / patterns.len().max(1)).clamp(MIN_SHARE, MAX_SHARE);
    let explained = patterns.into_iter().flat_map(|(pattern, tests)| {
        let explanation = Arc::new(match pattern {
            Pattern::Failures(sides) => separate(&space, sides[0], sides[1], share),
            Pattern::Values(groups) => separate_groups(&space, &groups, share),
        });
        tests.into_iter().map(move |test| (test, explanation.clone()))
    });
    explained.collect()
}

fn pattern(space: &Space, selection: &Selection, test: NameId) -> Pattern {
    let (mut bad, mut good) = (Points::EMPTY, Points::EMPTY);
    for attempt in selection.attempts_at(test) {
        match attempt.side() {
            Some(Side::Failing) => bad.insert(space.point(attempt.report)),
            Some(Side::Passing) => good.insert(space.point(attempt.report)),
            None => {}
        }
    }
    if !bad.is_empty() && !good.is_empty() {
        return Pattern::Failures(Box::new([bad, good]));
    }
    let points =
        |attempts: &[Attempt]| attempts.iter().map(|attempt| space.point(attempt.report)).collect();
    Pattern::Values(
        Groups::of(selection, test).groups.iter().map(|group| points(&group.attempts)).collect(),
    )
}

/// Finds causes that together match every `bad` point and no `good` one.
pub fn separate(space: &Space, bad: Points, good: Points, budget: usize) -> Explanation {
    separate_within(space, bad, good, budget, usize::MAX)
}

/// Like [`separate`], with at most `max_bounds` bounds in all the causes.
pub fn separate_within(
    space: &Space,
    bad: Points,
    good: Points,
    budget: usize,
    max_bounds: usize,
) -> Explanation {
    let solution = space.solve(bad, good, budget, max_bounds);
    let mut causes: Vec<_> = solution
        .causes
        .iter()
        .filter_map(|conjunctions| Cause::new(space, conjunctions, bad, good))
        .collect();
    if causes.is_empty() {
        causes.extend(Cause::of_commits(space, bad, good));
    }
    Explanation { causes, is_about_values: false, stopped_early: solution.stopped_early }
}

/// Finds causes for all groups but one. The group that is hardest to describe is left as "all the
/// rest".
fn separate_groups(space: &Space, groups: &[Points], budget: usize) -> Explanation {
    let mut combined = Explanation { is_about_values: true, ..Explanation::default() };
    if groups.len() > MAX_GROUPS {
        return Explanation { stopped_early: true, ..combined };
    }
    let explain_group = |index: usize| {
        let others = groups.iter().enumerate().filter(|(other, _)| *other != index);
        let other_points = others.fold(Points::EMPTY, |all, (_, points)| all | *points);
        separate(space, groups[index], other_points, budget / groups.len())
    };
    let mut per_group: Vec<_> =
        (0..groups.len()).map(|index| (groups[index].len(), explain_group(index))).collect();
    per_group.sort_by_key(|(size, Explanation { causes, .. })| {
        let atom_count: usize = causes.iter().map(|cause| cause.when.atoms().len()).sum();
        let is_negated = causes
            .iter()
            .flat_map(|cause| cause.when.atoms())
            .any(|atom| matches!(atom, Condition::Not(_)));
        (causes.is_empty(), causes.len(), atom_count, is_negated, *size)
    });
    per_group.pop();
    combined.stopped_early = per_group.iter().any(|(_, group)| group.stopped_early);
    if per_group.iter().all(|(_, group)| !group.causes.is_empty()) {
        combined.causes = per_group.into_iter().flat_map(|(_, group)| group.causes).collect();
    }
    combined
}
