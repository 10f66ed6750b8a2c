//! `isacov report` on 20 targets of 5,000 tests and 10,000 kernels.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use itertools::Itertools;
use serde_json::{Value, json};

const TARGETS: usize = 20;
const TESTS: usize = 5000;
const FAMILIES: usize = 1250;
const VARIANTS: [&str; 8] =
    ["sse2", "sse4.1", "avx", "avx2", "avx512f", "avx512vnni", "amx-int8", "avxvnniint8"];
/// Each with the variant that its dispatcher picks.
const CPUS: [(&str, usize); 5] =
    [("sandybridge", 2), ("haswell", 3), ("zen3", 3), ("skylake-sp", 4), ("sapphirerapids", 6)];
/// The blocks of each kernel, about as many as OpenBLAS's have on average.
const BLOCKS: usize = 48;

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    for (side, is_changed) in [("base", false), ("head", true)] {
        fs::create_dir(folder.path().join(side)).unwrap();
        for target in 0..TARGETS {
            let path = folder.path().join(format!("{side}/{target}.json"));
            fs::write(path, report(target, is_changed).to_string()).unwrap();
        }
    }
    let megabytes = |name: &str| fs::metadata(folder.path().join(name)).unwrap().len() as f64 / 1e6;
    println!("report on {TARGETS} files of {:.1} MB", megabytes("head/0.json"));
    let all = "--html r.html --json r.json --markdown r.md --lcov r.info";
    for flags in ["", "--html r.html", all, "--base base --html r.html"] {
        let (seconds, ()) = super::median(|| run_command(folder.path(), flags));
        let page =
            flags.contains("--html").then(|| format!("a page of {:.2} MB", megabytes("r.html")));
        println!("{flags:58} {seconds:5.2} s  {}", page.unwrap_or_default());
    }
}

fn run_command(folder: &Path, flags: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isacov"));
    command.args(["report", "head"]).args(flags.split_whitespace());
    let status = command.current_dir(folder).stdout(Stdio::null()).status().unwrap();
    assert_eq!(status.code(), Some(i32::from(flags.contains("--base"))));
}

/// Each of four systems has its own build. Tests reach 4 in 5 families, and 1 in 25 tests fails on
/// some targets. The change edits 1 in 100 families, and breaks a test.
fn report(target: usize, is_changed: bool) -> Value {
    let (system, (cpu, picked)) = (target / CPUS.len(), CPUS[target % CPUS.len()]);
    let name = |family: usize, variant: usize| {
        format!("ops::kernel{family}_packed_{}", VARIANTS[variant].replace(['.', '-'], ""))
    };
    let code = |family: usize, variant: usize| {
        let edits = u8::from(is_changed && family % 100 == 1);
        format!("{family:08x}{variant}{system}{edits}")
    };
    let entered = || (0..FAMILIES).filter(|family| !family.is_multiple_of(5));

    let kernels = (0..FAMILIES).cartesian_product(0..VARIANTS.len()).map(|(family, variant)| {
        let (file, line) = (format!("ops/{}/{family}.cc", family % 20), 100 * variant + 1);
        let mut kernel = json!({
            "name": name(family, variant), "binary": "libops.so", "uses": ["sse2", VARIANTS[variant]],
            "fingerprint": code(family, variant), "file": file, "line": line,
            "address": format!("{:x}", 4096 * (8 * family + variant)), "size": 64 * BLOCKS,
        });
        let ranges = Value::from_iter((0..BLOCKS).map(|block| json!([64 * block, 60])));
        kernel["blocks"] = json!({"fingerprint": code(family, variant), "ranges": ranges});
        // This gives a file about the size of a trace of Debian's OpenBLAS, which has no lines.
        if family.is_multiple_of(8) {
            let lines = (0..BLOCKS / 2).map(|at| ((line + at).to_string(), json!([at, at + BLOCKS / 2])));
            kernel["blocks"]["lines"] = json!({file: Value::from_iter(lines)});
        }
        kernel
    });
    let counts =
        entered().map(|family| (name(family, picked), json!({"sse2": 1, VARIANTS[picked]: 1})));
    let hits = entered().map(|family| {
        let executed = format!("ffffffffff{:02x}", 0xff ^ (family % 4));
        (name(family, picked), json!({"fingerprint": code(family, picked), "executed": executed}))
    });
    let results = (0..TESTS).map(|test| {
        let is_hit = [system == test / 100 % 4, picked > 3, picked == 2, system == 0 && picked > 3];
        let fails = (test.is_multiple_of(25) && is_hit[test / 25 % 4]) || (is_changed && test == 1);
        let test = format!("ops.Group{}Test.f32_case{test}", test / 50);
        match fails {
            true => json!({"test": test, "status": "fail", "observed": [12, 13, system], "expected": [12, 13, 7]}),
            false => json!({"test": test, "status": "pass", "seconds": 0.01}),
        }
    });
    json!({
        "labels": {"os": (["alpine", "debian", "fedora", "freebsd"][system]), "runner": cpu},
        "machine": {"cpu": cpu},
        "results": Value::from_iter(results),
        "kernels": Value::from_iter(kernels),
        "histograms": [{
            "tool": "trace", "binary": "libops.so", "complete": ["kernels"],
            "kernels": Value::from_iter(counts), "blocks": Value::from_iter(hits),
        }],
    })
}
