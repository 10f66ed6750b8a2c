//! Which functions are kernels, and what would prove that each did its work.

use std::collections::HashMap;

use isacov_core::isa::{self, Arch, Mask};

use super::decode::Work;
use super::function::Function;
use super::options::Options;
use super::routine::{InstructionCounts, Routine};
use super::symbol;

/// Features that compilers use in any code. Even a few instructions of another feature are
/// deliberate.
const COMMON: &str =
    "sse sse2 sse3 ssse3 sse4.1 avx fma avx2 avx512f avx512bw avx512dq avx512vl fma4 neon";
/// Features with registers of their own, so that even a move needs the feature.
const WIDE: &str = "avx512f amx-tile sve sme";
/// Features outside the baseline that compilers use to copy memory.
const COPYING: &str = "neon";
/// A function that enters streaming mode gets these from SME, even on a CPU without them.
pub const STREAMING: &str = "sve sve2 sve2p1";
/// A compiler uses these in any instruction. They are a kernel's work only if it has no other.
const PERVASIVE: &str = "apxf";
/// With fewer computing instructions than this, a function's vectors are likely incidental.
const MIN_COMPUTING_INSTRUCTIONS: u64 = 4;

pub struct SelectedKernel<'a> {
    pub function: Function<'a>,
    pub proof: ProofCriteria,
    pub is_minor: bool,
    /// The features that an empty function is named after.
    pub promised: Mask,
}

/// The instructions that count as a kernel's work. A `vxorps` before an early return does not.
#[derive(Clone, Copy, Default)]
pub struct ProofCriteria {
    /// Features of which a computing instruction must run.
    computing: Mask,
    /// Features of which any instruction counts.
    any: Mask,
    /// Features that the kernel needs as well, but that are not its work.
    pub secondary: Mask,
}

impl ProofCriteria {
    fn new(computing: Mask, any: Mask) -> Self {
        Self { computing, any, secondary: Mask::NONE }
    }

    pub fn uses(self) -> Mask {
        self.computing | self.any | self.secondary
    }

    pub fn wanted_of(self, work: Work) -> Mask {
        if work == Work::Computing { self.uses() } else { self.any | self.secondary }
    }

    pub fn merge(&mut self, other: Self) {
        self.computing |= other.computing;
        self.any |= other.any;
        self.secondary |= other.secondary;
    }
}

pub fn select<'a>(
    functions: Vec<Function<'a>>,
    routines: &[Routine],
    arch: &Arch,
    baseline: Mask,
    options: &Options,
) -> Vec<SelectedKernel<'a>> {
    let rules = Rules {
        baseline,
        lists_baseline_code: options.baseline.is_none(),
        common: Mask::named(arch, COMMON),
        wide: Mask::named(arch, WIDE),
        copying: Mask::named(arch, COPYING),
        streaming: Mask::named(arch, STREAMING),
        pervasive: Mask::named(arch, PERVASIVE),
        sme: Mask::named(arch, "sme"),
        sme2: Mask::named(arch, "sme2"),
    };
    let all_counts: Vec<_> = functions.iter().map(|function| function.counts(routines)).collect();
    let classes: Vec<_> = functions
        .iter()
        .zip(&all_counts)
        .map(|(function, counts)| rules.classify(function, routines, counts))
        .collect();

    // For each family that has a kernel, whether all its kernels are minor.
    let mut families = HashMap::<String, bool>::new();
    for (function, class) in functions.iter().zip(&classes) {
        if let Some((name, class)) = function.name.as_ref().zip(*class)
            && name.is_variant()
        {
            *families.entry(name.family().to_owned()).or_insert(true) &= class.is_minor;
        }
    }
    let included: Vec<_> = options.include.iter().map(|glob| glob.matcher()).collect();
    let mut closures = HashMap::new();
    let mut selected = Vec::new();
    for ((function, counts), class) in functions.into_iter().zip(all_counts).zip(classes) {
        let name = function.name.as_ref();
        let is_included =
            name.is_some_and(|name| included.iter().any(|matches| matches(&name.demangled)));
        let proof = ProofCriteria::new(counts.features(Work::Computing), Mask::NONE);
        let as_fallback = || {
            let is_minor = *families.get(name?.family())?;
            (name?.is_variant() || !may_dispatch(&function, routines))
                .then_some(KernelClass { proof, is_minor })
        };
        let as_included = is_included.then_some(KernelClass { proof, is_minor: false });
        let Some(KernelClass { mut proof, is_minor }) = class.or_else(as_fallback).or(as_included)
        else {
            continue;
        };
        let implied = *closures
            .entry(proof.uses())
            .or_insert_with(|| Mask::of(arch, &proof.uses().features(arch).closure()));
        let needed = counts.features(Work::Moving)
            | (counts.all_features() & rules.pervasive)
            | function.callee_features;
        proof.secondary = needed - implied - rules.ignored(&counts) - rules.copying;
        let named =
            name.filter(|_| is_empty(&function, routines)).and_then(|it| it.variant.features());
        let promised = named.map_or(Mask::NONE, |features| Mask::of(arch, &features)) - baseline;
        selected.push(SelectedKernel {
            function,
            proof,
            is_minor: is_minor && !is_included,
            promised,
        });
    }
    selected
}

/// Whether a function runs straight to its end, with no call and no instruction that needs a feature.
fn is_empty(function: &Function, routines: &[Routine]) -> bool {
    function.routines().map(|index| &routines[index]).all(|routine| {
        routine.counts.all_features().is_empty()
            && routine.successors().next().is_none()
            && !(routine.has_branch || routine.has_indirect_call || routine.has_indirect_jump)
    })
}

/// Whether a plain `dot` beside `dot_avx2` may be the dispatcher, rather than the fallback.
fn may_dispatch(function: &Function, routines: &[Routine]) -> bool {
    let family = function.name.as_ref().map(|name| name.family());
    let may_be_sibling = |to: usize| match routines[to].symbol {
        _ if function.exclusive.contains(&to) => false,
        Some(symbol) => Some(&*isa::family(&symbol::name(&symbol.name))) == family,
        // An entry of the linker's table of exported functions.
        None => routines[to].has_indirect_jump,
    };
    function.routines().map(|index| &routines[index]).any(|routine| {
        routine.has_indirect_call
            || routine.has_indirect_jump
            || routine.successors().any(may_be_sibling)
    })
}

#[derive(Clone, Copy)]
struct KernelClass {
    proof: ProofCriteria,
    is_minor: bool,
}

struct Rules {
    baseline: Mask,
    /// Whether code that was written for the baseline's vectors, as `dot_sse2` was, makes a kernel.
    lists_baseline_code: bool,
    common: Mask,
    wide: Mask,
    copying: Mask,
    streaming: Mask,
    pervasive: Mask,
    sme: Mask,
    sme2: Mask,
}

impl Rules {
    /// Returns the features that do not count in a function with these instructions.
    fn ignored(&self, counts: &InstructionCounts) -> Mask {
        let is_streaming = counts.all_features().intersects(self.sme);
        self.baseline | if is_streaming { self.streaming } else { self.sme2 }
    }

    /// Returns `None` unless the instructions of a function make it a kernel.
    fn classify(
        &self,
        function: &Function,
        routines: &[Routine],
        counts: &InstructionCounts,
    ) -> Option<KernelClass> {
        let is_streaming = counts.all_features().intersects(self.sme);
        let ignored = self.ignored(counts);
        let [computing, moving] = [Work::Computing, Work::Moving]
            .map(|work| counts.features(work) - ignored - self.pervasive);
        let general =
            (counts.features(Work::General) | (counts.all_features() & self.pervasive)) - ignored;
        let is_variant = function.name.as_ref().is_some_and(|name| name.is_variant());
        let moving = if is_variant { moving } else { moving - self.copying };
        let computes =
            counts.count(Work::Computing, counts.all_features()) >= MIN_COMPUTING_INSTRUCTIONS;
        let is_deliberate = !function.isa().is_empty() || routines[function.entry()].is_assembly;
        if !computing.is_empty() {
            let calls_intrinsics =
                function.routines().any(|index| !routines[index].inlined_calls.is_empty());
            let is_incidental = !(is_variant || calls_intrinsics)
                && computing.is_subset(self.common)
                && counts.count(Work::Computing, computing) < MIN_COMPUTING_INSTRUCTIONS;
            // The wide moves alone stop the function from running on a CPU that has all its computing
            // features.
            let any = if (computing - self.common).is_empty() {
                (moving & self.wide) - computing
            } else {
                Mask::NONE
            };
            Some(KernelClass { proof: ProofCriteria::new(computing, any), is_minor: is_incidental })
        } else if !moving.is_empty() {
            // The function may compute with the baseline, or with the SVE of streaming mode.
            let is_minor = !(computes && (is_variant || is_deliberate || is_streaming));
            Some(KernelClass { proof: ProofCriteria::new(computing, moving), is_minor })
        } else if !general.is_empty() {
            Some(KernelClass {
                proof: ProofCriteria::new(computing, general),
                is_minor: !(is_variant || (computes && is_deliberate)),
            })
        } else if computes && is_deliberate && self.lists_baseline_code {
            let proof = ProofCriteria::new(counts.features(Work::Computing), Mask::NONE);
            Some(KernelClass { proof, is_minor: false })
        } else {
            None
        }
    }
}
