use isacov_core::model::{Action, GitRef, ProjectId};

use super::branches::Branch;
use super::projects::{raise_revision, read_project};
use super::{Result, Store, actions};

impl Store {
    pub async fn set_settings(
        &self,
        project: ProjectId,
        settings: &str,
        is_sample: bool,
        action: &Action,
    ) -> Result<()> {
        self.replace_settings(project, None, settings, is_sample, action).await.map(drop)
    }

    /// Sets the settings, unless `expected` is given and they are no longer that. Returns whether it
    /// did.
    pub async fn replace_settings(
        &self,
        project: ProjectId,
        expected: Option<&str>,
        settings: &str,
        is_sample: bool,
        action: &Action,
    ) -> Result<bool> {
        let mut write = self.begin_write().await?;
        raise_revision(&mut write, project).await?;
        let before = read_project(&mut write, project).await?;
        if expected.is_some_and(|expected| expected != before.settings_text) {
            return Ok(false);
        }
        let query = sqlx::query("UPDATE projects SET settings = $2, is_sample = $3 WHERE id = $1");
        query
            .bind(project.0)
            .bind(settings)
            .bind(i64::from(is_sample))
            .execute(&mut *write)
            .await?;
        let after = read_project(&mut write, project).await?;
        if after.default_branch() != before.default_branch() {
            // The trend was the old branch's, and reports that name no branch now join the new one.
            let query = sqlx::query("DELETE FROM tallies WHERE project_id = $1");
            query.bind(project.0).execute(&mut *write).await?;
            Branch::of(&after, &GitRef::Unnamed).reorder(&mut write, None).await?;
        }
        actions::record(&mut write, project, action).await?;
        write.commit().await?;
        Ok(true)
    }
}
