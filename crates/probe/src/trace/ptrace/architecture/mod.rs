//! What the tracer needs to know about a CPU architecture and its Linux ABI.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::io;

#[cfg(target_arch = "aarch64")]
pub use aarch64::Aarch64 as Host;
use isacov_core::isa::Arch;
#[cfg(target_arch = "x86_64")]
pub use x86_64::X86_64 as Host;

use super::memory::Memory;

pub trait Architecture {
    /// A task's general registers.
    type Registers: Copy;

    const ARCH: Arch;
    const ELF_ARCHITECTURE: object::Architecture;
    /// The breakpoint instruction. It must be no longer than the shortest instruction.
    const TRAP: &[u8];
    /// The `si_code` of the SIGTRAP that [`Self::TRAP`] raises.
    const TRAP_SIGNAL_CODE: i32;
    /// The system call instruction.
    const SYSTEM_CALL: &[u8];
    /// The arguments that the address of a large result takes up, ahead of the function's own.
    const RESULT_ARGUMENTS: usize;

    fn page_size() -> u64;

    fn program_counter(registers: &Self::Registers) -> u64;

    /// Moves the program counter from where a trap leaves it to the trap's own address.
    fn rewind_trap(registers: &mut Self::Registers);

    /// Returns an integer argument that is passed in a register, at a function's first instruction.
    fn argument(registers: &Self::Registers, index: usize) -> u64;

    /// Like [`Self::argument`], in Go's own calling convention.
    fn go_argument(registers: &Self::Registers, index: usize) -> u64;

    /// Returns to the caller from a function's first instruction.
    fn return_to_caller(registers: &mut Self::Registers, memory: &impl Memory) -> io::Result<()>;

    /// Returns the address below which the stack is unused.
    fn free_stack_end(registers: &Self::Registers) -> u64;

    /// Returns the registers that make a system call with the instruction at `instruction`.
    fn system_call(
        registers: &Self::Registers,
        instruction: u64,
        number: i64,
        arguments: [u64; 6],
    ) -> Self::Registers;

    /// Returns the offsets in `code` of the instructions that load the number of a system call, and
    /// lead straight to the call.
    fn system_call_sites(code: &[u8], number: i64) -> Vec<usize>;

    /// Performs the instruction at one of [`Self::system_call_sites`], and returns the call's arguments.
    fn skip_to_system_call(registers: &mut Self::Registers, number: i64) -> [u64; 6];

    /// Returns the result of the system call that has just ended. An error is negative.
    fn system_call_result(registers: &Self::Registers) -> i64;
}
