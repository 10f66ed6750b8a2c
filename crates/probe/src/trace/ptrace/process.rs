//! The code of one process, and the breakpoints in it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use nix::unistd::Pid;

use super::breakpoint::{self, Edit};
use super::jit_code::JitCode;
use super::mapping::{CodeRegion, Mapping};
use super::symbols::{HookSite, HookedFunction};
use super::tracee::Tracee;
use crate::scan::{OriginalBytes, Progress, Site};
use crate::trace::record::{Period, ProbeId, Record, RoutineId};

pub struct Process<T: Tracee> {
    pub memory: T::Memory,
    pub code: Vec<LoadedCode>,
    pub jit: JitCode,
    pub tests: Rc<RefCell<TestState>>,
    /// Set while the tracer detaches from the process. This task stays stopped until the others
    /// are detached.
    pub last_to_detach: Option<Pid>,
    /// The process is still followed, but has no breakpoints.
    pub is_abandoned: bool,
    /// Where system calls can be injected, if a hook may need that once the memory map is unreadable.
    pub system_call: Option<u64>,
}

/// An executable mapping that the tracer has examined.
#[derive(Clone)]
pub struct LoadedCode {
    pub mapping: Mapping,
    /// The record's code unit that the mapping holds, if it is watched.
    pub unit: Option<usize>,
    pub hook_sites: Rc<[HookSite]>,
}

/// The state that a process which runs tests shares with its descendants.
#[derive(Clone, Default)]
pub struct TestState {
    /// The process that starts and ends the tests.
    pub runner: Option<Pid>,
    /// A subtest comes after its parent, as does the test of a runner that a test has started.
    pub running: Vec<RunningTest>,
    /// Routines that have lost breakpoints, which the next test needs again.
    pub disarmed: BTreeSet<RoutineId>,
}

#[derive(Clone)]
pub struct RunningTest {
    pub name: String,
    pub period: Period,
    pub runner: Pid,
}

pub enum Breakpoint {
    Probe(ProbeId),
    Hook(HookedFunction),
}

impl<T: Tracee> Process<T> {
    pub fn new(memory: T::Memory, tests: Rc<RefCell<TestState>>) -> Self {
        Self {
            memory,
            code: Vec::new(),
            jit: JitCode::default(),
            tests,
            last_to_detach: None,
            is_abandoned: false,
            system_call: None,
        }
    }

    /// Returns a forked child, which has inherited this process's breakpoints.
    pub fn forked(&self, memory: T::Memory) -> Self {
        Self {
            code: self.code.clone(),
            jit: self.jit.clone(),
            system_call: self.system_call,
            ..Self::new(memory, self.tests.clone())
        }
    }

    pub fn period(&self) -> Period {
        self.tests.borrow().running.last().map(|test| test.period).unwrap_or_default()
    }

    /// Returns the watched code units that are loaded.
    pub fn units(&self) -> impl Iterator<Item = usize> {
        self.code.iter().filter_map(|code| code.unit)
    }

    /// Forgets the code that is gone from `mappings`, and returns the regions not yet examined.
    pub fn update_mappings<'m>(&mut self, mappings: &'m [Mapping]) -> Vec<CodeRegion<'m>> {
        self.code.retain(|code| mappings.iter().any(|mapping| code.is_in(mapping)));
        let is_new = |mapping: &&Mapping| !self.code.iter().any(|code| code.is_in(mapping));
        mappings.iter().filter(is_new).filter_map(Mapping::code_region).collect()
    }

    /// Forgets the code that a new mapping replaces. The loader maps a library's whole extent like
    /// its first segment, and then the other segments over that.
    pub fn forget(&mut self, replaced: &Range<u64>) {
        self.code.retain(|code| !replaced.contains(&code.mapping.addresses.start));
        for LoadedCode { mapping, .. } in &mut self.code {
            if mapping.addresses.contains(&replaced.start) {
                mapping.addresses.end = replaced.start;
            }
        }
    }

    /// Returns the watched code unit at an address, and the offset in that unit.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        self.code.iter().find_map(|code| code.unit.zip(code.mapping.offset_of(address)))
    }

    /// Finds a breakpoint even after its removal, since other threads may have hit it before.
    pub fn breakpoint_at(&self, address: u64, record: &Record) -> Option<Breakpoint> {
        if let Some(site) = self.hook_site_at(address) {
            return Some(Breakpoint::Hook(site.function));
        }
        let (unit, offset) = self.locate(address)?;
        Some(Breakpoint::Probe(ProbeId { unit, index: record.plan(unit).probe_at(offset)? }))
    }

    pub fn hook_site_at(&self, address: u64) -> Option<&HookSite> {
        self.code.iter().find_map(|code| {
            let offset = code.mapping.offset_of(address)?;
            code.hook_sites.iter().find(|site| site.offset == offset)
        })
    }

    /// Sets the breakpoints that the plan wants in a new mapping of a unit.
    pub fn arm_mapping<'r>(
        &self,
        mapping: &Mapping,
        unit: usize,
        record: &'r Record,
        progress: impl Fn(RoutineId) -> Progress<'r>,
    ) -> io::Result<()> {
        let progress = |index| progress(RoutineId { unit, index });
        let sites = record.plan(unit).breakpoints(mapping.offsets(), progress);
        self.apply(&edits(mapping, sites.filter(|site| site.is_armed)))
    }

    /// Leaves a routine with the breakpoints that the plan wants at `progress`.
    pub fn update_routine(
        &self,
        routine: RoutineId,
        record: &Record,
        progress: Progress,
    ) -> io::Result<()> {
        let plan = record.plan(routine.unit);
        for LoadedCode { mapping, unit, .. } in &self.code {
            if *unit == Some(routine.unit) {
                let wanted = plan.routine_breakpoints(routine.index, mapping.offsets(), progress);
                let (set, removed): (Vec<_>, Vec<_>) =
                    edits(mapping, wanted).into_iter().partition(|edit| edit.is_armed);
                // In the other order, a thread or a fork could pass an entrance and find no
                // breakpoints behind it.
                self.apply(&set).and(self.apply(&removed))?;
            }
        }
        Ok(())
    }

    pub fn remove_breakpoint(&self, address: u64, original: OriginalBytes) -> io::Result<()> {
        self.apply(&[Edit { address, original, is_armed: false }])
    }

    /// Sets or removes the breakpoint of each hooked function for which `is_armed` has an answer.
    pub fn update_hook_sites(
        &self,
        code: &LoadedCode,
        is_armed: impl Fn(HookedFunction) -> Option<bool>,
    ) -> io::Result<()> {
        for site in code.hook_sites.iter() {
            if code.mapping.offsets().contains(&site.offset)
                && let Some(is_armed) = is_armed(site.function)
            {
                let address = code.mapping.address_of(site.offset);
                self.apply(&[Edit { address, original: site.original, is_armed }])?;
            }
        }
        Ok(())
    }

    /// Removes every breakpoint.
    pub fn disarm(&self, record: &Record) {
        self.jit.disarm::<T::Architecture>(&self.memory);
        for code in &self.code {
            if let Some(unit) = code.unit {
                let offsets = code.mapping.offsets();
                let wanted = record.plan(unit).breakpoints(offsets, |_| Progress::Abandoned);
                _ = self.apply(&edits(&code.mapping, wanted));
            }
            _ = self.update_hook_sites(code, |_| Some(false));
        }
    }

    fn apply(&self, edits: &[Edit]) -> io::Result<()> {
        breakpoint::apply::<T::Architecture>(&self.memory, edits)
    }
}

impl LoadedCode {
    /// Whether `mapping`, from a later reading of the map, holds some of this code.
    fn is_in(&self, mapping: &Mapping) -> bool {
        match mapping.code_region() {
            // Some programs move their code to huge pages, with the breakpoints in it.
            Some(CodeRegion::Anonymous(moved)) => self.mapping.addresses.contains(&moved.start),
            Some(CodeRegion::File(_)) | None => self.mapping.continues_as(mapping),
        }
    }
}

fn edits(mapping: &Mapping, sites: impl Iterator<Item = Site>) -> Vec<Edit> {
    let edit = |Site { offset, original, is_armed }| Edit {
        address: mapping.address_of(offset),
        original,
        is_armed,
    };
    sites.map(edit).collect()
}
