//! The order of the runs at one commit, which is that of their earliest `started_at`.

use isacov_core::model::{CommitId, Envelope, OrderKey, Position, ProjectId, Revision};
use sqlx::AnyConnection;

use super::records::keys;
use super::{Result, rollups};

/// Returns the position of a new report, in which the commit's time is yet to be settled.
/// With it comes whether the report has moved a run that is on another ref too.
pub(super) async fn position(
    write: &mut AnyConnection,
    project: ProjectId,
    envelope: &Envelope,
    revision: Revision,
) -> Result<(Position, bool)> {
    let query = sqlx::query_as(
        "SELECT MIN(commit_revision), MIN(run_at) FILTER (WHERE run_name = $3),
                MIN(run_revision) FILTER (WHERE run_name = $3)
         FROM reports WHERE project_id = $1 AND commit_name = $2 AND withdrawn_revision IS NULL",
    );
    let run = envelope.run.as_deref().unwrap_or_default();
    let query = query.bind(project.0).bind(envelope.commit.as_str()).bind(run);
    let (commit_revision, run_at, run_revision): (Option<i64>, Option<i64>, Option<i64>) =
        query.fetch_one(&mut *write).await?;

    let started_at = envelope.started_at.as_microsecond();
    let mut has_moved_others = false;
    if run_at > Some(started_at) {
        let query = sqlx::query_scalar(
            "UPDATE reports SET run_at = $4 WHERE project_id = $1 AND commit_name = $2 AND run_name = $3
             RETURNING line",
        );
        let query = query.bind(project.0).bind(envelope.commit.as_str()).bind(run);
        let lines: Vec<String> = query.bind(started_at).fetch_all(write).await?;
        let own_line = keys::git_ref(&envelope.git_ref());
        has_moved_others = lines.iter().any(|line| *line != own_line);
    }
    let key = |at, first_revision: Option<i64>| OrderKey {
        at,
        id: first_revision.map_or(revision, Revision),
    };
    let position = Position {
        ahead: false,
        commit: key(started_at, commit_revision),
        run: key(run_at.unwrap_or(started_at).min(started_at), run_revision),
    };
    Ok((position, has_moved_others))
}

/// Recomputes the times of a commit's runs, after a report was withdrawn.
pub(super) async fn update_times(
    write: &mut AnyConnection,
    project: ProjectId,
    commit: &CommitId,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE reports SET run_at = dated.run_at FROM (
             SELECT id, MIN(started_at) OVER (PARTITION BY run_name) AS run_at
             FROM reports WHERE project_id = $1 AND commit_name = $2 AND withdrawn_revision IS NULL
         ) AS dated WHERE reports.id = dated.id",
    );
    query.bind(project.0).bind(commit.as_str()).execute(write).await?;
    Ok(())
}

/// Outdates the rollups in which two runs at a commit may be in the wrong order, since one of the runs
/// no longer has the time of its first report. Returns the lines of those rollups.
pub(super) async fn outdate_reruns(
    write: &mut AnyConnection,
    project: ProjectId,
    commit: &CommitId,
) -> Result<Vec<String>> {
    let query = sqlx::query_as(
        "SELECT target_id, line FROM reports
         WHERE project_id = $1 AND commit_name = $2 AND withdrawn_revision IS NULL AND EXISTS (
             SELECT 1 FROM reports opening JOIN reports later
             ON later.project_id = $1 AND later.commit_name = $2 AND later.run_name = opening.run_name
             WHERE opening.project_id = $1 AND opening.commit_name = $2 AND opening.revision = opening.run_revision
             AND later.run_at <> opening.started_at
         ) GROUP BY target_id, line HAVING COUNT(DISTINCT run_name) > 1",
    );
    let rows: Vec<(i64, String)> =
        query.bind(project.0).bind(commit.as_str()).fetch_all(&mut *write).await?;
    for (target, line) in &rows {
        rollups::outdate(write, *target, line).await?;
    }
    Ok(rows.into_iter().map(|(_, line)| line).collect())
}
