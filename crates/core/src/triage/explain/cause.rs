//! A cause in readable form, with its rivals and the runs that would decide between them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::atoms::{Atom, Rank, feature_of};
use super::bits::Points;
use super::masked_run::MaskedRun;
use super::space::Space;
use crate::isa::MASK_FACT;
use crate::model::{Condition, Glob};
use crate::selection::{SelectedReport, Selection};

const MAX_RIVALS: usize = 8;

#[derive(Clone, Debug)]
pub struct Cause {
    pub when: Condition,
    pub rivals: Vec<Rival>,
    /// The positions of the reports that it matches.
    reports: BTreeSet<usize>,
}

/// Another cause that fits just as well.
#[derive(Clone, Debug)]
pub struct Rival {
    pub when: Condition,
    /// A run that would fail if the cause is right, and pass if this rival is.
    pub decided_by: Condition,
    /// A run on a machine of the selection that would decide too.
    pub by_mask: Option<MaskedRun>,
}

impl Cause {
    pub fn matches(&self, report: &SelectedReport) -> bool {
        self.reports.contains(&report.position)
    }

    /// Applies a condition that was found in other reports to those of `selection`.
    pub(crate) fn applied_to(selection: &Selection, when: Condition, rivals: Vec<Rival>) -> Self {
        let matching = selection.present().filter(|report| when.matches(&report.dimensions));
        Self { reports: matching.map(|report| report.position).collect(), when, rivals }
    }

    /// Builds a cause from conjunctions that each match the same `bad` points, and no `good` point.
    pub(super) fn new(
        space: &Space,
        conjunctions: &[Vec<usize>],
        bad: Points,
        good: Points,
    ) -> Option<Self> {
        let variants = conjunctions.iter().flat_map(|atoms| {
            let equivalents = atoms
                .iter()
                .map(|atom| space.equivalent_atoms(*atom, bad | good))
                .multi_cartesian_product();
            equivalents
                .take(2 * MAX_RIVALS)
                .map(|atoms| atoms.into_iter().sorted_by_key(|atom| atom.rank).collect_vec())
        });
        // That features were masked says less than which one was.
        let names_mask =
            |atoms: &[&Atom]| atoms.iter().any(|atom| atom.condition.keys().contains(&MASK_FACT));
        let mut variants = variants.collect_vec();
        let names_feature =
            |atoms: &[&Atom]| atoms.iter().any(|atom| feature_of(&atom.condition).is_some());
        if variants.iter().any(|atoms| names_feature(atoms) && !names_mask(atoms)) {
            variants.retain(|atoms| !names_mask(atoms));
        }
        let cost = |atoms: &Vec<&Atom>| {
            let bounds = atoms.iter().filter(|atom| atom.rank == Rank::Bound);
            let looseness: u32 = bounds.map(|bound| bound.points.len()).sum();
            (atoms.iter().map(|atom| atom.rank as u32).sum::<u32>(), looseness)
        };
        // The same cause with a looser bound is no rival.
        let mut variants = variants.into_iter().sorted_by_key(cost).unique_by(|atoms| {
            atoms.iter().map(|atom| without_limit(&atom.condition)).sorted().collect_vec()
        });
        let best = variants.next()?;
        let points = best.iter().map(|atom| atom.points).reduce(|a, b| a & b)?;
        let terms = |atoms: &[&Atom]| atoms.iter().map(|atom| atom.condition.clone()).collect_vec();
        let best_terms = terms(&best);

        let commit_rival =
            Self::of_commits(space, points & bad, good).map(|cause| vec![cause.when]);
        let rival = |rival_terms: Vec<Condition>| {
            // No run can satisfy a term and fail a bound that the term implies.
            let is_implied = |term: &Condition| match term {
                Condition::Bound(..) => best_terms.iter().any(|best| best.keys() == term.keys()),
                _ => best_terms.contains(term),
            };
            let differing = rival_terms.iter().find(|term| !is_implied(term))?;
            let deciding_terms =
                best_terms.iter().cloned().chain([opposite(space, differing, good)]);
            let decided_by = Condition::all(deciding_terms.collect());
            let by_mask = MaskedRun::find(space, bad | good, &best_terms, &rival_terms);
            Some(Rival { when: Condition::all(rival_terms), decided_by, by_mask })
        };
        let other_variants = variants.take(MAX_RIVALS).map(|atoms| terms(&atoms));
        Some(Self {
            rivals: other_variants.chain(commit_rival).filter_map(rival).collect(),
            when: Condition::all(best_terms),
            reports: space.reports_at(points),
        })
    }

    /// Builds a cause from the commits of the `bad` points, if no good point is at one of them.
    pub(super) fn of_commits(space: &Space, bad: Points, good: Points) -> Option<Self> {
        let commits = space.values("commit", bad);
        let commit_condition =
            |commit: &&str| Condition::Is("commit".to_owned(), Glob::new(*commit));
        commits.is_disjoint(&space.values("commit", good)).then(|| Self {
            when: Condition::any(commits.iter().flatten().map(commit_condition).collect()),
            rivals: Vec::new(),
            reports: space.reports_at(bad),
        })
    }
}

fn without_limit(term: &Condition) -> String {
    match term {
        Condition::Bound(key, relation, _) => format!("{key}{}", relation.symbol()),
        _ => term.to_string(),
    }
}

/// Returns the negation of a term or, if the good points have exactly one other value, the
/// condition for that value.
fn opposite(space: &Space, term: &Condition, good: Points) -> Condition {
    match term {
        Condition::Not(inner) => (**inner).clone(),
        Condition::Bound(key, relation, limit) => {
            Condition::Bound(key.clone(), relation.opposite(), limit.clone())
        }
        Condition::Is(key, term_value)
            if let Ok(Some(other)) = space
                .values(key, good)
                .into_iter()
                .filter(|value| *value != Some(term_value.as_str()))
                .exactly_one() =>
        {
            Condition::Is(key.clone(), Glob::new(other))
        }
        _ => Condition::Not(Box::new(term.clone())),
    }
}

impl Rival {
    /// Describes the run that would decide, such as `an AMD host without AVX-512F`.
    pub fn deciding_run(&self) -> String {
        if let Some(run) = &self.by_mask {
            return run.to_string();
        }
        let terms = match &self.decided_by {
            Condition::All(terms) => terms.as_slice(),
            one => std::slice::from_ref(one),
        };
        let (mut subject, mut clauses) = ("a run", Vec::new());
        for term in terms {
            match (term, feature_of(term)) {
                (_, Some((feature, true))) => clauses.push(format!("with {}", feature.title())),
                (_, Some((feature, false))) => clauses.push(format!("without {}", feature.title())),
                (Condition::Is(key, value), _) if key == "vendor" && value.as_str() == "amd" => {
                    subject = "an AMD host"
                }
                (Condition::Is(key, value), _) if key == "vendor" && value.as_str() == "intel" => {
                    subject = "an Intel host"
                }
                (Condition::Not(inner), _) => clauses.push(format!("without {inner}")),
                _ => clauses.push(format!("with {term}")),
            }
        }
        format!("{subject} {}", clauses.join(" and ")).trim_end().to_owned()
    }
}
