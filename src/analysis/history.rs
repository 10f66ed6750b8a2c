//! Each target's last runs.

use std::sync::Arc;

use itertools::Itertools;

use super::known::applies;
use super::selection::{Attempt, Selected, Selection};
use crate::model::{Condition, Header, Labels, NameId, Names, Side};

pub const RUNS: usize = 30;

pub struct History {
    /// Its own: `label_from_name` may have given other ids here than in a view's selection.
    pub names: Arc<Names>,
    pub tracks: Vec<Track>,
}

/// One target's runs, oldest first.
pub struct Track {
    pub target: Labels,
    pub runs: Vec<Run>,
}

/// The shards and retries of one run; never none.
pub struct Run(pub Vec<Arc<Selected>>);

impl History {
    pub fn new(selection: Selection) -> Self {
        let by_target =
            selection.reports.into_iter().into_group_map_by(|report| report.target.clone());
        let tracks =
            by_target.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(|(target, mut reports)| {
                reports.sort_by(|a, b| a.header.stamp().compare(&b.header.stamp()));
                let runs =
                    reports.chunk_by(|a, b| a.header.position.compare(b.header.position).is_eq());
                Track {
                    target,
                    runs: runs.map(|reports| Run(reports.to_vec())).tail(RUNS).collect(),
                }
            });
        Self { names: selection.names, tracks: tracks.collect() }
    }

    pub fn track(&self, target: &Labels) -> Option<&Track> {
        self.tracks
            .binary_search_by(|track| track.target.cmp(target))
            .ok()
            .map(|index| &self.tracks[index])
    }

    /// The report with which a test began to fail under `when` on any of `targets`, and did not stop.
    pub fn first_failure(
        &self,
        test: &str,
        when: Option<&Condition>,
        targets: &[&Labels],
    ) -> Option<&Header> {
        let test = self.names.id(test)?;
        let tracks = targets.iter().filter_map(|target| self.track(target));
        let starts = tracks.filter_map(|track| {
            let mut start = None;
            for run in track.runs.iter().rev() {
                // The newest run is known to match, which spares most tests the check.
                let mut ran = run
                    .attempts(test)
                    .filter(|it| start.is_none() || applies(when, it.report))
                    .peekable();
                if ran.peek().is_some() {
                    let Some(failure) = ran.find(|it| it.side() == Some(Side::Failing)) else {
                        break;
                    };
                    start = Some(&failure.report.header);
                }
            }
            start
        });
        starts.min_by(|a, b| a.position.compare_commits(b.position))
    }
}

impl Run {
    /// The attempts at `test` that passed or failed.
    pub fn attempts(&self, test: NameId) -> impl Iterator<Item = Attempt<'_>> {
        self.0
            .iter()
            .flat_map(move |report| report.attempts_at(test))
            .filter(|attempt| attempt.side().is_some())
    }
}
