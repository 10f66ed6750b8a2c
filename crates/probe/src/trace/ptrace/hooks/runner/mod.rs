//! The test runners of Go, Rust and Python.

mod go;
mod libtest;
mod pytest;

use super::calls::CallHook;
pub use libtest::THREADS as RUST_THREADS;

use crate::trace::ptrace::hook::Hook;
use crate::trace::ptrace::tracee::Tracee;

pub fn all<T: Tracee>() -> [Box<dyn Hook<T>>; 3] {
    [
        Box::new(CallHook::<go::GoTest>::default()),
        Box::new(CallHook::<libtest::Libtest>::default()),
        Box::new(CallHook::<pytest::Pytest>::default()),
    ]
}
