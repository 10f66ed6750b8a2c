//! AArch64: the vector lengths, and the capabilities that a new process finds on its stack.

use isacov_core::isa::{FeatureSet, Scalable};
use isacov_core::model::PartialMachine;

use crate::host::arm::capabilities;

const CODE: [u32; 19] = [
    0xd280_14e8, // mov x8, #167           prctl
    0xd280_0660, // mov x0, #51            PR_SVE_GET_VL
    0xd400_0001, // svc #0
    0xaa00_03f3, // mov x19, x0
    0xd280_0800, // mov x0, #64            PR_SME_GET_VL
    0xd400_0001, // svc #0
    0x9100_23e1, // add x1, sp, #8
    0xf840_8422, // ldr x2, [x1], #8       past the arguments
    0xb5ff_ffe2, // cbnz x2, .-4
    0xf840_8422, // ldr x2, [x1], #8       past the environment
    0xb5ff_ffe2, // cbnz x2, .-4
    0xa9bf_0033, // stp x19, x0, [x1, #-16]!
    0xd280_0020, // mov x0, #1
    0xd280_2c02, // mov x2, #352
    0xd280_0808, // mov x8, #64            write
    0xd400_0001, // svc #0
    0xd280_0000, // mov x0, #0
    0xd280_0ba8, // mov x8, #93            exit
    0xd400_0001, // svc #0
];

pub fn program() -> Vec<u8> {
    CODE.map(u32::to_le_bytes).concat()
}

pub fn read(words: &[u64]) -> Option<PartialMachine> {
    let ([sve, sme], auxiliary) = words.split_first_chunk()?;
    let entries = auxiliary.as_chunks().0.iter().take_while(|[key, _]| *key != 0);
    let features: FeatureSet =
        entries.flat_map(|[key, value]| capabilities::features(*key, *value)).collect();
    // Without the extension, the call fails.
    let lengths = Scalable::ALL.map(Scalable::fact).into_iter().zip([sve, sme]);
    let lengths = lengths.filter(|(_, bytes)| bytes.cast_signed() > 0);
    (!features.is_empty()).then(|| PartialMachine {
        features: Some(features),
        facts: lengths.map(|(name, bytes)| (name, ((bytes & 0xffff) * 8).to_string())).collect(),
        ..PartialMachine::default()
    })
}
