//! The tracer's decisions, against a fake tracee.

use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::Result;
use isacov_core::isa::{Arch, Mask};
use nix::libc::{self, SIGILL, SIGSEGV, SIGTRAP};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::architecture::Architecture;
use super::breakpoint::{self, Edit};
use super::fake::{FakeArchitecture, FakeMemory, FakeRegisters, FakeTracee};
use super::hook::{Context, Disposition, Fault, Hook};
use super::hooks::{self, gtest, leak_sanitizer, loader};
use super::inject::Injector;
use super::mapping::{CodeRegion, Mapping};
use super::memory::Memory;
use super::session::Session;
use super::symbols::HookSite;
use super::tracee::{Lineage, Resume, Stop};
use super::tracer::Tracer;
use crate::scan::{
    Binary, PlannedBlock, Probe, ProbePlan, ProbedRoutine, RoutineBlocks, Scan, ScannedKernel,
};
use crate::trace::watch::Watchlist;
use crate::trace::{Options, Record};

const MAIN: Pid = Pid::from_raw(1);
const OTHER: Pid = Pid::from_raw(2);

/// The watched binary is mapped at address 0, and each of its instructions is a four-letter word.
/// The kernel `dot` has an entry, two blocks with SVE, and one with I8MM. Hooked functions follow.
const CODE: &str = "dot:sve1sve2i8mmloadleakteststop";
const ARMED: &str = "TRAPTRAPTRAPTRAPTRAPTRAPteststop";

fn address(word: &str) -> u64 {
    CODE.find(word).unwrap() as u64
}

fn original(word: &str) -> [u8; 4] {
    word.as_bytes().try_into().unwrap()
}

fn scan() -> Arc<Scan> {
    let mask = |names| Mask::named(&Arch::Aarch64, names);
    let probe = |(word, names)| Probe {
        offset: address(word),
        original: original(word),
        length: 4,
        features: mask(names),
        mnemonic: None,
    };
    let probes = [("dot:", ""), ("sve1", "sve"), ("sve2", "sve"), ("i8mm", "i8mm")].map(probe);
    let features = mask("sve i8mm");
    let routine = ProbedRoutine { offsets: 0..16, probes: 0..4, features, ..Default::default() };
    let kernel = ScannedKernel {
        name: "dot".to_owned(),
        family: "dot".to_owned(),
        uses: features,
        exclusive: vec![0],
        ..ScannedKernel::default()
    };
    Arc::new(Scan {
        kernels: vec![kernel],
        plan: ProbePlan {
            probes: probes.to_vec(),
            routines: vec![routine],
            ..ProbePlan::default()
        },
        ..Scan::empty(Arch::Aarch64)
    })
}

fn mapping(path: &Path, addresses: std::ops::Range<u64>, inode: u64) -> Mapping {
    let path = path.to_owned();
    Mapping {
        addresses,
        offset: 0,
        is_executable: true,
        is_writable: false,
        inode,
        path,
        is_deleted: false,
    }
}

fn fresh_memory() -> FakeMemory {
    let mut bytes = CODE.as_bytes().to_vec();
    bytes.resize(0x200, 0);
    FakeMemory::new(bytes)
}

type FakeTracer<'r> = Tracer<'r, FakeTracee>;

/// Runs `test` on a tracer whose command has just started the watched binary.
fn with_tracer(per_test: bool, test: impl FnOnce(&mut FakeTracer)) {
    let options = Options { per_test, ..Options::default() };
    with_hooks(&options, hooks::all(&options), test);
}

fn with_hooks(
    options: &Options,
    hooks: Vec<Box<dyn Hook<FakeTracee>>>,
    test: impl FnOnce(&mut FakeTracer),
) {
    with_scan(scan(), options, hooks, test);
}

fn with_scan(
    scan: Arc<Scan>,
    options: &Options,
    hooks: Vec<Box<dyn Hook<FakeTracee>>>,
    test: impl FnOnce(&mut FakeTracer),
) {
    let file = NamedTempFile::new().unwrap();
    let binaries = vec![Binary {
        path: file.path().to_owned(),
        name: "libdot.so".to_owned(),
        content: 1,
        key: String::new(),
        scan,
        sources: Default::default(),
    }];
    let mut record = Record::new(binaries);
    let mut watchlist = Watchlist::new(&record, &[], Default::default(), None).unwrap();
    let tracee =
        FakeTracee { mappings: vec![mapping(file.path(), 0..32, 1)], ..Default::default() };
    let mut session = Session::new(tracee, options, &mut watchlist, &mut record);

    let mut functions =
        vec![("load", loader::DEBUG_STATE), ("leak", leak_sanitizer::CHECK_AT_EXIT)];
    if options.per_test {
        functions.extend([("test", gtest::TEST_START), ("stop", gtest::TEST_END)]);
    }
    let site =
        |(word, function)| HookSite { function, offset: address(word), original: original(word) };
    session.files.hook_sites(file.path(), || Some(functions.into_iter().map(site).collect()));

    let mut tracer = Tracer::new(session, hooks);
    tracer.exec(MAIN, fresh_memory());
    test(&mut tracer);
}

impl FakeTracer<'_> {
    fn exec(&mut self, process: Pid, memory: FakeMemory) {
        let tracee = &mut self.session.tracee;
        tracee.lineages.insert(process, Lineage { process, parent_process: None });
        tracee.memories.insert(process, memory);
        tracee.is_in_system_call.set(true);
        self.handle(process, Stop::Exec);
    }

    /// Starts `OTHER`, as a thread of `MAIN` if `process` is `MAIN`, and otherwise by a fork.
    fn spawn(&mut self, process: Pid) {
        let tracee = &mut self.session.tracee;
        let memory = FakeMemory::new(tracee.memories[&MAIN].bytes.borrow().clone());
        tracee.memories.insert(OTHER, memory);
        tracee.lineages.insert(OTHER, Lineage { process, parent_process: Some(MAIN) });
        self.handle(MAIN, Stop::Spawned);
    }

    /// Returns the signal that the tracer passes on, or 0.
    fn signal(&mut self, task: Pid, signal: i32, code: i32, program_counter: u64) -> i32 {
        let tracee = &mut self.session.tracee;
        tracee.signal_code = code;
        tracee.registers.get_mut().program_counter = program_counter;
        self.handle(task, Stop::Signal(signal));
        self.resumed().last().map_or(0, |(_, _, signal)| *signal)
    }

    fn trap(&mut self, task: Pid, word: &str) {
        assert_eq!(
            self.signal(task, SIGTRAP, FakeArchitecture::TRAP_SIGNAL_CODE, address(word)),
            0
        );
    }

    fn fault(&mut self, signal: i32, word: &str) -> i32 {
        self.signal(MAIN, signal, 1, address(word))
    }

    fn resumed(&self) -> Vec<(Pid, Resume, i32)> {
        self.session.tracee.resumed.borrow().clone()
    }

    fn code(&self, process: Pid) -> String {
        let bytes = self.session.tracee.memories[&process].read(0, CODE.len()).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// Returns the features that have executed in the watched binary.
    fn executed(&self) -> Vec<String> {
        let histogram = self.session.record.histograms("", None).remove(0);
        histogram.features.executed().iter().map(ToString::to_string).collect()
    }

    fn warnings(&self) -> String {
        self.session.record.warnings().join("\n")
    }
}

#[test]
fn a_breakpoint_stays_until_its_features_have_run() {
    with_tracer(false, |tracer| {
        assert_eq!(tracer.code(MAIN), ARMED);
        tracer.trap(MAIN, "dot:");
        assert_eq!(tracer.code(MAIN), "dot:TRAPTRAPTRAPTRAPTRAPteststop");
        tracer.trap(MAIN, "sve2");
        assert_eq!(tracer.code(MAIN), "dot:sve1sve2TRAPTRAPTRAPteststop");
        assert_eq!(tracer.session.tracee.registers.get().program_counter, address("sve2"));
        assert_eq!(tracer.executed(), ["sve"]);
        assert_eq!(tracer.warnings(), "");
    });
}

#[test]
fn a_new_program_gets_no_breakpoints_for_what_is_proved() {
    with_tracer(false, |tracer| {
        tracer.trap(MAIN, "sve1");
        tracer.exec(OTHER, fresh_memory());
        assert_eq!(tracer.code(OTHER), "dot:sve1sve2TRAPTRAPTRAPteststop");
    });
}

#[test]
fn a_forked_child_loses_its_inherited_breakpoints_when_it_hits_them() {
    with_tracer(false, |tracer| {
        tracer.spawn(OTHER);
        tracer.trap(MAIN, "sve1");
        assert_eq!(tracer.code(OTHER), ARMED);
        tracer.trap(OTHER, "dot:");
        assert_eq!(tracer.code(OTHER), tracer.code(MAIN));
    });
}

#[test]
fn each_process_gets_the_breakpoints_of_blocks_when_it_reaches_their_routine() {
    let mut scan = Arc::into_inner(scan()).unwrap();
    let block = |word| PlannedBlock {
        start: address(word) as u32,
        size: 4,
        original: original(word),
        is_entrance: word == "dot:",
        is_vector: false,
        is_continuation: false,
    };
    let list = ["dot:", "sve1", "sve2", "i8mm"].map(block).to_vec();
    scan.plan.probes.truncate(2);
    scan.plan.routines[0].probes = 0..2;
    scan.plan.routines[0].blocks = RoutineBlocks { list, is_lazy: true, ..Default::default() };
    let options = Options::default();
    with_scan(Arc::new(scan), &options, hooks::all(&options), |tracer| {
        assert_eq!(&tracer.code(MAIN)[..16], "TRAPTRAPsve2i8mm");
        tracer.spawn(OTHER);
        tracer.trap(MAIN, "dot:");
        assert_eq!(&tracer.code(MAIN)[..16], "dot:TRAPTRAPTRAP");
        tracer.trap(MAIN, "sve2");
        assert_eq!(&tracer.code(MAIN)[..16], "dot:TRAPsve2TRAP");
        tracer.trap(OTHER, "dot:");
        assert_eq!(tracer.code(OTHER), tracer.code(MAIN));
        tracer.exec(OTHER, fresh_memory());
        assert_eq!(tracer.code(OTHER), tracer.code(MAIN));
        tracer.session.abandon(MAIN);
        assert_eq!(tracer.code(MAIN), CODE);
    });
}

#[test]
fn the_programs_own_signals_are_delivered() {
    with_tracer(false, |tracer| {
        let at_probe = address("sve1");
        assert_eq!(tracer.signal(MAIN, SIGTRAP, libc::TRAP_BRKPT, 0x100), SIGTRAP);
        assert_eq!(tracer.signal(MAIN, SIGTRAP, libc::TRAP_TRACE, at_probe), SIGTRAP);
        assert_eq!(tracer.signal(MAIN, SIGILL, libc::SI_USER, at_probe), SIGILL);
        assert_eq!(tracer.code(MAIN), ARMED);
        assert_eq!(tracer.warnings(), "");
        tracer.handle(MAIN, Stop::JobControl);
        assert_eq!(tracer.resumed().last(), Some(&(MAIN, Resume::Listen, 0)));
    });
}

#[test]
fn a_fault_withdraws_a_first_hit_and_a_sigill_withdraws_any() {
    with_tracer(false, |tracer| {
        tracer.trap(MAIN, "sve1");
        assert_eq!(tracer.fault(SIGSEGV, "sve1"), SIGSEGV);
        assert!(tracer.executed().is_empty());
        assert_eq!(tracer.code(MAIN), "dot:TRAPTRAPTRAPTRAPTRAPteststop");

        tracer.trap(MAIN, "sve1");
        tracer.trap(MAIN, "i8mm");
        tracer.fault(SIGSEGV, "sve1");
        assert_eq!(tracer.executed().len(), 2);

        assert_eq!(tracer.fault(SIGILL, "sve1"), SIGILL);
        assert_eq!(tracer.executed(), ["i8mm"]);
        assert_eq!(tracer.warnings(), "SIGILL in dot");
    });
}

#[test]
fn a_hook_can_emulate_an_instruction_that_faults() {
    struct Skip;
    impl Hook<FakeTracee> for Skip {
        fn on_fault(
            &self,
            _: &mut Context<FakeTracee>,
            _: Fault,
            registers: &mut FakeRegisters,
        ) -> Result<Disposition> {
            registers.program_counter += 4;
            Ok(Disposition::Suppress)
        }
    }
    with_hooks(&Options::default(), vec![Box::new(Skip)], |tracer| {
        assert_eq!(tracer.fault(SIGSEGV, "sve1"), 0);
        assert_eq!(tracer.session.tracee.registers.get().program_counter, address("sve2"));
    });
}

/// Maps the watched binary a second time, at 0x100.
fn map_again(tracer: &mut FakeTracer, code: &str) {
    let tracee = &mut tracer.session.tracee;
    tracee.mappings.push(Mapping { addresses: 0x100..0x110, ..tracee.mappings[0].clone() });
    tracee.memories[&MAIN].write(0x100, code.as_bytes()).unwrap();
}

#[test]
fn the_loaders_breakpoint_stays_and_arms_new_libraries() {
    with_tracer(false, |tracer| {
        map_again(tracer, CODE);
        tracer.session.tracee.registers.get_mut().link = 0x40;
        tracer.trap(MAIN, "load");
        let tracee = &tracer.session.tracee;
        assert_eq!(tracee.registers.get().program_counter, 0x40);
        assert_eq!(tracee.memories[&MAIN].read(0x100, 16).unwrap(), b"TRAP".repeat(4));
        assert_eq!(tracer.code(MAIN), ARMED);
    });
}

#[test]
fn a_segment_that_is_mapped_over_a_librarys_extent_is_no_longer_its_code() {
    with_tracer(false, |tracer| {
        let process = tracer.session.processes.get_mut(&MAIN).unwrap();
        process.forget(&(8..16));
        assert_eq!((process.locate(4), process.locate(8)), (Some((0, 4)), None));
        process.forget(&(0..4));
        assert_eq!(process.locate(0), None);
    });
}

#[test]
fn a_binary_whose_file_is_gone_makes_the_trace_incomplete_and_a_jits_memfd_does_not() {
    for (start, is_complete) in [("\x7fELF", false), ("code", true)] {
        with_tracer(false, |tracer| {
            map_again(tracer, start);
            let path = Path::new("/memfd:x");
            tracer.session.tracee.mappings[1] =
                Mapping { is_deleted: true, ..mapping(path, 0x100..0x110, 2) };
            tracer.trap(MAIN, "load");
            assert_eq!(tracer.warnings().is_empty(), is_complete);
        });
    }
}

#[test]
fn code_that_differs_in_any_byte_of_a_trap_is_left_alone() {
    with_tracer(false, |tracer| {
        map_again(tracer, "dot:sve9sve2i8mm");
        tracer.trap(MAIN, "load");
        assert_eq!(tracer.session.tracee.memories[&MAIN].read(0x100, 8).unwrap(), b"TRAPsve9");
        assert!(tracer.warnings().ends_with("its code differs from the file"));
    });
}

#[test]
fn a_binary_mapped_without_the_loader_or_run_by_an_emulator_makes_the_trace_incomplete() {
    with_tracer(false, |tracer| {
        map_again(tracer, CODE);
        tracer.handle(MAIN, Stop::Exiting);
        assert!(tracer.warnings().ends_with("mapped libdot.so without the system's loader"));
        tracer.session.tracee.executable = "/usr/bin/qemu-riscv64".into();
        tracer.exec(OTHER, fresh_memory());
        assert!(tracer.warnings().contains("under qemu-riscv64"));
    });
}

#[test]
fn code_moved_to_anonymous_memory_is_still_watched_and_other_anonymous_code_is_new() {
    with_tracer(false, |tracer| {
        let mappings = [0..32, 0x100..0x110].map(|addresses| mapping(Path::new(""), addresses, 0));
        let process = tracer.session.processes.get_mut(&MAIN).unwrap();
        assert_eq!(process.update_mappings(&mappings), [CodeRegion::Anonymous(&(0x100..0x110))]);
        assert_eq!(process.locate(4), Some((0, 4)));
        process.update_mappings(&mappings[1..]);
        assert_eq!(process.locate(4), None);
    });
}

#[test]
fn code_added_during_a_trace_gets_its_own_histogram() {
    with_tracer(false, |tracer| {
        let record = &mut *tracer.session.record;
        let unit = record.add_unit("generated".to_owned(), scan());
        record.note_loaded(unit);
        tracer.session.processes.get_mut(&MAIN).unwrap().code[0].unit = Some(unit);
        tracer.trap(MAIN, "sve1");
        let histograms = tracer.session.record.histograms("", None);
        let entered = histograms.iter().map(|histogram| histogram.kernels.len());
        assert_eq!(Vec::from_iter(entered), [0, 1]);
    });
}

#[test]
fn the_task_that_checks_for_leaks_is_detached_last() {
    with_tracer(false, |tracer| {
        tracer.spawn(MAIN);
        tracer.session.tracee.resumed.take();
        tracer.trap(MAIN, "leak");
        assert_eq!(tracer.code(MAIN), CODE);
        assert_eq!(tracer.session.tracee.stops.take(), [(OTHER, Stop::Interrupted)]);

        // The other thread hit a breakpoint just before it was interrupted.
        tracer.session.tracee.pending_traps.insert(OTHER);
        tracer.handle(OTHER, Stop::Interrupted);
        tracer.session.tracee.pending_traps.clear();
        tracer.trap(OTHER, "sve1");
        let expected =
            [(OTHER, Resume::Continue, 0), (OTHER, Resume::Detach, 0), (MAIN, Resume::Detach, 0)];
        assert_eq!(tracer.resumed(), expected);
        assert_eq!(tracer.code(MAIN), CODE);
        assert_eq!(tracer.warnings(), "");
    });
}

#[test]
fn a_process_that_outlives_the_command_gets_its_code_back() {
    with_tracer(false, |tracer| {
        tracer.spawn(OTHER);
        tracer.session.tracee.stops.get_mut().push_back((MAIN, Stop::Ended(ExitStatus::default())));
        assert!(tracer.run(MAIN).unwrap().success());
        assert_eq!(tracer.code(OTHER), CODE);
        assert_eq!(tracer.resumed().last(), Some(&(OTHER, Resume::Detach, 0)));
        assert!(tracer.warnings().ends_with("outlived the command"));
    });
}

#[test]
fn each_test_starts_with_all_breakpoints() {
    with_tracer(true, |tracer| {
        for name in ["A", "B"] {
            // A `TestInfo` with two of libc++'s short strings.
            let tracee = &mut tracer.session.tracee;
            tracee.memories[&MAIN].write(0x100, b"\x06Dot").unwrap();
            tracee.memories[&MAIN].write(0x118, format!("\x02{name}").as_bytes()).unwrap();
            tracee.registers.get_mut().arguments[1] = 0x100;
            tracer.trap(MAIN, "test");
            assert_eq!(tracer.code(MAIN), "TRAPTRAPTRAPTRAPTRAPTRAPtestTRAP");
            tracer.trap(MAIN, "sve1");
            tracer.trap(MAIN, "stop");
            assert_eq!(tracer.code(MAIN), "dot:sve1sve2TRAPTRAPTRAPTRAPstop");
        }
        let histograms = tracer.session.record.test_histograms("");
        let tests = histograms
            .iter()
            .map(|histogram| (histogram.tests.as_ref().unwrap().as_str(), histogram.kernels.len()));
        assert_eq!(Vec::from_iter(tests), [("Dot.A", 1), ("Dot.B", 1)]);
    });
}

#[test]
fn breakpoints_on_adjacent_pages_share_one_write() {
    let memory = FakeMemory::new(vec![0; 0x10004]);
    let edits =
        [0, 0x7ffc, 0x10000].map(|address| Edit { address, original: [0; 4], is_armed: true });
    breakpoint::apply::<FakeArchitecture>(&memory, &edits).unwrap();
    assert_eq!(memory.write_count.get(), 2);
    assert!(edits.iter().all(|edit| memory.read(edit.address, 4).unwrap() == b"TRAP"));
}

#[test]
fn a_remap_closes_its_file_and_restores_the_task_even_if_it_fails() {
    for mmap_result in [0, -i64::from(libc::EPERM)] {
        let registers = FakeRegisters { stack_pointer: 0x200, ..FakeRegisters::default() };
        let tracee = FakeTracee { registers: registers.into(), ..FakeTracee::default() };
        tracee.results.borrow_mut().extend([7, mmap_result, 0]);
        let memory = fresh_memory();
        memory.write(0x104, FakeArchitecture::SYSTEM_CALL).unwrap();
        let vdso = mapping(Path::new("[vdso]"), 0x100..0x110, 0);

        let injector = Injector::new(&tracee, MAIN, &memory, &[vdso]).unwrap();
        let outcome = injector.remap(&mapping(Path::new("/lib"), 0..32, 1), Path::new("/copy"));
        assert_eq!(outcome.is_ok(), mmap_result == 0);
        let [open, mmap, close] = tracee.system_calls.take().try_into().unwrap();
        assert_eq!((open.system_call, open.program_counter), (libc::SYS_openat, 0x104));
        assert_eq!(memory.read(open.arguments[1], 6).unwrap(), b"/copy\0");
        assert_eq!((mmap.system_call, mmap.arguments[4]), (libc::SYS_mmap, 7));
        assert_eq!((close.system_call, close.arguments[0]), (libc::SYS_close, 7));
        assert_eq!((tracee.registers.get(), tracee.signal_mask.get()), (registers, 0));
    }
}
