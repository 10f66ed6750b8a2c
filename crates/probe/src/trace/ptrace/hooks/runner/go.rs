//! Go's test runner. With `-v` or `-json`, two functions get each test's name and the format of its
//! line, at the moment that the test starts, pauses or ends.

use std::collections::{HashMap, HashSet};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use object::Object;

use crate::scan::{functions, map};
use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::Context;
use crate::trace::ptrace::hooks::calls::{CallWatcher, read_text, second_instruction};
use crate::trace::ptrace::hooks::running;
use crate::trace::ptrace::symbols::HookedFunction;
use crate::trace::ptrace::tracee::{Registers, Tracee};

const UPDATE: HookedFunction = HookedFunction::armed("go: testing.(*chattyPrinter).Updatef");
const FLUSH: HookedFunction = HookedFunction::armed("go: testing.(*common).flushToParent");

#[derive(Default)]
pub struct GoTest {
    /// For the name of each function that may be a test, the packages that have one.
    packages: HashMap<String, Vec<String>>,
    /// The tests that called `t.Parallel`.
    parallel: HashSet<String>,
    /// The running subtests that several goroutines started at once.
    overlapping: HashSet<String>,
}

impl CallWatcher for GoTest {
    const FUNCTIONS: &[HookedFunction] =
        &[UPDATE, second_instruction("in Updatef"), FLUSH, second_instruction("in flushToParent")];

    fn find(file: &object::File) -> Vec<(HookedFunction, u64)> {
        let all = file.section_by_name(".go.buildinfo").and_then(|_| functions(file).ok());
        let hooked = |(name, address): (String, u64)| {
            let is_it = |it: &HookedFunction| it.symbol.strip_prefix("go: ") == Some(&name);
            Some(([UPDATE, FLUSH].into_iter().find(is_it)?, address))
        };
        all.into_iter().flatten().filter_map(hooked).collect()
    }

    fn on_call<T: Tracee>(
        &mut self,
        context: &mut Context<T>,
        _: HookedFunction,
        registers: &Registers<T>,
    ) -> Result<()> {
        // The receiver comes first, and a string takes two registers.
        let argument = |index| T::Architecture::go_argument(registers, index);
        let string =
            |index| read_text(&context.process().memory, argument(index), argument(index + 1));
        let Some((name, format)) = string(1).zip(string(3)) else { return Ok(()) };
        let Some(name) = self.full_name(context, &name)? else { return Ok(()) };
        let is_current = running::current(context).as_ref() == Some(&name);
        if format.starts_with("=== RUN") && !is_current {
            return self.start(context, name);
        }
        if format.starts_with("=== PAUSE") {
            if is_current {
                running::discard(context);
            }
            self.overlapping.remove(&name);
            self.parallel.insert(name);
            warn(context);
        } else if format.starts_with("--- ") {
            self.overlapping.retain(|other| *other != name && !is_within(other, &name));
            if is_current {
                running::end(context);
            }
        }
        Ok(())
    }
}

impl GoTest {
    /// Returns the name with its package, unless it is a benchmark's or the package is not certain.
    fn full_name<T: Tracee>(&mut self, context: &Context<T>, name: &str) -> Result<Option<String>> {
        if self.packages.is_empty() {
            let bytes = map(&context.session.tracee.executable(context.task)?)?;
            let all = functions(&object::File::parse(&*bytes).context("a test has no package")?)?;
            self.packages =
                all.iter().filter_map(|(symbol, _)| test_and_package(symbol)).into_group_map();
        }
        let function = name.split('/').next().unwrap_or(name);
        let package = self.packages.get(function).and_then(|all| all.iter().all_equal_value().ok());
        Ok(package.map(|package| format!("{package}.{name}")))
    }

    fn start<T: Tracee>(&mut self, context: &mut Context<T>, name: String) -> Result<()> {
        let mut parents = name.match_indices('/').map(|(end, _)| &name[..end]);
        if parents.any(|parent| self.parallel.contains(parent)) {
            return Ok(());
        }
        while running::current(context).is_some_and(|current| !is_within(&name, &current)) {
            self.overlapping.extend(running::discard(context));
        }
        if self.overlapping.is_empty() {
            return running::start(context, name);
        }
        self.overlapping.insert(name);
        warn(context);
        Ok(())
    }
}

fn warn<T: Tracee>(context: &mut Context<T>) {
    context.session.record.warn("Go's tests that ran in parallel have no histograms of their own");
}

fn is_within(test: &str, parent: &str) -> bool {
    test.strip_prefix(parent).is_some_and(|rest| rest.starts_with('/'))
}

/// Splits a symbol such as `example.com/vec%2ev2_test.TestDot`.
fn test_and_package(symbol: &str) -> Option<(String, String)> {
    let (package, name) = symbol.rsplit_once('.')?;
    let is_method = package.rsplit('/').next()?.contains('.');
    let package = package.strip_suffix("_test").unwrap_or(package);
    (!is_method && (name.starts_with("Test") || name.starts_with("Fuzz")))
        .then(|| (name.to_owned(), package.replace("%2e", ".")))
}
