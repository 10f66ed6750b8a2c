//! Routines: pieces of code with one start each, their instructions, and the edges between them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use isacov_core::isa::Mask;
use itertools::Itertools;

use super::code::{Code, ENTRY, IN_SIZED_FUNCTION};
use super::decode::{Flow, Instruction, Reference, Work};
use super::image::{Image, Symbol};

pub struct Routine<'a> {
    /// It reaches to the next routine.
    pub span: Range<u64>,
    /// The end of the last instruction that is not padding.
    pub end: u64,
    /// A function starts here. Otherwise it is a fragment, which only jumps reach.
    pub is_entry: bool,
    /// Data holds the routine's address, so anything may call the routine.
    pub is_in_data: bool,
    /// The linker wrote the routine, only to lead to a function.
    pub is_in_plt: bool,
    /// No compiler wrote the routine, since it has neither a size nor an unwind entry.
    pub is_assembly: bool,
    pub symbol: Option<&'a Symbol>,
    pub counts: InstructionCounts,
    /// All the features without which some instruction would not run as it should.
    pub needs: Mask,
    /// The routine leads to exactly one other routine, without a branch or a call.
    pub is_stub: bool,
    pub has_branch: bool,
    pub has_indirect_jump: bool,
    pub has_indirect_call: bool,
    pub calls: Vec<Edge>,
    /// The calls that count as the routine's own instructions, sorted by address.
    pub inlined_calls: Vec<InlinedCall>,
    /// The routines that this one jumps or falls into.
    pub jumps: Vec<Edge>,
    /// The routines whose addresses this one takes.
    pub taken_addresses: Vec<usize>,
}

/// A way out of a routine.
#[derive(Clone, Copy)]
pub struct Edge {
    /// The address of the instruction that leaves, or of the load from a jump table.
    pub from: u64,
    pub to: usize,
    /// The address in that routine to which it leads.
    pub target: u64,
}

/// A call of an intrinsic or another wrapper, which an optimised build would have inlined.
pub struct InlinedCall {
    pub address: u64,
    pub counts: InstructionCounts,
    pub name: Rc<str>,
}

impl Routine<'_> {
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.calls.iter().chain(&self.jumps)
    }

    /// Returns the routines that this one calls, jumps to or falls into.
    pub fn successors(&self) -> impl Iterator<Item = usize> {
        self.edges().map(|edge| edge.to)
    }

    /// Like [`Self::successors`], and with the routines whose addresses this one takes.
    pub fn references(&self) -> impl Iterator<Item = usize> {
        self.successors().chain(self.taken_addresses.iter().copied())
    }
}

/// The number of instructions that need features, by those features and by kind of work.
#[derive(Clone, Default)]
pub struct InstructionCounts(Vec<Group>);

#[derive(Clone, Copy)]
struct Group {
    features: Mask,
    work: Work,
    count: u64,
}

impl InstructionCounts {
    fn add(&mut self, new: Group) {
        match self
            .0
            .iter_mut()
            .find(|group| group.features == new.features && group.work == new.work)
        {
            Some(group) => group.count = group.count.saturating_add(new.count),
            None => self.0.push(new),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for group in &other.0 {
            self.add(*group);
        }
    }

    pub fn all_features(&self) -> Mask {
        self.0.iter().fold(Mask::NONE, |all, group| all | group.features)
    }

    pub fn features(&self, work: Work) -> Mask {
        self.groups(work).fold(Mask::NONE, |all, group| all | group.features)
    }

    /// Counts the instructions of this kind that need any of `features`.
    pub fn count(&self, work: Work, features: Mask) -> u64 {
        self.groups(work)
            .filter(|group| group.features.intersects(features))
            .map(|group| group.count)
            .sum()
    }

    pub fn by_features(&self) -> BTreeMap<Mask, u64> {
        let mut counts = BTreeMap::new();
        for group in &self.0 {
            *counts.entry(group.features).or_default() += group.count;
        }
        counts
    }

    fn groups(&self, work: Work) -> impl Iterator<Item = &Group> {
        self.0.iter().filter(move |group| group.work == work)
    }
}

/// Returns all routines, sorted by address. `table_jumps` are the jumps that no instruction names.
pub fn routines<'a>(
    image: &'a Image,
    code: &mut Code,
    table_jumps: &[(u64, u64)],
) -> Vec<Routine<'a>> {
    let spans = code.spans();
    let builder = Builder {
        plt_targets: plt_targets(image, code),
        pointers: image.pointers.iter().copied().collect(),
        image,
        spans,
    };
    let mut routines: Vec<_> =
        builder.spans.iter().map(|span| builder.routine(code, span)).collect();
    for &(from, to) in table_jumps {
        if let Some((user, edge)) = builder.routine_at(from).zip(builder.edge(from, to)) {
            routines[user].jumps.push(edge);
            routines[user].is_stub = false;
        }
    }
    routines
}

struct Builder<'a, 'b> {
    image: &'a Image<'b>,
    spans: Vec<Range<u64>>,
    pointers: HashSet<u64>,
    plt_targets: HashMap<u64, u64>,
}

impl<'a> Builder<'a, '_> {
    fn routine_at(&self, address: u64) -> Option<usize> {
        let index = self.spans.partition_point(|span| span.start <= address).checked_sub(1)?;
        self.spans[index].contains(&address).then_some(index)
    }

    fn edge(&self, from: u64, target: u64) -> Option<Edge> {
        Some(Edge { from, to: self.routine_at(target)?, target })
    }

    /// Sees through the linker's tables, by which a library calls its own exported functions.
    fn direct_flow(&self, address: u64, instruction: &Instruction) -> Flow {
        let through_plt = |to| self.plt_targets.get(&to).copied().unwrap_or(to);
        match instruction.flow {
            Flow::Call(Some(to)) => Flow::Call(Some(through_plt(to))),
            Flow::Jump(to) if !self.plt_targets.is_empty() => Flow::Jump(through_plt(to)),
            Flow::Call(None) => Flow::Call(got_target(self.image, instruction)),
            Flow::IndirectJump if !is_in_plt(self.image, address) => {
                got_target(self.image, instruction).map_or(Flow::IndirectJump, Flow::Jump)
            }
            flow => flow,
        }
    }

    fn routine(&self, code: &mut Code, span: &Range<u64>) -> Routine<'a> {
        let is_entry = code.has_mark(span.start, ENTRY);
        let is_sized = code.has_mark(span.start, IN_SIZED_FUNCTION);
        let symbol = self.image.symbol_at(span.start).filter(|_| is_entry);
        let mut routine = Routine {
            span: span.clone(),
            end: span.start,
            is_entry,
            is_in_data: self.pointers.contains(&span.start),
            is_in_plt: is_in_plt(self.image, span.start),
            is_assembly: self.image.has_full_unwind_table
                && !is_sized
                && symbol.is_none_or(|symbol| symbol.size == 0),
            symbol,
            counts: InstructionCounts::default(),
            needs: Mask::NONE,
            is_stub: true,
            has_branch: false,
            has_indirect_jump: false,
            has_indirect_call: false,
            calls: Vec::new(),
            inlined_calls: Vec::new(),
            jumps: Vec::new(),
            taken_addresses: Vec::new(),
        };
        let (mut last_address, mut end) = (span.start, span.start);
        let mut last_flow = Flow::Trap;
        code.for_each_instruction(span, |address, _, instruction, decoder| {
            routine.needs |= instruction.features | decoder.other_needs();
            let flow = self.direct_flow(address, instruction);
            (last_address, end) = (address, address + u64::from(instruction.length));
            if instruction.work != Work::Padding {
                routine.end = end;
            }
            if instruction.work != Work::Padding || flow != Flow::Next {
                last_flow = flow;
            }
            self.add_instruction(&mut routine, address, instruction, flow);
        });
        let falls_through = match last_flow {
            // A call just before another function is one that never returns.
            Flow::Call(_) => !is_sized && !code.has_mark(end, ENTRY),
            flow => flow.can_fall_through(),
        };
        if falls_through && end == span.end {
            routine.jumps.extend(self.edge(last_address, end));
        }
        routine.is_stub &= routine.jumps.len() == 1;
        routine
    }

    fn add_instruction(
        &self,
        routine: &mut Routine,
        address: u64,
        instruction: &Instruction,
        flow: Flow,
    ) {
        if !instruction.features.is_empty() {
            let Instruction { features, work, .. } = *instruction;
            routine.counts.add(Group { features, work, count: 1 });
        }
        if let Some(Reference::Address(taken)) = instruction.reference {
            let taken = self.routine_at(taken).filter(|index| self.spans[*index].start == taken);
            routine.taken_addresses.extend(taken);
        }
        match flow {
            Flow::Call(Some(to)) => {
                routine.calls.extend(self.edge(address, to));
            }
            Flow::Branch(to) | Flow::Jump(to) if !routine.span.contains(&to) => {
                routine.jumps.extend(self.edge(address, to));
            }
            Flow::Call(None) => routine.has_indirect_call = true,
            Flow::IndirectJump => routine.has_indirect_jump = true,
            _ => {}
        }
        routine.has_branch |= matches!(flow, Flow::Branch(_));
        routine.is_stub &= matches!(flow, Flow::Next | Flow::Jump(_) | Flow::Trap);
    }
}

fn is_in_plt(image: &Image, address: u64) -> bool {
    image.plt.iter().any(|section| section.contains(&address))
}

/// Returns the function in the slot of the global offset table that an instruction refers to.
fn got_target(image: &Image, instruction: &Instruction) -> Option<u64> {
    match instruction.reference {
        Some(Reference::Data(Range { start: slot, .. }) | Reference::Address(slot)) => {
            image.got.get(&slot).copied()
        }
        _ => None,
    }
}

/// Returns the function that each entry of the procedure linkage table leads to, if it is in this file.
fn plt_targets(image: &Image, code: &mut Code) -> HashMap<u64, u64> {
    let mut targets = HashMap::new();
    for section in &image.plt {
        let instructions = code.sweep(section.clone()).filter(|(_, it)| it.work != Work::Padding);
        for entry in instructions.collect_vec().split_inclusive(|(_, it)| it.flow != Flow::Next) {
            let target = match entry {
                [(_, Instruction { flow: Flow::Jump(to), .. })] => Some(*to),
                _ => entry.iter().find_map(|(_, instruction)| got_target(image, instruction)),
            };
            targets.extend(target.map(|target| (entry[0].0, target)));
        }
    }
    targets
}
