//! The counts of kernels by verdict at past commits.

use std::sync::Arc;

use isacov_core::model::evidence::Rollups;
use isacov_core::model::{CommitId, Header, OrderKey, Project, ReportId, Revision};
use isacov_core::summary::trend::KernelCounts;
use itertools::Itertools;
use sqlx::FromRow;

use super::records::{self, keys};
use super::{Result, Store};

/// A project keeps this many checkpoints.
const MAX_CHECKPOINTS: i64 = 8;

/// A commit of the default branch, with its point if one was stored.
pub struct TrendRow {
    pub commit: CommitId,
    pub key: OrderKey,
    pub counts: Option<KernelCounts>,
    /// Whether there is a point, and no report up to this commit has come or gone since.
    pub is_current: bool,
    pub has_checkpoint: bool,
}

#[derive(FromRow)]
struct Row {
    commit_name: String,
    commit_at: i64,
    commit_revision: i64,
    changed_revision: i64,
    revision: Option<i64>,
    counts: Option<String>,
    checkpoint_bytes: Option<i64>,
}

impl Store {
    pub async fn has_kernels(&self, project: &Project) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM kernel_lists WHERE project_id = $1 LIMIT 1");
        Ok(query.bind(project.id.0).fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn is_on_default_branch(&self, project: &Project, commit: &CommitId) -> Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT b.line FROM commits c JOIN branch_commits b ON b.project_id = c.project_id AND b.number = c.number
             WHERE c.project_id = $1 AND c.name = $2",
        );
        let lines: Vec<String> =
            query.bind(project.id.0).bind(commit.as_str()).fetch_all(&self.pool).await?;
        Ok(project.default_refs().iter().any(|git_ref| lines.contains(&keys::git_ref(git_ref))))
    }

    /// Stores a point as of the project's revision, perhaps with the rollups that it was judged on. No
    /// cached view contains these, so this write does not raise the revision.
    pub async fn save_trend_point(
        &self,
        project: &Project,
        commit: &CommitId,
        key: OrderKey,
        counts: &KernelCounts,
        checkpoint: Option<&Rollups>,
    ) -> Result<()> {
        let save = sqlx::query(
            "INSERT INTO tallies (project_id, commit_name, commit_at, revision, counts, checkpoint)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (project_id, commit_name) DO UPDATE
             SET commit_at = excluded.commit_at, revision = excluded.revision, counts = excluded.counts,
                 checkpoint = excluded.checkpoint
             WHERE tallies.revision <= excluded.revision",
        )
        .bind(project.id.0)
        .bind(commit.as_str())
        .bind(key.at)
        .bind(project.revision.0)
        .bind(records::verdict_counts::encode(counts)?)
        .bind(checkpoint.map(records::checkpoint::encode).transpose()?);
        let mut write = self.begin_write().await?;
        save.execute(&mut *write).await?;
        if checkpoint.is_some() {
            let prune = sqlx::query(
                "UPDATE tallies SET checkpoint = NULL WHERE project_id = $1 AND checkpoint IS NOT NULL AND commit_at <= (
                     SELECT commit_at FROM tallies WHERE project_id = $1 AND checkpoint IS NOT NULL
                     ORDER BY commit_at DESC LIMIT 1 OFFSET $2)",
            );
            prune.bind(project.id.0).bind(MAX_CHECKPOINTS).execute(&mut *write).await?;
        }
        write.commit().await
    }

    /// Returns the last `limit` commits that are on the default branch, oldest first.
    pub async fn trend_rows(&self, project: &Project, limit: usize) -> Result<Vec<TrendRow>> {
        let mut rows = Vec::<Row>::new();
        for git_ref in project.default_refs() {
            let query = sqlx::query_as(
                "SELECT b.commit_name, b.commit_at, b.commit_revision, b.changed_revision, t.revision, t.counts,
                        CAST(length(t.checkpoint) AS BIGINT) AS checkpoint_bytes
                 FROM branch_commits b LEFT JOIN tallies t ON t.project_id = b.project_id AND t.commit_name = b.commit_name
                 WHERE b.project_id = $1 AND b.line = $2 AND b.is_abandoned = 0
                 ORDER BY b.commit_at DESC, b.commit_revision DESC LIMIT $3",
            );
            let query = query.bind(project.id.0).bind(keys::git_ref(&git_ref)).bind(limit as i64);
            rows.extend(query.fetch_all(&self.pool).await?);
        }
        rows.sort_by_key(|row| (row.commit_at, row.commit_revision));
        let decode = |row: Row| {
            Ok(TrendRow {
                commit: row.commit_name.into(),
                key: OrderKey { at: row.commit_at, id: Revision(row.commit_revision) },
                counts: row.counts.as_deref().map(records::verdict_counts::decode).transpose()?,
                is_current: row.revision >= Some(row.changed_revision),
                has_checkpoint: row.checkpoint_bytes.is_some(),
            })
        };
        rows.into_iter()
            .dedup_by(|a, b| a.commit_name == b.commit_name)
            .tail(limit)
            .map(decode)
            .collect()
    }

    /// Returns the rollups that were stored with a point, unless they are of another version.
    pub async fn checkpoint(
        &self,
        project: &Project,
        commit: &CommitId,
    ) -> Result<Option<Rollups>> {
        let query = sqlx::query_scalar(
            "SELECT checkpoint FROM tallies WHERE project_id = $1 AND commit_name = $2",
        );
        let query = query.bind(project.id.0).bind(commit.as_str());
        let blob: Option<Option<Vec<u8>>> = query.fetch_optional(&self.pool).await?;
        let Some(checkpoint) = blob.flatten().as_deref().and_then(records::checkpoint::decode)
        else {
            return Ok(None);
        };
        let evidence = self.with_headers(project, checkpoint.evidence).await?;
        let catalogs = self.with_headers(project, checkpoint.catalogs).await?;
        Ok(evidence.zip(catalogs).map(|(evidence, catalogs)| Rollups { evidence, catalogs }))
    }

    async fn with_headers<R>(
        &self,
        project: &Project,
        rollups: Vec<(ReportId, R)>,
    ) -> Result<Option<Vec<(Header, Arc<R>)>>> {
        let mut described = Vec::new();
        for (id, rollup) in rollups {
            let header = self.header(project.id, project.revision, id).await?;
            described.push(header.map(|header| (header, Arc::new(rollup))));
        }
        Ok(described.into_iter().collect())
    }
}
