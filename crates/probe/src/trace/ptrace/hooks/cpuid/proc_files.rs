//! Warns of code that reads the features from a file, where no mask changes them. Programs for
//! AArch64 often do.

use anyhow::Result;
use itertools::Itertools;
use memchr::memmem;
use object::{Object, ObjectSymbol};

use crate::scan::map;
use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::Context;
use crate::trace::ptrace::hooks::calls::{CallWatcher, read_c_string, second_instruction};
use crate::trace::ptrace::process::LoadedCode;
use crate::trace::ptrace::symbols::{HookedFunction, definitions, lacks_dynamic_names};
use crate::trace::ptrace::tracee::{Registers, Tracee};

const FILES: [&str; 2] = ["/proc/cpuinfo", "/proc/self/auxv"];
const OPEN: HookedFunction = HookedFunction::armed("libc: open or fopen");
const OPEN_AT: HookedFunction = HookedFunction::armed("libc: openat");

#[derive(Default)]
pub struct ProcFiles {
    reported: Vec<String>,
}

impl CallWatcher for ProcFiles {
    const FUNCTIONS: &[HookedFunction] =
        &[OPEN, second_instruction("in open"), OPEN_AT, second_instruction("in openat")];

    fn find(file: &object::File) -> Vec<(HookedFunction, u64)> {
        let is_static = lacks_dynamic_names(file);
        let symbols = if is_static { file.symbols() } else { file.dynamic_symbols() };
        let hooked = definitions(symbols, &[("open", OPEN), ("fopen", OPEN), ("openat", OPEN_AT)]);
        hooked.iter().map(|(function, symbol)| (*function, symbol.address())).collect()
    }

    fn on_call<T: Tracee>(
        &mut self,
        context: &mut Context<T>,
        function: HookedFunction,
        registers: &Registers<T>,
    ) -> Result<()> {
        let path = T::Architecture::argument(registers, usize::from(function == OPEN_AT));
        let path = read_c_string(&context.process().memory, path).unwrap_or_default();
        if !FILES.contains(&path.as_str()) || self.reported.contains(&path) {
            return Ok(());
        }
        // The caller may be a stream of C++, so the reader is known by holding the file's name.
        let record = &*context.session.record;
        let original = |code: &LoadedCode| Some(record.binary(code.unit?)?.path.clone());
        let loaded = context.process().code.iter();
        let loaded =
            loaded.map(|code| original(code).unwrap_or(code.mapping.path.clone())).unique();
        let mut readers = loaded
            .filter(|file| map(file).is_ok_and(|it| memmem::find(&it, path.as_bytes()).is_some()))
            .collect_vec();
        if readers.is_empty() {
            readers.push(context.session.tracee.executable(context.task)?);
        }
        let names = readers.iter().filter_map(|file| file.file_name()).map(|name| name.display());
        context.session.record.warn(format!(
            "{} read {path}, which still lists the hidden features; code that it picks by that may leak",
            names.format(" or ")
        ));
        self.reported.push(path);
        Ok(())
    }
}
