//! The blocks and lines inside kernels, checked against callgrind and gcov.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;

use isacov_probe::scan::{Binary, Options};
use itertools::Itertools;
use serde_json::{Value, json};

use super::oracle::CLIP;
use super::{Lab, Report};
use crate::support::assert_holds;

const BUILD: &str = "$FLAGS -g -pthread src/tails.c -o tails";
const SOURCE: &str = include_str!("c/tails.c");
const KERNEL: &str = "sum_avx2";

/// Returns a repository with `src/tails.c`, which is built with `flags`.
fn lab(flags: &str) -> Lab {
    let lab = Lab::new();
    lab.run(&format!("mkdir .git src; cp $C/tails.c src; cc {BUILD} {flags}"));
    lab
}

fn line_of(text: &str) -> u32 {
    SOURCE.lines().position(|line| line.contains(text)).unwrap() as u32 + 1
}

/// Returns the blocks of a kernel that a histogram lists.
fn executed(histogram: &Value, kernel: &str) -> BTreeSet<usize> {
    let digits = histogram["blocks"][kernel]["executed"].as_str().unwrap_or_default();
    let bytes = hex::decode(digits).unwrap();
    (0..8 * bytes.len()).filter(|block| bytes[block / 8] >> (block % 8) & 1 == 1).collect()
}

impl Report {
    fn hits(&self) -> &Value {
        let blocks = &self.histograms()[0]["blocks"];
        assert!(blocks.is_object());
        blocks
    }

    /// Returns the addresses of each block of a kernel, and whether it ran.
    fn blocks(&self, name: &str) -> Vec<(Range<u64>, bool)> {
        let kernel = self.kernel(name);
        let origin = u64::from_str_radix(kernel["address"].as_str().unwrap(), 16).unwrap();
        let ranges: Vec<(i64, u64)> =
            serde_json::from_value(kernel["blocks"]["ranges"].clone()).unwrap();
        let executed = executed(&self.histograms()[0], name);
        let describe = |(index, (offset, size))| {
            let start = origin.wrapping_add_signed(offset);
            (start..start + size, executed.contains(&index))
        };
        ranges.into_iter().enumerate().map(describe).collect()
    }

    /// Returns whether any code ran of each line of a kernel, which must all be in `file`.
    fn lines(&self, name: &str, file: &str) -> BTreeMap<u32, bool> {
        let mut files: BTreeMap<String, BTreeMap<u32, BTreeSet<usize>>> =
            serde_json::from_value(self.kernel(name)["blocks"]["lines"].clone()).unwrap();
        assert_eq!(files.keys().collect_vec(), [file]);
        let executed = executed(&self.histograms()[0], name);
        let lines = files.remove(file).unwrap().into_iter();
        lines.map(|(line, blocks)| (line, !blocks.is_disjoint(&executed))).collect()
    }
}

/// Returns the instructions of a file that callgrind saw, from a profile without compression.
fn profiled_addresses(profile: &str, file: &str) -> BTreeSet<u64> {
    let mut object = "";
    let mut addresses = BTreeSet::new();
    for line in profile.lines() {
        object = line.strip_prefix("ob=").unwrap_or(object);
        if let Some(cost) = line.strip_prefix("0x").filter(|_| object == file) {
            addresses.insert(u64::from_str_radix(cost.split(' ').next().unwrap(), 16).unwrap());
        }
    }
    addresses
}

/// Checks each instruction of each kernel that `command` enters in `lib`, and prints a row of the
/// table in `docs/probe.md`. Returns the percentage that ran, in shared code, with no kernel credited.
fn compare_with_callgrind(lab: &Lab, setup: &str, command: &str) -> f64 {
    lab.run(setup);
    let callgrind = "valgrind -q --tool=callgrind --dump-instr=yes --callgrind-out-file=profile \
                     --compress-pos=no --compress-strings=no";
    let expected = lab.run(&format!("{callgrind} {command} | cksum"));
    assert_eq!(
        lab.run(&format!("isacov trace --binary lib -o t.json -- {command} | cksum")),
        expected
    );
    let report = lab.report("t.json");
    assert!(report.is_complete());
    let entered = report.histograms()[0]["kernels"].as_object().unwrap().keys().collect_vec();
    assert_eq!(report.hits().as_object().unwrap().keys().collect_vec(), entered);

    let binary = Binary::open(&lab.path("lib"), &Options::default(), None).unwrap();
    let profile = fs::read_to_string(lab.path("profile")).unwrap();
    let profiled = profiled_addresses(&profile, binary.path.to_str().unwrap());
    let kernels = binary.scan.kernels.iter().filter(|it| entered.contains(&&it.name)).collect_vec();
    let listings = binary.disassemble(&kernels, &Options::default()).unwrap();
    let lines = listings.iter().flatten().flat_map(|listing| {
        let lines = listing.lines.iter().filter(|line| !line.text.starts_with("nop"));
        lines.map(|line| (line.address, (&line.text, listing.is_shared)))
    });
    let instructions: BTreeMap<_, _> = lines.collect();
    let blocks = entered.iter().flat_map(|name| report.blocks(name)).collect_vec();
    let ran = blocks.iter().filter(|(_, ran)| *ran).map(|(range, _)| range).collect_vec();
    let claimed: BTreeSet<_> = ran.iter().flat_map(|range| (*range).clone()).collect();
    let differing =
        instructions.iter().filter(|(at, _)| claimed.contains(at) != profiled.contains(at));
    // Another kernel may enter shared code through a table that the scan has not found.
    let (run_by_others, wrong): (Vec<_>, Vec<_>) =
        differing.partition(|(at, (_, is_shared))| *is_shared && profiled.contains(at));
    assert!(wrong.is_empty(), "{wrong:x?}");
    assert_eq!(lab.trace("--binary lib --callgrind profile").hits(), report.hits());
    assert!(ran.len() > 20 && ran.len() < blocks.len());
    let (kernels, blocks, instructions) = (entered.len(), blocks.len(), instructions.len());
    println!(
        "| {command} | {kernels} | {} of {blocks} | {instructions} | {} |",
        ran.len(),
        run_by_others.len()
    );
    100.0 * run_by_others.len() as f64 / instructions as f64
}

#[test]
#[ignore = "needs OpenBLAS and valgrind"]
fn openblas_runs_the_blocks_that_callgrind_sees() {
    let lab = Lab::new().with("OPENBLAS_CORETYPE", "HASWELL").with("OPENBLAS_NUM_THREADS", "1");
    let setup = "cc $FLAGS -DSIZE=61 $C/blas.c -lopenblas -o blas
                 ln -s $(cc -print-file-name=libopenblas.so) lib";
    assert_eq!(compare_with_callgrind(&lab, setup, "./blas"), 0.0);
}

/// Its assembly is stripped, shares code between kernels, and jumps through tables.
#[test]
#[ignore = "needs dav1d, aomenc and valgrind"]
fn dav1d_runs_the_blocks_that_callgrind_sees() {
    let setup = format!(
        "{CLIP}; aomenc -q --cpu-used=6 --ivf -o clip.ivf clip.y4m
         ln -s $(cc -print-file-name=libdav1d.so) lib"
    );
    let command = "dav1d -q --cpumask avx2 --threads 1 -i clip.ivf --muxer md5 -o -";
    assert!(compare_with_callgrind(&Lab::new(), &setup, command) < 1.0);
}

#[test]
#[ignore = "needs libjpeg-turbo and valgrind"]
fn libjpeg_turbo_runs_the_blocks_that_callgrind_sees() {
    let setup = "ln -s $(ldd /usr/bin/cjpeg | awk '/libjpeg/ { print $3 }') lib
        { echo 'P6 187 125 255'; seq 99999 | head -c 70125; } >image.ppm";
    assert_eq!(compare_with_callgrind(&Lab::new(), setup, "cjpeg image.ppm"), 0.0);
}

#[test]
#[ignore = "needs libwebp and valgrind"]
fn libwebp_runs_the_blocks_that_callgrind_sees() {
    let setup = "ln -s $(ldd /usr/bin/cwebp | awk '/libwebp.so/ { print $3 }') lib
        { printf '%s\\n' P6 '187 125' 255; seq 99999 | head -c 70125; } >image.ppm";
    let command = "/usr/bin/cwebp -quiet image.ppm -o -";
    assert_eq!(compare_with_callgrind(&Lab::new(), setup, command), 0.0);
}

#[test]
#[ignore = "needs libsodium and valgrind"]
fn libsodium_runs_the_blocks_that_callgrind_sees() {
    let setup = "cc $FLAGS $C/sodium.c -lsodium -o sodium
                 ln -s $(cc -print-file-name=libsodium.so) lib";
    assert_eq!(compare_with_callgrind(&Lab::new(), setup, "./sodium"), 0.0);
}

/// Compares the lines of each of `builds` with those that a GCC's own gcov counts.
fn agrees_with_gcov(prefix: &str, emulator: &str, builds: &[&str]) {
    let lab = lab("");
    lab.run(&format!("{prefix}gcc $FLAGS -O0 --coverage -pthread src/tails.c -o counted"));
    for (index, build) in builds.iter().enumerate() {
        let (compiler, flags) = build.split_once(' ').unwrap();
        lab.run(&format!("{compiler} {BUILD}{index} {flags}"));
    }
    for lengths in ["32", "35", "9 -1", "47 -1"] {
        let listing = lab.run(&format!(
            "rm -f *.gcda; {emulator} ./counted {lengths} >output; {prefix}gcov -t *.gcda"
        ));
        let listing = listing.split("Source:").find(|it| it.starts_with("src/tails.c")).unwrap();
        let counted = listing.lines().filter_map(|row| {
            let (count, line, _) = row.splitn(3, ':').map(str::trim).collect_tuple()?;
            (count != "-").then_some((line.parse::<u32>().ok()?, count != "#####"))
        });
        let counted: BTreeMap<_, _> = counted.collect();
        for (index, build) in builds.iter().enumerate() {
            let program = format!("tails{index}");
            let flags = format!("--binary {program} --include {KERNEL}");
            let report = lab.trace(&format!("{flags} -- {emulator} ./{program} {lengths}"));
            let traced = report.lines(KERNEL, "src/tails.c");
            let work =
                ["complain(n)", "(a + 8)", "// step", "case 7", "case 4", "case 3", "case 1"];
            let common = traced.keys().copied().filter(|line| counted.contains_key(line));
            // An optimiser moves loads and constants between the other lines.
            let all = common.filter(|_| build.contains("-O0"));
            for line in work.map(line_of).into_iter().chain(all) {
                assert_eq!(traced.get(&line), counted.get(&line), "{build}, {lengths}: {line}");
            }
        }
    }
}

#[test]
#[ignore = "needs GCC with gcov, and Clang"]
fn lines_agree_with_gcovs_in_tails_and_a_jump_table() {
    assert_holds(lab("").run("isacov show tails sum_avx2"), " jmp r");
    agrees_with_gcov(
        "",
        "",
        &["gcc -O0", "gcc -O2", "gcc -O2 -no-pie -fno-pie", "clang -O0", "clang -O2"],
    );
}

#[test]
#[ignore = "needs qemu-user, and GCC for AArch64 and RISC-V"]
fn lines_from_qemu_agree_with_gcovs() {
    for arch in ["aarch64", "riscv64"] {
        let builds = ["-O0", "-O2"].map(|level| format!("{arch}-linux-gnu-gcc {level}"));
        let qemu = format!("qemu-{arch} -L /usr/{arch}-linux-gnu");
        agrees_with_gcov(&format!("{arch}-linux-gnu-"), &qemu, &[&builds[0], &builds[1]]);
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn qemu_sees_the_same_blocks() {
    for flags in ["", "-DLOOP"] {
        let lab = lab(flags);
        for words in ["32", "35 -1", "threads 3 24", "forks 5 40"] {
            let [native, emulated] = ["", "qemu-x86_64 -cpu max"]
                .map(|qemu| lab.trace(&format!("-- {qemu} ./tails {words}")));
            assert_eq!(native.hits(), emulated.hits(), "{flags} {words}");
            assert!(emulated.is_complete());
        }
    }
}

#[test]
fn threads_forks_programs_and_masks_miss_no_block() {
    const LENGTHS: &str = "0 0 32 8 -1 3 7 0";
    for flags in ["", "-DLOOP"] {
        let lab = lab(flags);
        let alone = lab.trace(&format!("-- ./tails {LENGTHS}"));
        let count = |report: &Report| executed(&report.histograms()[0], KERNEL).len();
        assert!(count(&lab.trace("-- ./tails 0")) + 3 < count(&alone));
        let together = ["threads", "forks"].map(|way| format!("-- ./tails {way} {LENGTHS}"));
        let others = [
            format!("-- sh -c 'for n in {LENGTHS}; do ./tails $n; done'"),
            format!(
                "--as x86-64-v2 --allow-leaks --mask-by breakpoints -- ./tails threads {LENGTHS}"
            ),
        ];
        for arguments in together.iter().cycle().take(8).chain(&others) {
            let report = lab.trace(arguments);
            assert_eq!(report.hits(), alone.hits(), "{flags} {arguments}");
            assert!(report.is_complete());
        }
        assert_eq!(lab.report("trace.json").0["leaks"][0]["function"], KERNEL);
    }
}

#[test]
fn every_block_can_be_reached_and_the_summary_counts_them() {
    let lab = lab("-DLOOP");
    let summary = lab.messages(0, "isacov trace -o t.json -- ./tails -1 $(seq 0 48)");
    let report = lab.report("t.json");
    let blocks = report.blocks(KERNEL);
    assert!(blocks.iter().all(|(_, ran)| *ran), "{blocks:x?}");
    assert_holds(summary, &format!("entered, {0} of {0} blocks ran", blocks.len()));

    let table = &report.kernel(KERNEL)["blocks"];
    let vector = executed(&json!({"blocks": {"k": {"executed": table["vector"]}}}), "k");
    let is_vector = |text| {
        let blocks = table["lines"]["src/tails.c"][line_of(text).to_string()].as_array().unwrap();
        blocks.iter().any(|block| vector.contains(&(block.as_u64().unwrap() as usize)))
    };
    assert!(is_vector("// step") && !is_vector("complain(n)"));
}

#[test]
fn a_fingerprint_follows_the_code_and_not_its_place() {
    let lab = lab("");
    let table = |flags: &str| {
        lab.run(&format!("cc {flags} {BUILD}"));
        lab.scan("tails").kernel(KERNEL)["blocks"].clone()
    };
    let [first, moved, changed] = ["", "$C/dot.c", "-DLOOP"].map(table);
    assert_ne!(first["ranges"], moved["ranges"], "the cold part is now further away");
    assert_eq!((&first["fingerprint"], &first["lines"]), (&moved["fingerprint"], &moved["lines"]));
    assert_ne!(first["fingerprint"], changed["fingerprint"]);
}

/// Two kernels share a body. A third is entered in the middle, and has a constant that decodes as
/// `pop rax; ret`.
const ASSEMBLY: &str = r#"
#define FUNCTION(name) ".globl " #name "; .type " #name ", @function; " #name ":"
__asm__(FUNCTION(first_avx2) "test %edi, %edi; jz 1f; jmp .Lbody; 1: ret;"
        FUNCTION(second_avx2) "inc %edi; jmp .Lbody;"
        ".Lbody: vpabsb %ymm0, %ymm0; ret;"
        FUNCTION(third_avx2) "vpabsw %ymm0, %ymm0; .Lmiddle: test %edi, %edi; jz 1f; inc %edi; 1: ret;"
        ".Lconstant: .byte 0x58, 0xc3; .size third_avx2, . - third_avx2;"
        FUNCTION(side) "inc %edi; jz .Lmiddle; jmp .Lmiddle; .size side, . - side;"
        FUNCTION(constant) "lea .Lconstant(%rip), %rax; ret; .size constant, . - constant");
void first_avx2(int), second_avx2(int), third_avx2(int), side(int);
const char *constant(void);
int main(int count, char **words) {
  first_avx2(0);
  second_avx2(0);
  side(0);
  if (count > 1 && words) first_avx2(1), third_avx2(0);
  return *constant() != 0x58;
}"#;

#[test]
fn a_kernel_gets_no_credit_for_what_another_ran_and_its_data_gets_no_breakpoint() {
    let lab = Lab::new();
    fs::write(lab.path("main.c"), ASSEMBLY).unwrap();
    lab.run("cc $FLAGS main.c -o main");
    let ran = |report: &Report, name| report.blocks(name).iter().map(|it| it.1).collect_vec();
    let report = lab.trace("-- ./main");
    assert_eq!(ran(&report, "first_avx2"), [true, false, true, false]);
    assert_eq!(ran(&report, "second_avx2"), [true, true]);
    assert_eq!(report.entered(), ["first_avx2?", "second_avx2"]);
    let report = lab.trace("-- ./main all");
    assert_eq!(ran(&report, "first_avx2"), [true; 4]);
    assert_eq!(ran(&report, "third_avx2"), [true; 4]);
}

#[test]
#[ignore = "needs GoogleTest"]
fn each_test_has_its_own_blocks() {
    let lab = Lab::new();
    lab.run(
        "cc $FLAGS -c $C/dot.c; c++ $C/dot_test.cc dot.o -lgtest -lgtest_main -pthread -o tests",
    );
    let report = lab.trace("--per-test -- ./tests");
    let tests = report.histograms().iter().filter_map(|it| Some((it["tests"].as_str()?, it)));
    let tests: BTreeMap<_, _> = tests.collect();
    assert_eq!(tests.len(), 5);
    assert_ne!(tests["Dot.Whole"]["blocks"], tests["Dot.Empty"]["blocks"]);
    for (test, histogram) in tests {
        let alone = lab.trace(&format!("-- ./tests --gtest_filter={test}"));
        assert_eq!(&histogram["blocks"], alone.hits(), "{test}");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_stripped_go_program_has_the_lines_of_its_assembly() {
    let lab = Lab::with_go();
    let assembly = "TEXT ·double_avx2(SB), 4, $0-8\nMOVQ n+0(FP), AX\nTESTQ AX, AX\nJEQ done\n\n\
                    VPADDD Y0, Y0, Y0\ndone:\nRET\n";
    let main = "package main\nfunc double_avx2(n int)\nfunc main() { double_avx2(0) }\n";
    for (name, text) in [("k_amd64.s", assembly), ("main.go", main), ("go.mod", "module m\n")] {
        fs::write(lab.path(name), text).unwrap();
    }
    lab.run("mkdir .git; go build -buildvcs=false -ldflags='-s -w' -o program");
    let report = lab.trace("-- ./program");
    let expected = [(2, true), (3, true), (4, true), (6, false), (8, true)];
    assert_eq!(report.lines("main.double_avx2", "k_amd64.s"), expected.into());
    assert_eq!(report.0["sources"].as_object().unwrap().keys().collect_vec(), ["k_amd64.s"]);
}

#[test]
fn code_is_in_a_report_only_on_request() {
    let lab = lab("");
    let source = |report: &Report| report.0["sources"]["src/tails.c"].clone();
    let disassembly = |report: &Report| report.kernel(KERNEL)["blocks"]["disassembly"].clone();
    let plain = lab.trace("-- ./tails 8");
    assert!(source(&plain)["digest"].is_string() && source(&plain)["text"].is_null());
    assert!(disassembly(&plain).is_null());
    assert_eq!(lab.scan("tails").kernels(), plain.kernels());
    assert_eq!(source(&lab.scan("tails --listing"))["text"], SOURCE);
    let listed = lab.trace("--listing -- ./tails 8");
    assert_eq!((&source(&listed)["text"], disassembly(&listed)), (&json!(SOURCE), Value::Null));

    lab.run("touch -d tomorrow src/tails.c");
    let edited = lab.trace("--listing -- ./tails 8");
    assert!(source(&edited).is_null());
    assert_eq!(disassembly(&edited).as_array().unwrap().len(), edited.blocks(KERNEL).len());
    assert_holds(disassembly(&edited), "vpmulld");
    assert!(disassembly(&lab.trace("--listing -- ./tails")).is_null());

    let without = lab.trace("--no-blocks -- ./tails 8");
    assert_eq!(without.histograms()[0]["kernels"], plain.histograms()[0]["kernels"]);
    assert!(!["\"blocks\"", "\"sources\""].iter().any(|key| without.0.to_string().contains(key)));
    assert_holds(lab.messages(2, "isacov scan tails --listing --no-blocks"), "cannot be used");
}

#[test]
fn show_marks_what_no_trace_ran() {
    let lab = lab("");
    lab.run(&format!(
        "isacov trace -o 32.json -- ./tails 32; isacov trace -o 11.json -- ./tails 11
         isacov trace -o cut.json -- sh -c './tails 32; exit 124' || true
         isacov trace -o old.json --no-blocks -- ./tails 11
         cc {BUILD}-loop -DLOOP; isacov trace -o loop.json -- ./tails-loop 11"
    ));
    let show = |files: &str| lab.run(&format!("isacov show tails {KERNEL} --trace {files}"));
    let states = |shown: &str| {
        ["(a + 8)", "// step", "vpmulld", "case 3", "case 4"].map(|text| {
            shown.lines().find(|line| line.contains(text)).unwrap()[..11].trim().to_owned()
        })
    };
    assert_eq!(states(&show("32.json")), ["run", "not run", "not run", "not run", "not run"]);
    assert_eq!(states(&show("32.json 11.json")), ["run", "run", "run", "run", "not run"]);
    assert_holds(show("32.json"), "\npartly run ");

    let shown = show("cut.json old.json loop.json");
    assert_eq!(states(&shown), ["run", "unknown", "unknown", "unknown", "unknown"]);
    for part in ["no trace is complete", "old.json has no blocks", "loop.json is of another build"]
    {
        assert_holds(&shown, part);
    }
    assert_holds(show("32.json cut.json"), "more may have: some traces are incomplete");
    let shown = show("old.json");
    assert!(shown.contains("not measured") && !shown.contains("not run"), "{shown}");
    assert_holds(lab.messages(2, "isacov show tails sum_avx2 --trace absent"), "absent: ");
}

/// The kernel alone calls `memcpy`, ends in a masked store, and has a shuffle table.
const MASKED_TAIL: &str = r#"#include <immintrin.h>
#include <string.h>
__attribute__((target("avx2"), noinline)) void turn_avx2(int *to, const int *from, int n) {
  memcpy(to, from, n);
  __m256i order = _mm256_setr_epi32(FIRST, 6, 5, 4, 3, 2, 1, 0);
  __m256i lanes = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((void *)from), order);
  _mm256_storeu_si256((void *)to, lanes);
  if (n & 7)
    _mm256_maskstore_epi32(to + 8, order, lanes);
}
int from[16], to[16];
int main(int count, char **words) { turn_avx2(to, from, 8 * count + !words); }
"#;

#[test]
fn a_table_has_the_kernels_own_code_and_constants() {
    let lab = Lab::new();
    std::fs::write(lab.path("turn.c"), MASKED_TAIL).unwrap();
    let trace = |first| {
        lab.run(&format!("git init -q; cc $FLAGS -g -Wl,-z,now -DFIRST={first} turn.c -o turn"));
        lab.trace("-- ./turn")
    };
    let report = trace(7);
    let table = &report.kernel("turn_avx2")["blocks"];
    let ranges = table["ranges"].as_array().unwrap();
    assert!(ranges.iter().all(|range| range[0].as_i64() >= Some(0)), "a PLT stub is in {table}");

    let missed = report.blocks("turn_avx2").iter().position(|(_, ran)| !ran).unwrap();
    let vector = executed(&json!({"blocks": {"k": {"executed": table["vector"]}}}), "k");
    assert!(vector.contains(&missed), "{table}");
    assert_eq!(table["lines"]["turn.c"]["9"], json!([missed]));

    assert_ne!(table["fingerprint"], trace(5).kernel("turn_avx2")["blocks"]["fingerprint"]);
}
