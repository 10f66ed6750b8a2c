//! Finds the instructions that return from a function.

use std::collections::HashSet;

use isacov_core::isa::Arch;

use super::decode::{Flow, Instruction, decoder_of_bytes};

/// Returns the offsets of the instructions that return from the function at the start of `bytes`, or
/// `None` if it may end in another way.
pub fn returns(arch: &Arch, bytes: &[u8]) -> Option<Vec<usize>> {
    let mut decoder = decoder_of_bytes(arch, 0, bytes);
    let (mut pending, mut seen, mut found) = (vec![0], HashSet::new(), Vec::new());
    while let Some(offset) = pending.pop() {
        if !seen.insert(offset) {
            continue;
        }
        let Instruction { length, flow, .. } = decoder.decode(offset)?;
        match flow {
            Flow::Return => found.push(offset),
            Flow::IndirectJump => return None,
            Flow::Branch(target) | Flow::Jump(target) => {
                pending.push(usize::try_from(target).ok().filter(|it| *it < bytes.len())?);
            }
            Flow::Next | Flow::Call(_) | Flow::Trap => {}
        }
        // A function may end with a call that does not return.
        let next = offset + usize::from(length);
        pending.extend((flow.can_fall_through() && next < bytes.len()).then_some(next));
    }
    (!found.is_empty()).then_some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_that_jumps_away_has_no_known_returns() {
        let returns = |code: &str| returns(&Arch::X86_64, &hex::decode(code).unwrap());
        assert_eq!(returns("7501c3e800000000"), Some(vec![2]));
        assert_eq!([returns("7540c3"), returns("7501c3ffe0")], [None, None]);
    }
}
