//! Tests that both pass and fail on one target within its last runs, and why.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::explain::{Cause, Points, Space, separate};
use super::history::{History, Run, Track};
use super::selection::{Attempt, Selected};
use crate::model::{Condition, Labels, NameId, Side, words};

const BUDGET: usize = 50_000;
/// How seldom chance may give a difference in rate, over all the atoms tried.
const SIGNIFICANCE: f64 = 0.01;

words! {
    pub enum Kind as "kind" {
        /// A condition on the machine explains it.
        Machine = "machine",
        /// It flipped once, and stayed.
        Change = "change",
        Random = "random",
    }
}

pub struct Flake {
    pub test: String,
    pub target: Labels,
    pub failures: usize,
    pub attempts: usize,
    pub nature: Nature,
}

#[derive(Clone)]
pub enum Nature {
    Machine {
        when: Condition,
        rivals: Vec<Condition>,
        failures: usize,
        attempts: usize,
    },
    /// Between two commits, and with whatever else differs between those runs.
    Change {
        from: String,
        to: String,
        is_fix: bool,
        changed: Vec<String>,
    },
    Random,
}

impl Flake {
    pub fn kind(&self) -> Kind {
        match self.nature {
            Nature::Machine { .. } => Kind::Machine,
            Nature::Change { .. } => Kind::Change,
            Nature::Random => Kind::Random,
        }
    }

    pub fn describe(&self) -> String {
        match &self.nature {
            Nature::Machine { when, failures, attempts, .. } => {
                let (other_failures, others) = (self.failures - failures, self.attempts - attempts);
                format!(
                    "fails {failures} of {attempts} attempts where {when}, and {other_failures} of {others} elsewhere"
                )
            }
            Nature::Change { from, to, is_fix, changed } => {
                let also = if changed.is_empty() {
                    String::new()
                } else {
                    format!(", where these changed too: {}", changed.join("; "))
                };
                format!(
                    "began to {} between {from} and {to}{also}",
                    if *is_fix { "pass" } else { "fail" }
                )
            }
            Nature::Random => {
                format!("fails {} of {} attempts, with no pattern", self.failures, self.attempts)
            }
        }
    }
}

pub fn flakes(history: &History) -> Vec<Flake> {
    let mut flakes = Vec::new();
    for track in &history.tracks {
        let reports = || track.runs.iter().flat_map(|run| &run.0).map(AsRef::as_ref);
        let failures = reports()
            .flat_map(|it: &Selected| it.attempts.iter())
            .filter(|(_, status)| status.side() == Some(Side::Failing));
        let mut judge =
            Judge { track, space: Space::new(reports(), false), solved: HashMap::new() };
        for test in failures.map(|(test, _)| test).collect::<BTreeSet<_>>() {
            flakes.extend(judge.flake(test, history.names.name(test)));
        }
    }
    flakes.sort_by(|a, b| (a.kind(), &a.test).cmp(&(b.kind(), &b.test)));
    flakes
}

/// For each kind of machine, how many attempts failed on it, and how many there were.
type Draws = Vec<(usize, usize)>;

struct Judge<'a> {
    track: &'a Track,
    space: Option<Space<'a>>,
    solved: HashMap<Draws, Nature>,
}

fn has_failed(attempt: &Attempt) -> bool {
    attempt.side() == Some(Side::Failing)
}

impl Judge<'_> {
    fn flake(&mut self, test: NameId, name: &str) -> Option<Flake> {
        let attempts: Vec<_> = self.track.runs.iter().flat_map(|run| run.attempts(test)).collect();
        let failures = attempts.iter().filter(|it| has_failed(it)).count();
        if failures == 0 || failures == attempts.len() {
            return None;
        }
        let by_machine = || {
            let space = self.space.as_ref()?;
            let mut draws = vec![(0, 0); space.points.len()];
            for attempt in &attempts {
                let draw = &mut draws[space.point(attempt.report)];
                *draw = (draw.0 + usize::from(has_failed(attempt)), draw.1 + 1);
            }
            Some(
                self.solved
                    .entry(draws)
                    .or_insert_with_key(|draws| machine(space, draws).unwrap_or(Nature::Random))
                    .clone(),
            )
        };
        let nature = change(&self.track.runs, test).or_else(by_machine).unwrap_or(Nature::Random);
        Some(Flake {
            test: name.to_owned(),
            target: self.track.target.clone(),
            failures,
            attempts: attempts.len(),
            nature,
        })
    }
}

fn change(runs: &[Run], test: NameId) -> Option<Nature> {
    // A run that both passed and failed is no flip.
    let pure = runs.iter().filter_map(|run| {
        let first = run.attempts(test).next()?;
        Some(run.attempts(test).all(|it| it.side() == first.side()).then_some(first))
    });
    let pure: Vec<_> = pure.collect::<Option<_>>()?;
    let (before, after) = pure.chunk_by(|a, b| a.side() == b.side()).collect_tuple()?;
    let (last, first) = (before.last()?.report, after.first()?.report);
    let (from, to, changed) =
        (&last.envelope().commit, &first.envelope().commit, changes(last, first));
    // One run that was simply tried again has not shown that it stays.
    let is_rerun = from == to && changed.is_empty() && before.len().min(after.len()) == 1;
    (!is_rerun).then(|| Nature::Change {
        from: from.clone(),
        to: to.clone(),
        is_fix: has_failed(&before[0]),
        changed,
    })
}

fn changes(before: &Selected, after: &Selected) -> Vec<String> {
    let (old, new) = (&before.dimensions.values, &after.dimensions.values);
    let keys = old
        .keys()
        .chain(new.keys())
        .unique()
        .filter(|key| *key != "commit" && old.get(*key) != new.get(*key));
    let values = keys.map(|key| {
        format!(
            "{key} from {} to {}",
            old.value(key).unwrap_or("none"),
            new.value(key).unwrap_or("none")
        )
    });
    let features = before.envelope().machine.effective().zip(after.envelope().machine.effective());
    let features = features
        .into_iter()
        .flat_map(|(old, new)| [("gained", new.difference(&old)), ("lost", old.difference(&new))]);
    values
        .chain(
            features
                .filter(|(_, it)| !it.is_empty())
                .map(|(verb, it)| format!("{verb} {}", it.roots().titles())),
        )
        .collect()
}

fn machine(space: &Space, draws: &Draws) -> Option<Nature> {
    let points =
        |keep: fn(&(usize, usize)) -> bool| -> Points { draws.iter().positions(keep).collect() };
    let (bad, good) =
        (points(|(failures, _)| *failures > 0), points(|(failures, attempts)| failures < attempts));
    let sum = |points: Points| {
        let at = draws.iter().enumerate().filter(|(point, _)| points.contains(*point));
        at.fold((0, 0), |sum, (_, draw)| (sum.0 + draw.0, sum.1 + draw.1))
    };
    let nature = |causes: &[Cause], points| {
        let (failures, attempts) = sum(points);
        let rivals = causes
            .iter()
            .exactly_one()
            .into_iter()
            .flat_map(|cause| &cause.rivals)
            .map(|rival| rival.when.clone());
        let is_of_machine = |condition: &Condition| {
            condition
                .atoms()
                .iter()
                .all(|it| !matches!(it, Condition::Is(key, _) if key == "commit"))
        };
        let when = Condition::any(causes.iter().map(|cause| cause.when.clone()).collect());
        is_of_machine(&when).then(|| Nature::Machine {
            when,
            rivals: rivals.filter(is_of_machine).collect(),
            failures,
            attempts,
        })
    };

    // With a cause for each failure, any sequence has an "explanation".
    let exact = separate(space, bad, good, BUDGET).causes;
    if exact.len() == 1 || (exact.len() > 1 && sum(bad).0 >= 3 * exact.len()) {
        return nature(&exact, bad);
    }
    let all = bad | good;
    let splits: Vec<_> = space.atoms.iter().map(|atom| atom.points & all).unique().collect();
    let chances = splits.iter().map(|split| (fisher(sum(*split), sum(all)), *split));
    let (chance, split) = chances.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let causes = (chance * splits.len() as f64 <= SIGNIFICANCE)
        .then(|| separate(space, split, all - split, BUDGET).causes)?;
    nature(&causes, split).filter(|_| !causes.is_empty())
}

/// Fisher's exact test, one-sided: the chance that `part` of the attempts holds this many of the
/// failures, or more. Each pair is failures and attempts.
fn fisher(part: (usize, usize), whole: (usize, usize)) -> f64 {
    let logs = (1..=whole.1).scan(0.0, |sum, n| {
        *sum += (n as f64).ln();
        Some(*sum)
    });
    let log_factorial: Vec<_> = [0.0].into_iter().chain(logs).collect();
    let log_choose =
        |n: usize, k: usize| log_factorial[n] - log_factorial[k] - log_factorial[n - k];
    let chance = |failures| {
        (log_choose(whole.0, failures) + log_choose(whole.1 - whole.0, part.1 - failures)
            - log_choose(whole.1, part.1))
        .exp()
    };
    (part.0..=part.1.min(whole.0)).map(chance).sum()
}

#[cfg(test)]
mod tests {
    use super::fisher;

    #[test]
    fn fishers_test_gives_the_odds_of_the_tea_tasting() {
        assert!((fisher((4, 4), (4, 8)) - 1.0 / 70.0).abs() < 1e-12);
        assert!((fisher((3, 4), (4, 8)) - 17.0 / 70.0).abs() < 1e-12);
        assert!((fisher((0, 0), (4, 8)) - 1.0).abs() < 1e-12);
    }
}
