use itertools::Itertools;
use sqlx::AnyConnection;

use super::projects::raise_revision;
use super::{Result, Store, blob};
use crate::model::{KnownIssue, ProjectId};

impl Store {
    pub async fn known_issues(&self, project: ProjectId) -> Result<Vec<KnownIssue>> {
        all(&mut *self.pool.acquire().await?, project).await
    }

    /// Records an issue, or adds its values to an equal one. Gives its id, and whether it is new.
    pub async fn record_issue(&self, project: ProjectId, issue: KnownIssue) -> Result<(i64, bool)> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, project).await?;
        let recorded = record(&mut write, project, issue).await?;
        write.commit().await?;
        Ok(recorded)
    }

    /// `false` if there is no such issue.
    pub async fn forget_issue(&self, project: ProjectId, id: i64) -> Result<bool> {
        self.change_issue(
            project,
            sqlx::query("DELETE FROM known_issues WHERE project_id = $1 AND id = $2")
                .bind(project.0)
                .bind(id),
        )
        .await
    }

    pub async fn set_issue_closed(
        &self,
        project: ProjectId,
        id: i64,
        is_closed: bool,
    ) -> Result<bool> {
        let query =
            sqlx::query("UPDATE known_issues SET is_closed = $3 WHERE project_id = $1 AND id = $2");
        self.change_issue(project, query.bind(project.0).bind(id).bind(i64::from(is_closed))).await
    }

    async fn change_issue(
        &self,
        project: ProjectId,
        query: sqlx::query::Query<'_, sqlx::Any, sqlx::any::AnyArguments>,
    ) -> Result<bool> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, project).await?;
        let done = query.execute(&mut *write).await?;
        write.commit().await?;
        Ok(done.rows_affected() > 0)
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
    rows.into_iter()
        .map(|(id, closed, body)| {
            Ok(KnownIssue { id, is_closed: closed != 0, ..blob::unpack(&body)? })
        })
        .collect()
}

pub(super) async fn record(
    write: &mut AnyConnection,
    project: ProjectId,
    issue: KnownIssue,
) -> Result<(i64, bool)> {
    let Some(mut stored) =
        all(write, project).await?.into_iter().find(|stored| stored.is_same_as(&issue))
    else {
        let query = sqlx::query_scalar(
            "INSERT INTO known_issues (project_id, body) VALUES ($1, $2) RETURNING id",
        );
        return Ok((
            query.bind(project.0).bind(blob::pack_json(&issue)?).fetch_one(write).await?,
            true,
        ));
    };
    stored.any_value = issue.any_value;
    for (test, values) in issue.seen {
        let seen = stored.seen.entry(test).or_default();
        *seen = seen.drain(..).chain(values).unique().collect();
    }
    let query = sqlx::query("UPDATE known_issues SET body = $2 WHERE id = $1");
    query.bind(stored.id).bind(blob::pack_json(&stored)?).execute(write).await?;
    Ok((stored.id, false))
}
