//! Following the state of known issues on GitHub.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use isacov_core::model::{IssueNumber, KnownIssue, ProjectId};

use super::access::action;
use super::{Error, Result, Service};
use crate::tracker::{self, Filed, IssueState};

impl Service {
    /// Polls GitHub for the state of every known issue, forever.
    pub async fn follow_issues(&self, interval: Duration) {
        let mut states = HashMap::new();
        loop {
            let pause = match self.poll_issues(&mut states).await {
                Ok(()) => interval,
                Err(Error::Tracker(tracker::Error::RateLimited { seconds })) => {
                    interval.max(Duration::from_secs(seconds.min(3600)))
                }
                Err(error) => {
                    tracing::warn!("cannot follow the known issues: {error}");
                    interval
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// Asks about each issue once. `states` holds the answers of earlier rounds.
    async fn poll_issues(&self, states: &mut HashMap<IssueNumber, IssueState>) -> Result<()> {
        let mut answered = HashSet::new();
        for project in self.store.projects().await? {
            for issue in self.store.known_issues(project.id).await? {
                let is_allowed =
                    |number: &&IssueNumber| self.github.check_allowed(&number.repo).is_ok();
                let Some(number) = issue.github.as_ref().filter(is_allowed) else { continue };
                if !answered.contains(number) {
                    let state = match self.github.state(number, states.get(number)).await {
                        Ok(state) => state,
                        // One issue that has become private must not block the others.
                        Err(tracker::Error::Refused(why)) => {
                            tracing::warn!("cannot read {}: {why}", issue.url);
                            continue;
                        }
                        Err(error) => return Err(error.into()),
                    };
                    states.insert(number.clone(), state);
                    answered.insert(number.clone());
                }
                self.record_state(project.id, &issue, &states[number]).await?;
            }
        }
        states.retain(|number, _| answered.contains(number));
        Ok(())
    }

    async fn record_state(
        &self,
        project: ProjectId,
        issue: &KnownIssue,
        state: &IssueState,
    ) -> Result<()> {
        if state.is_closed != issue.is_closed {
            let verb = if state.is_closed { "closed" } else { "reopened" };
            let action = action("GitHub", format!("{verb} {}", issue.url));
            self.store.set_issue_closed(project, issue.id, state.is_closed, &action).await?;
        }
        if let Some(Filed { url, number }) = state.moved_to.clone() {
            let action = action("GitHub", format!("moved {} to {url}", issue.url));
            self.store.move_issue(project, issue.id, url, number, &action).await?;
        }
        Ok(())
    }
}
