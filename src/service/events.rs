//! Finding what is new on each default branch, and posting it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use isacov_core::model::{Project, StoredEvent};
use itertools::Itertools;
use jiff::Timestamp;

use super::{Error, Result, Service, compute, on_own_thread};
use crate::store::EventCheck;
use crate::webhook::{self, Webhook};

/// How long other servers leave a project's events alone. It outlasts any attempt to post them.
const CLAIM: Duration = webhook::TIMEOUT.saturating_mul(3);

impl Service {
    /// Returns a project's newest events, newest first.
    pub async fn events(&self, project: &Project) -> Result<Vec<StoredEvent>> {
        self.check_for_events(project).await?;
        Ok(self.store.events(project.id).await?)
    }

    /// Checks every project at each `interval`, until `stopped`. A message that is being posted then is
    /// finished, so that the next start does not repeat it.
    pub async fn notify(self: &Arc<Self>, interval: Duration, stopped: impl Future<Output = ()>) {
        let mut stopped = pin!(stopped);
        loop {
            let projects = tokio::select! {
                projects = self.check_projects_after(interval) => projects,
                () = &mut stopped => return,
            };
            for project in projects {
                if let Err(error) = self.post_events(&project).await {
                    tracing::warn!(project = project.name, "cannot post its events: {error}");
                }
            }
        }
    }

    async fn check_projects_after(self: &Arc<Self>, pause: Duration) -> Vec<Project> {
        tokio::time::sleep(pause).await;
        let projects = self.store.projects().await.unwrap_or_else(|error| {
            tracing::warn!("cannot check for events: {error}");
            Vec::new()
        });
        for project in &projects {
            let (service, pinned) = (self.clone(), project.clone());
            let check = on_own_thread(async move { service.check_for_events(&pinned).await });
            if let Err(error) = check.await.flatten() {
                tracing::warn!(project = project.name, "cannot check for events: {error}");
            }
        }
        projects
    }

    async fn check_for_events(&self, project: &Project) -> Result<()> {
        let Some((previous, mut open)) = self.store.outdated_event_check(project).await? else {
            return Ok(());
        };
        let view = self.default_view(project).await?;
        let (coverage, incidents, flakes) =
            tokio::try_join!(self.coverage(&view), self.incidents(&view), self.flakes(&view))?;
        let is_pending = self.webhook_of(project).is_some();
        let check = compute(move || {
            let events = open.update(&view.selection, &coverage, &incidents, &flakes);
            EventCheck { previous, open, events, found_at: Timestamp::now(), is_pending }
        });
        Ok(self.store.save_event_check(project, check.await?).await?)
    }

    /// Posts one message. Whatever the webhook does not accept stays for the next time.
    async fn post_events(&self, project: &Project) -> Result<()> {
        let Some(webhook) = self.webhook_of(project) else { return Ok(()) };
        let now = Timestamp::now();
        let until = now + CLAIM;
        let claimed = self.store.claim_events(project.id, webhook::MAX_EVENTS, now, until).await?;
        let Some(last) = claimed.last() else { return Ok(()) };
        let events = claimed.iter().map(|stored| &stored.event).collect_vec();
        let posted = webhook.post(&project.name, &events).await;
        self.store.release_events(project.id, until, posted.is_ok().then_some(last.id)).await?;
        posted.map_err(Error::internal)
    }

    fn webhook_of(&self, project: &Project) -> Option<Webhook<'_>> {
        self.webhooks.as_ref().filter(|_| !project.is_sample)?.of(&project.name)
    }
}
