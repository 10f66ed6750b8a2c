//! Finding reports. Most queries take a revision, and answer as they would have at that revision.

use isacov_core::model::{
    CommitId, GitRef, Header, OrderKey, Position, Project, ProjectId, ReportId, Revision,
};
use isacov_core::selection::Head;
use itertools::Itertools;
use jiff::Timestamp;
use sqlx::{AssertSqlSafe, FromRow};

use super::records::keys;
use super::{Error, Result, Store, records, time};

/// Builds a query for headers, from the reports `r` and their targets `t`.
macro_rules! select_headers {
    ($columns:literal, $($rest:expr),+) => {
        concat!(
            "SELECT r.id, r.envelope, r.summary, r.commit_at, r.commit_revision, r.run_at, r.run_revision,
                    r.revision, r.is_expired, t.retired_revision", $columns, " FROM ", $($rest),+
        )
    };
}
pub(super) use select_headers;

/// The SQL condition that report `r` existed at revision `$2`.
macro_rules! visible {
    () => {
        " r.revision <= $2 AND (r.withdrawn_revision IS NULL OR r.withdrawn_revision > $2) "
    };
}

macro_rules! reports_where {
    ($($rest:expr),+) => {
        select_headers!(
            "",
            "reports r JOIN targets t ON t.id = r.target_id WHERE r.project_id = $1 AND",
            visible!(),
            $($rest),+
        )
    };
}

#[derive(FromRow)]
pub(super) struct HeaderRow {
    id: i64,
    envelope: String,
    summary: String,
    commit_at: i64,
    commit_revision: i64,
    run_at: i64,
    run_revision: i64,
    revision: i64,
    is_expired: i64,
    retired_revision: i64,
}

impl HeaderRow {
    fn position(&self) -> Position {
        Position {
            ahead: false,
            commit: OrderKey { at: self.commit_at, id: Revision(self.commit_revision) },
            run: OrderKey { at: self.run_at, id: Revision(self.run_revision) },
        }
    }
}

impl TryFrom<HeaderRow> for Header {
    type Error = Error;

    fn try_from(row: HeaderRow) -> Result<Self> {
        Ok(Self {
            id: ReportId(row.id),
            envelope: records::envelope::decode(&row.envelope)?,
            summary: records::summary::decode(&row.summary)?,
            position: row.position(),
            retired: row.revision <= row.retired_revision,
            expired: row.is_expired != 0,
        })
    }
}

/// Reports that have been found, but not decoded.
pub struct HeaderRows(Vec<HeaderRow>);

/// A report's id, with every field of its header that can change.
pub type Version = [i64; 4];

impl HeaderRows {
    pub fn versions(&self) -> Vec<Version> {
        self.0.iter().map(|row| [row.id, row.commit_at, row.run_at, row.is_expired]).collect()
    }

    pub fn decode(self) -> Result<Vec<Header>> {
        decode_headers(self.0)
    }
}

/// A filter on the reports that may be heads.
#[derive(Clone, Copy, Default)]
pub struct HeadFilter {
    /// Keeps only the reports of this commit, and of earlier ones that are still on the branch.
    pub up_to: Option<OrderKey>,
    /// Keeps only the reports of test jobs.
    pub only_test_jobs: bool,
}

#[derive(FromRow)]
struct HeadRow {
    #[sqlx(flatten)]
    header: HeaderRow,
    test_job: Option<i64>,
}

fn decode_headers(rows: Vec<HeaderRow>) -> Result<Vec<Header>> {
    rows.into_iter().map(Header::try_from).collect()
}

impl Store {
    pub async fn header(
        &self,
        project: ProjectId,
        revision: Revision,
        id: ReportId,
    ) -> Result<Option<Header>> {
        let query = sqlx::query_as::<_, HeaderRow>(reports_where!("AND r.id = $3"));
        let row =
            query.bind(project.0).bind(revision.0).bind(id.0).fetch_optional(&self.pool).await?;
        row.map(Header::try_from).transpose()
    }

    /// Returns the headers of `reports`, also of those that were withdrawn.
    pub async fn headers(&self, reports: &[ReportId]) -> Result<Vec<Header>> {
        if reports.is_empty() {
            return Ok(Vec::new());
        }
        let select = select_headers!("", "reports r JOIN targets t ON t.id = r.target_id");
        let sql = format!("{select} WHERE r.id IN ({})", reports.iter().join(", "));
        let query = sqlx::query_as(AssertSqlSafe(sql)).persistent(false);
        decode_headers(query.fetch_all(&self.pool).await?)
    }

    /// Returns the report on `git_ref` that had arrived last at `revision`, even if it was withdrawn.
    pub async fn last_upload(
        &self,
        project: ProjectId,
        revision: Revision,
        git_ref: &GitRef,
    ) -> Result<Option<ReportId>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM reports WHERE project_id = $1 AND line = $2 AND revision <= $3
             ORDER BY id DESC LIMIT 1",
        );
        let query = query.bind(project.0).bind(keys::git_ref(git_ref)).bind(revision.0);
        Ok(query.fetch_optional(&self.pool).await?.map(ReportId))
    }

    /// Returns the last start of a report of the default branch before `time`.
    pub async fn last_start_before(
        &self,
        project: &Project,
        time: Timestamp,
    ) -> Result<Option<Timestamp>> {
        // `line || ''` leaves the index of times as the only choice.
        let query = sqlx::query_scalar(
            "SELECT started_at FROM reports WHERE project_id = $1 AND started_at < $2 AND line || '' IN ($3, $4)
             ORDER BY started_at DESC LIMIT 1",
        );
        let lines = project.default_refs().iter().map(keys::git_ref).collect_vec();
        let query = query.bind(project.id.0).bind(time.as_microsecond());
        let query = query.bind(&lines[0]).bind(&lines[lines.len() - 1]);
        query.fetch_optional(&self.pool).await?.map(super::time).transpose()
    }

    /// Returns the head of each target on `git_ref`. That takes one index lookup per target,
    /// however long the history is.
    pub async fn heads(
        &self,
        project: ProjectId,
        revision: Revision,
        git_ref: &GitRef,
        filter: HeadFilter,
    ) -> Result<Vec<Head>> {
        let up_to = filter.up_to.unwrap_or(OrderKey { at: i64::MAX, id: Revision(i64::MAX) });
        let rows: Vec<HeadRow> = sqlx::query_as(select_headers!(
            ", (SELECT r.id FROM reports r
                WHERE r.target_id = t.id AND r.is_test_job = 1 AND r.withdrawn_revision IS NULL
                LIMIT 1) AS test_job",
            "targets t JOIN reports r ON r.id = (
                SELECT r.id FROM reports r WHERE r.target_id = t.id AND r.line = $3 AND",
            visible!(),
            "AND (r.commit_at, r.commit_revision) <= ($4, $5) AND r.is_test_job >= $6
                AND (r.is_abandoned = 0 OR (r.commit_at, r.commit_revision) = ($4, $5) OR $7 = 1)
                ORDER BY r.commit_at DESC, r.commit_revision DESC, r.run_at DESC, r.run_revision DESC, r.id DESC
                LIMIT 1)
             WHERE t.project_id = $1"
        ))
        .bind(project.0)
        .bind(revision.0)
        .bind(keys::git_ref(git_ref))
        .bind(up_to.at)
        .bind(up_to.id.0)
        .bind(i64::from(filter.only_test_jobs))
        .bind(i64::from(filter.up_to.is_none()))
        .fetch_all(&self.pool)
        .await?;
        let head = |row: HeadRow| {
            let is_retired_later = row.header.retired_revision > revision.0;
            let mut header = Header::try_from(row.header)?;
            header.retired &= !is_retired_later;
            Ok(Head { header, is_test_job: row.test_job.is_some() })
        };
        rows.into_iter().map(head).collect()
    }

    /// Returns the reports at a commit, on any branch or pull request.
    pub async fn headers_at(
        &self,
        project: ProjectId,
        revision: Revision,
        commit: &CommitId,
    ) -> Result<Vec<Header>> {
        let query = sqlx::query_as(reports_where!("AND r.commit_name = $3"));
        decode_headers(
            query
                .bind(project.0)
                .bind(revision.0)
                .bind(commit.as_str())
                .fetch_all(&self.pool)
                .await?,
        )
    }

    /// Returns the reports of `newest`'s target on `refs`, over at least its last `runs` runs
    /// up to `newest`. Earlier commits that a force push removed are left out.
    pub async fn runs_up_to(
        &self,
        project: ProjectId,
        revision: Revision,
        newest: &Header,
        refs: &[GitRef],
        runs: usize,
        only_test_jobs: bool,
    ) -> Result<HeaderRows> {
        macro_rules! of_target {
            () => {
                " r.target_id = (SELECT id FROM targets WHERE project_id = $1 AND hash = $3)
                  AND r.line = $4 AND r.commit_at <= $5 AND r.is_test_job >= $7
                  AND (r.is_abandoned = 0 OR r.commit_at = $5) "
            };
        }
        let sql = select_headers!(
            "",
            "reports r JOIN targets t ON t.id = r.target_id WHERE", visible!(), "AND", of_target!(),
            "AND r.commit_at >= (SELECT MIN(commit_at) FROM (
                 SELECT DISTINCT r.commit_at, r.commit_revision, r.run_at, r.run_revision FROM reports r WHERE",
            visible!(), "AND", of_target!(),
            "ORDER BY r.commit_at DESC, r.commit_revision DESC, r.run_at DESC, r.run_revision DESC LIMIT $6
             ) AS recent) ORDER BY r.id"
        );
        let target = keys::target(&newest.envelope.labels);
        let last = Position { ahead: false, ..newest.position };
        let mut rows: Vec<HeaderRow> = Vec::new();
        for git_ref in refs {
            let query = sqlx::query_as(sql)
                .bind(project.0)
                .bind(revision.0)
                .bind(&target)
                .bind(keys::git_ref(git_ref))
                .bind(last.commit.at)
                .bind(runs as i64)
                .bind(i64::from(only_test_jobs));
            rows.append(&mut query.fetch_all(&self.pool).await?);
        }
        rows.retain(|row| row.position().compare(last).is_le());
        Ok(HeaderRows(rows))
    }

    /// Returns a page of all the project's reports, newest first.
    pub async fn history(
        &self,
        project: ProjectId,
        revision: Revision,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Header>> {
        let page = sqlx::query_as(reports_where!("ORDER BY r.id DESC LIMIT $3 OFFSET $4"));
        let page = page.bind(project.0).bind(revision.0).bind(limit as i64).bind(offset as i64);
        decode_headers(page.fetch_all(&self.pool).await?)
    }

    pub async fn report_count(&self, project: ProjectId, revision: Revision) -> Result<usize> {
        let total = sqlx::query_scalar(concat!(
            "SELECT COUNT(*) FROM reports r WHERE r.project_id = $1 AND",
            visible!()
        ));
        let total: i64 = total.bind(project.0).bind(revision.0).fetch_one(&self.pool).await?;
        Ok(total as usize)
    }

    /// Returns the first few commits that begin with `prefix`. They are sorted, so an exact match
    /// comes first.
    pub async fn commits_like(
        &self,
        project: ProjectId,
        revision: Revision,
        prefix: &str,
    ) -> Result<Vec<CommitId>> {
        let commits: Vec<String> = sqlx::query_scalar(concat!(
            "SELECT DISTINCT r.commit_name FROM reports r WHERE r.project_id = $1 AND",
            visible!(),
            "AND r.commit_name >= $3 AND r.commit_name <= $4 ORDER BY r.commit_name LIMIT 5"
        ))
        .bind(project.0)
        .bind(revision.0)
        .bind(prefix)
        .bind(format!("{prefix}{}", char::MAX))
        .fetch_all(&self.pool)
        .await?;
        Ok(commits.into_iter().map(CommitId::from).collect())
    }

    /// Returns the start of the project's newest report. All ages are measured back from this.
    pub async fn newest_start(
        &self,
        project: ProjectId,
        revision: Revision,
    ) -> Result<Option<Timestamp>> {
        let at: Option<i64> = sqlx::query_scalar(concat!(
            "SELECT r.started_at FROM reports r WHERE r.project_id = $1 AND",
            visible!(),
            "ORDER BY r.started_at DESC LIMIT 1"
        ))
        .bind(project.0)
        .bind(revision.0)
        .fetch_optional(&self.pool)
        .await?;
        at.map(time).transpose()
    }
}
