//! pytest. It keeps the running test and its stage in an environment variable, which Python sets
//! through libc.

use std::collections::HashSet;

use anyhow::Result;
use object::{Object, ObjectSymbol};

use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::Context;
use crate::trace::ptrace::hooks::calls::{CallWatcher, read_c_string, second_instruction};
use crate::trace::ptrace::hooks::running;
use crate::trace::ptrace::symbols::{HookedFunction, definitions};
use crate::trace::ptrace::tracee::{Registers, Tracee};

const VARIABLE: &str = "PYTEST_CURRENT_TEST";
const SET: HookedFunction = HookedFunction::armed("libc: setenv");
const UNSET: HookedFunction = HookedFunction::armed("libc: unsetenv");

#[derive(Default)]
pub struct Pytest {
    /// The test whose teardown has begun. Before that, a test that patches its environment may remove
    /// the variable for a while.
    tearing_down: Option<String>,
    started: HashSet<String>,
}

impl CallWatcher for Pytest {
    const FUNCTIONS: &[HookedFunction] =
        &[SET, second_instruction("in setenv"), UNSET, second_instruction("in unsetenv")];

    fn find(file: &object::File) -> Vec<(HookedFunction, u64)> {
        let hooked = definitions(file.dynamic_symbols(), &[("setenv", SET), ("unsetenv", UNSET)]);
        hooked.iter().map(|(function, symbol)| (*function, symbol.address())).collect()
    }

    fn on_call<T: Tracee>(
        &mut self,
        context: &mut Context<T>,
        function: HookedFunction,
        registers: &Registers<T>,
    ) -> Result<()> {
        let argument = |index| {
            read_c_string(&context.process().memory, T::Architecture::argument(registers, index))
        };
        if argument(0).as_deref() != Some(VARIABLE) {
            return Ok(());
        }
        if function == UNSET {
            if self.tearing_down.is_some() {
                running::end(context);
            }
            return Ok(());
        }
        let value = argument(1).unwrap_or_default();
        let Some((node, stage)) = value.rsplit_once(' ') else { return Ok(()) };
        let name = junit_name(node);
        let is_current = running::current(context).as_ref() == Some(&name);
        let is_setup = stage == "(setup)";
        // A fixture that has patched the environment restores the value from its setup.
        if let Some(test) =
            self.tearing_down.clone().filter(|_| is_setup && self.started.contains(&name))
        {
            return if running::current(context).is_some() {
                Ok(())
            } else {
                running::start(context, test)
            };
        }
        self.tearing_down = (is_current && stage == "(teardown)").then(|| name.clone());
        if !is_setup || is_current {
            return Ok(());
        }
        self.started.insert(name.clone());
        if running::discard(context).is_some() {
            let why = "a test that ran pytest in its own process has no histogram of its own";
            context.session.record.warn(why);
        }
        running::start(context, name)
    }
}

/// Returns what pytest's JUnit calls a node such as `tests/test_a.py::TestB::test_c[x/y::z]`.
fn junit_name(node: &str) -> String {
    let (path, parameters) = node.split_at(node.find('[').unwrap_or(node.len()));
    let (file, names) = path.split_at(path.find("::").unwrap_or(path.len()));
    let module = file.strip_suffix(".py").unwrap_or(file).replace('/', ".");
    [&module, &names.replace("::", "."), parameters].concat()
}
