//! The vector lengths of SVE and SME, which Linux keeps for each thread.

use std::{iter, thread};

use anyhow::{Result, ensure};
use isacov_core::isa::{OfferedLengths, Scalable, VectorLengths};

/// The part of a call's argument and result that holds a number of bytes.
const LENGTH: u64 = 0xffff;
const MAX_BITS: u32 = 2048;
const STEP_BITS: u32 = 128;
/// Flags that keep a length over each exec, and that defer it until the next one.
const INHERIT: u64 = 1 << 17;
const ON_EXEC: u64 = 1 << 18;

/// Returns `PR_SVE_SET_VL` or `PR_SME_SET_VL`. The next option gets the length.
fn set_option(kind: Scalable) -> i32 {
    match kind {
        Scalable::Sve => 50,
        Scalable::Sme => 63,
    }
}

/// Returns the lengths of this thread.
pub fn current() -> VectorLengths {
    let length = |kind| Some((kind, prctl(set_option(kind) + 1, 0)?));
    Scalable::ALL.into_iter().filter_map(length).collect()
}

pub fn offered() -> OfferedLengths {
    let all = |kind| {
        let shorter =
            |bits: &u32| request(kind, bits.checked_sub(STEP_BITS)?).filter(|next| next < bits);
        let mut all: Vec<_> = iter::successors(request(kind, MAX_BITS), shorter).collect();
        all.reverse();
        (kind, all)
    };
    // The requests end with the thread.
    let ask = move || OfferedLengths(current().into_keys().map(all).collect());
    thread::spawn(ask).join().unwrap_or_default()
}

/// Gives these lengths to the programs that this thread starts, and to their descendants.
pub fn set_for_children(lengths: &VectorLengths) -> Result<()> {
    for (&kind, &bits) in lengths {
        ensure!(request(kind, bits) == Some(bits), "Linux refused vectors of {bits} bits");
    }
    Ok(())
}

/// Returns the length that a program asks for with a call of `prctl`, if that is what the call does.
pub fn requested_by(option: u64, argument: u64) -> Option<(Scalable, u32)> {
    let kind = Scalable::ALL.into_iter().find(|kind| set_option(*kind) == option as i32)?;
    Some((kind, bits(argument)))
}

/// Returns the length that Linux has chosen: the longest up to `bits`, or else its shortest.
fn request(kind: Scalable, bits: u32) -> Option<u32> {
    prctl(set_option(kind), u64::from(bits / 8) | INHERIT | ON_EXEC)
}

fn bits(word: u64) -> u32 {
    (word & LENGTH) as u32 * 8
}

#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
#[expect(unsafe_code, reason = "these options have no safe wrapper")]
fn prctl(option: i32, argument: u64) -> Option<u32> {
    // SAFETY: the call reads no memory, and changes no length of this program.
    let result = unsafe { nix::libc::prctl(option, argument, 0_u64, 0_u64, 0_u64) };
    u64::try_from(result).ok().map(bits)
}

#[cfg(not(all(target_os = "linux", target_arch = "aarch64")))]
fn prctl(_: i32, _: u64) -> Option<u32> {
    None
}
