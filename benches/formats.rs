//! How fast `isacov upload --dry-run` reads large files. The time includes writing the report as JSON.

mod support;

use std::fmt::Write;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

const MEGABYTES: usize = 200;
const ROUNDS: usize = 3;

fn main() {
    let junit =
        fill("<testsuites><testsuite name=\"all\">\n", junit_case, "</testsuite></testsuites>\n");
    measure("JUnit", &junit);
    let totals = "# $global-dynamic-counts\n*isa-set-AVX2 1\nVPADDD 1\n*total 1\n";
    measure("SDE mix", &fill("# Mix output version 10\n", mix_function, totals));
}

fn fill(head: &str, item: fn(&mut String, usize) -> std::fmt::Result, tail: &str) -> String {
    let mut text = head.to_owned();
    (0..)
        .take_while(|number| item(&mut text, *number).is_ok() && text.len() < MEGABYTES * 1_000_000)
        .count();
    text + tail
}

/// About 110 bytes a case, as pytest writes them, and two in a hundred fail with their values.
fn junit_case(xml: &mut String, number: usize) -> std::fmt::Result {
    let (suite, time) = (number / 200, number % 997);
    write!(
        xml,
        r#"<testcase classname="numpy._core.tests.test_umath.Suite{suite}" name="test_case[{number}]" time="0.{time:03}""#
    )?;
    if number.is_multiple_of(50) {
        writeln!(
            xml,
            "><failure>E    ACTUAL: array([8, 9, {time}])\nE    DESIRED: array([8, 9, 7])</failure></testcase>"
        )
    } else {
        writeln!(xml, "/>")
    }
}

/// A function's histogram of a hundred rows, padded as SDE pads them.
fn mix_function(mix: &mut String, number: usize) -> std::fmt::Result {
    writeln!(
        mix,
        "# $dynamic-counts-for-function: kernel_{number}  IMG: /build/lib.so at [0x1000, 0x2000)  0.1%\n#"
    )?;
    let sets = ["*isa-ext-AVX2", "*isa-ext-BASE", "*isa-set-AVX2", "*isa-set-I86", "*isa-set-FMA"]
        .map(String::from);
    let rows = (0..55)
        .map(|row| format!("*group-{row}"))
        .chain(sets)
        .chain((0..39).map(|row| format!("OPCODE{row}")));
    rows.chain(["*total".to_owned()]).try_for_each(|row| writeln!(mix, "{row:56}{number:>16}"))
}

fn measure(format: &str, text: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut rounds: Vec<_> = (0..ROUNDS).map(|_| read(file.path())).collect();
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (seconds, peak) = &rounds[ROUNDS / 2];
    let megabytes = text.len() as f64 / 1e6;
    println!(
        "{format:8} {megabytes:.0} MB in {seconds:.2} s: {:.0} MB/s, peak memory {peak}",
        megabytes / seconds
    );
}

/// The seconds that the command took, and its peak memory once it had read the file.
fn read(path: &std::path::Path) -> (f64, String) {
    let start = Instant::now();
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
    (start.elapsed().as_secs_f64(), peak)
}
