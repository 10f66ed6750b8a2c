//! What a change of settings would do, and the changes that pages make for their users.

use std::collections::BTreeSet;

use isacov_core::model::limits::excerpt;
use isacov_core::model::settings::Waiver;
use isacov_core::model::{Access, GitRef, Kernel, Labels, Project, Settings, TargetList};
use isacov_core::text::plural;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::view::Cutoff;
use super::{Result, Service};
use crate::store::HeadFilter;

impl Service {
    /// Describes what `settings` would delete, hide or publish, and the names in them that look
    /// mistyped. Only what differs from the project's present settings counts.
    pub async fn settings_effects(
        &self,
        project: &Project,
        settings: &Settings,
    ) -> Result<Vec<String>> {
        let (old, changed) =
            (&project.settings, Project { settings: settings.clone(), ..project.clone() });
        let mut effects = Vec::new();
        if let Some(days) = settings.keep_days
            && old.keep_days.is_none_or(|old| days < old)
        {
            effects.push(format!(
                "`keep_days = {days}` deletes the files and test results of {} now, and of others as \
                 they reach that age. This cannot be undone.",
                plural(self.count_expiring(&changed).await?, "report")
            ));
        }
        if settings.live_days.0 < old.live_days.0 {
            effects.extend(self.lost_targets(project, settings).await?);
        }
        if let Some(branch) = changed.default_branch()
            && project.default_branch() != Some(branch)
            && self.is_unknown_branch(project, branch).await?
        {
            effects.push(format!(
                "No report names the branch `{}`. Until one does, pages show only reports that name \
                 no branch.",
                excerpt(branch)
            ));
        }
        let unknown = settings.watch.difference(&old.watch).filter(|feature| !feature.is_known());
        effects.extend(unknown.iter().map(|feature| {
            format!(
                "`watch` names `{}`, which is not a feature that isacov knows. Check its spelling.",
                excerpt(feature.name())
            )
        }));
        if settings.public && !old.public {
            effects.push(
                "`public = true` lets anyone read this project, with its uploaded files and logs."
                    .to_owned(),
            );
        }
        Ok(effects)
    }

    /// Adds a waiver for one kernel to the end of the project's settings.
    pub async fn waive_kernel(
        &self,
        project: &Project,
        kernel: &Kernel,
        waiver: &Waiver,
        by: &Access,
    ) -> Result<()> {
        let old = &project.settings_text;
        let text = format!("{}\n\n{}", old.trim_end(), waiver.rule_for(kernel));
        self.put_settings(&project.name, text.trim_start().as_bytes(), Some(old), by).await?;
        Ok(())
    }

    pub fn has_ended(&self, waiver: &Waiver) -> bool {
        waiver.until < TimeZone::UTC.to_datetime(Timestamp::now()).date()
    }

    /// Describes the targets that the `live_days` of `settings` would hide.
    async fn lost_targets(&self, project: &Project, settings: &Settings) -> Result<Option<String>> {
        let (mut changed, days) = (project.clone(), settings.live_days.0);
        changed.settings.live_days = settings.live_days;
        let (before, after) =
            (self.live_targets(project).await?, self.live_targets(&changed).await?);
        let lost = before.difference(&after).collect_vec();
        Ok(match lost.len() {
            0 if days > 0 => None,
            0 => Some(
                "`live_days = 0` hides every target but the one that reported last.".to_owned(),
            ),
            count => Some(format!(
                "`live_days = {days}` hides {count} of {} from every page: {}.",
                plural(before.len(), "target"),
                TargetList::new(&lost)
            )),
        })
    }

    async fn live_targets(&self, project: &Project) -> Result<BTreeSet<Labels>> {
        let headers = self.latest_headers(project, &Cutoff::default()).await?;
        Ok(headers.into_iter().map(|header| header.envelope.labels).collect())
    }

    /// Whether the project has reports, and none of them is on `branch`.
    async fn is_unknown_branch(&self, project: &Project, branch: &str) -> Result<bool> {
        let &Project { id, revision, .. } = project;
        let git_ref = GitRef::Branch(branch.to_owned());
        Ok(self.store.newest_start(id, revision).await?.is_some()
            && self.store.heads(id, revision, &git_ref, HeadFilter::default()).await?.is_empty())
    }
}
