//! Keeping CPU-heavy work off the async threads, which accept connections and move bytes.

use std::sync::LazyLock;

use isacov_core::parallel::CORES;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tracing::Instrument;

use super::{Error, Result};

/// One permit for each core, and enough besides that views need not wait for the uploads being read.
static PERMITS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CORES + 4));

/// Runs `work` on another thread. Only a few such calls run at once, which bounds their memory.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let permit = PERMITS.acquire().await.map_err(Error::internal)?;
    let run = move || {
        let _permit = permit;
        work()
    };
    spawn_blocking(run).await.map_err(Error::internal)
}

/// Runs a future on a thread of its own, where it may compute between its awaits. Dropping the
/// returned future cancels it.
///
/// The caller must bound how many run at once. They share tokio's 512 blocking threads with
/// [`compute`], for which they may wait.
pub async fn on_own_thread<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    let (_cancel_on_drop, cancelled) = oneshot::channel::<()>();
    let work = Box::pin(work.in_current_span());
    let until_cancelled = async {
        tokio::select! {
            biased;
            _ = cancelled => Err(Error::internal("the work was cancelled")),
            output = work => Ok(output),
        }
    };
    spawn_blocking(|| Handle::current().block_on(until_cancelled)).await.map_err(Error::internal)?
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_future_that_blocks_leaves_the_only_async_thread_free() {
        let (started, has_started) = oneshot::channel();
        let (answer, blocking_answer) = mpsc::channel();
        let work = on_own_thread(async move {
            started.send(()).unwrap();
            blocking_answer.recv().unwrap()
        });
        let (output, ()) = tokio::join!(work, async {
            has_started.await.unwrap();
            answer.send(7).unwrap();
        });
        assert_eq!(output.unwrap(), 7);
    }

    #[tokio::test]
    async fn dropping_the_future_cancels_the_work() {
        let (started, has_started) = oneshot::channel();
        let (held, was_dropped) = oneshot::channel::<()>();
        let work = on_own_thread(async move {
            let _held = held;
            started.send(()).unwrap();
            pending::<()>().await;
        });
        tokio::select! {
            _ = work => panic!("the work never ends"),
            _ = has_started => {}
        }
        assert!(was_dropped.await.is_err());
    }
}
