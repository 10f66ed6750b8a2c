//! Work that an upload leaves to be done in the background.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::{BoxFuture, FutureExt, Shared, join_all};
use isacov_core::model::ProjectId;
use tokio::sync::Semaphore;

use super::{Error, Result, on_own_thread};

/// Each job holds a copy of its inputs, so with this many unfinished, the next upload waits.
const MAX_JOBS: usize = 8;

type Job = Shared<BoxFuture<'static, ()>>;

/// Runs each project's jobs one after another, in the order in which they were added.
pub struct Backlog {
    /// What the jobs do, for the log.
    purpose: &'static str,
    slots: Arc<Semaphore>,
    last_jobs: Mutex<HashMap<ProjectId, Job>>,
}

impl Backlog {
    pub fn new(purpose: &'static str) -> Self {
        Self { purpose, slots: Arc::new(Semaphore::new(MAX_JOBS)), last_jobs: Mutex::default() }
    }

    pub async fn add(
        &self,
        project: ProjectId,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        let slot = self.slots.clone().acquire_owned().await.map_err(Error::internal)?;
        let mut last_jobs = self.last_jobs();
        last_jobs.retain(|_, job| job.peek().is_none());
        let (previous, purpose) = (last_jobs.remove(&project), self.purpose);
        let job = async move {
            let _slot = slot;
            join_all(previous).await;
            if let Err(error) = on_own_thread(work).await.flatten() {
                tracing::warn!(project = project.0, "cannot {purpose}: {error}");
            }
        };
        let job = job.boxed().shared();
        tokio::spawn(job.clone());
        last_jobs.insert(project, job);
        Ok(())
    }

    /// Waits for the jobs that a project has now.
    pub async fn finish(&self, project: ProjectId) {
        let last = self.last_jobs().get(&project).cloned();
        join_all(last).await;
    }

    pub async fn finish_all(&self) {
        let jobs: Vec<_> = self.last_jobs().values().cloned().collect();
        join_all(jobs).await;
    }

    fn last_jobs(&self) -> MutexGuard<'_, HashMap<ProjectId, Job>> {
        self.last_jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::{mpsc, oneshot};

    use super::*;

    #[tokio::test]
    async fn a_job_waits_only_for_the_earlier_ones_of_its_project() {
        let (backlog, (done, mut order)) = (Backlog::new("test"), mpsc::unbounded_channel());
        let job = |name| {
            let done = done.clone();
            async move { done.send(name).map_err(Error::internal) }
        };
        let (release, released) = oneshot::channel::<()>();
        let (slow, other) = (ProjectId(1), ProjectId(2));
        let first = job("first");
        backlog.add(slow, released.then(|_| first)).await.unwrap();
        backlog.add(slow, async { Err(Error::internal("it failed")) }).await.unwrap();
        backlog.add(slow, job("last")).await.unwrap();
        backlog.add(other, job("other")).await.unwrap();

        backlog.finish(other).await;
        drop(release);
        backlog.finish(slow).await;
        let order: Vec<_> = std::iter::from_fn(|| order.try_recv().ok()).collect();
        assert_eq!(order, ["other", "first", "last"]);
    }
}
