//! Finds the kernels in a binary. `docs/probe.md` states the rules.
//!
//! `image` reads the file's tables, `discover` finds its instructions with a decoder from `decode`,
//! and `unread` accounts for the rest. `routine` splits the instructions into routines, and `function`
//! groups those into functions. `wrapper` and `callees` give each function the work that others do
//! for it. `select` picks the functions that are kernels, and `plan` the instructions that a trace
//! watches. `blocks` splits a routine into basic blocks, and `block_table` lists those of a kernel.

mod baseline;
mod binary;
mod block_layout;
mod block_lines;
mod block_table;
mod blocks;
mod cache;
mod callees;
mod code;
mod cpuid;
mod decode;
mod disassembly;
mod discover;
mod filter;
mod function;
pub mod generated;
mod image;
mod kernel;
mod leak;
mod locate;
mod names;
mod options;
mod plan;
mod referents;
mod repository;
pub mod returns;
mod routine;
mod select;
mod source_tree;
mod symbol;
mod unread;
mod wrapper;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
pub use binary::Binary;
pub use block_layout::BlockLayout;
use block_lines::BlockLines;
use blocks::{Exit, Jumps};
pub use blocks::{PlannedBlock, RoutineBlocks};
pub use cache::Cache;
use code::{Code, IN_SIZED_FUNCTION};
pub use code::{MAX_TRAP_LENGTH, OriginalBytes, original_bytes};
pub use cpuid::{CPUID, CpuidSites};
pub use decode::{Flow, NormalizedCode, decoder_of_bytes};
pub use disassembly::{Line, Listing};
pub use filter::name_matches;
use image::{DebugFile, Image, Lines};
pub use image::{functions, map};
use isacov_core::isa::{Arch, Mask};
use isacov_core::model::UnreadCode;
use itertools::Itertools;
pub use kernel::ScannedKernel;
use locate::Locator;
pub use options::{Filter, Options};
use plan::{BlockRule, PlannedRoutine};
pub use plan::{Probe, ProbePlan, ProbedRoutine, Progress, Site, TO_SHARED_CODE};
use routine::{Edge, InstructionCounts, Routine};
pub use select::STREAMING;
use select::{ProofCriteria, SelectedKernel};
use serde::{Deserialize, Serialize};
pub use source_tree::SourceTree;

/// Raise this when unchanged code gives other kernels, so that the gate does not blame a commit.
const RULES: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Scan {
    pub arch: Arch,
    pub kernels: Vec<ScannedKernel>,
    pub plan: ProbePlan,
    pub lines: BlockLines,
    /// The names of the plan's routines that may leak, where a symbol gives one.
    pub function_names: HashMap<usize, String>,
    /// The addresses of each section of code, and its offset in the file.
    pub sections: Vec<(Range<u64>, u64)>,
    /// The loader writes to the binary's code.
    pub is_relocated: bool,
    /// Most kernels have no symbol.
    pub is_stripped: bool,
    pub baseline: Mask,
    pub suggested_baseline: Option<String>,
    /// The number of instructions that need each set of features.
    pub instructions: BTreeMap<Mask, u64>,
    /// The features of the code outside all kernels.
    pub unwatched: Mask,
    /// The places that may hold kernels, and that could not be read.
    pub unread: Vec<UnreadCode>,
    /// The number of bytes among the code that nothing leads to: tables, or dead code.
    pub unexplained: u64,
    /// What is wrong with the file, without its name.
    pub warnings: Vec<String>,
}

impl Scan {
    /// Returns a scan that found nothing.
    pub fn empty(arch: Arch) -> Self {
        Self {
            arch,
            kernels: Vec::new(),
            plan: ProbePlan::default(),
            lines: BlockLines::default(),
            function_names: HashMap::new(),
            sections: Vec::new(),
            is_relocated: false,
            is_stripped: false,
            baseline: Mask::NONE,
            suggested_baseline: None,
            instructions: BTreeMap::new(),
            unwatched: Mask::NONE,
            unread: Vec::new(),
            unexplained: 0,
            warnings: Vec::new(),
        }
    }

    /// `debug` is a separate file with the symbols and line tables of `file`.
    fn of(file: &object::File, debug: Option<&DebugFile>, options: &Options) -> Result<Self> {
        let image = Image::read(file, debug)?;
        let arch = &image.arch;
        let baseline = Mask::of(arch, &baseline::baseline(&image, options).closure());
        let mut code = Code::new(&image);
        let discovery = discover::discover(&image, &mut code, !options.no_guess);
        let gaps = code.gaps();
        let mut routines = routine::routines(&image, &mut code, &discovery.table_jumps);
        let mut instructions = InstructionCounts::default();
        for routine in &routines {
            instructions.merge(&routine.counts);
        }

        let mut functions = function::named(&routines);
        wrapper::inline(&mut functions, &mut routines);
        function::add_unnamed(&mut functions, &routines);
        let suggested_baseline = baseline::suggest(&functions, &routines, arch, baseline);
        callees::attribute(&mut functions, &routines, arch, baseline);
        let selected = select::select(functions, &routines, arch, baseline, options);
        let masked = Mask::of(arch, &options.masked);
        let mut plan = ProbePlan { masked, has_blocks: !options.no_blocks, ..ProbePlan::default() };
        let planned = plan_probes(&mut plan, &selected, &routines, &image, &mut code);
        let may_leak =
            planned.iter().filter(|(index, _)| routines[**index].needs.intersects(masked));
        let function_names = may_leak
            .filter_map(|(index, planned)| {
                Some((planned.index, names::enclosing(&routines, *index)?))
            })
            .collect();
        let locator = Locator::new(&image, &routines);
        let referents =
            |function: &function::Function| referents::hash(function, &image, &routines, &mut code);
        let mut kernels =
            names::name_kernels(&selected, &plan, &planned, &locator, referents, arch);

        let mut warnings = image.warnings.clone();
        let mut lines = BlockLines::default();
        let starts = planned.iter().map(|(index, it)| (it.index, routines[*index].span.start));
        let starts = starts.sorted().collect_vec();
        let needs_tables = kernels.iter().any(|kernel| kernel.location.file.is_none());
        let mut read_lines = |tables: Option<&dyn Lines>| {
            let of_blocks = lines.read(&plan, starts.iter().copied(), &image, tables);
            tables.map_or(Ok(()), |it| locate::add_source_lines(&mut kernels, it)).and(of_blocks)
        };
        let outcome = if needs_tables {
            let addresses = starts.iter().map(|(_, address)| *address).collect_vec();
            image::with_lines(file, debug, &addresses, read_lines)
        } else {
            read_lines(None)
        };
        if let Err(error) = outcome {
            let cause = error.root_cause();
            warnings.push(format!("{error}, so kernels may have no source line: {cause}"));
        }
        let unnamed = selected.iter().filter(|kernel| kernel.function.name.is_none()).count();
        let in_kernels: HashSet<_> =
            selected.iter().flat_map(|it| it.function.routines()).collect();
        let others = routines.iter().enumerate().filter(|(index, _)| !in_kernels.contains(index));
        Ok(Self {
            arch: arch.clone(),
            kernels,
            plan,
            lines,
            function_names,
            sections: image.sections.iter().map(|it| (it.addresses(), it.offset)).collect(),
            is_relocated: image.is_relocated,
            is_stripped: 2 * unnamed > selected.len(),
            baseline,
            suggested_baseline,
            instructions: instructions.by_features(),
            unwatched: others.fold(Mask::NONE, |all, (_, it)| all | it.counts.all_features()),
            unread: unread::unread(
                &image,
                &mut code,
                &routines,
                &gaps,
                &discovery.undecoded,
                baseline,
            ),
            unexplained: gaps.iter().map(|gap| gap.end - gap.start).sum(),
            warnings,
        })
    }

    /// Removes the other kernels and their probes.
    fn retain(&mut self, keep: impl Fn(&ScannedKernel) -> bool) {
        self.kernels.retain(keep);
        let kept: HashSet<_> = self.kernels.iter().flat_map(ScannedKernel::routines).collect();
        self.plan.retain(|routine| kept.contains(&routine));
        let others =
            self.plan.routines.iter().enumerate().filter(|(index, _)| !kept.contains(index));
        self.unwatched = others.fold(self.unwatched, |all, (_, routine)| all | routine.features);
    }

    /// Returns the features that any kernel uses.
    pub fn used(&self) -> Mask {
        self.kernels.iter().fold(Mask::NONE, |all, kernel| all | kernel.uses)
    }

    /// Returns the file offset of an address in the code.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let (addresses, offset) =
            self.sections.iter().find(|(addresses, _)| addresses.contains(&address))?;
        Some(offset + (address - addresses.start))
    }

    /// Returns the address of a file offset in the code.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.sections.iter().find_map(|(addresses, start)| {
            addresses
                .start
                .checked_add(offset.checked_sub(*start)?)
                .filter(|it| addresses.contains(it))
        })
    }
}

/// Picks the probes of the kernels' routines, and of any routine with a masked feature. The map's
/// keys are indices into `routines`.
fn plan_probes(
    plan: &mut ProbePlan,
    selected: &[SelectedKernel],
    routines: &[Routine],
    image: &Image,
    code: &mut Code,
) -> HashMap<usize, PlannedRoutine> {
    let may_leak = routines.iter().positions(|routine| routine.needs.intersects(plan.masked));
    let mut proofs: HashMap<_, Option<ProofCriteria>> =
        may_leak.map(|index| (index, None)).collect();
    let mut exits = HashMap::<usize, HashSet<u64>>::new();
    for kernel in selected {
        for &own in &kernel.function.exclusive {
            let is_shared = |edge: &&Edge| kernel.function.shared.binary_search(&edge.to).is_ok();
            exits
                .entry(own)
                .or_default()
                .extend(routines[own].edges().filter(is_shared).map(|edge| edge.from));
        }
        for routine in kernel.function.routines() {
            proofs.entry(routine).or_default().get_or_insert_default().merge(kernel.proof);
        }
    }
    let in_file_order = proofs
        .into_iter()
        .sorted_by_key(|(index, _)| code.file_offset(routines[*index].span.start));
    let jumps = routines.iter().flat_map(|routine| &routine.jumps);
    let entrances = jumps.map(|jump| jump.target).sorted_unstable().dedup().collect_vec();
    let mut planned = HashMap::new();
    let mut with_blocks = HashMap::new();
    for (index, proof) in in_file_order {
        let rule = BlockRule {
            jumps: jumps_into(&routines[index], routines, code),
            entrances: &entrances,
        };
        let rule = (proof.is_some() && plan.has_blocks).then_some(rule);
        let added =
            plan.add(image, code, &routines[index], proof, exits.entry(index).or_default(), rule);
        with_blocks.extend(rule.map(|_| (index, added.index)));
        planned.insert(index, added);
    }
    for (&index, &in_plan) in &with_blocks {
        let routine = &routines[index];
        let exits = routine.edges().filter_map(|edge| {
            Some(Exit { from: edge.from - routine.span.start, to: *with_blocks.get(&edge.to)? })
        });
        plan.routines[in_plan].blocks.exits = exits.collect();
    }
    planned
}

/// A function's jump table may also lead into its cold part, which is known by its jumps back.
fn jumps_into(routine: &Routine, routines: &[Routine], code: &Code) -> Jumps {
    let returns_to_table = |jump: &Edge| {
        routines[jump.to].has_indirect_jump && jump.target != routines[jump.to].span.start
    };
    if routine.has_indirect_jump || routine.jumps.iter().any(returns_to_table) {
        Jumps::Indirect
    } else if code.has_mark(routine.span.start, IN_SIZED_FUNCTION) {
        Jumps::Direct
    } else {
        Jumps::Unknown
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::process::Command;
    use std::sync::LazyLock;

    use isacov_core::model::Glob;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    /// Without padding between its segments, so that most changes hit something.
    static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let folder = tempfile::tempdir().unwrap();
        let source = "float f(float *a) { return a[0] * 3.1f; } float (*g)(float *) = f;";
        fs::write(folder.path().join("a.c"), source).unwrap();
        let flags = "-g -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro a.c -o a.so";
        let built = Command::new("cc").args(flags.split(' ')).current_dir(&folder).status();
        assert!(built.unwrap().success());
        fs::read(folder.path().join("a.so")).unwrap()
    });

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]

        #[test]
        fn a_damaged_file_of_any_arch_is_refused_or_has_its_probes_on_its_own_bytes(
            changes in prop::collection::vec((any::<Index>(), prop_oneof![Just(0xff), any::<u8>()]), 1..12),
            machine in prop::sample::select(&[62, 183, 243][..]),
        ) {
            let mut bytes = LIBRARY.clone();
            bytes[18] = machine;
            for (place, byte) in changes {
                *place.get_mut(&mut bytes) = byte;
            }
            let options = Options { include: vec![Glob::new("*")], ..Options::default() };
            let scan = image::parse(&bytes).and_then(|file| Scan::of(&file, None, &options));
            for probe in scan.iter().flat_map(|scan| &scan.plan.probes) {
                let length = MAX_TRAP_LENGTH.min(probe.length.into());
                prop_assert_eq!(&bytes[probe.offset as usize..][..length], &probe.original[..length]);
            }
            if let Ok(scan) = &scan {
                for site in scan.plan.breakpoints(0..u64::MAX, |_| Progress::NotEntered) {
                    prop_assert_eq!(bytes[site.offset as usize], site.original[0]);
                }
                for table in scan.kernels.iter().filter_map(|kernel| scan.block_table(kernel)) {
                    prop_assert_eq!(table.check(), Ok(()));
                }
            }
        }
    }
}
