use isacov_core::model::{Action, Labels, Project, ProjectId, Revision};
use sqlx::{AnyConnection, FromRow};

use super::records::keys;
use super::{Error, Query, Result, Store, actions};

#[derive(FromRow)]
struct ProjectRow {
    id: i64,
    name: String,
    revision: i64,
    side_uploads: i64,
    settings: String,
    first_branch: Option<String>,
    is_sample: i64,
}

impl TryFrom<ProjectRow> for Project {
    type Error = Error;

    fn try_from(row: ProjectRow) -> Result<Self> {
        Ok(Self {
            id: ProjectId(row.id),
            name: row.name,
            revision: Revision(row.revision),
            default_version: row.revision - row.side_uploads,
            settings: row.settings.parse().map_err(Error::Encoding)?,
            settings_text: row.settings,
            first_branch: row.first_branch,
            is_sample: row.is_sample != 0,
        })
    }
}

impl Store {
    pub async fn project(&self, name: &str) -> Result<Option<Project>> {
        let query = sqlx::query_as::<_, ProjectRow>("SELECT * FROM projects WHERE name = $1");
        query.bind(name).fetch_optional(&self.pool).await?.map(Project::try_from).transpose()
    }

    pub async fn projects(&self) -> Result<Vec<Project>> {
        let rows =
            sqlx::query_as::<_, ProjectRow>("SELECT * FROM projects").fetch_all(&self.pool).await?;
        // One project that cannot be read must not hide the others.
        let read = |row: ProjectRow| {
            let name = row.name.clone();
            let report = |error: &Error| tracing::error!(project = name, "cannot read it: {error}");
            Project::try_from(row).inspect_err(report).ok()
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }

    /// Returns the project of this name, creating it if needed.
    pub async fn ensure_project(&self, name: &str) -> Result<Project> {
        if let Some(project) = self.project(name).await? {
            return Ok(project);
        }
        let mut write = self.begin_write().await?;
        let row: ProjectRow = sqlx::query_as(
            "INSERT INTO projects (name) VALUES ($1)
             ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING *",
        )
        .bind(name)
        .fetch_one(&mut *write)
        .await?;
        write.commit().await?;
        row.try_into()
    }

    /// Retires a target until it reports again. Returns `false` if there is no such target.
    pub async fn retire_target(
        &self,
        project: ProjectId,
        labels: &Labels,
        action: &Action,
    ) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE targets SET retired_revision = (SELECT revision FROM projects WHERE id = $1)
             WHERE project_id = $1 AND hash = $2",
        );
        self.apply_change(project, query.bind(project.0).bind(keys::target(labels)), action).await
    }

    /// Deletes a project, and its tokens too, since an upload with one would create it again.
    pub async fn delete_project(&self, project: &Project) -> Result<()> {
        let mut write = self.begin_write().await?;
        sqlx::query("DELETE FROM projects WHERE id = $1")
            .bind(project.id.0)
            .execute(&mut *write)
            .await?;
        sqlx::query("DELETE FROM tokens WHERE project = $1")
            .bind(&project.name)
            .execute(&mut *write)
            .await?;
        write.commit().await?;
        self.names.forget(project.id);
        Ok(())
    }

    /// Runs one statement and records its action. If no row changes, records nothing and returns
    /// `false`.
    pub(super) async fn apply_change(
        &self,
        project: ProjectId,
        query: Query<'_>,
        action: &Action,
    ) -> Result<bool> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, project).await?;
        if query.execute(&mut *write).await?.rows_affected() == 0 {
            return Ok(false);
        }
        actions::record(&mut write, project, action).await?;
        write.commit().await?;
        Ok(true)
    }
}

/// Increments the project's revision, as the first step of every write to it. The row stays locked
/// until the transaction ends, so a project's writes happen one after another, also across
/// replicas.
pub(super) async fn raise_revision(
    write: &mut AnyConnection,
    project: ProjectId,
) -> Result<Revision> {
    let query = sqlx::query_scalar(
        "UPDATE projects SET revision = revision + 1 WHERE id = $1 RETURNING revision",
    );
    query.bind(project.0).fetch_optional(write).await?.map(Revision).ok_or(Error::ProjectDeleted)
}

pub(super) async fn read_project(write: &mut AnyConnection, project: ProjectId) -> Result<Project> {
    let query = sqlx::query_as::<_, ProjectRow>("SELECT * FROM projects WHERE id = $1");
    query.bind(project.0).fetch_optional(write).await?.ok_or(Error::ProjectDeleted)?.try_into()
}

/// Takes the same lock as [`raise_revision`], for a write that changes no answer.
pub(super) async fn lock_project(write: &mut AnyConnection, project: ProjectId) -> Result<()> {
    let query = sqlx::query("UPDATE projects SET revision = revision WHERE id = $1");
    let rows = query.bind(project.0).execute(write).await?.rows_affected();
    if rows == 0 { Err(Error::ProjectDeleted) } else { Ok(()) }
}

/// Records that the write in progress changes only the reports of one ref, which is not the default
/// branch. Any write that does not say so outdates all of the project's cached views.
pub(super) async fn count_side_upload(write: &mut AnyConnection, project: ProjectId) -> Result<()> {
    let query = sqlx::query("UPDATE projects SET side_uploads = side_uploads + 1 WHERE id = $1");
    query.bind(project.0).execute(write).await?;
    Ok(())
}
