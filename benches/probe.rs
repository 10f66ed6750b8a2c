//! What `isacov scan` and `isacov trace` cost, each beside its peer. `docs/performance.md` lists what
//! this needs. An argument picks the parts whose names hold it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;
use tempfile::TempDir;

const ROUNDS: usize = 3;
const TRACE: &str = "isacov trace -o trace.json --binary";

/// Two thousand tests of the library in `c/dot.c`. A call takes about a microsecond.
const GOOGLETEST: &str = r#"
#include <gtest/gtest.h>
extern "C" int dot(const int *, const int *, int);
static int lanes[4096];
struct Dot : testing::TestWithParam<int> {};
TEST_P(Dot, Sums) { for (int i = 0; i < CALLS; i++) ASSERT_EQ(dot(lanes, lanes, 4096 - GetParam() % 2), 0); }
INSTANTIATE_TEST_SUITE_P(All, Dot, testing::Range(0, 2000));
"#;

/// Sums of each length up to 100 with the kernel in `c/tails.c`, as often as the argument says.
const ROUNDS_OF_SUMS: &str = r#"
#define main unused
#include "tails.c"
#undef main
int main(int count, char **words) {
  for (long rounds = atol(words[1]); rounds > 0; rounds--)
    for (int n = 0; n < 100; n++) result = sum_avx2(data, n);
}
"#;

/// Run in `.ci/arm-vm`. It prints the hundredths of a second that each command takes, in turn.
const ARM_ROUNDS: &str = r#"
export OPENBLAS_NUM_THREADS=1
now() { tr -d . </proc/uptime | cut -d ' ' -f 1 | sed 's/^0*//'; }
taken() { start=$(now); "$@" >/dev/null 2>&1 || exit; echo $(($(now) - start)); }
trace="isacov trace -o trace.json --binary $1 --"
$trace $2 0 >/dev/null 2>&1
rounds=$(($3 * 1000 / ($(taken $2 $3) - $(taken $2 0))))
for round in 1 2 3; do taken $2 $rounds; taken $trace $2 $rounds; done
"#;

/// A crate with one kernel, a test and a doctest.
const CRATE: &str = r#"
//! ```
//! assert_eq!(unsafe { small::square_sse41([3; 4]) }, [9; 4]);
//! ```
use std::arch::x86_64::*;
#[target_feature(enable = "sse4.1")]
pub unsafe fn square_sse41(values: [i32; 4]) -> [i32; 4] {
    let vector: __m128i = std::mem::transmute(values);
    std::mem::transmute(_mm_mullo_epi32(vector, vector))
}
#[test]
fn squares() { assert_eq!(unsafe { square_sse41([2; 4]) }, [4; 4]); }
"#;

fn main() {
    type Part = fn(&Bench);
    let parts: [(&str, Part); 11] = [
        ("scan", scan),
        ("long", long),
        ("blocks", blocks),
        ("short", short),
        ("per-test", per_test),
        ("cargo", cargo),
        ("mask", mask),
        ("qemu", qemu),
        ("jit", jit),
        ("arm-vm", arm_vm),
        ("wheel", wheel),
    ];
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let bench = Bench(tempfile::tempdir().unwrap());
    bench.run(
        "cc -O2 $C/blas.c -lopenblas -o blas; ln -s $(cc -print-file-name=libopenblas.so) lib",
    );
    bench.run(&format!("{TRACE} lib -- ./blas"));
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            part(&bench);
        }
    }
}

fn scan(bench: &Bench) {
    let scan = "/usr/bin/time -f %M -o peak isacov scan lib --no-cache -o scan.json";
    bench.compare(
        "Scanning OpenBLAS",
        1,
        &[("objdump -d", "objdump -d lib"), ("isacov scan", scan)],
    );
    let peak = std::fs::read_to_string(bench.0.path().join("peak")).unwrap();
    println!("  at most {} MiB", peak.trim().parse::<u64>().unwrap() >> 10);

    bench.run(
        "ln -s $(cc -print-file-name=libc.so.6) libc; ln -s $(go env GOROOT)/bin/go go
         ln -s $(rustc --print sysroot)/lib/rustlib/*/lib/libstd-*.so libstd",
    );
    for (title, file) in [
        ("glibc, with compressed DWARF in a debug file", "libc"),
        ("Rust's standard library, with DWARF", "libstd"),
        ("the go command, with Go's table", "go"),
    ] {
        let [objdump, scan] =
            ["objdump -d", "isacov scan --no-cache -o scan.json"].map(|it| format!("{it} {file}"));
        bench.compare(
            &format!("Scanning {title}"),
            ROUNDS,
            &[("objdump -d", &objdump), ("isacov scan", &scan)],
        );
        bench.run(r#"grep -q '"line"' scan.json"#);
    }
}

fn long(bench: &Bench) {
    let command = bench.lasting_ten_seconds("./blas", 40_000);
    let traced = format!("{TRACE} lib -- {command}");
    bench.compare("A long run", ROUNDS, &[("untraced", &command), ("isacov trace", &traced)]);
    let callgrind = "valgrind -q --tool=callgrind --dump-instr=yes ./blas 20";
    bench.compare("20 products", 1, &[("untraced", "./blas 20"), ("callgrind", callgrind)]);
}

/// gcov needs a build of its own, so this uses a kernel of intrinsics.
fn blocks(bench: &Bench) {
    std::fs::write(bench.0.path().join("rounds.c"), ROUNDS_OF_SUMS).unwrap();
    let build = "cc -O2 -g -pthread -I$C rounds.c";
    bench.run(&format!("{build} -o sums; {build} --coverage -o counted"));
    let command = bench.lasting_ten_seconds("./sums", 2_000_000);
    let [traced, without] = ["", "--no-blocks"].map(|it| format!("{TRACE} sums {it} -- {command}"));
    let commands = [
        ("untraced", &*command),
        ("isacov trace", &traced),
        ("--no-blocks", &without),
        ("gcov build", &command.replace("sums", "counted")),
    ];
    bench.compare("Blocks of a long run", ROUNDS, &commands);
    let rounds: u64 = command.rsplit(' ').next().unwrap().parse().unwrap();
    let shorter = format!("./sums {}", rounds / 20);
    let callgrind = format!("valgrind -q --tool=callgrind --dump-instr=yes {shorter}");
    bench.compare("A twentieth of it", 1, &[("untraced", &shorter), ("callgrind", &callgrind)]);

    let [traced, without] = ["", "--no-blocks"].map(|it| format!("{TRACE} lib {it} -- ./blas"));
    let commands = [("untraced", "./blas"), ("--no-blocks", &without), ("isacov trace", &traced)];
    bench.compare("Blocks of a short process with OpenBLAS", 3 * ROUNDS, &commands);
    let report = std::fs::read(bench.0.path().join("trace.json")).unwrap();
    let hits = &serde_json::from_slice::<Value>(&report).unwrap()["histograms"][0]["blocks"];
    let each = hits.to_string().len() / hits.as_object().unwrap().len();
    println!(
        "  {} kB of report, with {each} bytes of hits for each entered kernel",
        report.len() / 1000
    );
}

fn short(bench: &Bench) {
    for processes in [1, 100] {
        let command = format!("sh -c 'for i in $(seq {processes}); do ./blas; done'");
        let [traced, in_place] =
            ["", "--in-place"].map(|flag| format!("{TRACE} lib {flag} -- {command}"));
        let commands =
            [("untraced", &*command), ("isacov trace", &traced), ("--in-place", &in_place)];
        bench.compare(&format!("Short processes: {processes}"), ROUNDS, &commands);
    }
}

fn per_test(bench: &Bench) {
    std::fs::write(bench.0.path().join("tests.cc"), GOOGLETEST).unwrap();
    let traced = format!("{TRACE} tests --per-test -- ./tests");
    for calls in [1, 2000] {
        let build = "cc -O2 -c $C/dot.c; c++ -O1 tests.cc dot.o -lgtest -lgtest_main -o tests";
        bench.run(&format!("{build} -pthread -DCALLS={calls}"));
        let commands = [("untraced", "./tests"), ("--per-test", &traced)];
        bench.compare(&format!("2,000 tests, with calls in each: {calls}"), 2 * ROUNDS, &commands);
    }
}

/// Each trace starts with an empty cache of scans, as after any change of the code.
fn cargo(bench: &Bench) {
    bench.run("cargo new -q --lib --edition 2021 --vcs none small");
    std::fs::write(bench.0.path().join("small/src/lib.rs"), CRATE).unwrap();
    for (title, removed) in [("with compiling", "target"), ("already built", "")] {
        let [untraced, traced] = ["", "isacov trace -o trace.json --"].map(|trace| {
            let test = "cargo test --offline --target-dir target";
            format!("cd small; rm -rf cache {removed}; {trace} {test} 2>messages")
        });
        let commands = [("untraced", &*untraced), ("isacov trace", &traced)];
        bench.compare(&format!("cargo test, {title}"), 3 * ROUNDS, &commands);
    }
    println!("  the aim is at most 1.1 times, plus 0.1 s");
}

/// At x86-64-v2, which every host has to mask, and which QEMU emulates.
fn mask(bench: &Bench) {
    bench.run(
        "ln -s $(cc -print-file-name=libx264.so) libx264; seq 9999999 | head -c 49766400 >clip.yuv",
    );
    let masked = |method: &str, command: &str| {
        format!("{TRACE} libx264 --as x86-64-v2 {method} -- {command}")
    };
    let encode = "x264 --quiet --no-progress --threads 1 --input-res 640x360 -o /dev/null clip.yuv";
    for (title, rounds, options) in
        [("A long encode", ROUNDS, "--preset slower"), ("One frame", 3 * ROUNDS, "--frames 1")]
    {
        let command = format!("{encode} {options}");
        let switched = format!("{command} --asm SSE4.2");
        let [best, breakpoints] =
            ["", "--mask-by breakpoints"].map(|method| masked(method, &command));
        bench.compare(
            title,
            rounds,
            &[("its own switch", &switched), ("--as", &best), ("breakpoints", &breakpoints)],
        );
    }
    let command = format!("{encode} --preset slower --frames 10");
    let emulated = format!("qemu-x86_64 -cpu Nehalem /usr/bin/{command}");
    bench.compare("Ten frames", 1, &[("--as", &masked("", &command)), ("QEMU", &emulated)]);

    let [best, breakpoints] = ["", "--mask-by breakpoints"]
        .map(|method| format!("{TRACE} lib --as x86-64-v2 {method} -- ./blas"));
    let switched = "OPENBLAS_CORETYPE=Nehalem ./blas";
    bench.compare(
        "A short process with OpenBLAS",
        3 * ROUNDS,
        &[("its own switch", switched), ("--as", &best), ("breakpoints", &breakpoints)],
    );
}

fn qemu(bench: &Bench) {
    bench.run(
        "ln -s ${ISACOV_WHEELS:?}/manylinux_2_28_aarch64/scipy_openblas32/lib arm
         aarch64-linux-gnu-gcc -shared -xc /dev/null -o libz.so.1
         aarch64-linux-gnu-gcc -O2 -DSCIPY $C/blas.c -Larm -lscipy_openblas -Wl,-rpath,arm,-rpath-link,. -o blas-arm",
    );
    let qemu = "qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=. -cpu max ./blas-arm";
    let command = bench.lasting_ten_seconds(qemu, 100);
    let traced = format!("{TRACE} arm/libscipy_openblas.so -- {command}");
    bench.compare("Under QEMU", ROUNDS, &[("QEMU alone", &command), ("isacov trace", &traced)]);
}

/// The client there is built without optimisation, unless `ARM_VM_PROFILE` is `release`.
fn arm_vm(bench: &Bench) {
    std::fs::write(bench.0.path().join("rounds.sh"), ARM_ROUNDS).unwrap();
    let vm = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/arm-vm");
    let libraries = "/usr/lib/aarch64-linux-gnu";
    bench.run(&format!(
        "root=$({vm} --prepare); mkdir vm; cd vm; cp ../rounds.sh .
         aarch64-linux-gnu-gcc -O2 $C/blas.c $root{libraries}/libopenblas.so.0 -Wl,--allow-shlib-undefined -o blas
         aarch64-linux-gnu-gcc -O2 $C/scalable.c -o sums"
    ));
    for (title, arguments) in [
        ("three small kernels", "sums ./sums 200000".to_owned()),
        ("OpenBLAS", format!("{libraries}/libopenblas.so.0 ./blas 20")),
    ] {
        bench.run(&format!("cd vm; {vm} sh -e rounds.sh {arguments} >../times"));
        let times = std::fs::read_to_string(bench.0.path().join("times")).unwrap();
        let times: Vec<f64> = times.lines().map(|time| time.parse().unwrap()).collect();
        let best = |first| times.iter().skip(first).step_by(2).fold(f64::MAX, |a, b| a.min(*b));
        println!("A long run in the AArch64 machine, of {title}");
        for (name, time) in [("untraced", best(0)), ("isacov trace", best(1))] {
            println!("  {name:14}{:8.3} s {:8.3} times", time / 100.0, time / best(0));
        }
    }
}

/// Each method has vector code, and so costs a hit as well as the two stops of the hook.
fn jit(bench: &Bench) {
    const METHODS: usize = 5000;
    let each =
        |text: &str| (0..METHODS).map(|n| text.replace('#', &n.to_string())).collect::<String>();
    let source = format!(
        "using System.Runtime.Intrinsics;
         static class Program {{
             static Vector256<int> sum;
             {}
             static void CallAll() {{ {} }}
             static void Main(string[] words) {{
                 if (words.Length == 0) CallAll();
                 else for (long i = long.Parse(words[0]) << 20; i > 0; i--) Add1();
             }}
         }}",
        each("static void Add#() { sum += Vector256.Create(#); }"),
        each("Add#();"),
    );
    std::fs::write(bench.0.path().join("Program.cs"), source).unwrap();
    bench.run(
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_ROOT=${ISACOV_DOTNET_10:?} sh $C/csc.sh",
    );
    let program = "$ISACOV_DOTNET_10/dotnet app.dll";
    let traced = |command: &str| format!("isacov trace --jit -o trace.json -- {command}");
    let best = |command: &str| (0..2 * ROUNDS).map(|_| bench.run(command)).fold(f64::MAX, f64::min);
    let added = |command: &str| best(&traced(command)) - best(command);
    let (fixed, all) = (added(&format!("{program} 0")), added(program));
    bench.run(&format!("grep -q Add{} trace.json", METHODS - 1));
    println!("A .NET process\n  {:.0} ms more", fixed * 1e3);
    println!(
        "  {:.3} ms for each compiled method; the aim is 0.3",
        (all - fixed) * 1e3 / METHODS as f64
    );
    let hot = bench.lasting_ten_seconds(program, 1000);
    bench.compare("A hot .NET loop", ROUNDS, &[("untraced", &hot), ("--jit", &traced(&hot))]);
}

/// A newcomer's first minute, with the wheel in `dist/` and no cached scan.
fn wheel(bench: &Bench) {
    let dist = concat!(env!("CARGO_MANIFEST_DIR"), "/dist");
    let install =
        format!("python3 -m venv venv; venv/bin/pip install --no-index '{dist}'/isacov-*.whl");
    println!("From a built wheel to a report on OpenBLAS");
    let mut total = 0.0;
    for (name, script) in [
        ("install", &*install),
        (
            "sweep",
            "venv/bin/isacov sweep --allow-leaks --cache cold --binary lib -o levels -- ./blas",
        ),
        ("report", "venv/bin/isacov report levels --html report.html; grep -q dgemm report.html"),
    ] {
        let seconds = bench.run(script);
        total += seconds;
        println!("  {name:14}{seconds:8.3} s");
    }
    println!("  {total:.1} s in all; the aim is 60");
}

struct Bench(TempDir);

impl Bench {
    /// Runs a shell script, and returns the seconds that it took.
    fn run(&self, script: &str) -> f64 {
        let programs = Path::new(env!("CARGO_BIN_EXE_isacov")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.0).stdout(Stdio::null());
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env("C", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isacov/probe/c"));
        shell.envs([("ISACOV_CACHE", "cache"), ("OPENBLAS_NUM_THREADS", "1")]);
        shell.env_remove("OPENBLAS_CORETYPE");
        let start = Instant::now();
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        start.elapsed().as_secs_f64()
    }

    /// Adds the number of rounds to a command, from the time that `trial` rounds take.
    fn lasting_ten_seconds(&self, command: &str, trial: u32) -> String {
        let seconds = self.run(&format!("{command} {trial}")) - self.run(&format!("{command} 0"));
        format!("{command} {:.0}", f64::from(trial) * 10.0 / seconds)
    }

    /// Runs the commands in turn, and prints the best time of each relative to the first's.
    fn compare(&self, title: &str, rounds: usize, commands: &[(&str, &str)]) {
        let mut best = vec![f64::MAX; commands.len()];
        for _ in 0..rounds {
            for ((_, script), best) in commands.iter().zip(&mut best) {
                *best = best.min(self.run(script));
            }
        }
        println!("{title}");
        for ((name, _), seconds) in commands.iter().zip(&best) {
            println!("  {name:14}{seconds:8.3} s {:8.3} times", seconds / best[0]);
        }
    }
}
