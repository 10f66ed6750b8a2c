//! Decodes code that comes with no tables, such as a JIT's, and picks the instructions to watch in it.

use std::sync::LazyLock;

use isacov_core::isa::{Arch, Mask};
use xxhash_rust::xxh3::Xxh3;

use super::code::{OriginalBytes, original_bytes};
use super::decode::{Decoder, Flow, Instruction, Reference, Work, decoder_of_bytes};

/// A larger method is not decoded, which bounds the memory that a dump can take.
const MAX_METHOD_BYTES: usize = 4 << 20;
const POINTER_BYTES: usize = 8;

static AVX: LazyLock<Mask> = LazyLock::new(|| Mask::named(&Arch::X86_64, "avx"));
static BMI1: LazyLock<Mask> = LazyLock::new(|| Mask::named(&Arch::X86_64, "bmi1"));

/// How the instructions of a method are found.
#[derive(Clone, Copy, PartialEq)]
pub enum Discovery {
    /// All of its bytes are instructions.
    Sweep,
    /// It may hold data, so only what control flow leads to from its start is decoded.
    Descent,
}

#[derive(Default)]
pub struct GeneratedCode {
    pub features: Mask,
    /// For each feature and basic block, its first instruction and the first that proves it, sorted.
    pub probes: Vec<GeneratedProbe>,
    /// Whether all instructions were found and decoded.
    pub is_whole: bool,
    /// A hash of the instructions that need a feature. Those hold no absolute address.
    pub fingerprint: u64,
}

pub struct GeneratedProbe {
    pub offset: usize,
    pub length: u8,
    pub original: OriginalBytes,
    /// The instruction's features, or for a leak, the masked ones.
    pub features: Mask,
    /// The part of `features` that a hit proves. As in a file, a move proves no feature that the
    /// method also computes with.
    pub proves: Mask,
    /// The instruction's mnemonic, if it needs a masked feature.
    pub leak: Option<String>,
}

impl GeneratedCode {
    /// Decodes one method. `masked` holds the features that CPUID denies.
    pub fn decode(arch: &Arch, address: u64, bytes: &[u8], how: Discovery, masked: Mask) -> Self {
        if bytes.len() > MAX_METHOD_BYTES {
            return Self::default();
        }
        let mut walk = Walk {
            decoder: decoder_of_bytes(arch, address, bytes),
            address,
            bytes,
            marks: vec![0; bytes.len()],
            steps: Vec::new(),
            pending: vec![0],
            indirect_jumps: 0,
            is_whole: true,
        };
        match how {
            Discovery::Sweep => walk.sweep(),
            Discovery::Descent => walk.descend(),
        }
        walk.into_code(masked)
    }
}

/// The marks of a byte: it belongs to an instruction, starts one, or starts a basic block.
const CODE: u8 = 1;
const START: u8 = 2;
const LEADER: u8 = 4;

/// An instruction that needs a feature.
struct Step {
    offset: usize,
    length: u8,
    features: Mask,
    /// The features without which it faults or misbehaves.
    needs: Mask,
    is_move: bool,
}

struct Walk<'a> {
    decoder: Box<dyn Decoder + 'a>,
    address: u64,
    bytes: &'a [u8],
    marks: Vec<u8>,
    steps: Vec<Step>,
    /// The offsets that control flow leads to.
    pending: Vec<usize>,
    indirect_jumps: usize,
    is_whole: bool,
}

impl Walk<'_> {
    fn sweep(&mut self) {
        let mut offset = 0;
        while offset < self.bytes.len() {
            match self.accept(offset) {
                Some(next) => offset = next,
                None => return self.is_whole = false,
            }
        }
    }

    fn descend(&mut self) {
        // A debugger's breakpoint on the entry may have got into a dump.
        self.is_whole = self.decoder.decode(0).is_some_and(|first| first.flow != Flow::Trap);
        self.follow_pending();
        if self.indirect_jumps > 0 {
            let tables = self.jump_tables();
            self.pending.extend(tables.iter().flatten());
            self.follow_pending();
            self.is_whole &= tables.len() >= self.indirect_jumps;
        }
    }

    fn follow_pending(&mut self) {
        while let Some(mut offset) = self.pending.pop() {
            // The bytes after a call that does not return may be data, so each stretch is checked
            // before any of it counts.
            while self.marks.get(offset).is_some_and(|marks| marks & START == 0) {
                let Some((end, flow)) = self.end_of_stretch(offset) else {
                    self.is_whole = false;
                    break;
                };
                while offset < end {
                    offset = self.accept(offset).unwrap_or(end);
                }
                if !flow.can_fall_through() {
                    break;
                }
            }
        }
    }

    /// Decodes up to the next change of control flow or known instruction. Returns `None` for data.
    fn end_of_stretch(&mut self, mut offset: usize) -> Option<(usize, Flow)> {
        loop {
            let instruction = self.decoder.decode(offset).filter(|it| !it.is_implausible)?;
            let end = offset + usize::from(instruction.length);
            if self.marks[offset..end].iter().any(|marks| marks & CODE != 0) {
                return None;
            }
            if instruction.flow != Flow::Next || self.marks.get(end)? & START != 0 {
                return Some((end, instruction.flow));
            }
            offset = end;
        }
    }

    /// Returns the targets of each run of pointers into the method that lies outside its instructions.
    fn jump_tables(&self) -> Vec<Vec<usize>> {
        let target_at = |offset: usize| {
            let pointer = self.bytes.get(offset..)?.first_chunk()?;
            let is_data = self.marks[offset..][..POINTER_BYTES].iter().all(|it| it & CODE == 0);
            self.offset_of(u64::from_le_bytes(*pointer)).filter(|_| is_data)
        };
        let (mut tables, mut offset) = (Vec::new(), 0);
        while offset < self.bytes.len() {
            let table: Vec<_> = (offset..).step_by(POINTER_BYTES).map_while(target_at).collect();
            if table.len() > 1 {
                offset += table.len() * POINTER_BYTES;
                tables.push(table);
            } else {
                offset += 1;
            }
        }
        tables
    }

    fn offset_of(&self, address: u64) -> Option<usize> {
        let offset = usize::try_from(address.checked_sub(self.address)?).ok()?;
        (offset < self.bytes.len()).then_some(offset)
    }

    /// Records the instruction at `offset`, and returns the offset of the next.
    fn accept(&mut self, offset: usize) -> Option<usize> {
        let Instruction { length, flow, features, work, reference, .. } =
            self.decoder.decode(offset)?;
        let next = offset + usize::from(length);
        self.marks[offset..next].iter_mut().for_each(|marks| *marks |= CODE);
        self.marks[offset] |= START;
        if flow != Flow::Next
            && let Some(marks) = self.marks.get_mut(next)
        {
            *marks |= LEADER;
        }
        match (flow, reference) {
            (Flow::Call(Some(target)) | Flow::Branch(target) | Flow::Jump(target), _) => {
                if let Some(target) = self.offset_of(target) {
                    self.marks[target] |= LEADER;
                    self.pending.push(target);
                }
            }
            // This is a tail call through a cell.
            (Flow::IndirectJump, Some(Reference::Data(_))) => {}
            (Flow::IndirectJump, _) => self.indirect_jumps += 1,
            // A handler returns the address at which the method goes on.
            (_, Some(Reference::Address(target))) => {
                if let Some(target) = self.offset_of(target) {
                    self.marks[target] |= LEADER;
                }
            }
            _ => {}
        }

        let others = self.decoder.other_needs();
        // A JIT knows its CPU, so its `tzcnt` is no `bsf` in disguise. `vzeroupper` does no work.
        let is_tzcnt = self.bytes[offset] == 0xf3 && self.decoder.mnemonic() == "tzcnt";
        let counted = if self.decoder.only_clears() {
            Mask::NONE
        } else if is_tzcnt {
            *BMI1
        } else {
            features | (others - *AVX)
        };
        let needs = features | others;
        if !(counted | needs).is_empty() {
            let is_move = work == Work::Moving;
            self.steps.push(Step { offset, length, features: counted, needs, is_move });
        }
        Some(next)
    }

    fn into_code(mut self, masked: Mask) -> GeneratedCode {
        self.steps.sort_unstable_by_key(|step| step.offset);
        let mut code = GeneratedCode { is_whole: self.is_whole, ..GeneratedCode::default() };
        let mut hash = Xxh3::new();
        let computing = self.steps.iter().filter(|step| !step.is_move);
        let computed = computing.fold(Mask::NONE, |all, step| all | step.features);
        let (mut probed_in_block, mut proved_in_block, mut previous) = (Mask::NONE, Mask::NONE, 0);
        for &Step { offset, length, features, needs, is_move } in &self.steps {
            // A jump table can lead to any instruction.
            if self.indirect_jumps > 0
                || self.marks[previous..=offset].iter().any(|it| it & LEADER != 0)
            {
                (probed_in_block, proved_in_block) = (Mask::NONE, Mask::NONE);
            }
            previous = offset + 1;
            let bytes = &self.bytes[offset..][..length.into()];
            hash.update(bytes);
            code.features |= features;
            let is_leak = needs.intersects(masked);
            let features = if is_leak { needs & masked } else { features - masked };
            let proves = if is_move && !is_leak { features - computed } else { features };
            if features.is_subset(probed_in_block) && proves.is_subset(proved_in_block) {
                continue;
            }
            self.decoder.decode(offset);
            let mnemonic = self.decoder.mnemonic();
            // An unwinder decodes epilogs. The prolog has a `push` of the same feature.
            if mnemonic.starts_with("pop") && mnemonic != "popcnt" {
                continue;
            }
            probed_in_block |= features;
            proved_in_block |= proves;
            let (original, leak) = (original_bytes(bytes), is_leak.then_some(mnemonic));
            code.probes.push(GeneratedProbe { offset, length, original, features, proves, leak });
        }
        GeneratedCode { fingerprint: hash.digest(), ..code }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    const ADDRESS: u64 = 0x1000;
    const VPADDD: &str = "c5f5fec2";
    const VFMADD: &str = "c4e275b8c2";

    fn describe(code: &str, how: Discovery, masked: &str) -> String {
        let (bytes, arch) = (hex::decode(code.replace(' ', "")).unwrap(), Arch::X86_64);
        let code = GeneratedCode::decode(&arch, ADDRESS, &bytes, how, Mask::named(&arch, masked));
        let probe = |probe: &GeneratedProbe| {
            let leak = probe.leak.as_deref().map_or(String::new(), |it| format!("!{it}"));
            let doubt = if probe.proves == probe.features { "" } else { "~" };
            format!("{doubt}{}@{}{leak}", probe.features.features(&arch), probe.offset)
        };
        code.probes.iter().map(probe).chain((!code.is_whole).then(|| "?".into())).join(" ")
    }

    #[test]
    fn each_feature_of_each_block_gets_one_probe() {
        use Discovery::{Descent, Sweep};
        let table = "0210000000000000 0710000000000000";
        for (code, how, masked, expected) in [
            (format!("{VPADDD} {VPADDD} {VFMADD} c3"), Sweep, "", "avx2@0 fma@8"),
            (format!("{VPADDD} {VPADDD} 75fa {VPADDD} c3"), Sweep, "", "avx2@0 avx2@4 avx2@10"),
            (format!("c3 {VPADDD} c3"), Sweep, "", "avx2@1"),
            (format!("c3 {VPADDD} c3"), Descent, "", ""),
            (format!("{VPADDD} 06 {VFMADD}"), Sweep, "", "avx2@0 ?"),
            (format!("{VPADDD} ffd0 {VFMADD} 0000"), Descent, "", "avx2@0 ?"),
            (format!("ffe0 {VPADDD} c3 {VFMADD} c3 {table}"), Descent, "", "avx2@2 fma@7"),
            (format!("ffe0 {VPADDD} c3"), Descent, "", "?"),
            (format!("cc {VPADDD} c3"), Descent, "", "?"),
            ("d50855 7500 d5085d c3".to_owned(), Sweep, "", "apxf@0"),
            (format!("c5f877 {VFMADD} c3"), Sweep, "avx fma", "avx@0!vzeroupper fma@3!vfmadd231ps"),
            ("c5f877 f30fbcc0 0f38f007 c3".to_owned(), Sweep, "", "bmi1@3 movbe@7"),
        ] {
            assert_eq!(describe(&code, how, masked), expected, "{code}");
        }
    }

    #[test]
    fn clearing_counts_only_as_a_leak_and_a_move_proves_only_what_nothing_computes() {
        // `mov rbp, rsp`, and `vxorps xmm8, xmm8, xmm8`.
        let (frame, zero) = ("488bec", "c4413857c0");
        // `vmovdqu32` of `zmm8` to `[rbp]`, `[rsp]` and `[rdi]`, and from `[rdi]`.
        let [to_rbp, to_rsp, to_rdi, load] =
            ["62717e487f4500", "62717e487f0424", "62717e487f07", "62717e486f07"];
        let add = "62f17d48fec0";
        for (code, masked, expected) in [
            (format!("{frame} {zero} {to_rbp} {to_rsp}"), "", ""),
            (format!("{frame} {zero} {to_rbp} 7506 {add}"), "", "avx512f@17"),
            (format!("{zero} {to_rsp} 75f7 {to_rsp}"), "", ""),
            ("62f17d48efc0 c5fdefc0 c5fc47c0".to_owned(), "", ""),
            ("c5fdefc1".to_owned(), "", "avx2@0"),
            ("62f17d49efc0".to_owned(), "", "avx512f@0"),
            (format!("{zero} {to_rdi}"), "", "avx512f@5"),
            (format!("{zero} {to_rbp}"), "", "avx512f@5"),
            (format!("{zero} {load} 7500 {to_rsp}"), "", "avx512f@5 avx512f@13"),
            (format!("{load} {load} {add} {load}"), "", "~avx512f@0 avx512f@12"),
            (format!("{zero} {to_rsp}"), "avx512f", "avx512f@5!vmovdqu32"),
            (zero.to_owned(), "avx", "avx@0!vxorps"),
        ] {
            assert_eq!(describe(&code, Discovery::Sweep, masked), expected, "{code}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn the_probes_of_any_bytes_lie_apart_and_on_those_bytes(
            bytes in prop::collection::vec(prop_oneof![any::<u8>(), Just(0xc5), Just(0x75), 0..8_u8], 0..96),
            arch in prop::sample::select(Arch::KNOWN.to_vec()),
            how in prop::bool::ANY,
        ) {
            let how = if how { Discovery::Sweep } else { Discovery::Descent };
            let code = GeneratedCode::decode(&arch, ADDRESS, &bytes, how, Mask::NONE);
            for probe in &code.probes {
                prop_assert_eq!(probe.original[0], bytes[probe.offset]);
                prop_assert!(probe.features.is_subset(code.features));
            }
            for (first, second) in code.probes.iter().tuple_windows() {
                prop_assert!(first.offset + usize::from(first.length) <= second.offset);
            }
        }
    }
}
