//! Rust's test runner. Its main thread names a new thread after each test, and reports the result
//! when that thread has ended.

use anyhow::{Context as _, Result};
use itertools::Itertools;
use object::{Object, ObjectSymbol, SymbolKind};

use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::Context;
use crate::trace::ptrace::hooks::calls::{CallWatcher, read_text, second_instruction};
use crate::trace::ptrace::hooks::running;
use crate::trace::ptrace::memory::Memory;
use crate::trace::ptrace::symbols::HookedFunction;
use crate::trace::ptrace::tracee::{Registers, Tracee};

/// The variable that sets how many tests run at once.
pub const THREADS: &str = "RUST_TEST_THREADS";

const NAME_THREAD: HookedFunction = HookedFunction::armed("std::thread::Builder::name");
const WRITE_RESULT: HookedFunction = HookedFunction::armed("test::OutputFormatter::write_result");
/// Parts of their symbols that are the same in both of Rust's manglings.
const SYMBOLS: [(HookedFunction, [&str; 2]); 2] = [
    (NAME_THREAD, ["7Builder4name", "3std6thread"]),
    (WRITE_RESULT, ["12write_result", "OutputFormatter"]),
];

#[derive(Default)]
pub struct Libtest {
    is_serial: Option<bool>,
}

impl CallWatcher for Libtest {
    const FUNCTIONS: &[HookedFunction] = &[
        NAME_THREAD,
        second_instruction("in Builder::name"),
        WRITE_RESULT,
        second_instruction("in write_result"),
    ];

    fn find(file: &object::File) -> Vec<(HookedFunction, u64)> {
        let functions =
            file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.is_definition());
        let found = functions.filter_map(|symbol| {
            let name = symbol.name().ok()?;
            let has = |parts: [&str; 2]| parts.iter().all(|part| name.contains(part));
            let (function, _) = SYMBOLS.into_iter().find(|(_, parts)| has(*parts))?;
            Some((function, symbol.address()))
        });
        let found = found.collect_vec();
        let is_runner = found.iter().any(|(function, _)| *function == WRITE_RESULT);
        if is_runner { found } else { Vec::new() }
    }

    fn on_call<T: Tracee>(
        &mut self,
        context: &mut Context<T>,
        function: HookedFunction,
        registers: &Registers<T>,
    ) -> Result<()> {
        if context.task != context.process_id {
            return Ok(());
        }
        if function == WRITE_RESULT {
            running::end(context);
            return Ok(());
        }
        if self.is_serial.is_none() {
            let (arguments, variables) = context.session.tracee.invocation(context.task)?;
            self.is_serial = Some(is_serial(&arguments, &variables));
        }
        if self.is_serial == Some(false) {
            context.session.record.warn(
                "Rust's tests ran in several threads, so they have no histograms of their own; give them --test-threads=1",
            );
            return Ok(());
        }
        // The result and `self` come first.
        let string = T::Architecture::argument(registers, T::Architecture::RESULT_ARGUMENTS + 1);
        let name = read_string(&context.process().memory, string).context("a test has no name")?;
        // The results give a doctest another name, without its line.
        if running::current(context).is_some() || name.contains("(line ") {
            Ok(())
        } else {
            running::start(context, name)
        }
    }
}

fn is_serial(arguments: &[String], variables: &[String]) -> bool {
    let flag = arguments.iter().enumerate().find_map(|(index, argument)| {
        match argument.strip_prefix("--test-threads")? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    });
    let variable = || variables.iter().find_map(|it| it.strip_prefix(THREADS)?.strip_prefix('='));
    flag.or_else(variable) == Some("1")
}

/// The order of a `String`'s fields is unspecified, but its length is the least and its address the
/// greatest.
fn read_string(memory: &impl Memory, string: u64) -> Option<String> {
    let words: Vec<_> =
        (0..3).map(|word| memory.read_word(string + 8 * word)).try_collect().ok()?;
    let (length, address) = words.into_iter().minmax().into_option()?;
    read_text(memory, address, length)
}
