//! A limit on the memory that the readers may take.
//!
//! A few bytes of input can stand for a large structure, and each reader has its own, so the size
//! of a file says little. The caller's allocator measures instead, and the readers look at its count
//! for each piece of input and each name. Outside [`within`] there is no limit.

use std::cell::Cell;
use std::io::{self, Read};

/// Text is copied on its way into a result, with no check in between. So what has been allocated
/// since the last result counts this many times.
pub(super) const COPIES_OF_TEXT: usize = 3;

/// Returns the bytes that the current thread has allocated and not freed, from any starting point.
pub type Meter = fn() -> isize;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("reading it is over the limit of {} MiB of memory", .limit >> 20)]
pub struct OverBudget {
    limit: usize,
}

#[derive(Clone, Copy)]
struct Budget {
    limit: usize,
    meter: Meter,
    start: isize,
    used_at_last_result: usize,
    is_exceeded: bool,
}

thread_local! {
    static BUDGET: Cell<Option<Budget>> = const { Cell::new(None) };
}

impl Budget {
    fn used(&self) -> usize {
        (self.meter)().wrapping_sub(self.start).try_into().unwrap_or(0)
    }
}

/// Runs `read` with a budget of `limit` bytes. Readers fail once that is exceeded.
pub fn within<T>(limit: usize, meter: Meter, read: impl FnOnce() -> T) -> Result<T, OverBudget> {
    /// Ends the budget even if a reader panics.
    struct Scope;
    impl Drop for Scope {
        fn drop(&mut self) {
            BUDGET.set(None);
        }
    }

    let _scope = Scope;
    let start = meter();
    BUDGET.set(Some(Budget { limit, meter, start, used_at_last_result: 0, is_exceeded: false }));
    let outcome = read();
    // A reader may have taken the failure for a line that it can skip.
    check().map(|()| outcome).map_err(|_| OverBudget { limit })
}

/// Fails if the budget is exceeded, or has been.
pub fn check() -> Result<(), String> {
    check_room_for(0)
}

pub(super) fn check_room_for(bytes: usize) -> Result<(), String> {
    let Some(budget) = BUDGET.get() else { return Ok(()) };
    if !budget.is_exceeded && budget.used().saturating_add(bytes) <= budget.limit {
        return Ok(());
    }
    BUDGET.set(Some(Budget { is_exceeded: true, ..budget }));
    Err(OverBudget { limit: budget.limit }.to_string())
}

/// Notes that what has been allocated so far is in its final form.
pub(super) fn settle() {
    if let Some(budget) = BUDGET.get() {
        BUDGET.set(Some(Budget { used_at_last_result: budget.used(), ..budget }));
    }
}

/// Input that ends with an error once the budget is exceeded.
pub(super) struct Checked<R>(pub R);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(budget) = BUDGET.get() {
            let unsettled = budget.used().saturating_sub(budget.used_at_last_result);
            check_room_for((COPIES_OF_TEXT - 1) * unsettled).map_err(io::Error::other)?;
        }
        self.0.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::read;

    thread_local! {
        static BYTES_READ: Cell<isize> = const { Cell::new(0) };
    }

    /// Input without an end, each byte of which counts as memory.
    struct Endless(std::iter::Cycle<std::str::Bytes<'static>>);

    impl Read for Endless {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            buffer.iter_mut().zip(&mut self.0).for_each(|(slot, byte)| *slot = byte);
            BYTES_READ.set(BYTES_READ.get() + buffer.len() as isize);
            assert!(BYTES_READ.get() < 2 << 20, "reading did not stop");
            Ok(buffer.len())
        }
    }

    #[test]
    fn each_kind_of_reader_stops_at_the_budget() {
        for (start, repeated) in [
            ("<testsuite>", "<testcase name='t'/>"),
            ("<testsuite><system-out>", "text"),
            ("", "=== RUN   TestA\n"),
            ("", "one line"),
            ("{\"tests\": [", "\"t\","),
            ("# Mix output version 10\n# EMIT_IMAGE_ADDRESSES\n", "a 0 1\n"),
            ("# callgrind format\n", "fn=f\n"),
        ] {
            BYTES_READ.set(0);
            let input = start.as_bytes().chain(Endless(repeated.bytes().cycle()));
            let error = within(1 << 20, || BYTES_READ.get(), || read(input)).unwrap_err();
            assert_eq!(error.to_string(), "reading it is over the limit of 1 MiB of memory");
            assert!(check().is_ok(), "the budget has ended");
        }
    }
}
