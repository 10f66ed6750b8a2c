//! A kernel is its name, binary and arch: in the gate, in waivers and in links.

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    g4_a_kernel_that_moved_can_be_lost,
    a_trace_of_one_file_rules_out_nothing_in_another,
    g08_namesakes_are_kept_apart
];

/// Lists a `gemm` in each of `binaries`. It runs only in `liba.so`.
fn upload(server: &Server, query: &str, binaries: &[&str]) {
    let kernel = |binary| json!({"name": "gemm", "binary": binary, "uses": ["avx2"]});
    let trace = |binary: &&str| {
        let ran = if *binary == "liba.so" { json!({"gemm": {"avx2": 1}}) } else { json!({}) };
        json!({"binary": binary, "kernels": ran, "complete": ["kernels"]})
    };
    let (kernels, traces): (Value, Value) =
        (binaries.iter().map(kernel).collect(), binaries.iter().map(trace).collect());
    server.upload(
        &format!("cpu=zen3&{query}"),
        json!({"results": results("t"), "kernels": kernels, "histograms": traces}),
    );
}

fn g08_namesakes_are_kept_apart(server: &mut Server) {
    upload(server, "commit=base&branch=main", &["liba.so"]);
    upload(server, "commit=head&pr=1", &["liba.so", "libb-1.2.so"]);
    let changes = server.get("compare?head=head");
    assert_eq!(pluck(&changes["items"], "kind"), json!(["kernel-unexecuted"]));
    assert_eq!(pluck(&changes["items"], "binary"), json!(["libb-1.2.so"]));

    for (keys, is_waived) in [
        ("binary = 'liba.so'", false),
        ("binary = 'libb.so'\narch = 'aarch64'", false),
        ("binary = 'libb.so'\narch = 'x86_64'", true),
    ] {
        server.settings(&format!(
            "[[kernel]]\nname = 'gemm'\nwaive = 'soon'\nuntil = 2999-01-01\n{keys}"
        ));
        assert_eq!(server.get("compare?head=head")["ok"], is_waived, "{keys}");
    }

    server.settings("");
    let worklist = server.get("worklist?pr=1&kind=never-executed");
    let link = worklist["items"][0]["url"].as_str().unwrap();
    assert_holds(server.text(link.strip_prefix(&server.url).unwrap()), "no test reaches it");

    let family = server.text("/p/p/kernels?pr=1&family=gemm&binary=libb.so");
    assert_holds(&family, "gemm (libb.so, x86_64)");
    assert!(!family.contains("gemm (liba.so"));
}

fn g4_a_kernel_that_moved_can_be_lost(server: &mut Server) {
    let upload = |query: &str, binary: &str, name: &str, runs: bool| {
        let entered = if runs { json!({name: {"avx2": 1}}) } else { json!({}) };
        let report = json!({
            "results": results("t"),
            "kernels": [{"name": name, "binary": binary, "uses": ["avx2"], "fingerprint": "1"}],
            "histograms": [{"binary": binary, "kernels": entered, "complete": ["kernels"]}],
        });
        server.upload(&format!("{query}&cpu=zen3"), report);
    };
    upload("commit=m", "tests", "sum", true);
    for (pr, binary, name, runs, expected) in [
        (1, "unit_tests", "sum", true, None),
        (2, "unit_tests", "sum", false, Some("!kernel-lost sum")),
        (3, "tests", "total", false, Some("!kernel-lost total")),
    ] {
        upload(&format!("commit=p{pr}&pr={pr}"), binary, name, runs);
        assert_eq!(crate::gate::changes(server, &format!("pr={pr}")), Vec::from_iter(expected));
    }
}

fn a_trace_of_one_file_rules_out_nothing_in_another(server: &mut Server) {
    let [library, program] = ["simd-0123456789abcdef", "simd-fedcba9876543210"];
    let kernel = |name, binary| json!({"name": name, "binary": binary, "uses": ["avx2"]});
    let report = json!({
        "results": results("t"),
        "kernels": [kernel("watched", library), kernel("other", program)],
        "histograms": [{"binary": library, "kernels": {}, "complete": ["kernels"]}],
    });
    server.upload("commit=c&cpu=zen3", report);
    assert_eq!(server.verdict("watched", ""), "never not-reached");
    assert_eq!(server.verdict("other", ""), "unknown unmeasured");
}
