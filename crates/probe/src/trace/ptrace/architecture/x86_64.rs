//! x86-64, with the System V calling convention.

use std::io;

use isacov_core::isa::Arch;
use nix::libc::{SI_KERNEL, user_regs_struct};

use super::Architecture;
use crate::trace::ptrace::memory::Memory;

/// A function may keep this many bytes of data below the stack pointer.
const RED_ZONE: u64 = 128;

/// `mov eax, imm32`, and its length.
const MOV_EAX: u8 = 0xb8;
const MOV_EAX_LENGTH: u64 = 5;
/// The prefix that turns it into a move to `r8d`.
const REX_B: u8 = 0x41;

pub struct X86_64;

impl Architecture for X86_64 {
    type Registers = user_regs_struct;

    const ARCH: Arch = Arch::X86_64;
    const ELF_ARCHITECTURE: object::Architecture = object::Architecture::X86_64;
    const TRAP: &[u8] = &[0xcc];
    const TRAP_SIGNAL_CODE: i32 = SI_KERNEL;
    const SYSTEM_CALL: &[u8] = &[0x0f, 0x05];
    const RESULT_ARGUMENTS: usize = 1;

    fn page_size() -> u64 {
        4096
    }

    fn program_counter(registers: &user_regs_struct) -> u64 {
        registers.rip
    }

    fn rewind_trap(registers: &mut user_regs_struct) {
        registers.rip = registers.rip.wrapping_sub(Self::TRAP.len() as u64);
    }

    fn argument(registers: &user_regs_struct, index: usize) -> u64 {
        let user_regs_struct { rdi, rsi, rdx, rcx, r8, r9, .. } = *registers;
        [rdi, rsi, rdx, rcx, r8, r9][index]
    }

    fn go_argument(registers: &user_regs_struct, index: usize) -> u64 {
        let user_regs_struct { rax, rbx, rcx, rdi, rsi, r8, .. } = *registers;
        [rax, rbx, rcx, rdi, rsi, r8][index]
    }

    fn return_to_caller(registers: &mut user_regs_struct, memory: &impl Memory) -> io::Result<()> {
        registers.rip = memory.read_word(registers.rsp)?;
        registers.rsp += 8;
        Ok(())
    }

    fn free_stack_end(registers: &user_regs_struct) -> u64 {
        registers.rsp.saturating_sub(RED_ZONE)
    }

    fn system_call(
        registers: &user_regs_struct,
        instruction: u64,
        number: i64,
        [rdi, rsi, rdx, r10, r8, r9]: [u64; 6],
    ) -> user_regs_struct {
        let rax = number.cast_unsigned();
        user_regs_struct { rip: instruction, rax, rdi, rsi, rdx, r10, r8, r9, ..*registers }
    }

    fn system_call_sites(code: &[u8], number: i64) -> Vec<usize> {
        let site = [&[MOV_EAX][..], &(number as u32).to_le_bytes(), Self::SYSTEM_CALL].concat();
        let matches = memchr::memmem::find_iter(code, &site);
        matches.filter(|offset| code[..*offset].last() != Some(&REX_B)).collect()
    }

    fn skip_to_system_call(registers: &mut user_regs_struct, number: i64) -> [u64; 6] {
        registers.rax = number.cast_unsigned();
        registers.rip += MOV_EAX_LENGTH;
        let user_regs_struct { rdi, rsi, rdx, r10, r8, r9, .. } = *registers;
        [rdi, rsi, rdx, r10, r8, r9]
    }

    fn system_call_result(registers: &user_regs_struct) -> i64 {
        registers.rax.cast_signed()
    }
}
