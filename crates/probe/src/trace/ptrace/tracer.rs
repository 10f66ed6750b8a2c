//! The event loop: what the tracer does at each stop of a task.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::Result;
use nix::errno::Errno;
use nix::libc;
use nix::unistd::Pid;

use super::architecture::Architecture;
use super::hook::{Context, Disposition, Fault, Hook};
use super::process::{Breakpoint, Process};
use super::session::{Session, Task};
use super::symbols::HookedFunction;
use super::tracee::{Registers, Resume, Stop, Tracee};
use crate::trace::record::{BlockId, ProbeId};
use crate::trace::watch::Role;

const FAULT_SIGNALS: [i32; 4] = [libc::SIGILL, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE];

pub struct Tracer<'r, T: Tracee> {
    pub session: Session<'r, T>,
    hooks: Vec<Box<dyn Hook<T>>>,
    command: Option<Pid>,
}

impl<'r, T: Tracee> Tracer<'r, T> {
    pub fn new(session: Session<'r, T>, hooks: Vec<Box<dyn Hook<T>>>) -> Self {
        Self { session, hooks, command: None }
    }

    /// Follows `command` and its descendants until `command` ends.
    pub fn run(&mut self, command: Pid) -> Result<ExitStatus> {
        self.command = Some(command);
        let status = loop {
            match self.session.tracee.wait()? {
                (task, Stop::Ended(status)) if task == command => break status,
                (task, stop) => self.handle(task, stop),
            }
        };
        self.session.remove_task(command);
        self.detach_from_survivors()?;
        Ok(status)
    }

    pub fn handle(&mut self, task: Pid, stop: Stop) {
        self.session.add_task(task, None);
        let mut how = Resume::Continue;
        let mut signal_to_deliver = 0;
        let outcome = match stop {
            Stop::Ended(status) => {
                // SIGKILL can end a task without a stop at its exit.
                _ = self.on_ending(task, status);
                return self.session.remove_task(task);
            }
            Stop::Signal(signal) => self.on_signal(task, signal).map(|disposition| {
                if disposition == Disposition::Deliver {
                    signal_to_deliver = signal;
                }
            }),
            Stop::Spawned => self.on_spawn(task),
            Stop::Exec => self.on_exec(task).map(|role| {
                if role == Role::Compiler {
                    how = Resume::Detach;
                }
            }),
            Stop::Interrupted => self.on_interrupt(task),
            Stop::JobControl => {
                how = Resume::Listen;
                Ok(())
            }
            Stop::Exiting => {
                how = Resume::Detach;
                self.on_exit(task)
            }
        };
        if let Err(error) = outcome {
            self.session.note_failure(task, &error);
        }
        self.resume(task, stop, how, signal_to_deliver);
    }

    fn resume(&mut self, task: Pid, stop: Stop, mut how: Resume, signal: i32) {
        let process = self.session.process_of(task).unwrap_or(task);
        let is_leaving = self.session.is_detaching(process) && stop != Stop::Exiting;
        if is_leaving && self.session.processes.contains_key(&process) {
            if stop == Stop::Spawned {
                // The task is inside a system call, so it is released at its next stop.
                _ = self.session.tracee.interrupt(task);
                _ = self.session.tracee.resume(task, Resume::Continue, 0);
                return;
            }
            if !self.session.tracee.has_pending_trap(task) {
                _ = self.context(task, process).release();
            }
        }
        let session = &mut self.session;
        if session.last_to_detach(process) == Some(task) {
            return session.finish_detaching(process);
        }
        if session.is_detaching(process) {
            // A breakpoint that the task has already hit would kill it once it is detached.
            let has_hit = session.tracee.has_pending_trap(task);
            how = if has_hit { Resume::Continue } else { Resume::Detach };
        }
        // This fails if the task has been killed meanwhile, which the next wait reports.
        _ = session.tracee.resume(task, how, signal);
        if how == Resume::Detach {
            session.remove_task(task);
        }
    }

    fn context(&mut self, task: Pid, process_id: Pid) -> Context<'_, 'r, T> {
        Context { session: &mut self.session, hooks: &self.hooks, task, process_id }
    }

    fn on_interrupt(&mut self, task: Pid) -> Result<()> {
        match self.known_process_of(task).filter(|id| self.session.processes[id].is_abandoned) {
            Some(process) if !self.session.tracee.has_pending_trap(task) => {
                self.context(task, process).release()
            }
            _ => Ok(()),
        }
    }

    fn on_spawn(&mut self, parent: Pid) -> Result<()> {
        let child = self.session.tracee.spawned_task(parent)?;
        self.session.add_task(child, Some(parent));
        Ok(())
    }

    fn on_exec(&mut self, task: Pid) -> Result<Role> {
        let session = &mut self.session;
        // The other threads are gone, and the caller has taken the process's id.
        session.tasks.retain(|id, other| other.process != task || *id == task);
        let tests = session.processes.remove(&task).map(|old| old.tests).unwrap_or_default();
        if session.has_ended {
            return Ok(Role::Other);
        }
        let program = session.tracee.executable(task)?;
        self.hooks.iter().try_for_each(|hook| hook.on_program(session, task, &program))?;
        // What a tool starts during a test belongs to that test, so the tool must pass its state on.
        let is_in_test = !tests.borrow().running.is_empty();
        let role = if is_in_test { Role::Other } else { session.watchlist.role_of(&program) };
        if role != Role::Other {
            return Ok(role);
        }
        // The task is still inside `execve`, where no other system call can be injected.
        session.tracee.run_to_system_call_stop(task)?;
        let memory = session.tracee.open_memory(task)?;
        session.processes.insert(task, Process::new(memory, tests));
        let mut context = self.context(task, task);
        context.hooks.iter().try_for_each(|hook| hook.on_exec(&mut context))?;
        Ok(role)
    }

    fn on_ending(&mut self, task: Pid, status: ExitStatus) -> Result<()> {
        let process = self.known_process_of(task).filter(|process| Some(*process) != self.command);
        let Some((process, signal)) = process.zip(status.signal()) else { return Ok(()) };
        let mut context = self.context(task, process);
        context.hooks.iter().try_for_each(|hook| hook.on_killed(&mut context, signal))
    }

    fn on_exit(&mut self, task: Pid) -> Result<()> {
        let Some(process) = self.known_process_of(task) else { return Ok(()) };
        self.on_ending(task, self.session.tracee.exit_status(task)?)?;
        if self.session.tasks_of(process).count() > 1
            || self.session.processes[&process].is_abandoned
        {
            return Ok(());
        }
        let mut context = self.context(task, process);
        context.hooks.iter().try_for_each(|hook| hook.on_exit(&mut context))
    }

    fn known_process_of(&self, task: Pid) -> Option<Pid> {
        self.session.process_of(task).filter(|id| self.session.processes.contains_key(id))
    }

    fn on_signal(&mut self, task: Pid, signal: i32) -> Result<Disposition> {
        let is_trap = signal == libc::SIGTRAP;
        let Some(process) = self.known_process_of(task) else { return Ok(Disposition::Deliver) };
        if !is_trap && !FAULT_SIGNALS.contains(&signal) {
            return Ok(Disposition::Deliver);
        }
        // The code is positive if the CPU raised the signal. A single step has a code of its own.
        let code = self.session.tracee.signal_code(task)?;
        if code <= 0 || (is_trap && code != T::Architecture::TRAP_SIGNAL_CODE) {
            return Ok(Disposition::Deliver);
        }
        let fresh_hit = self.session.tasks.get_mut(&task).and_then(|task| task.fresh_hit.take());
        let mut registers = self.session.tracee.registers(task)?;
        let mut context = self.context(task, process);
        let disposition = if is_trap {
            on_trap(&mut context, &mut registers)
        } else {
            on_fault(&mut context, Fault { signal, fresh_hit }, &mut registers)
        };
        if disposition == Disposition::Suppress {
            self.session.tracee.set_registers(task, registers)?;
        }
        Ok(disposition)
    }

    /// Restores the code of the processes that outlive the command, and lets them run on untraced.
    fn detach_from_survivors(&mut self) -> Result<()> {
        let session = &mut self.session;
        session.has_ended = true;
        for process in session.processes.values() {
            process.disarm(session.record);
            for unit in process.units() {
                let name = session.record.name(unit);
                let reason = format!("a process with {name} loaded outlived the command");
                session.record.mark_incomplete(reason);
            }
        }
        for task in session.tasks.keys() {
            _ = session.tracee.interrupt(*task);
        }
        loop {
            match self.session.tracee.wait() {
                Ok((task, stop)) => self.handle(task, stop),
                Err(Errno::ECHILD) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn on_trap<T: Tracee>(context: &mut Context<T>, registers: &mut Registers<T>) -> Disposition {
    T::Architecture::rewind_trap(registers);
    let address = T::Architecture::program_counter(registers);
    let (process, record) = (context.process(), &*context.session.record);
    let block = process.locate(address).and_then(|(unit, offset)| record.block_at(unit, offset));
    let outcome = match (process.breakpoint_at(address, record), block) {
        (Some(Breakpoint::Hook(function)), _) => on_hooked_function(context, function, registers),
        (Some(Breakpoint::Probe(probe)), None) => on_probe(context, probe),
        (Some(Breakpoint::Probe(probe)), Some(block)) => {
            on_block(context, address, block, Some(probe))
        }
        (None, Some(block)) => on_block(context, address, block, None),
        (None, None) => {
            let mut hooks = context.hooks.iter();
            let is_known =
                hooks.any(|hook| hook.on_trap(context, registers) == Disposition::Suppress);
            // Otherwise the trap instruction is the program's own.
            return if is_known { Disposition::Suppress } else { Disposition::Deliver };
        }
    };
    if let Err(error) = outcome {
        context.session.note_failure(context.task, &error);
    }
    Disposition::Suppress
}

fn on_probe<T: Tracee>(context: &mut Context<T>, probe: ProbeId) -> Result<()> {
    let period = context.process().period();
    if context.session.record.hit(period, probe) {
        let task = Task { process: context.process_id, fresh_hit: Some(probe) };
        let Session { tasks, record, tracee, .. } = &mut *context.session;
        tasks.insert(context.task, task);
        record.excuse_leak(probe, || tracee.is_streaming(context.task));
    }
    let routine = context.session.record.routine_of(probe);
    Ok(context.session.update_breakpoints(context.process_id, routine)?)
}

/// `probe` is at the same address, though it may have nothing more to prove.
fn on_block<T: Tracee>(
    context: &mut Context<T>,
    address: u64,
    block: BlockId,
    probe: Option<ProbeId>,
) -> Result<()> {
    let period = context.process().period();
    context.session.record.hit_block(period, block);
    let (session, routine) = (&*context.session, block.routine);
    let plan = session.record.plan(routine.unit);
    let is_wanted = |probe: &ProbeId| {
        session.record.progress(period, routine).wants_probe(&plan.probes[probe.index])
    };
    if let Some(probe) = probe.filter(is_wanted) {
        return on_probe(context, probe);
    }
    let blocks = &plan.routines[routine.index].blocks;
    let block = &blocks.list[block.index];
    if block.is_entrance {
        // Even if the record has this block, the process may lack the breakpoints behind it.
        return Ok(session.update_breakpoints(context.process_id, routine)?);
    }
    context.process().tests.borrow_mut().disarmed.insert(routine);
    Ok(context.process().remove_breakpoint(address, block.original)?)
}

fn on_hooked_function<T: Tracee>(
    context: &mut Context<T>,
    function: HookedFunction,
    registers: &mut Registers<T>,
) -> Result<()> {
    if context.session.is_disarmed(context.process_id) {
        return Ok(());
    }
    let mut owners = context.hooks.iter().filter(|hook| hook.functions().contains(&function));
    owners.try_for_each(|hook| hook.on_breakpoint(context, function, registers))
}

fn on_fault<T: Tracee>(
    context: &mut Context<T>,
    fault: Fault,
    registers: &mut Registers<T>,
) -> Disposition {
    for hook in context.hooks {
        match hook.on_fault(context, fault, registers) {
            Ok(Disposition::Suppress) => return Disposition::Suppress,
            Ok(Disposition::Deliver) => {}
            Err(error) => context.session.note_failure(context.task, &error),
        }
    }
    Disposition::Deliver
}
