//! A selection, with its known issues, its vacuous passes and its leaks.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use crate::coverage::vacuous::{Group, Vacuous};
use crate::model::{Condition, Glob, KnownIssue, NameId, Side, Status, Value};
use crate::results::divergence::Groups;
use crate::results::known::{KnownIssues, applies};
use crate::results::leaks::Sighting;
use crate::selection::{Attempt, SelectedReport, Selection};

#[derive(Clone)]
pub struct Annotated {
    selection: Selection,
    pub known: Arc<KnownIssues>,
    pub vacuous: Arc<Vacuous>,
    pub(super) sightings: Arc<[Sighting]>,
}

impl Deref for Annotated {
    type Target = Selection;

    fn deref(&self) -> &Selection {
        &self.selection
    }
}

impl Annotated {
    /// Annotates `selection`, which must not be filtered yet.
    pub fn new(
        selection: Selection,
        issues: Vec<KnownIssue>,
        vacuous: Vacuous,
        sightings: Vec<Sighting>,
    ) -> Self {
        let known = Arc::new(KnownIssues::new(issues, &selection));
        Self { selection, known, vacuous: Arc::new(vacuous), sightings: sightings.into() }
    }

    #[must_use]
    pub fn filtered(&self, keep: impl Fn(&SelectedReport) -> bool) -> Self {
        Self {
            selection: self.selection.filtered(keep),
            known: self.known.clone(),
            vacuous: self.vacuous.clone(),
            sightings: self.sightings.clone(),
        }
    }

    #[must_use]
    pub fn keeping_issues(&self, keep: impl Fn(&KnownIssue) -> bool) -> Self {
        Self { known: Arc::new(self.known.keeping(keep)), ..self.clone() }
    }

    /// Returns the same reports, as seen when the project's newest report started at `now`.
    #[must_use]
    pub fn at(&self, now: Timestamp) -> Self {
        let mut later = self.clone();
        later.selection.now = now;
        later
    }

    pub fn sighting_count(&self) -> usize {
        self.sightings.len()
    }

    /// Groups the vacuous passes by target and reason, largest group first.
    pub fn vacuous_groups(&self) -> Vec<Group<'_>> {
        self.vacuous.groups(&self.selection)
    }

    /// Returns the attempts at `test` that an issue could be about. These are its failures or, if
    /// it has none and its values differ, all attempts that ran.
    pub fn problem_attempts(&self, test: NameId) -> Vec<Attempt<'_>> {
        let failing: Vec<_> = self
            .attempts_at(test)
            .filter(|attempt| attempt.status().side() == Some(Side::Failing))
            .collect();
        if !failing.is_empty() || !Groups::of(self, test).diverges() {
            return failing;
        }
        self.attempts_at(test).filter(|attempt| attempt.side().is_some()).collect()
    }

    /// Returns the known issues that cover one of the [`Self::problem_attempts`].
    pub fn issues_covering(&self, test: NameId, attempt: Attempt) -> Vec<&KnownIssue> {
        self.known
            .covering(test, self.names.name(test), attempt)
            .map(|issue| &self.known.issues[issue])
            .collect()
    }

    /// Whether one of the [`Self::problem_attempts`] is expected, or covered by a known issue.
    pub fn is_triaged(&self, test: NameId, attempt: Attempt) -> bool {
        attempt.status() == Status::Xfail
            || self.known.covering(test, self.names.name(test), attempt).next().is_some()
    }

    /// Returns the URLs of the issues that account for all of `attempts`, or none if an attempt is
    /// left uncovered.
    pub fn issues_covering_all(&self, test: NameId, attempts: &[Attempt]) -> Vec<&str> {
        let covering =
            |it: &Attempt| self.known.covering(test, self.names.name(test), *it).collect();
        let per_attempt: Vec<Vec<usize>> = attempts.iter().map(covering).collect();
        if per_attempt.iter().any(Vec::is_empty) {
            return Vec::new();
        }
        let covers_all =
            |issue: &&usize| per_attempt.iter().all(|it| it.binary_search(issue).is_ok());
        let mut issues = per_attempt.iter().take(1).flatten().filter(covers_all).collect_vec();
        if issues.is_empty() {
            issues = per_attempt.iter().flatten().collect();
        }
        issues.into_iter().map(|issue| self.known.issues[*issue].url.as_str()).unique().collect()
    }

    /// Returns the values that an issue about `tests` under `when` would record. Both operands of a
    /// comparison count until it is known which one was observed.
    pub fn values_seen(
        &self,
        tests: &[Glob],
        when: Option<&Condition>,
    ) -> BTreeMap<String, Vec<Option<Value>>> {
        let seen = self.names.matching(tests).into_iter().filter_map(|test| {
            let attempts = self
                .problem_attempts(test)
                .into_iter()
                .filter(|attempt| applies(when, attempt.report));
            let values = attempts
                .flat_map(|attempt| [Some(attempt.observed()), attempt.other_operand().map(Some)])
                .flatten();
            let values: Vec<_> = values.unique().map(Option::<&Value>::cloned).collect();
            (!values.is_empty()).then(|| (self.names.name(test).to_owned(), values))
        });
        seen.collect()
    }
}
