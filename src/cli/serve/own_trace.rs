//! Real evidence for the demo: this program's own kernels, as it reads a compressed result file.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;
use serde_json::Value;

const CAN_TRACE: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

/// Sweeps this program. Where the machine does not allow that, it traces it, or else only scans it.
pub fn reports() -> Vec<Value> {
    let ways: [&[&str]; 3] = [
        &[
            "sweep",
            "-o",
            "out",
            "--levels",
            "host,x86-64-v2",
            "--allow-leaks",
            "--in-place",
            "--binary",
        ],
        &["trace", "-o", "out/report.json", "--in-place", "--binary"],
        &["scan", "-o", "out/report.json"],
    ];
    let mut possible = ways.into_iter().filter(|words| CAN_TRACE || words[0] == "scan");
    let reports = possible.find_map(|words| {
        measure(words)
            .inspect_err(|error| tracing::warn!("cannot {} this program: {error}", words[0]))
            .ok()
    });
    reports.unwrap_or_default()
}

/// Runs one of this program's commands on itself. That takes a new process, since a trace needs one
/// without threads.
fn measure(words: &[&str]) -> Result<Vec<Value>> {
    let (program, folder) = (std::env::current_exe()?, tempfile::tempdir()?);
    let file = File::create(folder.path().join("results.gz"))?;
    let mut results = GzEncoder::new(file, Compression::fast());
    let cases = r#"<testcase name="sum"><failure>Expected: 8, actual: 9</failure></testcase>"#;
    write!(results, "<testsuite>{}</testsuite>", cases.repeat(100))?;
    results.finish()?;
    let out = folder.path().join("out");
    fs::create_dir(&out)?;

    let mut command = Command::new(&program);
    command.args(words).arg(&program);
    if words[0] != "scan" {
        command.arg("--").arg(&program).args(["report", "results.gz"]);
    }
    let output = command.current_dir(&folder).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let paths: Vec<_> = fs::read_dir(out)?.map_ok(|entry| entry.path()).try_collect()?;
    paths.iter().sorted().map(|path| Ok(serde_json::from_slice(&fs::read(path)?)?)).collect()
}
