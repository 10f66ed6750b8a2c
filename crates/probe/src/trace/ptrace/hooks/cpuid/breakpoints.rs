//! Masks features with a breakpoint on each instruction that asks for them, in each loaded file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use isacov_core::isa::Arch;

#[cfg(target_arch = "aarch64")]
use super::arm::MaskedCpu;
#[cfg(target_arch = "x86_64")]
use super::x86::MaskedCpu;
use crate::scan::{Cache, CpuidSites};
use crate::trace::ptrace::architecture::{Architecture, Host};
use crate::trace::ptrace::hook::{Context, Hook};
use crate::trace::ptrace::linux::Linux;
use crate::trace::ptrace::symbols::{HookSite, HookedFunction};
use crate::trace::ptrace::tracee::Registers;
use crate::trace::record::Record;
use crate::trace::watch::FileVersion;

/// No symbol has this name.
const INSTRUCTION: HookedFunction = HookedFunction::armed("cpuid instruction");
/// HotSpot asks for the CPU's features in code that it generates.
const GENERATES_CPUID: &str = "libjvm.so";

pub struct Breakpoints {
    cpu: MaskedCpu,
    cache: Option<Cache>,
    sites: RefCell<HashMap<FileVersion, Rc<[HookSite]>>>,
}

impl Breakpoints {
    pub fn new(cpu: MaskedCpu, cache: Option<Cache>) -> Self {
        Self { cpu, cache, sites: RefCell::default() }
    }

    fn find_sites(&self, record: &mut Record, name: &str, source: &Path) -> Rc<[HookSite]> {
        let sites =
            CpuidSites::of(&Host::ARCH, source, self.cache.as_ref()).unwrap_or_else(|error| {
                record.doubt_mask(format_args!("{name}: {error:#}"));
                CpuidSites::default()
            });
        if let Some(address) = sites.doubtful.first() {
            let what = if Host::ARCH == Arch::X86_64 { "a cpuid" } else { "an mrs" };
            record.doubt_mask(format_args!(
                "{name} may have {what} at {address:#x}, which is not known to be code"
            ));
        }
        if name == GENERATES_CPUID && Host::ARCH == Arch::X86_64 {
            record.doubt_mask("Java generates its cpuid, which only CPUID faulting catches");
        }
        let site = |(offset, original)| HookSite { function: INSTRUCTION, offset, original };
        sites.offsets.into_iter().map(site).collect()
    }
}

impl Hook<Linux> for Breakpoints {
    fn functions(&self) -> &'static [HookedFunction] {
        &[INSTRUCTION]
    }

    fn other_sites(&self, record: &mut Record, name: &str, source: &Path) -> Rc<[HookSite]> {
        let Some(version) = FileVersion::of(source) else {
            record.doubt_mask(format_args!("{name} cannot be read"));
            return Rc::default();
        };
        let mut sites = self.sites.borrow_mut();
        sites.entry(version).or_insert_with(|| self.find_sites(record, name, source)).clone()
    }

    fn on_exec(&self, context: &mut Context<Linux>) -> Result<()> {
        if !self.cpu.start(context)? {
            context.session.record.doubt_mask("a 32-bit program ran");
        }
        Ok(())
    }

    fn on_breakpoint(
        &self,
        context: &mut Context<Linux>,
        _: HookedFunction,
        registers: &mut Registers<Linux>,
    ) -> Result<()> {
        self.cpu.execute(context, registers);
        Ok(())
    }
}
