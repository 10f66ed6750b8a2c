//! Notices a process that closes itself to debuggers, as one does that holds keys or changes its user.

use anyhow::Result;
use nix::libc;

use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::{Context, Hook};
use crate::trace::ptrace::inject::finish_system_call;
use crate::trace::ptrace::symbols::HookedFunction;
use crate::trace::ptrace::tracee::{Registers, Tracee};

pub const PRCTL: HookedFunction = HookedFunction::system_call(libc::SYS_prctl, "prctl");
const SYSTEM_CALLS: &[HookedFunction] = &[
    PRCTL,
    HookedFunction::system_call(libc::SYS_setuid, "setuid"),
    HookedFunction::system_call(libc::SYS_setgid, "setgid"),
    HookedFunction::system_call(libc::SYS_setreuid, "setreuid"),
    HookedFunction::system_call(libc::SYS_setregid, "setregid"),
    HookedFunction::system_call(libc::SYS_setresuid, "setresuid"),
    HookedFunction::system_call(libc::SYS_setresgid, "setresgid"),
];

pub struct DumpableCheck;

impl<T: Tracee> Hook<T> for DumpableCheck {
    fn functions(&self) -> &'static [HookedFunction] {
        SYSTEM_CALLS
    }

    fn searches_library(&self, name: &str) -> bool {
        name.starts_with("libc.so") || name.starts_with("libc-")
    }

    fn on_breakpoint(
        &self,
        context: &mut Context<T>,
        function: HookedFunction,
        registers: &mut Registers<T>,
    ) -> Result<()> {
        let Some(number) = function.system_call else { return Ok(()) };
        let [option, ..] = T::Architecture::skip_to_system_call(registers, number);
        if number != libc::SYS_prctl || option as i32 == libc::PR_SET_DUMPABLE {
            let tracee = &context.session.tracee;
            finish_system_call(tracee, context.task, registers)?;
            // A privileged tracer is not affected.
            if tracee.open_memory(context.task).is_err() {
                context.session.abandon(context.process_id);
                context.release()?;
                // The tracer releases each of the others when it stops.
                for task in
                    context.session.tasks_of(context.process_id).filter(|it| *it != context.task)
                {
                    _ = context.session.tracee.interrupt(task);
                }
            }
        }
        Ok(())
    }
}
