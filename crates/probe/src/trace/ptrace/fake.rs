//! A tracee in memory, on a made-up architecture that resembles AArch64 more than x86-64.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::rc::Rc;

use isacov_core::isa::Arch;
use nix::errno::Errno;
use nix::libc;
use nix::unistd::Pid;

use super::architecture::Architecture;
use super::mapping::Mapping;
use super::memory::Memory;
use super::tracee::{Lineage, Resume, Stop, Tracee};

/// Has a four-byte trap that leaves the program counter alone, a link register and 16 kB pages.
pub struct FakeArchitecture;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FakeRegisters {
    pub program_counter: u64,
    pub stack_pointer: u64,
    pub link: u64,
    pub arguments: [u64; 6],
    pub system_call: i64,
}

impl Architecture for FakeArchitecture {
    type Registers = FakeRegisters;

    const ARCH: Arch = Arch::Aarch64;
    const ELF_ARCHITECTURE: object::Architecture = object::Architecture::Aarch64;
    const TRAP: &[u8] = b"TRAP";
    const TRAP_SIGNAL_CODE: i32 = libc::TRAP_BRKPT;
    const SYSTEM_CALL: &[u8] = b"CALL";
    const RESULT_ARGUMENTS: usize = 0;

    fn page_size() -> u64 {
        0x4000
    }

    fn program_counter(registers: &FakeRegisters) -> u64 {
        registers.program_counter
    }

    fn rewind_trap(_: &mut FakeRegisters) {}

    fn argument(registers: &FakeRegisters, index: usize) -> u64 {
        registers.arguments[index]
    }

    fn go_argument(registers: &FakeRegisters, index: usize) -> u64 {
        registers.arguments[index]
    }

    fn return_to_caller(registers: &mut FakeRegisters, _: &impl Memory) -> io::Result<()> {
        registers.program_counter = registers.link;
        Ok(())
    }

    fn free_stack_end(registers: &FakeRegisters) -> u64 {
        registers.stack_pointer
    }

    fn system_call(
        registers: &FakeRegisters,
        instruction: u64,
        number: i64,
        arguments: [u64; 6],
    ) -> FakeRegisters {
        FakeRegisters { program_counter: instruction, system_call: number, arguments, ..*registers }
    }

    fn system_call_sites(_: &[u8], _: i64) -> Vec<usize> {
        Vec::new()
    }

    fn skip_to_system_call(registers: &mut FakeRegisters, number: i64) -> [u64; 6] {
        registers.system_call = number;
        registers.program_counter += 4;
        registers.arguments
    }

    fn system_call_result(registers: &FakeRegisters) -> i64 {
        registers.arguments[0].cast_signed()
    }
}

/// Memory from address 0 on. Clones share it.
#[derive(Clone, Default)]
pub struct FakeMemory {
    pub bytes: Rc<RefCell<Vec<u8>>>,
    pub write_count: Rc<Cell<usize>>,
}

impl FakeMemory {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: Rc::new(RefCell::new(bytes)), ..Self::default() }
    }
}

impl Memory for FakeMemory {
    fn read_into(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(
            &mut self.bytes.borrow().get(address as usize..).unwrap_or(&[]),
            buffer,
        )
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_count.set(self.write_count.get() + 1);
        self.bytes.borrow_mut()[address as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

#[derive(Default)]
pub struct FakeTracee {
    pub stops: RefCell<VecDeque<(Pid, Stop)>>,
    pub lineages: HashMap<Pid, Lineage>,
    /// By process.
    pub memories: HashMap<Pid, FakeMemory>,
    pub pending_traps: HashSet<Pid>,
    // All tasks share the rest.
    pub executable: PathBuf,
    pub mappings: Vec<Mapping>,
    pub registers: Cell<FakeRegisters>,
    pub signal_code: i32,
    pub signal_mask: Cell<u64>,
    /// The results of the next system calls.
    pub results: RefCell<VecDeque<i64>>,
    pub is_in_system_call: Cell<bool>,
    /// The registers of each injected system call.
    pub system_calls: RefCell<Vec<FakeRegisters>>,
    /// Each task that was resumed, how, and with which signal.
    pub resumed: RefCell<Vec<(Pid, Resume, i32)>>,
}

impl Tracee for FakeTracee {
    type Architecture = FakeArchitecture;
    type Memory = FakeMemory;

    fn wait(&self) -> nix::Result<(Pid, Stop)> {
        self.stops.borrow_mut().pop_front().ok_or(Errno::ECHILD)
    }

    fn resume(&self, task: Pid, how: Resume, signal: i32) -> nix::Result<()> {
        self.resumed.borrow_mut().push((task, how, signal));
        Ok(())
    }

    fn interrupt(&self, task: Pid) -> nix::Result<()> {
        self.stops.borrow_mut().push_back((task, Stop::Interrupted));
        Ok(())
    }

    fn run_to_system_call_stop(&self, _: Pid) -> anyhow::Result<()> {
        let mut registers = self.registers.get();
        if !self.is_in_system_call.replace(!self.is_in_system_call.get()) {
            self.system_calls.borrow_mut().push(registers);
        } else if let Some(result) = self.results.borrow_mut().pop_front() {
            registers.arguments[0] = result.cast_unsigned();
            self.registers.set(registers);
        }
        Ok(())
    }

    /// The newest task has the highest id.
    fn spawned_task(&self, _: Pid) -> nix::Result<Pid> {
        self.lineages.keys().copied().max().ok_or(Errno::ESRCH)
    }

    fn signal_code(&self, _: Pid) -> nix::Result<i32> {
        Ok(self.signal_code)
    }

    fn exit_status(&self, _: Pid) -> nix::Result<ExitStatus> {
        Ok(ExitStatus::default())
    }

    fn swap_signal_mask(&self, _: Pid, mask: u64) -> nix::Result<u64> {
        Ok(self.signal_mask.replace(mask))
    }

    fn registers(&self, _: Pid) -> nix::Result<FakeRegisters> {
        Ok(self.registers.get())
    }

    fn set_registers(&self, _: Pid, registers: FakeRegisters) -> nix::Result<()> {
        self.registers.set(registers);
        Ok(())
    }

    fn lineage(&self, task: Pid) -> Option<Lineage> {
        self.lineages.get(&task).copied()
    }

    fn has_pending_trap(&self, task: Pid) -> bool {
        self.pending_traps.contains(&task)
    }

    fn executable(&self, _: Pid) -> io::Result<PathBuf> {
        Ok(self.executable.clone())
    }

    fn invocation(&self, _: Pid) -> io::Result<(Vec<String>, Vec<String>)> {
        Ok(Default::default())
    }

    fn find_deleted(&self, _: Pid, _: &Mapping) -> Option<PathBuf> {
        None
    }

    fn mappings(&self, _: Pid) -> io::Result<Vec<Mapping>> {
        Ok(self.mappings.clone())
    }

    fn open_memory(&self, task: Pid) -> io::Result<FakeMemory> {
        self.memories.get(&task).cloned().ok_or(io::ErrorKind::PermissionDenied.into())
    }
}
