//! The client for Windows, under Wine. One test takes all the steps, since Wine is slow to set up.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::Lab;
use crate::support::system::run;
use crate::support::{Server, assert_holds, pluck};

/// Wine 8 lacks the function from which Rust takes random numbers.
const RANDOM: &str = "unsigned char SystemFunction036(void *bytes, unsigned count);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) {
    return SystemFunction036(bytes, count);
}";

/// The lab's folder is drive `W:`.
struct Wine(Lab);

impl Wine {
    fn start(lab: Lab) -> Self {
        let prefix = lab.path("wine").display().to_string();
        let lab = lab.needing("ISACOV_WINDOWS_CLIENT").with("WINEPREFIX", &prefix);
        // Without these, Wine would offer to install Mono and Gecko, and would write menus.
        let lab = lab.with("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
        // Wine reads file names in the locale's encoding.
        let wine = Self(lab.with("WINEDEBUG", "-all").with("LC_ALL", "C.UTF-8"));
        fs::write(wine.0.path("random.c"), RANDOM).unwrap();
        wine.0.run(
            r#"mkdir wine bin; cp "$ISACOV_WINDOWS_CLIENT" bin/isacov.exe
            x86_64-w64-mingw32-gcc -shared random.c -o bin/bcryptprimitives.dll
            { /usr/lib/wine/wineserver -p; /usr/lib/wine/wine64 wineboot; } >wine.log 2>&1 </dev/null
            ln -s "$PWD" wine/dosdevices/w:"#,
        );
        wine
    }

    /// Runs the client, which must end with `code`, and gives all that it printed.
    #[track_caller]
    fn isacov(&self, code: i32, arguments: &str) -> String {
        self.0.messages(code, &format!("/usr/lib/wine/wine64 bin/isacov.exe {arguments} >&2"))
    }

    /// Writes a file as `>` does in Windows PowerShell.
    fn write(&self, path: &str, text: &str) {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let path = self.0.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        // This ends only the server of `WINEPREFIX`, and its processes.
        self.0.output("/usr/lib/wine/wineserver -k; /usr/lib/wine/wineserver -w");
    }
}

fn trx(outcome: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="utf-16"?>
<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
<UnitTestResult testId="1" testName="Vectors.Größe" outcome="{outcome}"/>
<UnitTestResult testId="2" testName="Vectors.Sum" outcome="Passed"/>
</Results></TestRun>"#
    )
}

#[test]
#[ignore = "needs Wine, MinGW, clang, lld, unshare, ip, and the client in ISACOV_WINDOWS_CLIENT"]
fn the_client_works_under_wine() {
    if std::env::var_os("ISACOV_ONLY_LOOPBACK").is_none() {
        return run_again_with_only_loopback();
    }
    let (lab, server) = Lab::with_server();
    let wine = Wine::start(lab);
    a_utf_16_trx_is_uploaded_with_this_hosts_features_and_the_gate_runs(&wine, &server);
    globs_and_folders_are_expanded(&wine);
    a_scan_is_the_same_as_on_linux(&wine);
    tracing_is_refused_before_anything_starts(&wine);
}

fn run_again_with_only_loopback() {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-ec"]);
    command.args([r#"PATH=$PATH:/usr/sbin ip link set lo up; exec "$@""#, "sh"]);
    command.arg(std::env::current_exe().unwrap()).args(["--ignored", "--exact"]);
    command.arg(std::thread::current().name().unwrap()).env("ISACOV_ONLY_LOOPBACK", "1");
    assert_holds(run(&mut command), "1 passed");
}

fn a_utf_16_trx_is_uploaded_with_this_hosts_features_and_the_gate_runs(
    wine: &Wine,
    server: &Server,
) {
    for (outcome, place) in
        [("Passed", "base --branch main"), ("Passed", "good --pr 1"), ("Failed", "bad --pr 2")]
    {
        wine.write("Test Results/run 1.trx", &trx(outcome));
        let printed =
            wine.isacov(0, &format!(r"upload 'W:\Test Results\run 1.trx' --commit {place}"));
        assert_holds(printed, "Uploaded");
    }
    assert_eq!(server.table("commit=bad"), ["Vectors.Größe: fail", "Vectors.Sum: pass"]);
    assert_holds(wine.isacov(0, "check --commit good --strict"), "Nothing blocks");
    assert_holds(wine.isacov(1, "check --commit bad"), "Vectors.Größe");

    wine.0.run("isacov upload Test*/*.trx --commit linux --branch main");
    let [windows, linux] =
        ["base", "linux"].map(|it| server.get(&format!("reports?commit={it}"))["items"][0].take());
    assert_eq!(windows["machine"], linux["machine"]);
    let has = |feature: &str| {
        windows["machine"]["features"].as_array().unwrap().contains(&json!(feature))
    };
    assert_eq!([has("avx2"), has("avx512f")], [true, is_x86_feature_detected!("avx512f")]);

    wine.write("isacov.toml", "default_branch = 'main'\n");
    assert_holds(wine.isacov(0, r"settings push '.\isacov.toml'"), "saved");
}

fn globs_and_folders_are_expanded(wine: &Wine) {
    wine.write("out [x64]/é/A.TRX", &trx("Passed"));
    let dry_run = |arguments: &str| -> Value {
        let command = "/usr/lib/wine/wine64 bin/isacov.exe upload --dry-run --commit c";
        serde_json::from_str(&wine.0.run(&format!("{command} {arguments}"))).unwrap()
    };
    for argument in [
        r"W:\out [x64]\é\*.trx",
        r"w:/OUT [x64]/*/?.trx",
        r"\\?\W:\out [x64]\*\*.trx",
        r".\out*\**\*.trx",
        r"out [x64]\",
    ] {
        let tests = pluck(&dry_run(&format!("'{argument}'"))["results"], "test");
        assert_eq!(tests, json!(["Vectors.Größe", "Vectors.Sum"]), "{argument}");
    }
    assert_eq!(dry_run(r"--list-tests '.\out*\*\*.trx'")["tests"], json!(["out [x64]/é/A.TRX"]));
    assert_holds(
        wine.isacov(2, r"upload --commit c 'W:\none\*.trx'"),
        r"W:\none\*.trx: no such file",
    );
}

fn a_scan_is_the_same_as_on_linux(wine: &Wine) {
    wine.0.build_dll("-O2");
    let linux = wine.0.scan("k.dll --listing");
    assert_eq!(linux.kernel("scale_wide")["file"], "src/k.cc");
    // The second scan comes from the cache.
    for _ in 0..2 {
        wine.isacov(
            0,
            r"scan 'W:\*.DLL' --listing --cache 'W:\scans' -o 'W:\Test Results\scan.json'",
        );
        assert_eq!(wine.0.report("Test Results/scan.json").0, linux.0);
    }
    assert_eq!(fs::read_dir(wine.0.path("scans")).unwrap().count(), 1);
    assert_holds(wine.isacov(0, r"show '.\k.dll' square"), "vpmulld");

    wine.0.run("mv k.pdb old");
    wine.0.build_dll("-O1");
    wine.0.run("cp old k.pdb");
    assert_holds(wine.isacov(2, "scan k.dll"), r"W:\k.pdb is the PDB of another build");
}

fn tracing_is_refused_before_anything_starts(wine: &Wine) {
    for command in ["trace", "sweep", "bisect"] {
        let printed = wine.isacov(2, &format!("{command} -o written -- cmd /c mkdir started"));
        assert_holds(&printed, &format!("`{command}` does not run on Windows"));
        assert_holds(&printed, "isacov scan");
        assert!(!wine.0.path("written").exists() && !wine.0.path("started").exists());
    }
}
