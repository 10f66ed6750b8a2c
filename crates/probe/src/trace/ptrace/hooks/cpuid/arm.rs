//! The AArch64 CPU that a masked command sees: in its auxiliary vector, and in the ID registers.

use anyhow::Result;
use isacov_core::isa::FeatureSet;
use nix::libc::{AT_NULL, user_regs_struct};

use crate::host::arm::capabilities;
use crate::host::arm::id_registers::IdRegister;
use crate::trace::ptrace::architecture::Host;
use crate::trace::ptrace::hook::Context;
use crate::trace::ptrace::linux::Linux;
use crate::trace::ptrace::memory::Memory;
use crate::trace::ptrace::tracee::Tracee;

const WORD: u64 = 8;

pub struct MaskedCpu {
    masked: FeatureSet,
}

impl MaskedCpu {
    pub fn without(masked: FeatureSet) -> Self {
        Self { masked }
    }

    /// Masks the auxiliary vector of a program that starts. Returns `false` for one of 32 bits.
    pub fn start(&self, context: &Context<Linux>) -> Result<bool> {
        let (tracee, memory) = (&context.session.tracee, &context.process().memory);
        if tracee.mappings(context.task)?.iter().all(|it| it.addresses.end <= 1 << 32) {
            return Ok(false);
        }
        // The stack holds the number of arguments, then those and the environment, each up to a null.
        let stack = tracee.registers(context.task)?.sp;
        let mut address = stack + (memory.read_word(stack)? + 2) * WORD;
        while memory.read_word(address)? != 0 {
            address += WORD;
        }
        address += WORD;
        while let key = memory.read_word(address)?
            && key != AT_NULL
        {
            let value = capabilities::without(&self.masked, key, memory.read_word(address + WORD)?);
            memory.write(address + WORD, &value.to_le_bytes())?;
            address += 2 * WORD;
        }
        Ok(true)
    }

    /// Performs the `mrs` that a breakpoint has replaced at a task's program counter.
    pub fn execute(&self, context: &Context<Linux>, registers: &mut user_regs_struct) {
        let site = context.process().hook_site_at(registers.pc);
        let instruction = site.map_or(0, |site| u32::from_le_bytes(site.original));
        // The last number names the zero register, which is not among these.
        let destination = registers.regs.get_mut(instruction as usize & 31);
        if let Some((destination, source)) = destination.zip(IdRegister::read_by(instruction)) {
            *destination = source.without(&self.masked, source.read());
        }
        Host::continue_at(registers, registers.pc + 4);
    }
}
