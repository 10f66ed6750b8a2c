//! Which instructions a trace watches, and for how long.

use std::collections::HashSet;
use std::ops::Range;

use isacov_core::isa::Mask;
use isacov_core::model::BlockSet;
use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::blocks::{Jumps, RoutineBlocks, Splitter, Step};
use super::code::{ADDRESS_TAKEN, Code, DATA, OriginalBytes, TARGET, original_bytes};
use super::cpuid::asks_for_features;
use super::decode::{Flow, NormalizedCode, Reference, Work};
use super::image::Image;
use super::routine::Routine;
use super::select::ProofCriteria;

/// Among a probe's features, this stands for leaving a kernel's own code for code that it shares.
pub const TO_SHARED_CODE: Mask = Mask::SPARE;

/// The rule that picks a binary's probes, and that sets and removes their breakpoints.
///
/// A routine has a probe on its first instruction, and on the first instruction of each wanted
/// feature in each basic block. A breakpoint stays until its features have run in that routine.
/// A masked feature is wanted in every instruction of every routine, since any of them may leak.
///
/// Each block of a kernel has a breakpoint too, until it has run. Most are set only once control has
/// reached their routine.
#[derive(Default, Serialize, Deserialize)]
pub struct ProbePlan {
    /// Sorted by offset.
    pub probes: Vec<Probe>,
    pub routines: Vec<ProbedRoutine>,
    /// The features that a mask will hide.
    pub masked: Mask,
    /// The mnemonics of the probes on masked features.
    pub mnemonics: Vec<String>,
    /// Whether the kernels' routines are split into blocks.
    pub has_blocks: bool,
}

/// An instruction whose execution a trace records.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Probe {
    /// The instruction's offset in the file.
    pub offset: u64,
    pub original: OriginalBytes,
    pub length: u8,
    /// The features that a hit proves. Any hit also proves that the routine was entered.
    pub features: Mask,
    /// An index into [`ProbePlan::mnemonics`], if the probe is on a masked feature.
    pub mnemonic: Option<u16>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ProbedRoutine {
    /// The routine's offsets in the file.
    pub offsets: Range<u64>,
    /// Indices into [`ProbePlan::probes`].
    pub probes: Range<usize>,
    /// The features of all the routine's instructions.
    pub features: Mask,
    /// The subset of `features` that no probe watches.
    pub unwatched: Mask,
    pub blocks: RoutineBlocks,
}

/// How to split a routine into blocks.
#[derive(Clone, Copy)]
pub(super) struct BlockRule<'a> {
    pub jumps: Jumps,
    /// The addresses at which control passes from one routine to another, in order.
    pub entrances: &'a [u64],
}

/// The place of a probe or a block, or of both, and whether it needs a breakpoint.
#[derive(Clone, Copy)]
pub struct Site {
    pub offset: u64,
    pub original: OriginalBytes,
    pub is_armed: bool,
}

pub(super) struct PlannedRoutine {
    /// An index into [`ProbePlan::routines`].
    pub index: usize,
    pub code_hash: u64,
}

/// How much a trace has learnt about a routine.
#[derive(Clone, Copy)]
pub enum Progress<'a> {
    NotEntered,
    /// Control has reached the routine. `features` have run in it, unless no probe was hit.
    Reached {
        features: Option<Mask>,
        blocks: Option<&'a BlockSet>,
    },
    /// The tracer is detaching, and wants to learn no more.
    Abandoned,
}

impl Progress<'_> {
    pub fn wants_probe(self, probe: &Probe) -> bool {
        match self {
            Self::NotEntered | Self::Reached { features: None, .. } => true,
            Self::Reached { features: Some(executed), .. } => !probe.features.is_subset(executed),
            Self::Abandoned => false,
        }
    }

    fn wants_block(self, index: usize) -> bool {
        match self {
            Self::NotEntered => true,
            Self::Reached { blocks, .. } => !blocks.is_some_and(|hit| hit.contains(index)),
            Self::Abandoned => false,
        }
    }
}

impl ProbePlan {
    /// Picks a routine's probes. `proof` is `None` outside kernels. `exits` are the instructions that
    /// lead to shared code. Routines must be added in file order.
    pub(super) fn add(
        &mut self,
        image: &Image,
        code: &mut Code,
        routine: &Routine,
        proof: Option<ProofCriteria>,
        exits: &HashSet<u64>,
        block_rule: Option<BlockRule>,
    ) -> PlannedRoutine {
        let base = routine.span.start;
        let bytes = code.bytes_from(base);
        let mut splitter = block_rule.map(|rule| (Splitter::new(rule.jumps), rule.entrances));
        let entry = proof.map(|_| routine.span.start);
        let proof = proof.unwrap_or_default();
        let mut normalized = NormalizedCode::default();
        let mut constants = Vec::new();
        let mut chosen = Vec::new();
        let mut probed_in_block = Mask::NONE;
        let mut has_reservation = false;
        let mut inlined_calls = routine.inlined_calls.iter().peekable();
        code.for_each_instruction(&routine.span, |address, marks, instruction, decoder| {
            // A jump table can lead to any instruction.
            if marks & (TARGET | ADDRESS_TAKEN) != 0 || routine.has_indirect_jump {
                probed_in_block = Mask::NONE;
            }
            let masked = self.masked;
            let wanted = |features: Mask, work| features & (proof.wanted_of(work) | masked);
            let mut features =
                wanted(instruction.features, instruction.work) | (decoder.other_needs() & masked);
            let inlined = inlined_calls.next_if(|call| call.address == address);
            if let Some(call) = inlined {
                for work in [Work::Computing, Work::Moving, Work::General] {
                    features |= wanted(call.counts.features(work), work);
                }
                normalized.bytes.extend(call.name.as_bytes());
            }
            if exits.contains(&address) {
                features |= TO_SHARED_CODE;
            }
            let is_wanted = Some(address) == entry || !features.is_subset(probed_in_block);
            let can_break = marks & DATA == 0 && instruction.flow != Flow::Trap;
            let distance = address - base;
            // A mask may need a breakpoint of its own there.
            let own_bytes = &bytes[distance as usize..][..instruction.length.into()];
            let is_cpuid = asks_for_features(&image.arch, own_bytes);
            // A breakpoint there would make the exclusive store fail, and so change the path.
            let is_in_exclusive_pair = has_reservation;
            has_reservation = decoder.reservation().unwrap_or(has_reservation)
                && matches!(instruction.flow, Flow::Next | Flow::Branch(_));
            if let Some((splitter, entrances)) = &mut splitter {
                let is_vector = |features: Mask, work| match work {
                    Work::Computing => !features.is_empty(),
                    Work::Moving => features.intersects(proof.wanted_of(work)),
                    Work::General | Work::Padding => false,
                };
                // Anything narrower may be a pointer, which a relink changes.
                if let Some(Reference::Data(data)) = &instruction.reference
                    && (instruction.work == Work::Computing || data.end - data.start >= 16)
                {
                    constants.extend(
                        image.bytes_from(data.start).iter().take((data.end - data.start) as usize),
                    );
                }
                let is_target = marks & (TARGET | ADDRESS_TAKEN) != 0;
                splitter.add(Step {
                    bytes: distance..distance + u64::from(instruction.length),
                    flow: match instruction.flow {
                        Flow::Branch(to) => Flow::Branch(to.wrapping_sub(base)),
                        Flow::Jump(to) => Flow::Jump(to.wrapping_sub(base)),
                        _ if inlined.is_some() => Flow::Next,
                        flow => flow,
                    },
                    is_target,
                    is_entrance: distance == 0
                        || (is_target && entrances.binary_search(&address).is_ok()),
                    is_watchable: can_break
                        && !is_cpuid
                        && !is_in_exclusive_pair
                        && instruction.work != Work::Padding,
                    is_vector: is_vector(instruction.features, instruction.work)
                        || decoder.is_masked()
                        || inlined.is_some_and(|call| {
                            let is_of = |work| is_vector(call.counts.features(work), work);
                            is_of(Work::Computing) || is_of(Work::Moving)
                        }),
                    position: normalized.bytes.len(),
                });
            }
            if is_wanted && can_break && !is_cpuid {
                let intrinsic = inlined.and_then(|call| call.name.rsplit("::").next());
                let name = || intrinsic.map_or_else(|| decoder.mnemonic(), str::to_owned);
                let mnemonic = features.intersects(masked).then(|| self.intern(name()));
                chosen.push((address, instruction.length, features, mnemonic));
                probed_in_block |= features;
            }
            if instruction.flow != Flow::Next {
                probed_in_block = Mask::NONE;
            }
            if instruction.work != Work::Padding {
                decoder.append_normalized(&mut normalized);
            }
        });
        let first_probe = self.probes.len();
        self.probes.extend(chosen.into_iter().filter_map(
            |(address, length, features, mnemonic)| {
                let original = original_bytes(code.bytes_from(address));
                let offset = code.file_offset(address)?;
                Some(Probe { offset, original, length, features, mnemonic })
            },
        ));
        let start = code.file_offset(routine.span.start).unwrap_or_default();
        let code_hash = xxh3_64(&normalized.bytes);
        // Namesakes in two binaries may differ only in a shuffle table, and must not share hits.
        let with_constants = xxh3_64_with_seed(&constants, code_hash);
        let blocks = splitter.map(|(splitter, _)| splitter.finish(bytes, with_constants));
        self.routines.push(ProbedRoutine {
            offsets: start..start + (routine.span.end - routine.span.start),
            probes: first_probe..self.probes.len(),
            features: routine.counts.all_features(),
            unwatched: routine.counts.all_features() - proof.uses(),
            blocks: blocks.unwrap_or_default(),
        });
        PlannedRoutine { index: self.routines.len() - 1, code_hash }
    }

    fn intern(&mut self, mnemonic: String) -> u16 {
        let index =
            self.mnemonics.iter().position(|known| *known == mnemonic).unwrap_or_else(|| {
                self.mnemonics.push(mnemonic);
                self.mnemonics.len() - 1
            });
        index as u16
    }

    /// Removes the blocks and probes of the routines that are not to be kept, except the probes on
    /// masked features. The routines' indices stay valid.
    pub(super) fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let all = std::mem::take(&mut self.probes);
        for (index, routine) in self.routines.iter_mut().enumerate() {
            let first = self.probes.len();
            let is_kept = keep(index);
            let probes = all[routine.probes.clone()].iter();
            self.probes.extend(probes.filter(|probe| is_kept || probe.mnemonic.is_some()));
            routine.probes = first..self.probes.len();
            if !is_kept {
                routine.blocks = RoutineBlocks::default();
            }
        }
    }

    /// Returns the sites in a part of the file, for code that has just been loaded. `progress` is
    /// called with the index of a routine.
    pub fn breakpoints<'a>(
        &'a self,
        offsets: Range<u64>,
        progress: impl Fn(usize) -> Progress<'a>,
    ) -> impl Iterator<Item = Site> {
        let sites = self.routines.iter().enumerate().flat_map(move |(index, routine)| {
            let progress = progress(index);
            let is_waiting = routine.blocks.is_lazy && matches!(progress, Progress::NotEntered);
            self.sites(routine, progress, is_waiting)
        });
        sites.filter(move |site| offsets.contains(&site.offset))
    }

    /// Like [`Self::breakpoints`], for one routine that control has reached, if only in an earlier
    /// test. A thread may be anywhere in it.
    pub fn routine_breakpoints<'a>(
        &'a self,
        routine: usize,
        offsets: Range<u64>,
        progress: Progress<'a>,
    ) -> impl Iterator<Item = Site> {
        let sites = self.sites(&self.routines[routine], progress, false);
        sites.filter(move |site| offsets.contains(&site.offset))
    }

    fn sites<'a>(
        &'a self,
        routine: &'a ProbedRoutine,
        progress: Progress<'a>,
        only_entrances: bool,
    ) -> impl Iterator<Item = Site> {
        let probes = self.probes[routine.probes.clone()].iter().map(move |probe| Site {
            offset: probe.offset,
            original: probe.original,
            is_armed: progress.wants_probe(probe),
        });
        let blocks = routine.blocks.list.iter().enumerate();
        let blocks = blocks.filter(move |(_, block)| block.is_entrance || !only_entrances);
        let blocks = blocks.map(move |(index, block)| Site {
            offset: block.range(routine.offsets.start).start,
            original: block.original,
            is_armed: progress.wants_block(index),
        });
        let merged = probes.merge_join_by(blocks, |probe, block| probe.offset.cmp(&block.offset));
        merged.map(|sites: EitherOrBoth<Site>| {
            sites
                .reduce(|probe, block| Site { is_armed: probe.is_armed || block.is_armed, ..probe })
        })
    }

    /// Returns the routine and the index of each block that starts in a part of the file.
    pub fn blocks_within(&self, offsets: Range<u64>) -> impl Iterator<Item = (usize, usize)> {
        let Range { start, end } = offsets;
        let first = self.routines.partition_point(|routine| routine.offsets.end <= start);
        let routines = self.routines.iter().enumerate().skip(first);
        routines.take_while(move |(_, it)| it.offsets.start < end).flat_map(move |(index, it)| {
            let count_before = |offset| {
                it.blocks.list.partition_point(|block| block.range(it.offsets.start).start < offset)
            };
            (count_before(start)..count_before(end)).map(move |block| (index, block))
        })
    }

    pub fn routine_of(&self, probe: usize) -> usize {
        self.routines.partition_point(|routine| routine.probes.end <= probe)
    }

    pub fn routine_at(&self, offset: u64) -> Option<usize> {
        self.routines.iter().position(|routine| routine.offsets.contains(&offset))
    }

    pub fn probe_at(&self, offset: u64) -> Option<usize> {
        self.within(offset..offset + 1).next()
    }

    /// Returns the indices of the probes in a part of the file.
    pub fn within(&self, offsets: Range<u64>) -> Range<usize> {
        let count_before = |offset| self.probes.partition_point(|probe| probe.offset < offset);
        count_before(offsets.start)..count_before(offsets.end)
    }
}
