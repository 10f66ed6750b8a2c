//! Limits on how many uploads are accepted, buffered and processed at once. Pages wait for none of them.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use isacov_core::parallel::CORES;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Problem, Result};
use crate::service::Error;

/// The memory that bodies in progress share, counted as they arrive and before decompression.
const SHARED_MIB: usize = 512;
const MAX_WAIT: Duration = Duration::from_secs(120);
const RETRY_SECONDS: u64 = 5;

pub struct Admission {
    max_uploads: usize,
    slots: Arc<Semaphore>,
    shared_mib: Arc<Semaphore>,
    /// Lets one body go on when the shared memory is taken, or all would wait for each other.
    overflow: Arc<Semaphore>,
    workers: Arc<Semaphore>,
    large_worker: Arc<Semaphore>,
}

/// An upload's slot, and the memory of its body.
pub struct Ticket {
    permits: Vec<OwnedSemaphorePermit>,
    bytes: usize,
}

impl Admission {
    pub fn new(max_uploads: NonZeroU16) -> Self {
        let max_uploads = max_uploads.get().into();
        let [slots, shared_mib, overflow, workers, large_worker] =
            [max_uploads, SHARED_MIB, 1, (*CORES).clamp(2, 4), 1]
                .map(|permits| Arc::new(Semaphore::new(permits)));
        Self { max_uploads, slots, shared_mib, overflow, workers, large_worker }
    }

    /// Takes a slot. It includes the first MiB of the body, so small uploads never wait for memory.
    pub fn admit(&self) -> Result<Ticket> {
        let slot = self.slots.clone().try_acquire_owned().map_err(|_| self.busy())?;
        Ok(Ticket { permits: vec![slot], bytes: 1 << 20 })
    }

    /// Waits until `ticket` covers a body of `bytes`.
    pub async fn grow(&self, ticket: &mut Ticket, bytes: usize) -> Result<()> {
        while ticket.bytes < bytes {
            let (permit, more) = tokio::select! {
                biased;
                permit = self.wait_for(&self.shared_mib) => (permit?, 1 << 20),
                permit = self.wait_for(&self.overflow) => (permit?, usize::MAX),
            };
            ticket.permits.push(permit);
            ticket.bytes = ticket.bytes.saturating_add(more);
        }
        Ok(())
    }

    /// Waits for a permit to decompress, parse and store a body. A slow sender holds none.
    pub async fn acquire_worker(&self) -> Result<OwnedSemaphorePermit> {
        self.wait_for(&self.workers).await
    }

    /// Likewise for an upload that needs more than the usual memory. Those go one at a time.
    pub async fn acquire_large_worker(&self) -> Result<OwnedSemaphorePermit> {
        self.wait_for(&self.large_worker).await
    }

    pub fn in_progress(&self) -> usize {
        self.max_uploads - self.slots.available_permits()
    }

    async fn wait_for(&self, semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
        let permit = tokio::time::timeout(MAX_WAIT, semaphore.clone().acquire_owned()).await;
        Ok(permit.map_err(|_| self.busy())?.map_err(Error::internal)?)
    }

    fn busy(&self) -> Problem {
        let detail = format!("the server is busy with {} uploads; try again", self.in_progress());
        Problem::new(StatusCode::TOO_MANY_REQUESTS, detail).retry_after(RETRY_SECONDS)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn when_the_memory_is_taken_one_body_goes_on_and_small_ones_never_wait() {
        let admission = Admission::new(NonZeroU16::MAX);
        let [mut full, mut overflowing, mut waiting] = [(); 3].map(|()| admission.admit().unwrap());
        admission.grow(&mut full, (SHARED_MIB + 1) << 20).await.unwrap();
        admission.grow(&mut overflowing, 200 << 20).await.unwrap();
        tokio::task::yield_now().await;

        assert!(admission.grow(&mut waiting, 1 << 20).now_or_never().is_some());
        assert!(admission.grow(&mut waiting, 2 << 20).now_or_never().is_none());
        drop(overflowing);
        assert!(admission.grow(&mut waiting, 2 << 20).now_or_never().is_some());
    }
}
