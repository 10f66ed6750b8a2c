//! The wheel and the archives of a release, from the debug build.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::Lab;
use crate::support::assert_holds;
use crate::support::system::run;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// Cargo, except that it answers a build with a program that exists. Building the client alone would
/// give its dependencies other features, and so compile them all again.
const PREBUILT_CARGO: &str = r#"#!/bin/sh
[ "$1" = rustc ] || exec "$REAL_CARGO" "$@"
cat "$(dirname "$0")/artifact.json"
"#;

impl Lab {
    /// With the checkout in `$CHECKOUT`, and both programs in `programs/`, stripped to be quick to pack.
    fn with_programs(self) -> Self {
        let built = Path::new(env!("CARGO_BIN_EXE_isacov")).parent().unwrap();
        let lab = self.with("CHECKOUT", CHECKOUT).with("BUILT", built.to_str().unwrap());
        lab.run(r#"mkdir programs; for it in isacov isacov-client; do strip -o programs/$it "$BUILT/$it"; done"#);
        lab
    }

    /// Builds the wheel as pip does, and returns its path.
    pub(super) fn build_wheel(self) -> (Self, String) {
        let lab = self.with_programs();
        let arguments = ["metadata", "--format-version=1", "--no-deps"];
        let metadata = run(Command::new(env!("CARGO")).args(arguments).current_dir(CHECKOUT));
        let metadata: Value = serde_json::from_str(&metadata).unwrap();
        let mut packages = metadata["packages"].as_array().unwrap().iter();
        let client = packages.find(|package| package["name"] == "isacov-client").unwrap();
        let mut targets = client["targets"].as_array().unwrap().iter();
        let program = lab.path("programs/isacov-client");
        let artifact = json!({
            "reason": "compiler-artifact",
            "package_id": client["id"],
            "manifest_path": client["manifest_path"],
            "target": targets.find(|target| target["kind"][0] == "bin"),
            "profile": {"opt_level": "0", "debug_assertions": true, "overflow_checks": true, "test": false},
            "features": [],
            "filenames": [program],
            "executable": program,
            "fresh": true,
        });
        fs::write(lab.path("artifact.json"), format!("{artifact}\n")).unwrap();
        fs::write(lab.path("cargo"), PREBUILT_CARGO).unwrap();
        lab.run("chmod +x cargo");

        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "wheel", "--no-build-isolation", "--wheel-dir=dist", CHECKOUT]);
        pip.arg("--config-settings=build-args=--compatibility pypi --compression-method stored");
        pip.env("CARGO", lab.path("cargo")).env("REAL_CARGO", env!("CARGO"));
        run(pip.env("CARGO_TARGET_DIR", lab.path("target")).current_dir(&lab.folder));
        let wheel = lab.run(r#"ls "$PWD"/dist/isacov-*-py3-none-manylinux*_x86_64.whl"#);
        (lab, wheel.trim().to_owned())
    }
}

#[test]
#[ignore = "needs maturin, the client's debug build, and a package index with numpy"]
fn the_wheel_installs_into_a_fresh_environment_and_sweeps_numpy() {
    let (lab, wheel) = Lab::new().build_wheel();
    lab.run("python3 -m venv --without-pip venv");
    let mut pip = Command::new("python3");
    pip.args([
        "-m",
        "pip",
        "--python=venv/bin/python",
        "install",
        "--no-compile",
        &wheel,
        "numpy==2.4.6",
    ]);
    run(pip.current_dir(&lab.folder));

    // Nothing of the checkout or its build is in reach.
    let path = format!("{}:/usr/bin:/bin", lab.path("venv/bin").display());
    let lab = lab.with("PATH", &path).with("ISACOV_CACHE", "cache");
    lab.run("cmp venv/bin/isacov programs/isacov-client; test ! -e venv/bin/isacov-client");
    assert_holds(lab.run("isacov --version"), concat!("isacov ", env!("CARGO_PKG_VERSION"), " ("));
    assert!(lab.run("isacov completions zsh").starts_with("#compdef isacov\n"));
    lab.run(
        "isacov sweep -o out --binary '_multiarray_umath*' --levels host,x86-64-v2 \
         -- python -c 'import numpy; numpy.exp(numpy.ones(99, numpy.float32))'",
    );
    let [host, oldest] =
        ["host", "x86-64-v2"].map(|level| lab.report(&format!("out/{level}.json")));
    let ran_avx =
        |report: &super::Report| report.histograms()[0]["kernels"].to_string().contains("\"avx");
    assert!(host.is_complete() && oldest.is_complete());
    assert_eq!((ran_avx(&host), ran_avx(&oldest)), (true, false));
}

#[test]
#[ignore = "needs the client's debug build"]
fn an_archive_holds_both_programs_and_the_licences() {
    let lab = Lab::new().with_programs();
    let name = concat!("isacov-", env!("CARGO_PKG_VERSION"), "-a-target");
    let listing = lab.run(&format!(
        r#"bash "$CHECKOUT/packaging/archive.sh" programs a-target dist
           ls dist; tar xf dist/*; cd {name}; ls; ./isacov-client --help >/dev/null"#
    ));
    assert_eq!(
        listing,
        format!("{name}.tar.gz\nLICENSE-APACHE\nLICENSE-MIT\nisacov\nisacov-client\n")
    );
}
