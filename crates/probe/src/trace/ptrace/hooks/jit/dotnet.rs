//! Stops .NET when its JIT has compiled a method, and before the runtime publishes it.
//!
//! The record in the dump would be too late: another thread can run the code before that is written.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context as _, Result, bail, ensure};
use isacov_core::isa::jit::Runtime;
use itertools::Itertools;
use nix::libc::user_regs_struct;
use nix::unistd::Pid;

use super::plant::plant;
use crate::scan::returns::returns;
use crate::scan::{map, original_bytes};
use crate::trace::jit::JitLog;
use crate::trace::ptrace::architecture::{Architecture, Host};
use crate::trace::ptrace::hook::{Context, Hook};
use crate::trace::ptrace::linux::Linux;
use crate::trace::ptrace::memory::Memory;
use crate::trace::ptrace::symbols::{HookSite, HookedFunction};
use crate::trace::ptrace::tracee::Tracee;

const LIBRARY: &str = "libclrjit.so";
/// The major versions in which `compileMethod` is known to be as this hook expects.
const KNOWN_VERSIONS: RangeInclusive<u32> = 8..=10;

/// Returns the JIT's object, whose first virtual function is `compileMethod`.
const GOT_JIT: HookedFunction = HookedFunction::returning("getJit");
/// No symbols have these names.
const COMPILING: HookedFunction = HookedFunction::armed("start of compileMethod");
const COMPILED: HookedFunction = HookedFunction::armed("end of compileMethod");

/// `compileMethod` is a short wrapper.
const MAX_FUNCTION_BYTES: usize = 1024;
const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const PUSH_RBP: u8 = 0x55;

pub struct Dotnet {
    log: Rc<RefCell<JitLog>>,
    /// The calls under way, by their process and stack pointer. Calls nest, and an exception may end one.
    calls: RefCell<HashMap<(Pid, u64), Outputs>>,
}

/// Where `compileMethod` stores its results.
struct Outputs {
    address: u64,
    size: u64,
}

impl Dotnet {
    pub fn new(log: Rc<RefCell<JitLog>>) -> Self {
        Self { log, calls: RefCell::default() }
    }

    fn on_jit(&self, context: &mut Context<Linux>, object: u64) -> Result<()> {
        let log = &mut *self.log.borrow_mut();
        let (arguments, variables) = context.session.tracee.invocation(context.task)?;
        if is_sdk_tool(&context.session.tracee.executable(context.task)?, &arguments) {
            log.tools.insert(context.process_id.as_raw().cast_unsigned());
            return Ok(());
        }
        let process = context.process_mut();
        let function = process.memory.read_word(process.memory.read_word(object)?)?;
        let mut libraries = process.code.iter_mut();
        let library = libraries.find(|code| code.mapping.addresses.contains(&function));
        let library = library.context("its JIT is in no known file")?;
        if library.hook_sites.iter().any(|site| site.function == COMPILING) {
            return Ok(());
        }
        let (major, version) =
            version_of(&library.mapping.path).context("its JIT states no version")?;
        log.dotnet_versions.insert(version);
        ensure!(KNOWN_VERSIONS.contains(&major), "the hook into version {major} is not known");
        if let Some(name) = log.variables.missing(Runtime::Dotnet, &variables) {
            bail!("a process ran without the trace's {name}");
        }

        let code = process.memory.read(function, MAX_FUNCTION_BYTES)?;
        let start = if code.starts_with(ENDBR64) { ENDBR64.len() } else { 0 };
        let ends = returns(&Host::ARCH, &code).filter(|_| code[start] == PUSH_RBP);
        let ends = ends.context("its JIT's `compileMethod` is built in an unknown way")?;
        let offset = library.mapping.offset_of(function).context("its JIT is in no known file")?;
        let sites = ends.into_iter().map(|end| (COMPILED, end)).chain([(COMPILING, start)]);
        let sites = sites.map(|(function, at)| HookSite {
            function,
            offset: offset + at as u64,
            original: original_bytes(&code[at..]),
        });
        library.hook_sites = library.hook_sites.iter().copied().chain(sites).collect();
        let library = library.clone();
        let is_new = |function| [COMPILING, COMPILED].contains(&function).then_some(true);
        Ok(process.update_hook_sites(&library, is_new)?)
    }

    fn on_compiled(&self, context: &mut Context<Linux>, outputs: &Outputs) -> Result<()> {
        let memory = &context.process().memory;
        let address = memory.read_word(outputs.address)?;
        let mut size = [0; 4];
        memory.read_into(outputs.size, &mut size)?;
        let bytes = memory.read(address, u32::from_le_bytes(size) as usize)?;
        plant(context, &mut self.log.borrow_mut(), Runtime::Dotnet, address, &bytes);
        Ok(())
    }
}

impl Hook<Linux> for Dotnet {
    fn functions(&self) -> &'static [HookedFunction] {
        &[GOT_JIT, COMPILING, COMPILED]
    }

    fn searches_library(&self, name: &str) -> bool {
        name == LIBRARY
    }

    /// Each breakpoint stays, and its instruction is performed here, so that no thread can slip past.
    fn on_breakpoint(
        &self,
        context: &mut Context<Linux>,
        function: HookedFunction,
        registers: &mut user_regs_struct,
    ) -> Result<()> {
        let call = (context.process_id, registers.rsp);
        let memory = &context.process().memory;
        if function == COMPILING {
            let [address, size] = [4, 5].map(|index| Host::argument(registers, index));
            self.calls.borrow_mut().insert(call, Outputs { address, size });
            memory.write(registers.rsp - 8, &registers.rbp.to_le_bytes())?;
            (registers.rsp, registers.rip) = (registers.rsp - 8, registers.rip + 1);
            return Ok(());
        }
        Host::return_to_caller(registers, memory)?;
        if function == GOT_JIT {
            if let Err(error) = self.on_jit(context, registers.rax) {
                self.log.borrow_mut().mark_incomplete(Runtime::Dotnet, error.to_string());
            }
            return Ok(());
        }
        let has_succeeded = registers.rax as u32 == 0;
        let outputs = self.calls.borrow_mut().remove(&call).filter(|_| has_succeeded);
        outputs.map_or(Ok(()), |outputs| self.on_compiled(context, &outputs))
    }
}

/// Returns the major version of a JIT, and the runtime's version as exactly as it can be told.
fn version_of(library: &Path) -> Option<(u32, String)> {
    const MARK: &[u8] = b"@(#)Version ";
    let bytes = map(library).ok()?;
    let text = &bytes[memchr::memmem::find(&bytes, MARK)? + MARK.len()..];
    let major = str::from_utf8(text.split(|byte| *byte == b'.').next()?).ok()?;
    // An installed runtime lies in a folder with the name of its version.
    let folder = library.parent()?.file_name()?.to_str();
    let exact = folder.filter(|name| name.starts_with(&format!("{major}.")));
    Some((major.parse().ok()?, exact.unwrap_or(major).to_owned()))
}

/// Whether a process is the `dotnet` command's own, or a tool such as MSBuild or the compiler.
fn is_sdk_tool(program: &Path, arguments: &[String]) -> bool {
    let is_assembly = |word: &&String| word.ends_with(".dll") || word.ends_with(".exe");
    let is_in_sdk = |path: &Path| {
        let mut folders = path.iter().map(|it| it.as_encoded_bytes()).tuple_windows();
        folders.any(|(name, version)| {
            name == b"sdk" && version.first().is_some_and(u8::is_ascii_digit)
        })
    };
    if !program.ends_with("dotnet") {
        return is_in_sdk(program);
    }
    let is_verb = |word: &String| word != "exec" && !word.starts_with('-') && !is_assembly(&word);
    arguments.get(1).is_some_and(is_verb)
        || arguments.iter().find(is_assembly).is_none_or(|assembly| is_in_sdk(assembly.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sdks_processes_are_told_from_those_under_test() {
        for (line, expected) in [
            ("/d/dotnet test bin/tests.dll", true),
            ("/d/dotnet --info", true),
            ("/d/dotnet exec /d/sdk/10.0.401/vstest.console.dll bin/tests.dll", true),
            ("/d/dotnet /d/sdk/8.0.408/MSBuild.dll /nodemode:1", true),
            ("/d/sdk/10.0.401/Roslyn/bincore/csc a.cs", true),
            ("/d/dotnet exec --depsfile a.json bin/testhost.dll", false),
            ("/d/dotnet /src/sdk/bin/app.dll test", false),
            ("/p/bin/app test", false),
        ] {
            let arguments = line.split(' ').map(str::to_owned).collect_vec();
            assert_eq!(is_sdk_tool(arguments[0].as_ref(), &arguments), expected, "{line}");
        }
    }
}
