//! Stops at every call of some functions, such as those of a test runner, with breakpoints that stay.
//!
//! Such a breakpoint takes turns with one on the function's second instruction. Another thread may
//! slip past between the two, and a thread may stop twice for one call. Each watcher allows for both.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use isacov_core::model::limits;
use itertools::Itertools;
use nix::unistd::Pid;
use object::Object;

use crate::scan::{Flow, decoder_of_bytes, map, original_bytes};
use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::{Context, Hook};
use crate::trace::ptrace::memory::Memory;
use crate::trace::ptrace::symbols::{HookSite, HookedFunction, file_offset};
use crate::trace::ptrace::tracee::{Registers, Tracee};
use crate::trace::record::Record;
use crate::trace::watch::FileVersion;

/// What the calls of one process have told.
pub trait CallWatcher: Default {
    /// Each function, and then its second instruction. No symbol has these names.
    const FUNCTIONS: &[HookedFunction];

    /// Returns the address of each of the functions that a file has.
    fn find(file: &object::File) -> Vec<(HookedFunction, u64)>;

    fn on_call<T: Tracee>(
        &mut self,
        context: &mut Context<T>,
        function: HookedFunction,
        registers: &Registers<T>,
    ) -> Result<()>;
}

pub const fn second_instruction(symbol: &'static str) -> HookedFunction {
    HookedFunction { is_armed_at_load: false, ..HookedFunction::armed(symbol) }
}

/// Reads a test's name or another short text.
pub fn read_text(memory: &impl Memory, address: u64, length: u64) -> Option<String> {
    let length = usize::try_from(length).ok().filter(|it| *it < limits::MAX_NAME_BYTES)?;
    String::from_utf8(memory.read(address, length).ok()?).ok()
}

/// Reads in small aligned pieces, since the page after the string may be unmapped.
pub fn read_c_string(memory: &impl Memory, start: u64) -> Option<String> {
    const PIECE: u64 = 256;
    let mut bytes = Vec::new();
    while bytes.len() < limits::MAX_NAME_BYTES {
        let address = start.checked_add(bytes.len() as u64)?;
        bytes.extend(memory.read(address, (PIECE - address % PIECE) as usize).ok()?);
        if let Ok(text) = CStr::from_bytes_until_nul(&bytes) {
            let is_short = text.count_bytes() < limits::MAX_NAME_BYTES;
            return is_short.then(|| text.to_string_lossy().into_owned());
        }
    }
    None
}

#[derive(Default)]
pub struct CallHook<W> {
    sites: RefCell<HashMap<FileVersion, Rc<[HookSite]>>>,
    watchers: RefCell<HashMap<Pid, W>>,
}

impl<W: CallWatcher> CallHook<W> {
    /// Returns the site that takes turns with this one.
    fn partner(function: HookedFunction) -> Option<HookedFunction> {
        Some(W::FUNCTIONS[W::FUNCTIONS.iter().position(|it| *it == function)? ^ 1])
    }

    fn find_sites<A: Architecture>(source: &Path) -> Option<Rc<[HookSite]>> {
        let bytes = map(source).ok()?;
        let file = object::File::parse(&*bytes).ok();
        let file = file.filter(|file| file.architecture() == A::ELF_ARCHITECTURE)?;
        let site = |function, offset: u64| {
            Some(HookSite {
                function,
                offset,
                original: original_bytes(bytes.get(offset as usize..)?),
            })
        };
        let pairs = W::find(&file).into_iter().unique_by(|(_, address)| *address);
        let pairs = pairs.filter_map(|(function, address)| {
            let offset = file_offset(&file, address)?;
            let first = decoder_of_bytes(&A::ARCH, 0, &bytes).decode(offset as usize);
            let second = offset + u64::from(first.filter(|it| it.flow == Flow::Next)?.length);
            Some([site(function, offset)?, site(Self::partner(function)?, second)?])
        });
        Some(pairs.flatten().collect())
    }
}

impl<T: Tracee, W: CallWatcher> Hook<T> for CallHook<W> {
    fn functions(&self) -> &'static [HookedFunction] {
        W::FUNCTIONS
    }

    fn other_sites(&self, _: &mut Record, _: &str, source: &Path) -> Rc<[HookSite]> {
        let Some(version) = FileVersion::of(source) else { return Rc::default() };
        let find = || Self::find_sites::<T::Architecture>(source).unwrap_or_default();
        self.sites.borrow_mut().entry(version).or_insert_with(find).clone()
    }

    fn on_exec(&self, context: &mut Context<T>) -> Result<()> {
        self.watchers.borrow_mut().remove(&context.process_id);
        Ok(())
    }

    fn on_breakpoint(
        &self,
        context: &mut Context<T>,
        function: HookedFunction,
        registers: &mut Registers<T>,
    ) -> Result<()> {
        let process = context.process();
        for (site, is_armed) in [(Self::partner(function), true), (Some(function), false)] {
            for code in &process.code {
                process.update_hook_sites(code, |it| (Some(it) == site).then_some(is_armed))?;
            }
        }
        if !function.is_armed_at_load {
            return Ok(());
        }
        let mut watchers = self.watchers.borrow_mut();
        watchers.entry(context.process_id).or_default().on_call(context, function, registers)
    }
}
