//! Runs a command under ptrace, with a breakpoint on each probe until it can prove nothing new.
//!
//! `tracer` is the event loop. It reaches the operating system only through [`tracee::Tracee`], and
//! the CPU only through [`architecture::Architecture`]. What is special to one runtime is a
//! [`hook::Hook`], and [`crate::scan::ProbePlan`] decides which breakpoints are set.

mod architecture;
mod breakpoint;
#[cfg(test)]
mod fake;
mod files;
mod hook;
mod hooks;
mod inject;
#[cfg_attr(target_arch = "aarch64", expect(dead_code, reason = "JITs are watched only on x86-64"))]
mod jit_code;
mod linux;
mod mapping;
mod memory;
mod process;
mod session;
mod symbols;
#[cfg(test)]
mod tests;
mod tracee;
mod tracer;

use std::cell::RefCell;
use std::ffi::OsString;
use std::process::{Command, ExitStatus};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use architecture::{Architecture, Host};
use hooks::vector_length::VectorLengthCheck;
use isacov_core::isa::VectorLengths;
use linux::Linux;
#[cfg(target_arch = "x86_64")]
pub use linux::has_cpuid_faulting;
use session::Session;
use tracer::Tracer;

use super::jit::JitLog;
use super::launch::Child;
use super::record::Record;
use super::watch::Watchlist;
use super::{Options, go};

/// `lengths` loses each vector length that the command changes.
pub fn run(
    command: &[OsString],
    options: &Options,
    jit: Option<&Rc<RefCell<JitLog>>>,
    lengths: &Rc<RefCell<VectorLengths>>,
    watchlist: &mut Watchlist,
    record: &mut Record,
) -> Result<ExitStatus> {
    for (_, binary) in record.binaries() {
        let arch = &binary.scan.arch;
        ensure!(
            *arch == Host::ARCH,
            "{} is for {arch}: start the command with qemu-{arch}",
            binary.name
        );
    }
    let mut spawned = Command::new(&command[0]);
    spawned.args(&command[1..]);
    if watchlist.is_open() {
        spawned.envs(go::flags_without_cache(command).map(|flags| ("GOFLAGS", flags)));
    }
    if options.per_test && std::env::var_os(hooks::runner::RUST_THREADS).is_none() {
        spawned.env(hooks::runner::RUST_THREADS, "1");
    }
    if let Some(log) = jit {
        spawned.envs(log.borrow().variables.all());
    }
    let mut child = Child::prepare(spawned)?;
    if let Err(error) = linux::seize(child.pid) {
        if options.mask.is_some() {
            child.cancel();
            bail!("ptrace is forbidden here ({}), so features cannot be masked", error.desc());
        }
        record.mark_incomplete(format!(
            "ptrace is forbidden here ({}), so the command ran untraced",
            error.desc()
        ));
    }
    child.release();

    let session = Session::new(Linux, options, watchlist, record);
    let mut hooks = hooks::all(options);
    hooks.insert(0, Box::new(VectorLengthCheck(lengths.clone())));
    #[cfg(target_arch = "x86_64")]
    hooks.extend(jit.into_iter().flat_map(|log| hooks::jit::hooks(log, options.allow_killed)));
    if let Some(mask) = &options.mask {
        // A `cpuid` that faults is no crash, so the other hooks must not see it.
        hooks.splice(..0, hooks::cpuid::hooks(mask));
    }
    let status = Tracer::new(session, hooks).run(child.pid)?;
    child.finish()?;
    Ok(status)
}
