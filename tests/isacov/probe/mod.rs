//! `isacov scan` and `isacov trace`, on programs that are built here from `c/` and on real libraries.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod action;
mod advice;
mod apx;
mod arches;
mod arm_vm;
mod blocks;
mod cargo;
mod gate;
mod go;
mod jit;
mod kernels;
mod leaks;
mod libraries;
mod lines;
mod mask;
mod numpy;
mod oracle;
mod packages;
mod pdb;
mod per_test;
mod processes;
mod qemu;
mod runners;
mod scan;
mod source;
mod sweep;
mod toolchains;
mod trace;
mod tutorial;
mod watch;
mod windows;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use itertools::Itertools;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::system::run;
use crate::support::{Server, TOKEN};

/// A folder in which shell commands find `isacov`, the sources in `$C`, and strict flags in `$FLAGS`.
struct Lab {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Lab {
    fn new() -> Self {
        let programs = Path::new(env!("CARGO_BIN_EXE_isacov")).parent().unwrap();
        let variables = vec![
            ("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap())),
            ("ISACOV_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/scans").to_owned()),
            ("C", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isacov/probe/c").to_owned()),
            ("FLAGS", "-O2 -Wall -Wextra -Werror".to_owned()),
            ("FOREIGN", format!("-DFOREIGN=\"{}\"", foreign().1)),
        ];
        Self { folder: tempfile::tempdir().unwrap(), variables }
    }

    /// With a new server, to which `isacov upload` sends.
    fn with_server() -> (Self, Server) {
        let server = Server::on_sqlite();
        let lab = Self::new().with("ISACOV_SERVER", &server.url).with("ISACOV_PROJECT", "p");
        (lab.with("ISACOV_TOKEN", TOKEN), server)
    }

    /// With the toolchain that built these tests in `$CARGO`, and a home of its own.
    fn and_cargo(self) -> Self {
        let beside = |name| Path::new(env!("CARGO")).with_file_name(name).display().to_string();
        let home = self.path("cargo-home").display().to_string();
        let lab = self.with("CARGO", env!("CARGO")).with("CARGO_HOME", &home);
        lab.with("RUSTC", &beside("rustc")).with("RUSTDOC", &beside("rustdoc"))
    }

    /// With a cache for Go's builds, and no use of the network.
    fn with_go() -> Self {
        let lab = Self::new().with("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go"));
        let path = lab.path("go");
        lab.with("GOPATH", path.to_str().unwrap()).with("GOPROXY", "off").with("CGO_ENABLED", "0")
    }

    fn with(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    /// With a variable that `.ci/run` sets.
    fn needing(self, name: &'static str) -> Self {
        self.with(name, &std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set")))
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.folder);
        command.env_clear().envs(self.variables.iter().cloned());
        command
    }

    /// Runs commands that must succeed, and gives their output.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        run(&mut self.shell(script))
    }

    fn output(&self, script: &str) -> Output {
        self.shell(script).output().unwrap()
    }

    /// Runs commands that must end with `code`, and gives their messages.
    #[track_caller]
    fn messages(&self, code: i32, script: &str) -> String {
        let output = self.output(script);
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(code), "{script}: {messages}");
        messages
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    fn report(&self, name: &str) -> Report {
        Report(serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap())
    }

    #[track_caller]
    fn scan(&self, arguments: &str) -> Report {
        self.run(&format!("isacov scan -o scan.json {arguments}"));
        self.report("scan.json")
    }

    /// Traces a command that must succeed into `trace.json`.
    #[track_caller]
    fn trace(&self, arguments: &str) -> Report {
        self.run(&format!("isacov trace -o trace.json {arguments}"));
        self.report("trace.json")
    }
}

/// A feature that this CPU lacks, and an instruction of it. No CPU has both of these.
fn foreign() -> (&'static str, &'static str) {
    if is_x86_feature_detected!("avxvnniint8") {
        ("xop", ".byte(0x8f),0xe9,0x70,0x92,0xc2")
    } else {
        ("avxvnniint8", ".byte(0xc4),0xe2,0x77,0x50,0xc2")
    }
}

struct Report(Value);

impl Report {
    fn kernels(&self) -> &[Value] {
        self.0["kernels"].as_array().map_or(&[], Vec::as_slice)
    }

    #[track_caller]
    fn kernel(&self, name: &str) -> &Value {
        let found = self.kernels().iter().find(|kernel| kernel["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} among {:?}", self.names()))
    }

    fn names(&self) -> Vec<&str> {
        self.kernels().iter().filter_map(|kernel| kernel["name"].as_str()).collect()
    }

    fn histograms(&self) -> &[Value] {
        self.0["histograms"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The kernels that were entered, with a `?` after each that ran none of its features.
    fn entered(&self) -> Vec<String> {
        self.histograms().iter().flat_map(entered).sorted().dedup().collect()
    }

    fn is_complete(&self) -> bool {
        let is_complete = |histogram: &Value| histogram["complete"][0] == "kernels";
        !self.histograms().is_empty() && self.histograms().iter().all(is_complete)
    }

    fn has(&self, feature: &str) -> bool {
        self.0["machine"]["features"].as_array().unwrap().contains(&feature.into())
    }
}

fn entered(histogram: &Value) -> Vec<String> {
    let kernels = histogram["kernels"].as_object().unwrap().iter();
    let mark = |counts: &Value| if counts.as_object().unwrap().is_empty() { "?" } else { "" };
    kernels.map(|(name, counts)| format!("{name}{}", mark(counts))).collect()
}

/// The instructions that `isacov scan --mnemonics` counts in the rows that `is_wanted` picks by
/// their mnemonic and their features.
fn count(listing: &str, is_wanted: impl Fn(&str, &str) -> bool) -> u64 {
    let rows = listing.lines().skip(1).map_while(|line| line.split_whitespace().collect_tuple());
    let rows = rows.filter(|(mnemonic, features, _)| is_wanted(mnemonic, features));
    rows.map(|(.., count): (&str, &str, &str)| count.parse::<u64>().unwrap()).sum()
}
