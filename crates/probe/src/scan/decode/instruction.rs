//! What the scanner needs to know about an instruction of any arch.

use std::ops::Range;

use isacov_core::isa::Mask;

pub trait Decoder {
    /// Returns `None` if the bytes at this offset of the section are not a known instruction.
    fn decode(&mut self, offset: usize) -> Option<Instruction>;

    /// Returns the features without which the last decoded instruction faults or misbehaves, beyond
    /// those in [`Instruction::features`], which are about a kernel's work.
    fn other_needs(&self) -> Mask {
        Mask::NONE
    }

    /// Whether a mask selects the lanes of the last decoded instruction, as in the store of a tail.
    fn is_masked(&self) -> bool {
        false
    }

    /// Whether the last decoded instruction only zeroes a register, or stores such a zero to the stack
    /// frame. To know the registers, it must be asked about each instruction of a function in turn.
    fn only_clears(&mut self) -> bool {
        false
    }

    /// Returns `true` if the last decoded instruction is an exclusive load, and `false` if it ends the
    /// reservation that such a load makes.
    fn reservation(&self) -> Option<bool> {
        None
    }

    /// Returns the mnemonic of the last decoded instruction, in lower case.
    fn mnemonic(&self) -> String;

    /// Returns the last decoded instruction in assembly syntax. `address` is where it lies.
    fn text(&self, address: u64) -> String;

    /// Appends the last decoded instruction, without the parts that depend on link addresses.
    fn append_normalized(&self, normalized: &mut NormalizedCode);
}

/// A routine's code without the parts that depend on link addresses.
#[derive(Default)]
pub struct NormalizedCode {
    pub bytes: Vec<u8>,
    /// The registers that hold the upper half of an address, whose lower half is yet to come.
    pub(super) holds_address: [bool; 32],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub length: u8,
    pub flow: Flow,
    pub features: Mask,
    pub work: Work,
    pub reference: Option<Reference>,
    /// Real programs do not contain this instruction, so its bytes are probably data.
    pub is_implausible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// A call to a known address, or through a pointer.
    Call(Option<u64>),
    Branch(u64),
    Jump(u64),
    IndirectJump,
    Return,
    Trap,
}

impl Flow {
    pub fn can_fall_through(self) -> bool {
        matches!(self, Self::Next | Self::Call(_) | Self::Branch(_))
    }
}

/// The kind of work that an instruction does, from the strongest sign of a kernel to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Computes on whole vectors, or exists for one algorithm, as `crc32` does.
    Computing,
    /// Moves, fills or zeroes vectors, or works on a single lane.
    Moving,
    /// Works on general registers.
    General,
    Padding,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    /// The instruction reads or writes these bytes, so they are data.
    Data(Range<u64>),
    /// The instruction takes this address, of data or of a function.
    Address(u64),
    /// The instruction loads an integer from an array, which may be a jump table.
    Element(ElementLoad),
}

/// A load from `base + index * size + displacement`, where a register holds the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementLoad {
    pub displacement: i64,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    I16,
    U16,
    I32,
}
