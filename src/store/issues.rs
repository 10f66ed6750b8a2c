use std::collections::HashMap;

use isacov_core::model::{Action, Baseline, IssueNumber, KnownIssue, ProjectId, Stage};
use itertools::Itertools;
use sqlx::AnyConnection;

use super::projects::raise_revision;
use super::{Result, Store, actions, records};

impl Store {
    pub async fn known_issues(&self, project: ProjectId) -> Result<Vec<KnownIssue>> {
        all(&mut *self.pool.acquire().await?, project).await
    }

    pub async fn has_known_issues(&self, project: ProjectId) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM known_issues WHERE project_id = $1 LIMIT 1");
        Ok(query.bind(project.0).fetch_optional(&self.pool).await?.is_some())
    }

    /// Records an issue, or adds its values to an equal one. Returns its id, and whether it is new.
    pub async fn record_issue(&self, project: ProjectId, issue: KnownIssue) -> Result<(i64, bool)> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, project).await?;
        let recorded = record(&mut write, project, issue, "linked").await?;
        write.commit().await?;
        Ok(recorded)
    }

    /// Replaces the baselines of issues, by their ids.
    pub async fn set_baselines(
        &self,
        project: ProjectId,
        mut baselines: HashMap<i64, Baseline>,
    ) -> Result<()> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, project).await?;
        for issue in all(&mut write, project).await? {
            if let Some(baseline) = baselines.remove(&issue.id) {
                update(&mut write, KnownIssue { baseline: Some(baseline), ..issue }).await?;
            }
        }
        write.commit().await
    }

    /// Deletes a known issue. Returns `false` if there is no such issue.
    pub async fn forget_issue(&self, project: ProjectId, id: i64, action: &Action) -> Result<bool> {
        let query = sqlx::query("DELETE FROM known_issues WHERE project_id = $1 AND id = $2");
        self.apply_change(project, query.bind(project.0).bind(id), action).await
    }

    /// Gives an issue its new address. If several replicas see the same move, only one records it.
    pub async fn move_issue(
        &self,
        project: ProjectId,
        id: i64,
        url: String,
        number: IssueNumber,
        action: &Action,
    ) -> Result<()> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, project).await?;
        let mut issues = all(&mut write, project).await?.into_iter();
        let Some(issue) = issues.find(|issue| issue.id == id && issue.url != url) else {
            return Ok(());
        };
        update(&mut write, KnownIssue { url, github: Some(number), ..issue }).await?;
        actions::record(&mut write, project, action).await?;
        write.commit().await
    }

    /// Marks an issue as closed or open. If several replicas see the same change, only one records
    /// it.
    pub async fn set_issue_closed(
        &self,
        project: ProjectId,
        id: i64,
        is_closed: bool,
        action: &Action,
    ) -> Result<()> {
        let query =
            sqlx::query("UPDATE known_issues SET is_closed = $2 WHERE id = $1 AND is_closed <> $2");
        self.apply_change(project, query.bind(id).bind(i64::from(is_closed)), action)
            .await
            .map(drop)
    }
}

pub(super) async fn all(
    connection: &mut AnyConnection,
    project: ProjectId,
) -> Result<Vec<KnownIssue>> {
    let query = sqlx::query_as(
        "SELECT id, is_closed, body FROM known_issues WHERE project_id = $1 ORDER BY id",
    );
    let rows: Vec<(i64, i64, Vec<u8>)> = query.bind(project.0).fetch_all(connection).await?;
    // One row that cannot be read must not take its project down, and must be possible to delete.
    let decode =
        |(id, is_closed, body): (i64, i64, Vec<u8>)| {
            records::known_issue::decode(id, is_closed != 0, &body).unwrap_or_else(|error| {
                KnownIssue { id, error: Some(error.to_string()), ..KnownIssue::default() }
            })
        };
    Ok(rows.into_iter().map(decode).collect())
}

/// Records an issue within a transaction. `verb` tells the audit log how the issue became known.
pub(super) async fn record(
    write: &mut AnyConnection,
    project: ProjectId,
    issue: KnownIssue,
    verb: &str,
) -> Result<(i64, bool)> {
    let action = Action {
        at: issue.recorded_at,
        who: issue.recorded_by.clone(),
        what: format!("{verb} {}", issue.url),
    };
    actions::record(write, project, &action).await?;
    let Some(mut stored) =
        all(write, project).await?.into_iter().find(|stored| stored.is_same_as(&issue))
    else {
        let query = sqlx::query_scalar(
            "INSERT INTO known_issues (project_id, body) VALUES ($1, $2) RETURNING id",
        );
        let body = records::known_issue::encode(issue)?;
        let id = query.bind(project.0).bind(body).fetch_one(write).await?;
        return Ok((id, true));
    };
    stored.any_value = issue.any_value;
    stored.baseline =
        issue.baseline.filter(|baseline| baseline.stage != Stage::NotSeen).or(stored.baseline);
    for (test, values) in issue.seen {
        let seen = stored.seen.entry(test).or_default();
        *seen = seen.drain(..).chain(values).unique().collect();
    }
    let id = stored.id;
    update(write, stored).await?;
    Ok((id, false))
}

async fn update(write: &mut AnyConnection, issue: KnownIssue) -> Result<()> {
    let query = sqlx::query("UPDATE known_issues SET body = $2 WHERE id = $1").bind(issue.id);
    query.bind(records::known_issue::encode(issue)?).execute(write).await?;
    Ok(())
}
