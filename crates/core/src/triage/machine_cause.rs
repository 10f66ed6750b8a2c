//! A condition on the machine that explains a test's failures on one target.

use itertools::Itertools;

use super::explain::{Cause, Points, Rival, Space, separate, separate_within};
use super::odds::{FailureCount, fisher};
use crate::model::Condition;

/// The search steps for explaining one flake.
const BUDGET: usize = 50_000;
/// The highest probability, over all the atoms tried, that a difference in failure rate is chance.
const SIGNIFICANCE: f64 = 0.01;

#[derive(Clone)]
pub struct MachineCause {
    pub when: Condition,
    pub rivals: Vec<Rival>,
    /// The counts where the condition holds.
    pub failures: usize,
    pub attempts: usize,
}

impl MachineCause {
    /// Finds a condition that matches exactly the failures, or makes them more likely. `counts` has
    /// an entry for each point.
    pub(super) fn find(space: &Space, counts: &[FailureCount]) -> Option<Self> {
        let (bad, good) = sides(counts);
        let all = bad | good;
        let (failed, whole) = (sum(counts, bad), sum(counts, all));

        // A number that differs in every run has many bounds, and some fit a few failures by chance.
        let choices = space.atoms_and_bounds().1.len().max(2) as f64;
        let max_bounds = (SIGNIFICANCE / fisher(failed, whole)).log(choices) as usize;
        let exact = separate_within(space, bad, good, BUDGET, max_bounds).causes;
        // Several causes need enough failures: with one cause per failure, anything can be "explained".
        if exact.len() == 1 || (exact.len() > 1 && failed.failures >= 3 * exact.len()) {
            return Self::new(&exact, failed);
        }
        let splits: Vec<_> = space.atoms.iter().map(|atom| atom.points & all).unique().collect();
        let p_values = splits.iter().map(|split| (fisher(sum(counts, *split), whole), *split));
        let (p_value, split) = p_values.min_by(|(a, _), (b, _)| a.total_cmp(b))?;
        let causes = (p_value * splits.len() as f64 <= SIGNIFICANCE)
            .then(|| separate(space, split, all - split, BUDGET).causes)?;
        Self::new(&causes, sum(counts, split))
    }

    /// Finds one cause that matches exactly the failures, however few they are.
    pub(super) fn single(space: &Space, counts: &[FailureCount]) -> Option<Self> {
        let (bad, good) = sides(counts);
        let causes = separate(space, bad, good, BUDGET).causes;
        Self::new(&causes, sum(counts, bad)).filter(|_| causes.len() == 1)
    }

    fn new(causes: &[Cause], FailureCount { failures, attempts }: FailureCount) -> Option<Self> {
        let is_of_machine = |condition: &Condition| !condition.keys().contains(&"commit");
        let rivals = causes.iter().exactly_one().into_iter().flat_map(|cause| &cause.rivals);
        let when = Condition::any(causes.iter().map(|cause| cause.when.clone()).collect());
        (!causes.is_empty() && is_of_machine(&when)).then(|| Self {
            when,
            rivals: rivals.filter(|rival| is_of_machine(&rival.when)).cloned().collect(),
            failures,
            attempts,
        })
    }
}

/// Returns the points with a failure, and those with a pass.
fn sides(counts: &[FailureCount]) -> (Points, Points) {
    (
        counts.iter().positions(|count| count.failures > 0).collect(),
        counts.iter().positions(|count| count.failures < count.attempts).collect(),
    )
}

fn sum(counts: &[FailureCount], points: Points) -> FailureCount {
    let selected = counts.iter().enumerate().filter(|(point, _)| points.contains(*point));
    selected.map(|(_, count)| *count).sum()
}
