//! Kernels by verdict over time.
//!
//! A commit's point is recorded from the rollups when the next commit arrives. If an earlier report comes
//! or goes after that, the point is outdated, and is computed again by replaying reports from a checkpoint.

use std::sync::Arc;
use std::time::Duration;

use isacov_core::coverage::{Basis, Coverage, ReportEvidence, Sources};
use isacov_core::model::evidence::Rollups;
use isacov_core::model::{CommitId, Envelope, OrderKey, Project};
use isacov_core::selection::{Presence, SelectedReport, Selection};
use isacov_core::summary::trend::{KernelCounts, Replay};
use itertools::Itertools;
use jiff::Timestamp;

use super::view::Cutoff;
use super::{Error, Result, Service, View, compute, on_own_thread};
use crate::store::{StoredRollup, TrendRow};

const MAX_POINTS: usize = 200;
/// A replay stores a checkpoint after this many points.
const CHECKPOINT_INTERVAL: usize = 16;

/// How long a request waits for outdated points, which go on being computed after that.
#[derive(Clone, Copy)]
pub enum Wait {
    /// Long enough for a small project's, and not at all if a replay is under way.
    Briefly,
    Long,
}

pub struct Trend {
    /// Oldest first.
    pub points: Vec<Point>,
    /// Whether some points are outdated or missing, and are being computed.
    pub is_updating: bool,
}

pub struct Point {
    pub commit: CommitId,
    pub at: Timestamp,
    pub counts: KernelCounts,
}

impl Point {
    fn new(commit: CommitId, key: OrderKey, counts: KernelCounts) -> Self {
        Self { commit, at: Timestamp::from_microsecond(key.at).unwrap_or_default(), counts }
    }
}

impl Service {
    /// Has the current counts recorded, before the first report at the default branch's `next` commit.
    /// The rollups are read now, and judged in the background.
    pub(super) async fn queue_trend_point(
        self: &Arc<Self>,
        project: Project,
        next: &Envelope,
    ) -> Result<()> {
        if !self.store.has_kernels(&project).await? {
            return Ok(());
        }
        let tip = self.store.trend_rows(&project, 1).await?.pop();
        let is_due =
            |tip: &TrendRow| !tip.is_current && tip.key.at <= next.started_at.as_microsecond();
        let Some(tip) = tip.filter(is_due) else { return Ok(()) };
        let (service, id, rollups) =
            (self.clone(), project.id, self.stored_rollups(&project).await?);
        let job = async move { service.record_trend_point(&project, tip, rollups).await };
        self.trend_jobs.add(id, job).await
    }

    async fn record_trend_point(
        &self,
        project: &Project,
        tip: TrendRow,
        rollups: Vec<StoredRollup>,
    ) -> Result<()> {
        // Several jobs may report at once. Only the first one's rollups are sure to lack the next commit.
        let rows = self.store.trend_rows(project, MAX_POINTS).await?;
        if rows.iter().any(|row| row.commit == tip.commit && row.is_current) {
            return Ok(());
        }
        let rollups = self.decode_rollups(project.id, rollups).await?;
        let counts = self.count_at(project, tip.key, rollups).await?;
        Ok(self.store.save_trend_point(project, &tip.commit, tip.key, &counts, None).await?)
    }

    /// Returns the default branch's points, ending with the view's own.
    pub async fn trend(self: &Arc<Self>, view: &View, wait: Wait) -> Result<Trend> {
        let Some(newest) = view.unfiltered.newest() else {
            return Ok(Trend { points: Vec::new(), is_updating: false });
        };
        let counts = KernelCounts::of(&*self.coverage(view).await?);
        let current = Point::new(newest.envelope.commit.clone(), newest.position.commit, counts);
        // Past counts cover the whole fleet, and so cannot be compared with a filtered view.
        if view.query.filter.is_some() {
            return Ok(Trend { points: vec![current], is_updating: false });
        }

        let mut rows = self.past_commits(&view.project).await?;
        let limit = match wait {
            Wait::Briefly => {
                self.replaying.try_lock().is_ok().then_some(Duration::from_millis(150))
            }
            Wait::Long => Some(Duration::from_secs(30)),
        };
        if let Some(limit) = limit.filter(|_| rows.iter().any(|row| !row.is_current)) {
            let updated = tokio::time::timeout(limit, self.update_trend(&view.project)).await;
            updated.unwrap_or(Ok(()))?;
            rows = self.past_commits(&view.project).await?;
        }
        let is_updating = rows.iter().any(|row| !row.is_current);
        let past =
            rows.into_iter().filter_map(|row| Some(Point::new(row.commit, row.key, row.counts?)));
        let past = past.skip_while(|point| point.counts.total() == 0).filter(|point| {
            point.commit != current.commit && (point.at <= current.at || newest.position.ahead)
        });
        let mut points = past.collect_vec();
        points.push(current);
        Ok(Trend { points, is_updating })
    }

    /// Returns the commits that need a point: the newest of the default branch, without its tip.
    async fn past_commits(&self, project: &Project) -> Result<Vec<TrendRow>> {
        if !self.store.has_kernels(project).await? {
            return Ok(Vec::new());
        }
        let mut rows = self.store.trend_rows(project, MAX_POINTS + 1).await?;
        rows.pop();
        Ok(rows)
    }

    /// Runs a replay as a task of its own, which outlives the request.
    async fn update_trend(self: &Arc<Self>, project: &Project) -> Result<()> {
        self.trend_jobs.finish(project.id).await;
        let guard = self.replaying.clone().lock_owned().await;
        let (service, name) = (self.clone(), project.name.clone());
        let replay = async move {
            let _guard = guard;
            match service.store.project(&name).await? {
                Some(project) => service.replay(&project).await,
                None => Ok(()),
            }
        };
        tokio::spawn(on_own_thread(replay)).await.map_err(Error::internal)??
    }

    async fn replay(&self, project: &Project) -> Result<()> {
        let rows = self.past_commits(project).await?;
        let Some(first_outdated) = rows.iter().position(|row| !row.is_current) else {
            return Ok(());
        };
        let mut replay = Replay::default();
        let mut commits = self.store.default_commits(project, usize::MAX).await?;
        commits.dedup_by(|a, b| a.name == b.name);
        let mut next_row = 0;
        if let Some(index) = rows[..first_outdated].iter().rposition(|row| row.has_checkpoint)
            && let Some(last) = commits.iter().position(|placed| placed.name == rows[index].commit)
            && let Some(rollups) = self.store.checkpoint(project, &rows[index].commit).await?
        {
            replay = Replay::resume(rollups);
            commits.drain(..=last);
            next_row = index + 1;
        }

        let mut rows = (1..).zip(&rows[next_row..]).peekable();
        for placed in commits {
            if rows.peek().is_none() {
                break;
            }
            self.replay_commit(project, &mut replay, &placed.name).await?;
            let Some((count, row)) = rows.next_if(|(_, row)| row.commit == placed.name) else {
                continue;
            };
            let checkpoint = (count % CHECKPOINT_INTERVAL == 0).then(|| replay.rollups());
            let counts = match &row.counts {
                Some(_) if row.is_current && checkpoint.is_none() => continue,
                Some(counts) if row.is_current => counts.clone(),
                _ => self.count_at(project, row.key, replay.rollups()).await?,
            };
            self.store
                .save_trend_point(project, &row.commit, row.key, &counts, checkpoint.as_ref())
                .await?;
        }
        Ok(())
    }

    async fn replay_commit(
        &self,
        project: &Project,
        replay: &mut Replay,
        commit: &CommitId,
    ) -> Result<()> {
        let (refs, names) = (project.default_refs(), self.store.names(project.id).await?);
        for header in self.store.headers_at(project.id, project.revision, commit).await? {
            if refs.contains(&header.envelope.git_ref()) {
                // Not through the cache, whose entries are wanted more often than these.
                let raw = self.store.evidence(header.id).await?;
                let lists = self.lists(project.id, &raw).await?;
                replay.add(ReportEvidence::new(header, &raw, lists, &names), &names);
            }
        }
        Ok(())
    }

    async fn count_at(
        &self,
        project: &Project,
        commit: OrderKey,
        rollups: Rollups,
    ) -> Result<KernelCounts> {
        Ok(KernelCounts::of(&self.judge_at(project, &Cutoff::up_to(commit), rollups).await?))
    }

    /// Judges `rollups` as the default view would have, had the runs up to `cutoff` been the newest.
    pub(super) async fn judge_at(
        &self,
        project: &Project,
        cutoff: &Cutoff,
        rollups: Rollups,
    ) -> Result<Coverage> {
        let headers = self.latest_headers(project, cutoff).await?;
        let names = self.store.names(project.id).await?;
        let settings = Arc::new(project.settings.clone());
        let fleet = compute(move || {
            let now =
                headers.iter().map(|header| header.envelope.started_at).max().unwrap_or_default();
            let without_results =
                |header| SelectedReport::new(header, Arc::default(), Presence::OtherJob);
            let reports = headers.into_iter().map(without_results).collect();
            let selection = Selection {
                is_latest: true,
                ..Selection::new(reports, names.clone(), settings, now)
            };
            Basis::History.gather(&selection, None, Sources { rollups, reports: Vec::new(), names })
        });
        let fleet = self.with_kernel_lists(project, fleet.await?).await?;
        compute(|| Coverage::judge(fleet)).await
    }
}
