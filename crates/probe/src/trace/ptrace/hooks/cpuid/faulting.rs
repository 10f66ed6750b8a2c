//! Masks CPUID by making it fault. Threads and children inherit that, and an exec ends it.

use std::ops::RangeInclusive;

use anyhow::Result;
use nix::libc;

use super::x86::MaskedCpu;
use crate::scan::CPUID;
use crate::trace::ptrace::architecture::{Architecture, Host};
use crate::trace::ptrace::hook::{Context, Disposition, Fault, Hook};
use crate::trace::ptrace::inject::{Injector, find_system_call};
use crate::trace::ptrace::linux::{ARCH_SET_CPUID, Linux};
use crate::trace::ptrace::memory::Memory;
use crate::trace::ptrace::tracee::{Registers, Tracee};

pub struct Faulting(pub MaskedCpu);

impl Hook<Linux> for Faulting {
    fn on_exec(&self, context: &mut Context<Linux>) -> Result<()> {
        if self.0.start(context)? {
            let mappings = context.session.tracee.mappings(context.task)?;
            let process = context.process_mut();
            process.system_call = Some(find_system_call::<Linux>(&process.memory, &mappings)?);
            return set_faulting(context, true);
        }
        context.session.record.doubt_mask("a 32-bit program ran");
        Ok(())
    }

    fn on_fault(
        &self,
        context: &mut Context<Linux>,
        fault: Fault,
        registers: &mut Registers<Linux>,
    ) -> Result<Disposition> {
        let code = || context.process().memory.read(registers.rip, CPUID.len());
        // A jump to memory that is not executable has a code of its own.
        let is_cpuid = fault.signal == libc::SIGSEGV
            && context.session.tracee.signal_code(context.task)? == libc::SI_KERNEL
            && code().is_ok_and(|code| code == CPUID);
        if !is_cpuid {
            return Ok(Disposition::Deliver);
        }
        self.0.execute(context, registers);
        Ok(Disposition::Suppress)
    }

    fn on_release(&self, context: &mut Context<Linux>) -> Result<()> {
        set_faulting(context, false)?;
        let tracee = &context.session.tracee;
        Ok(tracee.set_registers(context.task, restarted(tracee.registers(context.task)?))?)
    }
}

fn set_faulting(context: &Context<Linux>, is_on: bool) -> Result<()> {
    let process = context.process();
    let Some(instruction) = process.system_call else { return Ok(()) };
    let injector =
        Injector::at(&context.session.tracee, context.task, &process.memory, instruction)?;
    injector.system_call(libc::SYS_arch_prctl, [ARCH_SET_CPUID, (!is_on).into(), 0, 0, 0, 0])?;
    Ok(())
}

/// Makes a task repeat a system call that its stop interrupted. Linux does that on the way out of the
/// stop, but not after an injected call.
fn restarted(mut registers: Registers<Linux>) -> Registers<Linux> {
    /// `ERESTARTNOHAND`, `ERESTARTNOINTR` and `ERESTARTSYS`, which only the kernel uses.
    const REPEAT: RangeInclusive<i64> = -514..=-512;
    const ERESTART_RESTARTBLOCK: i64 = -516;
    let number = match (registers.orig_rax.cast_signed(), registers.rax.cast_signed()) {
        (0.., ERESTART_RESTARTBLOCK) => libc::SYS_restart_syscall,
        (number @ 0.., result) if REPEAT.contains(&result) => number,
        _ => return registers,
    };
    registers.rax = number.cast_unsigned();
    registers.rip -= Host::SYSTEM_CALL.len() as u64;
    registers
}
