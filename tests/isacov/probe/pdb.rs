//! Names and lines from the PDBs that Clang and LLD write, against LLVM's own readers.

use std::collections::BTreeSet;
use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use super::Lab;
use crate::support::assert_holds;

const SYSTEM_HEADER: &str = "typedef int Lanes __attribute__((vector_size(32)));
#define INLINE static inline __attribute__((always_inline))
INLINE void multiply(Lanes *a, const Lanes *b) {
    *a *= *b;
}
";

const HEADER: &str = "#include <lanes.h>
INLINE void step(Lanes *a, const Lanes *b) {
    multiply(a, b);
    if ((*a)[1] > 9)
        *a += b[1];
}
";

const SOURCE: &str = r#"#include "step.h"
static TARGET void scale_wide(Lanes *a, int count) {
    for (int i = 1; i < count; i++)
        step(a + i, a);
    a[0] -= a[count];
}
namespace ns {
TARGET void sum(Lanes *a) {
    a[0] += a[1];
}
TARGET void sum(Lanes *a, int count) {
    while (count--)
        step(a, a + count);
}
}
extern "C" TARGET __declspec(dllexport) void square(Lanes *a) {
    multiply(a, a);
}
__declspec(dllexport) void *table[] = {(void *)scale_wide};
"#;

/// LLVM leaves this line out of the PDB if `square` begins with its code.
const FIRST_CALL: u64 = 17;
/// Only DWARF gives this line the load that is hoisted out of `scale_wide`'s loop.
const OPENING_BRACE: u64 = 2;

const NAMES: [&str; 4] = [
    "ns::sum(union __clang::__vector<int, 8> *)",
    "ns::sum(union __clang::__vector<int, 8> *, int)",
    "scale_wide",
    "square",
];

const X86: &str = r#"--target=x86_64-pc-windows-msvc '-DTARGET=__attribute__((target("avx2")))'"#;
const ARM: &str = "--target=aarch64-pc-windows-msvc -DTARGET=";
const LINK: &str = "lld-link /dll /noentry /opt:noref";

impl Lab {
    /// Builds `k.dll` and `k.pdb` in a checkout, as if that lay on a drive of Windows.
    pub(super) fn build_dll(&self, level: &str) {
        self.build_dll_for(X86, level);
    }

    /// Also builds `dwarf`, a DLL of the same code.
    fn build_dll_for(&self, target: &str, level: &str) {
        self.run("mkdir -p .git src usr/include");
        for (path, text) in
            [("usr/include/lanes.h", SYSTEM_HEADER), ("src/step.h", HEADER), ("src/k.cc", SOURCE)]
        {
            fs::write(self.path(path), text).unwrap();
        }
        let compile =
            format!("clang {target} {level} -fdebug-compilation-dir=. -I usr/include -c src/k.cc");
        self.run(&format!(
            r"{compile} -g -gcodeview -o k.obj; {LINK} /debug '/pdbsourcepath:D:\a\checkout' k.obj
            {compile} -gdwarf -o dwarf.obj; {LINK} /debug:dwarf dwarf.obj; mv dwarf.dll dwarf"
        ));
    }

    /// Returns the innermost file and line in `src` of each address, by llvm-symbolizer. It is given
    /// DWARF, since version 14 misreads the inlined calls of a PDB.
    fn symbolize(&self, addresses: &[u64]) -> Vec<(String, u64)> {
        let addresses = addresses.iter().map(|address| format!("{address:#x}")).join(" ");
        let answer =
            self.run(&format!("llvm-symbolizer --obj dwarf --output-style=JSON {addresses}"));
        let own = |frame: &Value| {
            let path = frame["FileName"].as_str()?.replace('\\', "/");
            Some((path[path.find("src/")?..].to_owned(), frame["Line"].as_u64()?))
        };
        let answers: Vec<Value> = serde_json::from_str(&answer).unwrap();
        let frames = answers.iter().map(|answer| answer["Symbol"].as_array().unwrap());
        frames.map(|frames| frames.iter().find_map(own).unwrap_or_default()).collect()
    }
}

fn address_of(kernel: &Value) -> u64 {
    u64::from_str_radix(kernel["address"].as_str().unwrap(), 16).unwrap()
}

/// Returns each file, line and block of a kernel's table.
fn lines_of(kernel: &Value) -> BTreeSet<((String, u64), u64)> {
    let mut all = BTreeSet::new();
    for (file, lines) in kernel["blocks"]["lines"].as_object().unwrap() {
        for (line, blocks) in lines.as_object().unwrap() {
            let blocks = blocks.as_array().unwrap().iter().map(|block| block.as_u64().unwrap());
            all.extend(blocks.map(|block| ((file.clone(), line.parse().unwrap()), block)));
        }
    }
    all
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn names_sizes_and_lines_are_those_that_llvm_reads() {
    let lab = Lab::new();
    for (target, level) in [X86, ARM].into_iter().cartesian_product(["-O0", "-O2"]) {
        lab.build_dll_for(target, level);
        let report = lab.scan("k.dll");
        assert_eq!(report.names(), NAMES, "{target} {level}");
        let records = lab.run("llvm-pdbutil dump -symbols k.pdb");
        let mut files = BTreeSet::new();
        for (kernel, lines) in report.kernels().iter().zip([8..10, 11..13, 2..4, 16..19]) {
            let start = address_of(kernel);
            // The code is the first section, a page above where a DLL asks to be loaded.
            let place =
                format!("0001:{:04}, code size = {}\n", start - 0x1_8000_1000, kernel["size"]);
            assert_holds(&records, &place);
            assert_eq!(kernel["file"], "src/k.cc");
            assert!(lines.contains(&kernel["line"].as_u64().unwrap()), "{kernel}");

            let ranges = kernel["blocks"]["ranges"].as_array().unwrap().iter();
            let bytes = ranges.zip(0..).flat_map(|(range, block)| {
                let [offset, size] = [0, 1].map(|index| range[index].as_u64().unwrap());
                (offset..offset + size).map(move |offset| (start + offset, block))
            });
            let (addresses, blocks): (Vec<_>, Vec<u64>) = bytes.unzip();
            let expected: BTreeSet<_> = lab.symbolize(&addresses).into_iter().zip(blocks).collect();
            let found = lines_of(kernel);
            // Where DWARF has line 0, a PDB goes on with the line before.
            let has_unknown =
                |block| expected.iter().any(|((_, line), it)| (*line, *it) == (0, block));
            let extra = found.difference(&expected).filter(|(_, block)| !has_unknown(*block));
            assert_eq!(extra.count(), 0, "{target} {level}: {found:?}\n{expected:?}");
            let [found, expected] = [found, expected].map(|all| {
                let lines = all.into_iter().map(|(line, _)| line);
                let is_in_both = |line: &u64| ![0, FIRST_CALL, OPENING_BRACE].contains(line);
                lines.filter(|(_, line)| is_in_both(line)).collect::<BTreeSet<_>>()
            });
            assert_eq!(found, expected, "{target} {level}");
            files.extend(found.into_iter().map(|(file, _)| file));
        }
        assert_eq!(Vec::from_iter(files), ["src/k.cc", "src/step.h"]);
    }
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn a_pdb_is_found_where_debuggers_look_and_that_of_another_build_is_refused() {
    let lab = Lab::new();
    lab.build_dll("-O1");
    lab.run("mv k.pdb old");
    lab.build_dll("-O2");
    let guid = lab.run("llvm-pdbutil dump -summary k.pdb | sed -n 's/.*GUID: //p' | tr -d '{}\n-'");
    lab.run("mkdir out; mv k.dll out; mv k.pdb new");

    assert_holds(lab.messages(0, "isacov scan out/k.dll"), "its PDB, k.pdb, was not found");
    assert!(!lab.scan("out/k.dll").names().contains(&"scale_wide"));
    lab.run("cp old out/k.pdb");
    assert_holds(lab.messages(2, "isacov scan out/k.dll"), "out/k.pdb is the PDB of another build");
    for place in ["symbols".to_owned(), format!("symbols/k.pdb/{guid}1")] {
        lab.run(&format!("rm -rf symbols; mkdir -p {place}; cp new {place}/k.pdb"));
        assert_eq!(lab.scan("out/k.dll --debug-dir symbols").names(), NAMES);
    }
    lab.run("rm out/k.pdb; cp out/k.dll out/renamed.dll; cp new out/renamed.pdb");
    assert_eq!(lab.scan("out/renamed.dll").names(), NAMES);
    assert_holds(lab.messages(2, "isacov scan out/renamed.pdb"), "a PDB; name its program or DLL");

    // Where the linker wrote it, a later build may have written another.
    lab.run("cp old k.pdb");
    assert_holds(lab.messages(0, "isacov scan out/k.dll"), "was not found");
    lab.run("cp new k.pdb");
    assert_eq!(lab.scan("out/k.dll").names(), NAMES);
}

#[test]
#[ignore = "needs clang and lld"]
fn a_damaged_pdb_is_refused_or_read_but_never_causes_a_panic() {
    let lab = Lab::new();
    lab.build_dll("-O2");
    let intact = fs::read(lab.path("k.pdb")).unwrap();
    // Most of the file is padding.
    let places = intact.iter().positions(|byte| ![0, 0xff].contains(byte)).collect_vec();
    let mut random = fastrand::Rng::with_seed(1);
    let mut codes = BTreeSet::new();
    for round in 0..100 {
        let mut bytes = intact.clone();
        for _ in 0..random.usize(1..40) {
            bytes[places[random.usize(..places.len())]] = random.u8(..);
        }
        if round % 10 == 0 {
            bytes.truncate(random.usize(..bytes.len()));
        }
        fs::write(lab.path("k.pdb"), bytes).unwrap();
        let output = lab.output("isacov scan k.dll --no-cache");
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(!messages.contains("panicked"), "{messages}");
        assert!(output.status.success() || messages.contains("PDB"), "{messages}");
        codes.insert(output.status.code());
    }
    assert_eq!(Vec::from_iter(codes), [Some(0), Some(2)]);
}

/// As MSVC writes it: an export leads to a thunk, and a function ends with a table. LLD copies no
/// record of a thunk, so that one starts out as a label of the same size.
const LIKE_MSVC: &str = r#"
    .globl exported, plain
exported: .byte 0xe9; .long body - . - 4
body: vpaddd %ymm0, %ymm1, %ymm2
    ret
table: vpaddd %zmm0, %zmm1, %zmm2
    .fill 2
end:
plain: vpmulld %ymm0, %ymm1, %ymm2
    ret

    .section .debug$S, "dr"
    .long 4, 0xf1, 2f - 1f
1:  .short 46, 0x1147; .long 0, 0, 0, end - body, 0, 0, 0; .secrel32 body; .secidx body; .byte 0; .asciz "sum_avx2"
    .short 14, 0x110c; .long 0; .secrel32 table; .secidx table; .short 0
    .short 2, 0x114f
    .short 18, 0x1105, 0, 5; .secrel32 exported; .secrel32 body; .secidx exported; .secidx body
2:
"#;

#[test]
#[ignore = "needs clang and lld"]
fn a_thunk_is_no_kernel_and_a_functions_table_is_no_code() {
    let lab = Lab::new();
    fs::write(lab.path("k.s"), LIKE_MSVC).unwrap();
    lab.run(&format!(
        "clang --target=x86_64-pc-windows-msvc -c k.s -o k.obj; {LINK} /debug /export:exported k.obj"
    ));
    let mut bytes = fs::read(lab.path("k.pdb")).unwrap();
    let label = bytes.windows(8).position(|record| record == [18, 0, 5, 0x11, 0, 0, 5, 0]).unwrap();
    bytes[label + 2] = 0x2c;
    fs::write(lab.path("k.pdb"), bytes).unwrap();

    let report = lab.scan("k.dll");
    assert_eq!(report.names(), ["plain", "sum_avx2"]);
    assert_eq!(report.kernel("sum_avx2")["uses"], json!(["avx2"]));
}
