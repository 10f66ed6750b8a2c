//! How fast large files are read: by the reader alone, and by `isacov upload --dry-run`, which also
//! writes the report as JSON. Then how fast `isacov report` is. The argument `report` or `readers` picks one.

#[path = "formats/report.rs"]
mod report;
mod support;
#[path = "../crates/core/src/formats/tests/template.rs"]
mod template;

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use isacov_core::formats::{self, Part};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BYTES: usize = 50_000_000;
const ROUNDS: usize = 3;

fn main() {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let parts: [(&str, fn()); 2] = [("readers", readers), ("report", report::run)];
    parts.into_iter().filter(|(name, _)| name.contains(&filter)).for_each(|(_, run)| run());
}

fn readers() {
    println!("{:20} {:>11} {:>11}  peak memory", "format", "reader", "command");
    for (format, template) in template::all() {
        // Two in a hundred fail.
        let run = |count: usize| {
            Vec::from_iter((1..=count).map(|it| (format!("case_{it}_f32"), it.is_multiple_of(50))))
        };
        let tests = run(BYTES / (template.write(&run(1000)).len() / 1000));
        let results = measure(&format, &template.write(&tests)).contents.results;
        assert_eq!((results.len(), &results[0].test), (tests.len(), &template.test(&tests[0].0)));
    }
    measure("SDE mix", &mix());
}

/// Histograms of a hundred rows for each function, padded as SDE pads them.
fn mix() -> String {
    let sets = ["*isa-ext-AVX2", "*isa-ext-BASE", "*isa-set-AVX2", "*isa-set-I86", "*isa-set-FMA"];
    let rows: Vec<_> = (0..55)
        .map(|row| format!("*group-{row}"))
        .chain(sets.map(String::from))
        .chain((0..39).map(|row| format!("OPCODE{row}")))
        .chain(["*total".to_owned()])
        .collect();
    let mut mix = "# Mix output version 10\n".to_owned();
    for number in 0..BYTES / (rows.len() * 73) {
        mix += &format!(
            "# $dynamic-counts-for-function: kernel_{number}  IMG: /build/lib.so at [0x1000, 0x2000)  0.1%\n#\n"
        );
        rows.iter().for_each(|row| writeln!(mix, "{row:56}{number:>16}").unwrap());
    }
    mix + "# $global-dynamic-counts\n*isa-set-AVX2 1\nVPADDD 1\n*total 1\n"
}

fn measure(format: &str, text: &str) -> Part {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let (reader, part) = median(|| formats::read(File::open(&file).unwrap()).unwrap());
    let (command, peak) = median(|| run_command(file.path()));
    let [reader, command] = [reader, command].map(|seconds| text.len() as f64 / 1e6 / seconds);
    println!("{format:20} {reader:6.0} MB/s {command:6.0} MB/s  {peak}");
    part
}

/// The seconds and the outcome of the median round.
fn median<T>(work: impl Fn() -> T) -> (f64, T) {
    let round = |_| {
        let start = Instant::now();
        let outcome = work();
        (start.elapsed().as_secs_f64(), outcome)
    };
    let mut rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    rounds.swap_remove(ROUNDS / 2)
}

/// Returns the command's peak memory once it had read the file.
fn run_command(path: &Path) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isacov"));
    command
        .args(["upload", "--dry-run", "--commit=c"])
        .arg(path)
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut output = child.stdout.take().unwrap();
    output.read_exact(&mut [0]).unwrap();
    let peak = support::peak_memory(child.id());
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
    assert!(child.wait().unwrap().success());
    peak
}
