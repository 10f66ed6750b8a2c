//! The x86-64 CPU that a masked command sees.

use std::arch::x86_64::__cpuid_count;
use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use isacov_core::isa::FeatureSet;
use nix::libc::user_regs_struct;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::host::x86;
use crate::scan::CPUID;
use crate::trace::ptrace::hook::Context;
use crate::trace::ptrace::linux::Linux;
use crate::trace::ptrace::tracee::Tracee;

/// The code segment of a 64-bit program.
const USER_CS: u64 = 0x33;

/// A leaf, a subleaf, and the one CPU that the asking task may run on, if it is pinned.
type Question = (u32, u32, Option<usize>);

pub struct MaskedCpu {
    masked: FeatureSet,
    /// In a virtual machine `cpuid` is slow, and glibc executes hundreds at each start.
    answers: RefCell<HashMap<Question, [u32; 4]>>,
}

impl MaskedCpu {
    pub fn without(masked: FeatureSet) -> Self {
        Self { masked, answers: RefCell::default() }
    }

    /// Called when a program starts. Returns `false` for one of 32 bits, which cannot be masked.
    pub fn start(&self, context: &Context<Linux>) -> Result<bool> {
        Ok(context.session.tracee.registers(context.task)?.cs == USER_CS)
    }

    /// Performs the `cpuid` at a task's program counter.
    pub fn execute(&self, context: &Context<Linux>, registers: &mut user_regs_struct) {
        let (leaf, subleaf) = (registers.rax as u32, registers.rcx as u32);
        let cpu = pinned_cpu(context.task);
        let answer = *self.answers.borrow_mut().entry((leaf, subleaf, cpu)).or_insert_with(|| {
            let real = on_cpu(cpu, || __cpuid_count(leaf, subleaf));
            x86::without(&self.masked, leaf, subleaf, [real.eax, real.ebx, real.ecx, real.edx])
        });
        [registers.rax, registers.rbx, registers.rcx, registers.rdx] = answer.map(u64::from);
        registers.rip += CPUID.len() as u64;
    }
}

/// Programs learn the topology by pinning a thread to each CPU in turn, and asking for its id.
fn pinned_cpu(task: Pid) -> Option<usize> {
    let allowed = sched_getaffinity(task).ok()?;
    let mut cpus = (0..CpuSet::count()).filter(|cpu| allowed.is_set(*cpu) == Ok(true));
    cpus.next().filter(|_| cpus.next().is_none())
}

fn on_cpu<R>(cpu: Option<usize>, run: impl FnOnce() -> R) -> R {
    let this_thread = Pid::from_raw(0);
    let Some((cpu, before)) = cpu.zip(sched_getaffinity(this_thread).ok()) else { return run() };
    let mut only = CpuSet::new();
    _ = only.set(cpu).and_then(|()| sched_setaffinity(this_thread, &only));
    let result = run();
    _ = sched_setaffinity(this_thread, &before);
    result
}
