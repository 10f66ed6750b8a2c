//! Events, and what lets replicas find and post each of them once.

use isacov_core::model::{Event, Project, ProjectId, Revision, StoredEvent};
use isacov_core::summary::events::OpenProblems;
use jiff::Timestamp;

use super::records::fields::parse;
use super::records::open_problems;
use super::{Result, Store, time};

/// The number of events that a project keeps, beside those that are still to be posted.
const KEPT_EVENTS: i64 = 200;

/// The outcome of checking one revision of a project.
pub struct EventCheck {
    /// The revision of the check that this one continues.
    pub previous: Revision,
    pub open: OpenProblems,
    pub events: Vec<Event>,
    pub found_at: Timestamp,
    /// Whether the events wait for a webhook.
    pub is_pending: bool,
}

type EventRow = (i64, i64, String, String, String);

impl Store {
    /// Returns the last check's revision and problems, unless it was of the project's own revision.
    pub async fn outdated_event_check(
        &self,
        project: &Project,
    ) -> Result<Option<(Revision, OpenProblems)>> {
        let row: Option<(i64, Option<Vec<u8>>)> = sqlx::query_as(
            "SELECT revision, CASE WHEN revision < $2 THEN open_problems END
             FROM event_checks WHERE project_id = $1",
        )
        .bind(project.id.0)
        .bind(project.revision.0)
        .fetch_optional(&self.pool)
        .await?;
        match row {
            None => Ok(Some((Revision(0), OpenProblems::default()))),
            Some((_, None)) => Ok(None),
            Some((revision, Some(open))) => {
                Ok(Some((Revision(revision), open_problems::decode(&open)?)))
            }
        }
    }

    /// Stores a check and its events, unless another one continued the same previous check first.
    pub async fn save_event_check(&self, project: &Project, check: EventCheck) -> Result<()> {
        let open = open_problems::encode(check.open)?;
        let mut write = self.begin_write().await?;
        let saved = sqlx::query(
            "INSERT INTO event_checks (project_id, revision, open_problems) VALUES ($1, $2, $3)
             ON CONFLICT (project_id) DO UPDATE SET revision = $2, open_problems = $3
             WHERE event_checks.revision = $4",
        )
        .bind(project.id.0)
        .bind(project.revision.0)
        .bind(open)
        .bind(check.previous.0)
        .execute(&mut *write)
        .await?;
        if saved.rows_affected() == 0 {
            return Ok(());
        }
        for Event { kind, commit, text } in &check.events {
            sqlx::query(
                "INSERT INTO events (project_id, found_at, kind, commit_id, text, is_pending)
                 VALUES ($1, $2, $3, $4, $5, $6)",
            )
            .bind(project.id.0)
            .bind(check.found_at.as_microsecond())
            .bind(kind.as_str())
            .bind(commit.as_str())
            .bind(text.replace('\0', ""))
            .bind(i64::from(check.is_pending))
            .execute(&mut *write)
            .await?;
        }
        sqlx::query(
            "DELETE FROM events WHERE project_id = $1 AND is_pending = 0 AND id <=
             (SELECT id FROM events WHERE project_id = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)",
        )
        .bind(project.id.0)
        .bind(KEPT_EVENTS)
        .execute(&mut *write)
        .await?;
        write.commit().await
    }

    /// Returns the newest events, newest first.
    pub async fn events(&self, project: ProjectId) -> Result<Vec<StoredEvent>> {
        let query = sqlx::query_as(
            "SELECT id, found_at, kind, commit_id, text FROM events WHERE project_id = $1
             ORDER BY id DESC LIMIT $2",
        );
        decode(query.bind(project.0).bind(KEPT_EVENTS).fetch_all(&self.pool).await?)
    }

    /// Claims up to `limit` of the oldest pending events until the time `until`. Returns none if
    /// another server holds the claim.
    pub async fn claim_events(
        &self,
        project: ProjectId,
        limit: usize,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<StoredEvent>> {
        let mut write = self.begin_write().await?;
        let claimed = sqlx::query(
            "UPDATE event_checks SET posting_until = $3 WHERE project_id = $1 AND posting_until < $2",
        )
        .bind(project.0)
        .bind(now.as_microsecond())
        .bind(until.as_microsecond())
        .execute(&mut *write)
        .await?;
        if claimed.rows_affected() == 0 {
            return Ok(Vec::new());
        }
        let query = sqlx::query_as(
            "SELECT id, found_at, kind, commit_id, text FROM events
             WHERE project_id = $1 AND is_pending = 1 ORDER BY id LIMIT $2",
        );
        let events =
            decode(query.bind(project.0).bind(limit as i64).fetch_all(&mut *write).await?)?;
        if !events.is_empty() {
            write.commit().await?;
        }
        Ok(events)
    }

    /// Releases the claim that lasts `until`, and marks the events up to the id `posted` as posted.
    pub async fn release_events(
        &self,
        project: ProjectId,
        until: Timestamp,
        posted: Option<i64>,
    ) -> Result<()> {
        let mut write = self.begin_write().await?;
        sqlx::query(
            "UPDATE event_checks SET posting_until = 0 WHERE project_id = $1 AND posting_until = $2",
        )
        .bind(project.0)
        .bind(until.as_microsecond())
        .execute(&mut *write)
        .await?;
        if let Some(last) = posted {
            sqlx::query("UPDATE events SET is_pending = 0 WHERE project_id = $1 AND id <= $2")
                .bind(project.0)
                .bind(last)
                .execute(&mut *write)
                .await?;
        }
        write.commit().await
    }
}

fn decode(rows: Vec<EventRow>) -> Result<Vec<StoredEvent>> {
    let event = |(id, found_at, kind, commit, text): EventRow| {
        let event = Event { kind: parse(&kind)?, commit: commit.into(), text };
        Ok(StoredEvent { id, found_at: time(found_at)?, event })
    };
    rows.into_iter().map(event).collect()
}
