//! Follows the dynamic loader, and sets breakpoints in the code that it maps.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use nix::libc;
use object::Object;

use crate::scan::{Progress, map};
use crate::trace::ptrace::architecture::Architecture;
use crate::trace::ptrace::hook::{Context, Hook};
use crate::trace::ptrace::inject::{Injector, finish_system_call};
use crate::trace::ptrace::mapping::{CodeRegion, Mapping};
use crate::trace::ptrace::memory::Memory;
use crate::trace::ptrace::process::LoadedCode;
use crate::trace::ptrace::symbols::{HookSite, HookedFunction, find_sites, lacks_dynamic_names};
use crate::trace::ptrace::tracee::{Registers, Tracee};
use crate::trace::record::{Period, Record};
use crate::trace::watch::{Identity, LoadedFile};

/// The loader calls this before and after it maps libraries, ahead of their constructors.
pub const DEBUG_STATE: HookedFunction = HookedFunction::armed("_dl_debug_state");
/// glibc's loader runs a library's ifunc resolvers before that, so its own `mmap` is watched too.
pub const MMAP: HookedFunction = HookedFunction::system_call(libc::SYS_mmap, "_rtld_global");

pub struct Loader;

impl<T: Tracee> Hook<T> for Loader {
    fn functions(&self) -> &'static [HookedFunction] {
        &[DEBUG_STATE, MMAP]
    }

    /// A static program has a loader of its own, and exports nothing.
    fn needs_all_symbols(&self, file: &object::File) -> bool {
        file.section_by_name(".interp").is_none() && lacks_dynamic_names(file)
    }

    fn on_load(&self, record: &mut Record, name: &str, sites: &[HookSite]) {
        let has = |function| sites.iter().any(|site| site.function == function);
        if name.starts_with("ld-linux") && has(DEBUG_STATE) && !has(MMAP) {
            record.mark_incomplete(format!(
                "{name} maps libraries in an unknown way, so their ifunc resolvers may run unseen"
            ));
        }
    }

    fn on_exec(&self, context: &mut Context<T>) -> Result<()> {
        Ok(arm_new_code(context)?)
    }

    fn on_breakpoint(
        &self,
        context: &mut Context<T>,
        function: HookedFunction,
        registers: &mut Registers<T>,
    ) -> Result<()> {
        if function == MMAP {
            return on_mmap(context, registers);
        }
        // The function is empty, so it can be skipped and its breakpoint can stay.
        T::Architecture::return_to_caller(registers, &context.process().memory)?;
        Ok(arm_new_code(context)?)
    }

    /// Notices a watched binary that the program has mapped by itself.
    fn on_exit(&self, context: &mut Context<T>) -> Result<()> {
        let mappings = context.session.tracee.mappings(context.task)?;
        for region in context.process_mut().update_mappings(&mappings) {
            if let CodeRegion::File(mapping) = region
                && let Some(source) = source_of(context, mapping)
                && let Identity::Watched(binary) = identify(context, mapping, &source)
            {
                let record = &mut *context.session.record;
                let name = record.name(binary);
                record.mark_incomplete(format!(
                    "a process mapped {name} without the system's loader"
                ));
            }
        }
        Ok(())
    }
}

/// Sets breakpoints in a library's code as soon as the loader has mapped it.
fn on_mmap<T: Tracee>(context: &mut Context<T>, registers: &mut Registers<T>) -> Result<()> {
    let [address, length, protection, flags, ..] =
        T::Architecture::skip_to_system_call(registers, libc::SYS_mmap);
    let page_size = T::Architecture::page_size();
    let length = length.checked_next_multiple_of(page_size).unwrap_or(length);
    if flags as i32 & libc::MAP_FIXED != 0 {
        context.process_mut().forget(&(address..address.saturating_add(length)));
    }
    if protection as i32 & libc::PROT_EXEC == 0 || flags as i32 & libc::MAP_ANONYMOUS != 0 {
        return Ok(());
    }
    let result = finish_system_call(&context.session.tracee, context.task, registers)?;
    let Ok(start) = u64::try_from(result) else { return Ok(()) };
    let addresses = start..start.saturating_add(length);
    // A library that failed to load may have been here.
    context.process_mut().forget(&addresses);
    let mappings = context.session.tracee.mappings(context.task)?;
    if let Some(mapping) = mappings.iter().find_map(|mapping| mapping.part(&addresses)) {
        arm(context, &mapping, &mappings, false)?;
    }
    Ok(())
}

/// Sets breakpoints in the files that have been mapped since the last call.
fn arm_new_code<T: Tracee>(context: &mut Context<T>) -> io::Result<()> {
    let mappings = context.session.tracee.mappings(context.task)?;
    let is_exec = context.process().code.is_empty();
    for region in context.process_mut().update_mappings(&mappings) {
        if let CodeRegion::File(mapping) = region {
            arm(context, mapping, &mappings, is_exec)?;
        }
    }
    Ok(())
}

/// Sets the breakpoints of one new mapping, which is among `mappings`. All code that Linux or the
/// loader maps passes through here before it runs.
fn arm<T: Tracee>(
    context: &mut Context<T>,
    mapping: &Mapping,
    mappings: &[Mapping],
    is_exec: bool,
) -> io::Result<()> {
    let mut code = LoadedCode { mapping: mapping.clone(), unit: None, hook_sites: Rc::default() };
    let armed_probes = match source_of(context, mapping) {
        Some(source) => {
            code.hook_sites = hook_sites(context, mapping, &source, is_exec);
            arm_probes(context, &mut code, &source, mappings)
        }
        None => {
            note_unreadable(context, mapping, mappings);
            Ok(())
        }
    };
    let process = context.process_mut();
    let armed_hooks = process.update_hook_sites(&code, |function| Some(function.is_armed_at_load));
    // Even after a failure, some breakpoints may be set and must be recognised.
    process.code.push(code);
    armed_probes.and(armed_hooks)
}

/// Returns where the file of a mapping can be read.
fn source_of<T: Tracee>(context: &Context<T>, mapping: &Mapping) -> Option<PathBuf> {
    if mapping.is_deleted {
        context.session.tracee.find_deleted(context.task, mapping)
    } else {
        Some(mapping.path.clone())
    }
}

/// Marks the trace incomplete if a mapping whose file is gone holds a binary, and not a JIT's code.
fn note_unreadable<T: Tracee>(context: &mut Context<T>, mapping: &Mapping, mappings: &[Mapping]) {
    let is_start = |other: &&Mapping| other.inode == mapping.inode && other.offset == 0;
    let memory = &context.process().memory;
    let is_elf = |start: &Mapping| {
        memory.read(start.addresses.start, 4).is_ok_and(|magic| magic == b"\x7fELF")
    };
    if mappings.iter().filter(is_start).any(is_elf) {
        let path = mapping.path.display();
        let reason = format!("{path} was loaded, and was gone before it could be identified");
        context.session.record.mark_incomplete(reason);
    }
}

fn identify<T: Tracee>(context: &mut Context<T>, mapping: &Mapping, source: &Path) -> Identity {
    let session = &mut *context.session;
    let file = LoadedFile { path: &mapping.path, source };
    session.watchlist.identify(session.record, file, Some(&T::Architecture::ARCH))
}

fn hook_sites<T: Tracee>(
    context: &mut Context<T>,
    mapping: &Mapping,
    path: &Path,
    is_exec: bool,
) -> Rc<[HookSite]> {
    let hooks = context.hooks;
    let name = mapping.path.file_name().unwrap_or_default().to_string_lossy();
    let search = || {
        let bytes = map(path).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        if file.architecture() != T::Architecture::ELF_ARCHITECTURE {
            return None;
        }
        let functions = hooks.iter().flat_map(|hook| hook.functions()).copied().collect_vec();
        let in_all_symbols = hooks.iter().any(|hook| hook.needs_all_symbols(&file));
        Some(find_sites::<T::Architecture>(&file, &bytes, &functions, in_all_symbols))
    };
    let sites = if is_exec || hooks.iter().any(|hook| hook.searches_library(&name)) {
        context.session.files.hook_sites(path, search)
    } else {
        Rc::default()
    };
    for hook in hooks {
        hook.on_load(context.session.record, &name, &sites);
    }
    let others = hooks
        .iter()
        .flat_map(|hook| hook.other_sites(context.session.record, &name, path).to_vec());
    sites.iter().copied().chain(others).collect()
}

/// If `code` is of a watched binary, notes that in `code` and sets the breakpoints of its probes.
fn arm_probes<T: Tracee>(
    context: &mut Context<T>,
    code: &mut LoadedCode,
    source: &Path,
    mappings: &[Mapping],
) -> io::Result<()> {
    let identity = identify(context, &code.mapping, source);
    let session = &mut *context.session;
    let mapping = &mut code.mapping;
    let binary = match identity {
        Identity::Watched(binary) => binary,
        Identity::OtherBuild(binary) => {
            let named = session.record.binary(binary).map(|named| named.path.clone());
            session.record.mark_incomplete(format!(
                "{} was loaded, and is another build than {}",
                mapping.path.display(),
                named.unwrap_or_default().display()
            ));
            return Ok(());
        }
        Identity::Unrelated => return Ok(()),
    };
    session.record.note_loaded(binary);
    code.unit = Some(binary);

    let process = &session.processes[&context.process_id];
    let has_probes = !session.record.plan(binary).within(mapping.offsets()).is_empty();
    if has_probes
        && !mapping.is_writable
        && let Some(file) = session.record.binary(binary)
        && let Some(copy) = session.files.patched_copy::<T::Architecture>(file, source)
        && let Ok(injector) =
            Injector::new(&session.tracee, context.task, &process.memory, mappings)
        && injector.remap(mapping, &copy).is_ok()
    {
        mapping.path = copy;
        return Ok(());
    }
    // What earlier processes have proved needs no breakpoints, unless each test must prove it anew.
    process.arm_mapping(mapping, binary, session.record, |routine| {
        if session.per_test {
            Progress::NotEntered
        } else {
            session.record.progress(Period::default(), routine)
        }
    })
}
