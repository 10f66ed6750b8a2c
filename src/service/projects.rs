use isacov_core::model::limits::{self, excerpt};
use isacov_core::model::{Access, Action, Labels, Project, Revision, Role, Settings};
use isacov_core::text::plural;

use super::access::{action, needs_token};
use super::{Error, Result, Service};

impl Service {
    /// Returns a project that `access` may read. To anyone else, a private project appears not to
    /// exist.
    pub async fn project(&self, name: &str, access: &Access) -> Result<Project> {
        let project = match Project::check_name(name) {
            Ok(()) => self.store.project(name).await?,
            Err(_) => None,
        };
        match project {
            Some(project) if self.may_read(access, &project) => Ok(project),
            _ if access.name.is_none() && !self.is_public => Err(needs_token()),
            _ if self.may_read_all(access) => Err(no_project(name)),
            _ => Err(Error::NotFound(format!(
                "there is no such project, or `{}` may not read it",
                access.who()
            ))),
        }
    }

    /// Returns the projects that `access` may read, sorted by name.
    pub async fn projects(&self, access: &Access) -> Result<Vec<Project>> {
        let mut projects = self.store.projects().await?;
        projects.retain(|project| self.may_read(access, project));
        projects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(projects)
    }

    /// Returns the project to write to. An admin may create it, and so may a token that an admin
    /// made for it.
    pub(super) async fn project_for(&self, name: &str, by: &Access) -> Result<Project> {
        if by.allows(Role::Admin, Some(name))
            || by.grants.iter().any(|grant| grant.project.as_deref() == Some(name))
        {
            return Ok(self.store.ensure_project(name).await?);
        }
        self.store.project(name).await?.ok_or_else(|| no_project(name))
    }

    /// Replaces a project's settings, creating the project if needed. Returns warnings. It is a conflict
    /// if the settings are no longer `expected`.
    pub async fn put_settings(
        &self,
        name: &str,
        file: &[u8],
        expected: Option<&str>,
        by: &Access,
    ) -> Result<Vec<String>> {
        Project::check_name(name).map_err(Error::Invalid)?;
        let (text, ..) = encoding_rs::UTF_8.decode(file);
        let settings: Settings =
            text.parse().map_err(|why| Error::Invalid(format!("isacov.toml: {why}")))?;
        if let Some(branch) = &settings.default_branch {
            limits::check_identifier(branch)
                .map_err(|why| Error::Invalid(format!("isacov.toml: `default_branch` {why}")))?;
        }
        let project = self.project_for(name, by).await?;
        let action = action(by.who(), "changed the settings".to_owned());
        let mut warnings = self.settings_effects(&project, &settings).await?;
        if !self
            .store
            .replace_settings(project.id, expected, &text, project.is_sample, &action)
            .await?
        {
            return Err(Error::Conflict("someone has just changed the settings".to_owned()));
        }
        self.expire_old_reports(name).await;
        if settings.claims.is_empty() {
            return Ok(warnings);
        }
        let view = self.default_view(&self.project(name, by).await?).await?;
        warnings.extend_from_slice(&view.unfiltered.vacuous.warnings);
        Ok(warnings)
    }

    pub async fn retire(&self, project: &Project, labels: &Labels, by: &Access) -> Result<()> {
        let action = action(by.who(), format!("retired the target {labels}"));
        self.update_baselines(project).await?;
        let found = self.store.retire_target(project.id, labels, &action).await?;
        found
            .then_some(())
            .ok_or_else(|| Error::NotFound(format!("no target has exactly the labels {labels}")))
    }

    /// Says what deleting a project would remove, such as `3 reports, 1 known issue and 0 tokens`.
    pub async fn describe_contents(&self, project: &Project) -> Result<String> {
        let reports = self.store.report_count(project.id, project.revision).await?;
        let issues = self.store.known_issues(project.id).await?.len();
        let mut tokens = self.store.tokens().await?;
        tokens.retain(|token| token.grant.project.as_ref() == Some(&project.name));
        Ok(format!(
            "{}, {} and {}",
            plural(reports, "report"),
            plural(issues, "known issue"),
            plural(tokens.len(), "token")
        ))
    }

    pub async fn delete_project(&self, project: &Project, by: &Access) -> Result<()> {
        self.store.delete_project(project).await?;
        tracing::warn!(project = project.name, who = by.who(), "a project was deleted");
        Ok(())
    }

    /// Returns a page of the actions up to `revision`, newest first, and their total number.
    pub async fn actions(
        &self,
        project: &Project,
        revision: Revision,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<Action>, usize)> {
        Ok(self.store.actions(project.id, revision, offset, limit).await?)
    }
}

fn no_project(name: &str) -> Error {
    Error::NotFound(format!(
        "there is no project `{}`; an admin's first upload makes it",
        excerpt(name)
    ))
}
