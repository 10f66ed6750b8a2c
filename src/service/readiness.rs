//! Whether uploads can be stored.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::store::Store;

/// How long the outcome of a trial write stands. Anyone may ask, and each one syncs the disk.
const TRIAL_INTERVAL: Duration = Duration::from_secs(1);
/// How long an upload that found no room outweighs the trial, which is small and may still fit.
const OUT_OF_ROOM_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Readiness {
    last_trial: tokio::sync::Mutex<Option<(Instant, bool)>>,
    out_of_room_at: Mutex<Option<Instant>>,
}

impl Readiness {
    pub async fn check(&self, store: &Store) -> bool {
        let out_of_room_at = *self.out_of_room_at.lock().unwrap_or_else(PoisonError::into_inner);
        if out_of_room_at.is_some_and(|at| at.elapsed() < OUT_OF_ROOM_TIME) {
            return false;
        }
        let mut last_trial = self.last_trial.lock().await;
        if let Some((_, could_write)) = last_trial.filter(|(at, _)| at.elapsed() < TRIAL_INTERVAL) {
            return could_write;
        }
        let trial = store.check_writing().await;
        let could_write =
            trial.inspect_err(|error| tracing::error!("cannot write: {error}")).is_ok();
        *last_trial = Some((Instant::now(), could_write));
        could_write
    }

    /// Records whether an upload found room in the database.
    pub fn note_room(&self, had_room: bool) {
        let at = (!had_room).then(Instant::now);
        *self.out_of_room_at.lock().unwrap_or_else(PoisonError::into_inner) = at;
    }
}
