use super::access::needs_token;
use super::{Access, Error, Result, Scope, Service};
use crate::model::limits::excerpt;
use crate::model::{Labels, Project, Settings};

impl Service {
    /// A project that `access` may read. To others, a private project looks like none at all.
    pub async fn project(&self, name: &str, access: Access) -> Result<Project> {
        let project = match Project::check_name(name) {
            Ok(()) => self.store.project(name).await?,
            Err(_) => None,
        };
        match project {
            Some(project) if self.may_read(access, &project) => Ok(project),
            _ if !self.may_read_all(access) => Err(needs_token()),
            _ => Err(Error::NotFound(format!(
                "there is no project `{}`; its first upload makes it",
                excerpt(name)
            ))),
        }
    }

    /// The projects that `access` may read, by name.
    pub async fn projects(&self, access: Access) -> Result<Vec<Project>> {
        let mut projects = self.store.projects().await?;
        projects.retain(|project| self.may_read(access, project));
        projects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(projects)
    }

    /// Replaces a project's settings, and makes the project if there is none. Gives warnings.
    pub async fn put_settings(&self, name: &str, file: &[u8]) -> Result<Vec<String>> {
        Project::check_name(name).map_err(Error::Invalid)?;
        let (text, ..) = encoding_rs::UTF_8.decode(file);
        let settings: Settings =
            text.parse().map_err(|why| Error::Invalid(format!("isacov.toml: {why}")))?;
        let project = self.store.ensure_project(name).await?;
        self.store.set_settings(project.id, &text, project.is_sample).await?;
        if settings.claims.is_empty() {
            return Ok(Vec::new());
        }
        let view = self.view(self.store.ensure_project(name).await?, Scope::default()).await?;
        Ok(view.whole.vacuous.warnings.clone())
    }

    pub async fn retire(&self, project: &Project, labels: &Labels) -> Result<()> {
        let found = self.store.retire_target(project.id, labels).await?;
        found
            .then_some(())
            .ok_or_else(|| Error::NotFound(format!("no target has exactly the labels {labels}")))
    }
}
