//! [`Tracee`] over ptrace and `/proc`.

mod procfs;
mod sys;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::bail;
use nix::libc;
use nix::sys::ptrace::{self, Options, Request};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::{MemoryFile, Status};
#[cfg(target_arch = "x86_64")]
pub use sys::{ARCH_SET_CPUID, has_cpuid_faulting};

use super::architecture::Host;
use super::mapping::Mapping;
use super::tracee::{Lineage, Registers, Resume, Stop, Tracee};

/// Starts to trace a process and all its future descendants.
pub fn seize(process: Pid) -> nix::Result<()> {
    let options = Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACEEXEC
        | Options::PTRACE_O_TRACEEXIT
        | Options::PTRACE_O_TRACESYSGOOD
        // Without the tracer, the next breakpoint would kill the tasks anyway.
        | Options::PTRACE_O_EXITKILL;
    ptrace::seize(process, options)
}

pub struct Linux;

#[cfg(target_arch = "x86_64")]
impl Linux {
    pub fn working_directory(&self, task: Pid) -> io::Result<PathBuf> {
        std::fs::read_link(format!("/proc/{task}/cwd"))
    }
}

impl Tracee for Linux {
    type Architecture = Host;
    type Memory = MemoryFile;

    fn wait(&self) -> nix::Result<(Pid, Stop)> {
        let (task, raw_status) = sys::wait()?;
        let status = ExitStatus::from_raw(raw_status);
        let stop = match (status.stopped_signal(), raw_status >> 16) {
            (None, _) => Stop::Ended(status),
            (Some(signal), 0) => Stop::Signal(signal),
            (_, libc::PTRACE_EVENT_EXEC) => Stop::Exec,
            (_, libc::PTRACE_EVENT_EXIT) => Stop::Exiting,
            (Some(libc::SIGTRAP), libc::PTRACE_EVENT_STOP) => Stop::Interrupted,
            (_, libc::PTRACE_EVENT_STOP) => Stop::JobControl,
            _ => Stop::Spawned,
        };
        Ok((task, stop))
    }

    fn resume(&self, task: Pid, how: Resume, signal: i32) -> nix::Result<()> {
        let request = match how {
            Resume::Continue => Request::PTRACE_CONT,
            Resume::Listen => Request::PTRACE_LISTEN,
            Resume::Detach => Request::PTRACE_DETACH,
        };
        sys::resume(request, task, signal)
    }

    fn interrupt(&self, task: Pid) -> nix::Result<()> {
        ptrace::interrupt(task)
    }

    fn run_to_system_call_stop(&self, task: Pid) -> anyhow::Result<()> {
        const SYSTEM_CALL_STOP: i32 = libc::SIGTRAP | 0x80;
        let mut got_sigstop = false;
        loop {
            sys::resume(Request::PTRACE_SYSCALL, task, 0)?;
            match sys::peek(task)? {
                Some(SYSTEM_CALL_STOP) => break,
                // SIGSTOP cannot be blocked, so it is swallowed here and sent again.
                Some(libc::SIGSTOP) => got_sigstop = true,
                Some(status) if status >> 8 == libc::PTRACE_EVENT_STOP => {}
                _ => bail!("the task is ending"),
            }
        }
        Ok(kill(task, got_sigstop.then_some(Signal::SIGSTOP))?)
    }

    fn spawned_task(&self, parent: Pid) -> nix::Result<Pid> {
        ptrace::getevent(parent).map(|child| Pid::from_raw(child as i32))
    }

    fn signal_code(&self, task: Pid) -> nix::Result<i32> {
        Ok(ptrace::getsiginfo(task)?.si_code)
    }

    fn exit_status(&self, task: Pid) -> nix::Result<ExitStatus> {
        ptrace::getevent(task).map(|status| ExitStatus::from_raw(status as i32))
    }

    fn swap_signal_mask(&self, task: Pid, mask: u64) -> nix::Result<u64> {
        sys::swap_signal_mask(task, mask)
    }

    fn registers(&self, task: Pid) -> nix::Result<Registers<Self>> {
        ptrace::getregs(task)
    }

    fn set_registers(&self, task: Pid, registers: Registers<Self>) -> nix::Result<()> {
        ptrace::setregs(task, registers)
    }

    fn lineage(&self, task: Pid) -> Option<Lineage> {
        let status = Status::of(task).ok().filter(|status| status.pid("TracerPid").is_some())?;
        Some(Lineage { process: status.pid("Tgid")?, parent_process: status.pid("PPid") })
    }

    fn has_pending_trap(&self, task: Pid) -> bool {
        let signals = [libc::SIGTRAP, libc::SIGSEGV];
        Status::of(task).is_ok_and(|status| signals.iter().any(|it| status.is_deliverable(*it)))
    }

    fn executable(&self, task: Pid) -> io::Result<PathBuf> {
        std::fs::read_link(format!("/proc/{task}/exe"))
    }

    fn invocation(&self, task: Pid) -> io::Result<(Vec<String>, Vec<String>)> {
        Ok((procfs::strings(task, "cmdline")?, procfs::strings(task, "environ")?))
    }

    fn find_deleted(&self, task: Pid, mapping: &Mapping) -> Option<PathBuf> {
        procfs::find_deleted(task, mapping)
    }

    fn mappings(&self, task: Pid) -> io::Result<Vec<Mapping>> {
        procfs::mappings(task)
    }

    #[cfg(target_arch = "aarch64")]
    fn protection_of_code(&self, task: Pid, mapping: &Mapping) -> i32 {
        const PROT_BTI: i32 = 0x10;
        let guard = if procfs::has_flag(task, mapping, "bt") { PROT_BTI } else { 0 };
        libc::PROT_READ | libc::PROT_EXEC | guard
    }

    #[cfg(target_arch = "aarch64")]
    fn is_streaming(&self, task: Pid) -> bool {
        sys::is_streaming(task)
    }

    fn open_memory(&self, task: Pid) -> io::Result<MemoryFile> {
        MemoryFile::open(task)
    }
}
