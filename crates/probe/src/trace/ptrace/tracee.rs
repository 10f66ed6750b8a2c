//! The operations on traced tasks that the tracer needs from the operating system.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use nix::libc;
use nix::unistd::Pid;

use super::architecture::Architecture;
use super::mapping::Mapping;
use super::memory::Memory;

pub type Registers<T> = <<T as Tracee>::Architecture as Architecture>::Registers;

/// The traced command: all of its processes and their threads. A task is one thread.
pub trait Tracee {
    type Architecture: Architecture;
    type Memory: Memory;

    /// Waits until any task stops or ends. Fails with `ECHILD` when no task is left.
    fn wait(&self) -> nix::Result<(Pid, Stop)>;

    /// Resumes a stopped task, and delivers `signal` unless that is 0.
    fn resume(&self, task: Pid, how: Resume, signal: i32) -> nix::Result<()>;

    /// Makes a running task stop soon.
    fn interrupt(&self, task: Pid) -> nix::Result<()>;

    /// Runs a stopped task until it enters or leaves a system call.
    fn run_to_system_call_stop(&self, task: Pid) -> anyhow::Result<()>;

    /// Returns the new task, at a [`Stop::Spawned`].
    fn spawned_task(&self, parent: Pid) -> nix::Result<Pid>;

    /// Returns the signal's `si_code`, at a [`Stop::Signal`].
    fn signal_code(&self, task: Pid) -> nix::Result<i32>;

    /// Returns how the task is ending, at a [`Stop::Exiting`].
    fn exit_status(&self, task: Pid) -> nix::Result<ExitStatus>;

    /// Sets the signals that a task blocks, and returns the previous mask.
    fn swap_signal_mask(&self, task: Pid, mask: u64) -> nix::Result<u64>;

    fn registers(&self, task: Pid) -> nix::Result<Registers<Self>>;

    fn set_registers(&self, task: Pid, registers: Registers<Self>) -> nix::Result<()>;

    /// Returns `None` if the task is gone or is not traced.
    fn lineage(&self, task: Pid) -> Option<Lineage>;

    /// Whether the task has a SIGTRAP or SIGSEGV that it will take as soon as it runs.
    fn has_pending_trap(&self, task: Pid) -> bool;

    fn executable(&self, task: Pid) -> io::Result<PathBuf>;

    /// Returns the arguments that the task's program started with, and its `NAME=VALUE` variables.
    fn invocation(&self, task: Pid) -> io::Result<(Vec<String>, Vec<String>)>;

    /// Returns a path from which a mapped file that is deleted can be read, if the task has it open.
    fn find_deleted(&self, task: Pid, mapping: &Mapping) -> Option<PathBuf>;

    fn mappings(&self, task: Pid) -> io::Result<Vec<Mapping>>;

    /// Returns the flags with which `mmap` would protect code as this mapping does.
    fn protection_of_code(&self, _task: Pid, _mapping: &Mapping) -> i32 {
        libc::PROT_READ | libc::PROT_EXEC
    }

    /// Whether the task is in SME's streaming mode.
    fn is_streaming(&self, _task: Pid) -> bool {
        false
    }

    fn open_memory(&self, task: Pid) -> io::Result<Self::Memory>;
}

/// Why a task stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The task is about to receive this signal.
    Signal(i32),
    /// The task has started a thread or a process.
    Spawned,
    Exec,
    /// The task is new, or the tracer interrupted it.
    Interrupted,
    /// A signal such as SIGSTOP has stopped the task's process.
    JobControl,
    /// The task is about to exit, and still has its memory.
    Exiting,
    Ended(ExitStatus),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resume {
    Continue,
    /// Stay stopped until job control continues the process.
    Listen,
    Detach,
}

#[derive(Clone, Copy)]
pub struct Lineage {
    /// The process that the task is a thread of.
    pub process: Pid,
    pub parent_process: Option<Pid>,
}
