//! Applying `keep_days`. Age is measured from a project's newest report, so only a write can make a
//! report too old.

use std::collections::HashSet;

use isacov_core::model::{Project, ReportId};
use jiff::{SignedDuration, Timestamp};

use super::view::Cutoff;
use super::{Result, Service};

/// The number of reports expired in one transaction, so that uploads can run in between.
const BATCH_SIZE: usize = 100;

impl Service {
    /// Expires a project's old reports. Errors are only logged, since the write that triggered this
    /// has succeeded, and the next one will try again.
    pub(super) async fn expire_old_reports(&self, name: &str) {
        let expire = async {
            match self.store.project(name).await? {
                Some(project) => self.expire_in(&project).await,
                None => Ok(()),
            }
        };
        if let Err(error) = expire.await {
            tracing::warn!(project = name, "cannot expire old reports: {error}");
        }
    }

    /// Counts the reports that the project's `keep_days` would expire now.
    pub(super) async fn count_expiring(&self, project: &Project) -> Result<usize> {
        let Some((before, kept)) = self.expiry(project).await? else { return Ok(0) };
        let old = self.store.unexpired_reports(project.id, before, u32::MAX as usize).await?;
        Ok(old.iter().filter(|report| !kept.contains(report)).count())
    }

    /// Returns the time before which reports expire, and the reports that never do. Returns `None` if
    /// no report is that old.
    async fn expiry(&self, project: &Project) -> Result<Option<(Timestamp, HashSet<ReportId>)>> {
        let Some(days) = project.settings.keep_days else { return Ok(None) };
        let newest = self.store.newest_start(project.id, project.revision).await?;
        let age = SignedDuration::from_hours(24 * i64::from(days.get()));
        let Some(before) = newest.and_then(|newest| newest.checked_sub(age).ok()) else {
            return Ok(None);
        };
        if self.store.unexpired_reports(project.id, before, 1).await?.is_empty() {
            return Ok(None);
        }
        // An update of the baselines may still have to read the results.
        self.baseline_jobs.finish(project.id).await;
        // A job that runs less often than `keep_days` must keep its column.
        let latest = self.latest_headers(project, &Cutoff::default()).await?;
        Ok(Some((before, latest.iter().map(|header| header.id).collect())))
    }

    async fn expire_in(&self, project: &Project) -> Result<()> {
        let Some((before, in_default_view)) = self.expiry(project).await? else { return Ok(()) };
        loop {
            let mut reports = self
                .store
                .unexpired_reports(project.id, before, in_default_view.len() + BATCH_SIZE)
                .await?;
            reports.retain(|report| !in_default_view.contains(report));
            if reports.is_empty() {
                return Ok(());
            }
            self.store.expire(project.id, &reports).await?;
        }
    }
}
