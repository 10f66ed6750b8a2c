//! Claims that let only one request file an issue at a time, across replicas.

use isacov_core::model::{KnownIssue, ProjectId};
use jiff::Timestamp;

use super::projects::raise_revision;
use super::records::keys;
use super::{Result, Store, issues, time};

pub struct Claim<'a> {
    project: ProjectId,
    subject_hash: String,
    text_hash: String,
    /// The issue that would be recorded, without its URL.
    issue: &'a KnownIssue,
}

impl<'a> Claim<'a> {
    pub fn new(
        project: ProjectId,
        repo: &str,
        issue: &'a KnownIssue,
        title: &str,
        body: &str,
    ) -> Self {
        Self {
            project,
            subject_hash: keys::filing_subject(repo, issue),
            text_hash: keys::filing_text(title, body),
            issue,
        }
    }
}

pub enum ClaimOutcome {
    Done {
        url: String,
    },
    /// Another request is filing it.
    Wait,
    /// This request may file it. `tried_at` is the start of an earlier try, which may have
    /// succeeded.
    File {
        marker: String,
        tried_at: Option<Timestamp>,
    },
}

impl Store {
    /// Tries to claim the filing of an issue until the time `until`. `marker` is used if this is
    /// the first try.
    pub async fn claim_filing(
        &self,
        claim: &Claim<'_>,
        marker: &str,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<ClaimOutcome> {
        let mut write = self.begin_write().await?;
        // This is called only to take the project's lock.
        raise_revision(&mut write, claim.project).await?;
        let row: Option<(String, String, i64, i64, Option<i64>)> = sqlx::query_as(
            "SELECT text_hash, marker, started_at, busy_until, known_issue_id FROM filings
             WHERE project_id = $1 AND subject_hash = $2",
        )
        .bind(claim.project.0)
        .bind(&claim.subject_hash)
        .fetch_optional(&mut *write)
        .await?;
        let (marker, tried_at) = match row {
            Some((text_hash, .., Some(id))) => {
                // A different text about different values is another bug in the same place, and so is
                // a failure that outlives its issue.
                let is_repeat = |issue: &KnownIssue| {
                    issue.id == id
                        && !issue.is_closed
                        && (text_hash == claim.text_hash || issue.has_seen_all_of(claim.issue))
                };
                if let Some(issue) =
                    issues::all(&mut write, claim.project).await?.into_iter().find(is_repeat)
                {
                    return Ok(ClaimOutcome::Done { url: issue.url });
                }
                (marker.to_owned(), None)
            }
            Some((.., busy_until, None)) if busy_until > now.as_microsecond() => {
                return Ok(ClaimOutcome::Wait);
            }
            Some((_, marker, started_at, ..)) => (marker, Some(time(started_at)?)),
            None => (marker.to_owned(), None),
        };
        sqlx::query(
            "INSERT INTO filings (project_id, subject_hash, text_hash, marker, started_at, busy_until)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (project_id, subject_hash) DO UPDATE
             SET text_hash = $3, marker = $4, started_at = $5, busy_until = $6, known_issue_id = NULL",
        )
        .bind(claim.project.0)
        .bind(&claim.subject_hash)
        .bind(&claim.text_hash)
        .bind(&marker)
        .bind(tried_at.unwrap_or(now).as_microsecond())
        .bind(until.as_microsecond())
        .execute(&mut *write)
        .await?;
        write.commit().await?;
        Ok(ClaimOutcome::File { marker, tried_at })
    }

    /// Releases a claim, and records the issue if it was filed.
    pub async fn end_filing(&self, claim: &Claim<'_>, filed: Option<KnownIssue>) -> Result<()> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, claim.project).await?;
        let id = match filed {
            Some(issue) => Some(issues::record(&mut write, claim.project, issue, "filed").await?.0),
            None => None,
        };
        sqlx::query("UPDATE filings SET busy_until = 0, known_issue_id = $3 WHERE project_id = $1 AND subject_hash = $2")
            .bind(claim.project.0)
            .bind(&claim.subject_hash)
            .bind(id)
            .execute(&mut *write)
            .await?;
        write.commit().await
    }
}
