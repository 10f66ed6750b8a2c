//! The implementations of [`Hook`].

mod calls;
pub mod cpuid;
mod dumpable;
mod emulator;
mod fault;
mod go_cache;
pub mod gtest;
#[cfg(target_arch = "x86_64")]
pub mod jit;
mod killed;
pub mod leak_sanitizer;
pub mod loader;
pub mod runner;
mod running;
pub mod vector_length;

use super::hook::Hook;
use super::tracee::Tracee;
use crate::trace::Options;

/// Returns the hooks of a trace, in the order in which they are called.
pub fn all<T: Tracee>(options: &Options) -> Vec<Box<dyn Hook<T>>> {
    let mut hooks: Vec<Box<dyn Hook<T>>> = vec![
        Box::new(emulator::EmulatorCheck),
        Box::new(go_cache::GoCacheCheck),
        Box::new(loader::Loader),
        Box::new(leak_sanitizer::LeakSanitizer),
        Box::new(fault::FaultCheck),
        Box::new(dumpable::DumpableCheck),
    ];
    if !options.allow_killed {
        hooks.push(Box::new(killed::KilledCheck));
    }
    if options.per_test {
        hooks.push(Box::new(gtest::GoogleTest));
        hooks.extend(runner::all());
    }
    hooks
}
