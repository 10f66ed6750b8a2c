//! Tests with the same cause and the same first failing commit, which get one issue.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use crate::model::{CommitId, Labels, NameId, Side, TargetList};
use crate::results::divergence::targets;
use crate::selection::Attempt;
use crate::text::plural;
use crate::triage::Annotated;
use crate::triage::explain::{Cause, Explanation, Explanations};
use crate::triage::first_failure::{FirstFailures, Onset};
use crate::triage::flake_pattern::FlakePattern;
use crate::triage::history::History;
use crate::triage::machine_flakes::{MachineFlake, MachineFlakes};
use crate::triage::rows::{Row, Standing};

pub struct Incident {
    /// The cause, or `None` if the tests fail wherever they run or nothing separates their groups.
    pub cause: Option<Cause>,
    pub tests: Vec<NameId>,
    /// The first failing commit, unless the tests had passed at it.
    pub first_commit: Option<CommitId>,
    /// If they had, what differs between their last pass and their first failure.
    pub changed: Arc<[String]>,
    pub known: Vec<String>,
    /// Whether it is left off the worklist, because known issues cover it or its failures are
    /// expected.
    pub is_triaged: bool,
    /// The fit of the cause to the incident's first test.
    pub fit: CauseFit,
    pub stopped_early: bool,
    /// Set if the cause was found in a mixed pool's recent runs. The newest of them may have passed.
    pub flake: Option<FlakeHistory>,
}

/// The recent runs of an incident's first test.
pub struct FlakeHistory {
    pub targets: TargetList,
    /// What it did on the first of them.
    pub pattern: Arc<FlakePattern>,
}

impl Incident {
    /// Returns an incident of `test` alone for each condition that explains its flakes, unless
    /// `explanation` already has that cause for a failure on another target.
    pub fn of_flakes(
        selection: &Annotated,
        flakes: &MachineFlakes,
        test: NameId,
        explanation: Option<&Explanation>,
    ) -> Vec<Self> {
        let mut steady = CauseAttempts::all(selection, test, explanation);
        steady.retain(|group| !flakes.explain(test, &group.attempts));
        let is_new = |alike: &Vec<&MachineFlake>| {
            let mut causes = steady.iter().filter_map(|group| group.cause);
            causes.all(|cause| cause.when != alike[0].cause.when)
        };
        let groups = flakes.by_condition(test).into_iter().filter(is_new);
        groups.map(|alike| Self::of_alike(selection, &alike)).collect()
    }

    /// `alike` are flakes of one test with one condition, on different targets.
    fn of_alike(selection: &Annotated, alike: &[&MachineFlake]) -> Self {
        let &MachineFlake { test, cause, pattern, .. } = alike[0];
        let mut attempts = selection.problem_attempts(test);
        attempts.retain(|attempt| alike.iter().any(|flake| flake.explains(*attempt)));
        let now = CauseAttempts { cause: None, attempts };
        let (known, is_triaged) = if now.attempts.is_empty() {
            let known = alike.iter().map(|flake| flake.known(selection)).collect_vec();
            let is_triaged = (alike.iter().zip(&known))
                .all(|(flake, known)| !known.is_empty() || flake.is_expected());
            (known.into_iter().flatten().unique().filter(|_| is_triaged).collect(), is_triaged)
        } else {
            (selection.issues_covering_all(test, &now.attempts), now.is_triaged(selection, test))
        };
        let targets = alike.iter().map(|flake| &*flake.target).sorted().dedup().collect_vec();
        Self {
            cause: Some(Cause::applied_to(selection, cause.when.clone(), cause.rivals.clone())),
            tests: vec![test],
            first_commit: Some(pattern.latest.first_commit.clone()),
            changed: Arc::default(),
            known: known.into_iter().map(str::to_owned).collect(),
            is_triaged,
            fit: CauseFit {
                matched: targets.len(),
                is_about_values: false,
                ..now.fit(selection, test)
            },
            stopped_early: false,
            flake: Some(FlakeHistory {
                targets: TargetList::new(&targets),
                pattern: pattern.clone(),
            }),
        }
    }
}

/// A measure of how well a cause fits one test, counted in targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CauseFit {
    pub matched: usize,
    pub others: usize,
    pub others_failing: usize,
    /// Whether the matched attempts pass, and differ only in their values.
    pub is_about_values: bool,
}

/// The problem attempts at one test that one cause accounts for, or that no cause does.
pub struct CauseAttempts<'a> {
    pub cause: Option<&'a Cause>,
    pub attempts: Vec<Attempt<'a>>,
}

impl<'a> CauseAttempts<'a> {
    pub fn all(
        selection: &'a Annotated,
        test: NameId,
        explanation: Option<&'a Explanation>,
    ) -> Vec<Self> {
        let problem_attempts = selection.problem_attempts(test);
        let all_pass = problem_attempts.iter().all(|attempt| attempt.side() == Some(Side::Passing));
        // If every attempt fails, the problem is the failure, not that the wrong values differ.
        let causes = explanation
            .filter(|explanation| all_pass || !explanation.is_about_values)
            .map_or(&[][..], |explanation| &explanation.causes);
        let mut groups: Vec<_> =
            causes.iter().map(|cause| Self::among(&problem_attempts, cause)).collect();
        if !all_pass || causes.is_empty() {
            let rest = problem_attempts
                .into_iter()
                .filter(|attempt| causes.iter().all(|cause| !cause.matches(attempt.report)));
            groups.push(Self { cause: None, attempts: rest.collect() });
        }
        groups.retain(|group| !group.attempts.is_empty());
        groups
    }

    pub fn of(selection: &'a Annotated, test: NameId, cause: &'a Cause) -> Self {
        Self::among(&selection.problem_attempts(test), cause)
    }

    fn among(problem_attempts: &[Attempt<'a>], cause: &'a Cause) -> Self {
        let attempts =
            problem_attempts.iter().copied().filter(|attempt| cause.matches(attempt.report));
        Self { cause: Some(cause), attempts: attempts.collect() }
    }

    pub fn is_triaged(&self, selection: &Annotated, test: NameId) -> bool {
        self.attempts.iter().all(|attempt| selection.is_triaged(test, *attempt))
    }

    pub fn targets(&self) -> Vec<&'a Labels> {
        targets(self.attempts.iter().copied())
    }

    pub fn fit(&self, selection: &Annotated, test: NameId) -> CauseFit {
        let matched: BTreeSet<_> = self.attempts.iter().map(|it| it.report.position).collect();
        let is_matched = |attempt: &Attempt| matched.contains(&attempt.report.position);
        let is_about_values =
            self.attempts.iter().all(|attempt| attempt.side() == Some(Side::Passing));
        let others = || {
            selection.attempts_at(test).filter(|attempt| {
                attempt.side().is_some()
                    && (!is_matched(attempt)
                        || (!is_about_values && attempt.side() == Some(Side::Passing)))
            })
        };
        CauseFit {
            matched: self.targets().len(),
            others: targets(others()).len(),
            others_failing: targets(
                others().filter(|attempt| attempt.side() == Some(Side::Failing)),
            )
            .len(),
            is_about_values,
        }
    }
}

impl CauseFit {
    /// Describes the fit, such as `3 of 3 fail, 0 of 4 others`.
    pub fn describe(self, has_cause: bool) -> String {
        let Self { matched, others, others_failing, is_about_values } = self;
        let targets = plural(matched, "target");
        match (has_cause, is_about_values, others) {
            (true, false, _) => format!(
                "{matched} of {matched} fail, {others_failing} of {}",
                plural(others, "other")
            ),
            (true, true, _) => {
                format!("one value on {targets}, another on {}", plural(others, "other"))
            }
            (false, true, _) => format!("values differ on {targets}, and nothing separates them"),
            (false, false, 0) => format!("failing wherever run, on {targets}"),
            (false, false, _) => format!(
                "fails on {targets} and passes on {}; nothing separates them",
                others - others_failing
            ),
        }
    }
}

/// Groups the failing and divergent tests into incidents. Untriaged ones come first, and then
/// larger ones.
pub fn incidents(
    selection: &Annotated,
    rows: &[Row],
    explanations: &Explanations,
    history: &History,
) -> Vec<Incident> {
    let (mut incidents, mut position_by_key) = (Vec::<Incident>::new(), HashMap::new());
    let mut first_failures = FirstFailures::new(history);
    let mut changes = HashMap::<_, Arc<[String]>>::new();
    let flakes = MachineFlakes::new(selection, history);
    for Row { test, .. } in rows.iter().copied().filter(|row| row.standing <= Standing::Failing) {
        let explanation = explanations.get(&test).map(AsRef::as_ref);
        for group in CauseAttempts::all(selection, test, explanation) {
            if flakes.explain(test, &group.attempts) {
                continue;
            }
            let when = group.cause.map(|cause| &cause.when);
            let onset = first_failures.onset(&group.attempts, when);
            let first_commit = onset.and_then(Onset::commit);
            let changed =
                onset.filter(|_| first_commit.is_none()).map_or_else(Arc::default, |onset| {
                    changes
                        .entry(onset.report_ids())
                        .or_insert_with(|| onset.changed().into())
                        .clone()
                });
            let known = selection.issues_covering_all(test, &group.attempts);
            let is_triaged = group.is_triaged(selection, test);
            // Without a cause, tests share an incident only if their targets and their fit are
            // equal.
            let targets_and_fit =
                when.is_none().then(|| (group.targets(), group.fit(selection, test)));
            let position = *position_by_key
                .entry((
                    when,
                    targets_and_fit,
                    first_commit,
                    changed.clone(),
                    known.clone(),
                    is_triaged,
                ))
                .or_insert_with(|| {
                    incidents.push(Incident {
                        cause: group.cause.cloned(),
                        tests: Vec::new(),
                        first_commit: first_commit.cloned(),
                        changed,
                        known: known.into_iter().map(str::to_owned).collect(),
                        is_triaged,
                        fit: group.fit(selection, test),
                        stopped_early: explanation
                            .is_some_and(|explanation| explanation.stopped_early),
                        flake: None,
                    });
                    incidents.len() - 1
                });
            incidents[position].tests.push(test);
        }
    }
    incidents
        .into_iter()
        .chain(flake_incidents(selection, explanations, &flakes))
        .sorted_by_key(|incident| (incident.is_triaged, Reverse(incident.tests.len())))
        .collect()
}

/// Gathers the flaky tests that share a condition and known issues.
fn flake_incidents(
    selection: &Annotated,
    explanations: &Explanations,
    flakes: &MachineFlakes,
) -> Vec<Incident> {
    let (mut incidents, mut position_by_key) = (Vec::<Incident>::new(), HashMap::new());
    for test in flakes.tests() {
        let explanation = explanations.get(&test).map(AsRef::as_ref);
        for incident in Incident::of_flakes(selection, flakes, test, explanation) {
            let when = incident.cause.as_ref().map(|cause| cause.when.clone());
            let key = (when, incident.known.clone(), incident.is_triaged);
            let position = *position_by_key.entry(key).or_insert(incidents.len());
            match incidents.get_mut(position) {
                Some(earlier) => earlier.tests.push(test),
                None => incidents.push(incident),
            }
        }
    }
    incidents
}
