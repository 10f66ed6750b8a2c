//! Makes a traced task perform system calls.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use nix::libc;
use nix::unistd::Pid;

use super::architecture::Architecture;
use super::mapping::Mapping;
use super::memory::Memory;
use super::tracee::{Registers, Tracee};

/// A stopped task that is not inside a system call.
pub struct Injector<'a, T: Tracee> {
    tracee: &'a T,
    task: Pid,
    memory: &'a T::Memory,
    saved_registers: Registers<T>,
    /// The address of a system call instruction.
    instruction: u64,
}

impl<'a, T: Tracee> Injector<'a, T> {
    pub fn new(
        tracee: &'a T,
        task: Pid,
        memory: &'a T::Memory,
        mappings: &[Mapping],
    ) -> Result<Self> {
        Self::at(tracee, task, memory, find_system_call::<T>(memory, mappings)?)
    }

    /// `instruction` is what [`find_system_call`] has returned for the task's process.
    pub fn at(tracee: &'a T, task: Pid, memory: &'a T::Memory, instruction: u64) -> Result<Self> {
        Ok(Self { tracee, task, memory, saved_registers: tracee.registers(task)?, instruction })
    }

    /// Maps the file at `path` in place of the file of `mapping`. On failure, the process is unchanged.
    pub fn remap(&self, mapping: &Mapping, path: &Path) -> Result<()> {
        let path = [path.as_os_str().as_bytes(), b"\0"].concat();
        let path_address = T::Architecture::free_stack_end(&self.saved_registers)
            .saturating_sub(path.len() as u64);
        self.memory.write(path_address, &path)?;

        self.preserving_state(|| {
            let open = [libc::AT_FDCWD as u64, path_address, libc::O_CLOEXEC as u64, 0, 0, 0];
            let file = self.call(libc::SYS_openat, open)?;
            let start = mapping.addresses.start;
            let protection = self.tracee.protection_of_code(self.task, mapping) as u64;
            let flags = (libc::MAP_PRIVATE | libc::MAP_FIXED) as u64;
            let mmap = [start, mapping.length(), protection, flags, file, mapping.offset];
            let mapped = self.call(libc::SYS_mmap, mmap);
            _ = self.call(libc::SYS_close, [file, 0, 0, 0, 0, 0]);
            mapped.map(drop)
        })
    }

    /// Makes one system call, and returns its result.
    #[cfg(target_arch = "x86_64")]
    pub fn system_call(&self, number: i64, arguments: [u64; 6]) -> Result<u64> {
        self.preserving_state(|| self.call(number, arguments))
    }

    /// Runs `calls` with signals blocked, and then restores the task's registers and signal mask.
    fn preserving_state<R>(&self, calls: impl FnOnce() -> Result<R>) -> Result<R> {
        let saved_mask = self.tracee.swap_signal_mask(self.task, u64::MAX)?;
        let outcome = calls();
        self.tracee.set_registers(self.task, self.saved_registers)?;
        self.tracee.swap_signal_mask(self.task, saved_mask)?;
        outcome
    }

    fn call(&self, number: i64, arguments: [u64; 6]) -> Result<u64> {
        let registers = T::Architecture::system_call(
            &self.saved_registers,
            self.instruction,
            number,
            arguments,
        );
        self.tracee.set_registers(self.task, registers)?;
        // The task stops once on entry and once on exit.
        self.tracee.run_to_system_call_stop(self.task)?;
        self.tracee.run_to_system_call_stop(self.task)?;
        let result = T::Architecture::system_call_result(&self.tracee.registers(self.task)?);
        u64::try_from(result).context("the call failed")
    }
}

/// Returns the address of a system call instruction that every process has.
pub fn find_system_call<T: Tracee>(memory: &T::Memory, mappings: &[Mapping]) -> Result<u64> {
    let vdso = mappings.iter().find(|mapping| mapping.path == Path::new("[vdso]"));
    let vdso = vdso.context("no vDSO")?;
    let code = memory.read(vdso.addresses.start, vdso.length() as usize)?;
    let mut offsets = memchr::memmem::find_iter(&code, T::Architecture::SYSTEM_CALL);
    let offset = offsets.find(|offset| offset.is_multiple_of(T::Architecture::TRAP.len()));
    Ok(vdso.addresses.start + offset.context("no syscall")? as u64)
}

/// Lets a task make the system call that it is about to make, and stops it again. Returns the call's
/// result, which is negative for an error, and leaves the task's new state in `registers`.
pub fn finish_system_call<T: Tracee>(
    tracee: &T,
    task: Pid,
    registers: &mut Registers<T>,
) -> Result<i64> {
    tracee.set_registers(task, *registers)?;
    let saved_mask = tracee.swap_signal_mask(task, u64::MAX)?;
    let outcome =
        tracee.run_to_system_call_stop(task).and_then(|()| tracee.run_to_system_call_stop(task));
    tracee.swap_signal_mask(task, saved_mask)?;
    *registers = tracee.registers(task)?;
    outcome.map(|()| T::Architecture::system_call_result(registers))
}
