//! Notices a program that chooses a vector length itself, so that the report claims no other.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use isacov_core::isa::VectorLengths;

use super::dumpable::PRCTL;
use crate::host::arm::vectors;
use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::{Context, Hook};
use crate::trace::ptrace::symbols::HookedFunction;
use crate::trace::ptrace::tracee::{Registers, Tracee};

/// Holds the lengths that the whole command has had. It must come before the hook that makes the call.
pub struct VectorLengthCheck(pub Rc<RefCell<VectorLengths>>);

impl<T: Tracee> Hook<T> for VectorLengthCheck {
    fn functions(&self) -> &'static [HookedFunction] {
        &[PRCTL]
    }

    fn on_breakpoint(
        &self,
        context: &mut Context<T>,
        _: HookedFunction,
        registers: &mut Registers<T>,
    ) -> Result<()> {
        let [option, argument] = [0, 1].map(|index| T::Architecture::argument(registers, index));
        let mut lengths = self.0.borrow_mut();
        if let Some((kind, bits)) = vectors::requested_by(option, argument)
            && lengths.get(&kind).is_some_and(|own| *own != bits)
        {
            lengths.remove(&kind);
            context.session.record.warn(format!(
                "a program set its own vector length, so the report has no {}",
                kind.fact()
            ));
        }
        Ok(())
    }
}
