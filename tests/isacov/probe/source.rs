//! Where a kernel is: its address, its source line, and its disassembly.

use std::fs;

use serde_json::json;

use super::Lab;
use crate::support::assert_holds;

/// Builds `dot.so` in a repository, with the source in `src`.
fn in_repository(flags: &str) -> Lab {
    let lab = Lab::new();
    lab.run(&format!(
        "mkdir .git src build; cp $C/dot.c src; cd build; cc $FLAGS {flags} -shared -fPIC ../src/dot.c -o ../dot.so"
    ));
    lab
}

#[test]
fn a_kernel_has_the_place_that_nm_and_the_source_give() {
    for flags in ["-g", "-gdwarf-4", "-g -gz", "-g -ffile-prefix-map=$(dirname $PWD)=/elsewhere"] {
        let lab = in_repository(flags);
        let report = lab.scan("dot.so");
        let kernel = report.kernel("dot_sse41");
        let line = lab.run("grep -n 'int dot_sse41' src/dot.c | cut -d: -f1");
        assert_eq!(kernel["file"], "src/dot.c", "{flags}");
        assert_eq!(kernel["line"].to_string(), line.trim(), "{flags}");
        let hex = |text: &str| u64::from_str_radix(text, 16).unwrap();
        let symbol = lab.run("nm -S dot.so | grep dot_sse41");
        let [address, size] = [0, 1].map(|word| hex(symbol.split(' ').nth(word).unwrap()));
        assert_eq!(hex(kernel["address"].as_str().unwrap()), address);
        assert_eq!(kernel["size"], size);
    }
}

#[test]
fn lines_come_from_a_debug_file_too() {
    let lab = in_repository("-g");
    lab.run("objcopy --only-keep-debug dot.so dot.debug; strip -g dot.so");
    assert_eq!(lab.scan("dot.so").kernel("dot_sse41")["file"], json!(null));
    lab.run("objcopy --add-gnu-debuglink=dot.debug dot.so");
    assert_eq!(lab.scan("dot.so").kernel("dot_sse41")["file"], "src/dot.c");
}

#[test]
fn a_fuller_debug_file_of_one_build_replaces_the_cached_scan() {
    let lab = in_repository("-g -Wl,--build-id");
    let id = lab.run("readelf -n dot.so | sed -n 's/.*Build ID: //p'");
    let (folder, name) = id.trim().split_at(2);
    let debug_file = format!("debug/.build-id/{folder}/{name}.debug");
    lab.run(&format!("mkdir -p debug/.build-id/{folder}; cp dot.so full.so; strip -g dot.so"));
    for (source, file) in [("dot.so", json!(null)), ("full.so", json!("src/dot.c"))] {
        lab.run(&format!("objcopy --only-keep-debug {source} {debug_file}"));
        assert_eq!(lab.scan("--debug-dir debug dot.so").kernel("dot_sse41")["file"], file);
    }
}

#[test]
fn damaged_dwarf_costs_the_lines_and_a_warning() {
    for section in ["info", "line", "abbrev"] {
        let lab = in_repository("-g");
        let names = lab.scan("dot.so").names().join(" ");
        fs::write(lab.path("noise"), [0xf7; 99]).unwrap();
        lab.run(&format!("objcopy --update-section .debug_{section}=noise dot.so"));
        assert_holds(lab.messages(0, "isacov scan dot.so"), "dot.so: its DWARF cannot be read");
        assert_eq!(lab.scan("dot.so").names().join(" "), names);
    }
}

#[test]
fn s08_a_kernel_without_a_symbol_has_its_caller() {
    let lab = Lab::new();
    fs::write(lab.path("exports"), "{ global: dot; local: *; };").unwrap();
    lab.run("cc $FLAGS -shared -fPIC $C/dot.c -Wl,--version-script=exports -s -o dot.so");
    let report = lab.scan("dot.so");
    assert_eq!(report.kernels()[0]["caller"], "dot");
    assert_eq!(report.0["scans"][0]["stripped"], true);
    assert_holds(lab.run("isacov scan dot.so"), "dot.so is stripped");
}

#[test]
fn only_and_exclude_choose_by_name_or_source_file() {
    let lab = in_repository("-g");
    for (flags, expected) in [
        ("--only '*sse41'", "dot_sse41"),
        ("--only 'src/*' --exclude '*sse41'", "dot_scalar"),
        ("--only dot.c", "dot_scalar dot_sse41"),
        ("--exclude 'src/*'", ""),
    ] {
        assert_eq!(lab.scan(&format!("dot.so {flags}")).names().join(" "), expected, "{flags}");
    }
    assert_holds(lab.messages(0, "isacov scan dot.so --only 'lib/*'"), "leaves no kernel");

    let main =
        "int dot(int *, int *, int), a[4]; int main(void) { return dot(a, a, 4) + dot(a, a, 3); }";
    fs::write(lab.path("main.c"), main).unwrap();
    lab.run("cc $FLAGS main.c ./dot.so -o program");
    let report = lab.trace("--binary dot.so --exclude '*sse41' -- ./program");
    assert_eq!(report.entered(), ["dot_scalar?"]);
    assert_eq!(report.histograms()[0]["features"]["sse4.1"], json!(null));
}

#[test]
fn show_prints_the_instructions_that_objdump_does() {
    let lab = in_repository("-g");
    let shown = lab.run("isacov show dot.so dot_sse41");
    assert_holds(&shown, "src/dot.c:");
    let is_product = |line: &&str| line.contains("pmulld");
    assert!(shown.lines().find(is_product).unwrap().ends_with("sse4.1"));

    let addresses = |listing: &str, end: &str| -> Vec<_> {
        let words = listing.lines().filter_map(|line| line.trim().split_once(end));
        words.filter_map(|(address, _)| u64::from_str_radix(address, 16).ok()).collect()
    };
    let expected =
        addresses(&lab.run("objdump --disassemble=dot_sse41 --no-show-raw-insn dot.so"), ":");
    assert_eq!(addresses(&shown, "  "), expected);
    assert_eq!(lab.run(&format!("isacov show dot.so {:#x}", expected[3])), shown);
    assert_holds(lab.messages(2, "isacov show dot.so absent"), "has no kernel `absent`");
}
