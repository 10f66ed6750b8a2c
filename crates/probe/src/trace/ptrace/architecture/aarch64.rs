//! AArch64, with its standard calling convention.

use std::io;

use isacov_core::isa::Arch;
use itertools::Itertools;
use nix::libc::{TRAP_BRKPT, user_regs_struct};
use nix::unistd::{SysconfVar, sysconf};

use super::Architecture;
use crate::trace::ptrace::memory::Memory;

const BRK: u32 = 0xd420_0000;
const SVC: u32 = 0xd400_0001;
/// `mov w8, #0`, and the bit that makes it `x8`.
const MOV_W8: u32 = 0x5280_0008;
const IS_64_BIT: u32 = 1 << 31;
/// How many instructions a compiler may schedule between that and the call.
const MAX_DISTANCE: usize = 24;

const NUMBER: usize = 8;
const LINK: usize = 30;
/// The bits of PSTATE that are set just after an indirect branch.
const BRANCH_TYPE: u64 = 3 << 10;

pub struct Aarch64;

impl Aarch64 {
    /// Moves the program counter. BTI would otherwise take `address` for the last branch's target.
    pub fn continue_at(registers: &mut user_regs_struct, address: u64) {
        registers.pc = address;
        registers.pstate &= !BRANCH_TYPE;
    }
}

impl Architecture for Aarch64 {
    type Registers = user_regs_struct;

    const ARCH: Arch = Arch::Aarch64;
    const ELF_ARCHITECTURE: object::Architecture = object::Architecture::Aarch64;
    /// BTI lets any branch land on it, so it may replace a landing pad.
    const TRAP: &[u8] = &BRK.to_le_bytes();
    const TRAP_SIGNAL_CODE: i32 = TRAP_BRKPT;
    const SYSTEM_CALL: &[u8] = &SVC.to_le_bytes();
    const RESULT_ARGUMENTS: usize = 0;

    /// It is 4, 16 or 64 kB, as the kernel was built.
    fn page_size() -> u64 {
        let size = sysconf(SysconfVar::PAGE_SIZE).ok().flatten();
        size.expect("Linux has a page size").cast_unsigned()
    }

    fn program_counter(registers: &user_regs_struct) -> u64 {
        registers.pc
    }

    fn rewind_trap(_: &mut user_regs_struct) {}

    fn argument(registers: &user_regs_struct, index: usize) -> u64 {
        registers.regs[index]
    }

    fn go_argument(registers: &user_regs_struct, index: usize) -> u64 {
        registers.regs[index]
    }

    /// The function has yet to sign its return address.
    fn return_to_caller(registers: &mut user_regs_struct, _: &impl Memory) -> io::Result<()> {
        Self::continue_at(registers, registers.regs[LINK]);
        Ok(())
    }

    fn free_stack_end(registers: &user_regs_struct) -> u64 {
        registers.sp
    }

    fn system_call(
        registers: &user_regs_struct,
        instruction: u64,
        number: i64,
        arguments: [u64; 6],
    ) -> user_regs_struct {
        let mut registers = *registers;
        registers.regs[..arguments.len()].copy_from_slice(&arguments);
        registers.regs[NUMBER] = number.cast_unsigned();
        Self::continue_at(&mut registers, instruction);
        registers
    }

    fn system_call_sites(code: &[u8], number: i64) -> Vec<usize> {
        let word = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes);
        let words = code.as_chunks().0;
        let loads_number = |bytes| word(bytes) & !IS_64_BIT == MOV_W8 | (number as u32) << 5;
        // Branches, exceptions and system instructions form one group.
        let may_leave = |word: &u32| word >> 26 & 7 == 0b101;
        let leads_to_call = |index: &usize| {
            words[*index..].iter().take(MAX_DISTANCE).map(word).find(may_leave) == Some(SVC)
        };
        words.iter().positions(loads_number).filter(leads_to_call).map(|index| index * 4).collect()
    }

    /// A libc's wrapper gets its arguments where the call needs them, and at most widens them.
    fn skip_to_system_call(registers: &mut user_regs_struct, number: i64) -> [u64; 6] {
        registers.regs[NUMBER] = number.cast_unsigned();
        Self::continue_at(registers, registers.pc + 4);
        std::array::from_fn(|index| registers.regs[index])
    }

    fn system_call_result(registers: &user_regs_struct) -> i64 {
        registers.regs[0].cast_signed()
    }
}
