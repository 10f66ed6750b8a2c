//! Spreads independent work over the cores. No thread outlives a call, so a caller may fork later.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;

use itertools::Itertools;

pub static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// Maps `items` on all cores, and keeps their order. A single item takes no new thread.
pub fn map<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let threads = CORES.min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect_vec();
    thread::scope(|scope| {
        let helpers = (1..threads).map(|_| scope.spawn(drain)).collect_vec();
        let own = drain();
        let others =
            helpers.into_iter().map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)));
        let done = others.chain([own]).kmerge_by(|left, right| left.0 < right.0);
        done.map(|(_, result)| result).collect()
    })
}

/// Like [`map`], for items that are too small to be handed out alone. `size` of them should be worth
/// the start of a thread.
pub fn map_in_batches<T: Send, U: Send>(
    items: Vec<T>,
    size: usize,
    work: impl Fn(Vec<T>) -> Vec<U> + Sync,
) -> Vec<U> {
    let batches = items.into_iter().chunks(size).into_iter().map(Vec::from_iter).collect();
    let done = map(batches, work);
    let mut results = Vec::with_capacity(done.iter().map(Vec::len).sum());
    results.extend(done.into_iter().flatten());
    results
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_kept() {
        for count in [0, 1, 1000] {
            let doubled = super::map((0..count).collect(), |number| 2 * number);
            assert_eq!(doubled, Vec::from_iter((0..2 * count).step_by(2)));
        }
    }
}
