//! The targets as the terminal lists and names them. Those of one sweep go by their levels.

use std::cmp::Reverse;

use isacov_core::isa::LEVEL_LABEL;
use isacov_core::model::{Counts, Header, Labels, TargetList};
use isacov_core::summary::standalone::Analysis;
use itertools::Itertools;

pub struct Targets<'a> {
    pub list: Vec<Target<'a>>,
    /// Whether they differ only in their level.
    pub are_levels: bool,
    /// The heading above how each ended.
    pub ending_title: &'static str,
}

pub struct Target<'a> {
    pub labels: &'a Labels,
    pub ending: String,
    pub counts: Counts,
    pub leaks: u64,
}

impl<'a> Targets<'a> {
    /// Lists the machines with the most features first, as a sweep runs them.
    pub fn of(analysis: &'a Analysis) -> Self {
        let headers = analysis.selection.headers();
        let features = |run: &&[&Header]| {
            Reverse(run[0].envelope.machine.effective().map(|features| features.len()))
        };
        let runs = headers.chunk_by(|left, right| left.envelope.labels == right.envelope.labels);
        let list = runs.sorted_by_cached_key(features).map(Target::of).collect_vec();
        let job = |target: &Target<'a>| {
            let others = target.labels.iter().filter(|(key, _)| *key != LEVEL_LABEL);
            target.labels.contains_key(LEVEL_LABEL).then(|| others.collect_vec())
        };
        let are_levels = list.iter().map(job).all_equal_value().is_ok_and(|job| job.is_some());
        Self { list, are_levels, ending_title: "outcome" }
    }

    /// Lists the levels of a sweep in the order of `endings`, each with how its command ended.
    pub fn of_sweep<'l>(
        analysis: &'a Analysis,
        endings: impl Iterator<Item = (&'l str, String)>,
    ) -> Self {
        let mut all = Self::of(analysis).list;
        let list = endings.filter_map(|(level, ending)| {
            let index =
                all.iter().position(|target| target.labels.value(LEVEL_LABEL) == Some(level))?;
            Some(Target { ending, ..all.swap_remove(index) })
        });
        Self { list: list.collect(), are_levels: true, ending_title: "command" }
    }

    pub fn noun(&self) -> &'static str {
        if self.are_levels { "level" } else { "target" }
    }

    pub fn name(&self, target: &Labels) -> String {
        let level = target.value(LEVEL_LABEL).filter(|_| self.are_levels);
        level.map_or_else(|| target.to_string(), str::to_owned)
    }

    /// Returns `as host, haswell` or `on os=linux and 2 more`.
    pub fn place(&self, targets: &[&Labels]) -> String {
        if self.are_levels {
            format!("as {}", targets.iter().map(|target| self.name(target)).unique().format(", "))
        } else {
            format!("on {}", TargetList::new(targets))
        }
    }
}

impl<'a> Target<'a> {
    fn of(run: &[&'a Header]) -> Self {
        let mut counts = Counts::default();
        counts.extend(run.iter().flat_map(|header| header.summary.counts.iter()));
        Self {
            labels: &run[0].envelope.labels,
            ending: run.iter().map(|header| header.envelope.outcome).unique().join(", "),
            counts,
            leaks: run.iter().map(|header| header.summary.leaks).sum(),
        }
    }
}
