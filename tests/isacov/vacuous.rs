//! Passes that claim code which did not run. A false alarm is as bad as a missed one.

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    k5_a_job_forced_down_to_avx2_passes_vacuously,
    only_proof_makes_a_pass_vacuous,
    a_result_may_require_a_feature,
    a_claim_holds_its_tests_to_a_kernel,
    a_histogram_of_the_same_run_speaks_for_its_results,
    a_claim_that_matches_nothing_is_named,
];

/// Each vacuous test, with why.
fn vacuous(server: &Server) -> Vec<String> {
    let groups = server.get("vacuous");
    let groups = groups["items"].as_array().unwrap().iter();
    let line = |group: &Value| format!("{} {}", group["tests"], group["why"].as_str().unwrap());
    groups.map(|group| line(group).replace('"', "")).collect()
}

fn counted(features: Value) -> Value {
    json!({"features": features, "complete": ["features"]})
}

fn k5_a_job_forced_down_to_avx2_passes_vacuously(server: &mut Server) {
    let kernels = json!([{"name": "k", "uses": ["avx512f"]}]);
    let report = json!({"results": results("a b:fail c:skip"), "kernels": kernels, "histograms": [counted(json!({"avx2": 9}))]});
    server.upload("commit=c&label.isa=avx512f&cpu=Skylake-SP", report);
    assert_eq!(vacuous(server), ["[a] passed, but no AVX-512F instruction ran"]);
    assert_eq!(server.verdict("k", ""), "never not-reached");
    let rows = &server.get("matrix")["items"];
    assert_eq!(pluck(rows, "standing"), json!(["failing", "vacuous", "not-run"]));
    assert_eq!(json!([0, 1].map(|row| &rows[row]["cells"][0]["vacuous"])), json!([false, true]));
    assert_holds(server.text("matrix?format=csv"), "a,pass (vacuous)");
    for page in ["/p/p", "/p/p/matrix", "/p/p/test?name=a"] {
        assert_holds(server.text(page), "but no AVX-512F instruction ran");
    }
}

fn only_proof_makes_a_pass_vacuous(server: &mut Server) {
    let nothing = counted(json!({}));
    for (number, (query, histograms, is_vacuous)) in [
        ("isa=avx512f&cpu=Zen 3", json!([]), true),
        ("isa=avx512f&cpu=Zen 4&disabled=X86_V4", json!([]), true),
        ("isa=avx512f&cpu=Zen 4", json!([]), false),
        ("isa=avx512f", json!([{"features": {"avx2": 1}}]), false),
        ("isa=avx512f", json!([{"features": {"avx512f": 0}}]), true),
        ("isa=avx512f&outcome=crashed", json!([nothing]), false),
        ("isa=avx512f&mode=compile-only&cpu=Zen 3", json!([]), false),
        ("isa=avx512f&cpu=Zen 3", json!([counted(json!({"avx512f": 1}))]), false),
        ("isa=avx512f", json!([counted(json!({"avx512bw": 1}))]), false),
        ("isa=avx512f", json!([nothing, counted(json!({"avx512f": 1}))]), false),
        ("isa=avx512f", json!([{"tests": "other*", "complete": ["features"]}]), false),
        (
            "isa=avx512f",
            json!([{"tests": "t", "complete": ["features"]}, counted(json!({"avx512f": 1}))]),
            true,
        ),
        ("isa=avx2", json!([counted(json!({"avx512f": 1}))]), true),
        ("isa=x86-64-v4", json!([counted(json!({"avx512f": 1}))]), false),
        ("isa=x86-64-v4", json!([counted(json!({"avx2": 1}))]), true),
        ("isa=portable&cpu=Zen 3", json!([nothing]), false),
    ]
    .into_iter()
    .enumerate()
    {
        server.upload(
            &format!("commit={number}.&pr=1&label.{query}"),
            json!({"results": results("t"), "histograms": histograms}),
        );
        let cell = &server.get(&format!("matrix?commit={number}."))["items"][0]["cells"][0];
        assert_eq!(cell["vacuous"], is_vacuous, "{query} {histograms}");
    }
}

fn a_result_may_require_a_feature(server: &mut Server) {
    let result = |test, feature| json!({"test": test, "status": "pass", "requires": [feature]});
    let results = [
        result("a", "avx2"),
        result("b", "avxneconvert"),
        result("c", "dxil-1-10"),
        result("d", "x86-64-v3"),
    ];
    server.upload(
        "commit=c&cpu=Zen 4",
        json!({"results": results, "histograms": [counted(json!({"avx2": 1}))]}),
    );
    server.restart();
    assert_eq!(vacuous(server), ["[b] passed, but the machine ran without AVX-NE-CONVERT"]);
}

fn a_claim_holds_its_tests_to_a_kernel(server: &mut Server) {
    server.settings("[[claim]]\ntests = 'Cast.*'\nwhen = 'job=srf'\nkernels = 'cast'");
    let traced = |test, entered| json!({"binary": "lib", "tests": test, "kernels": entered, "complete": ["kernels"]});
    let mut results = results("Cast.Ran Cast.Early Cast.Missed Cast.Untraced Other.Missed");
    results
        .as_array_mut()
        .unwrap()
        .push(json!({"test": "Cast.Says", "status": "pass", "kernels": ["cast"]}));
    let report = json!({
        "results": results,
        "kernels": [{"name": "cast", "binary": "lib", "uses": ["avxneconvert"]}],
        "histograms": [
            traced("Cast.Ran", json!({"cast": {"avxneconvert": 1}})),
            traced("Cast.Early", json!({"cast": {}})),
            traced("*.Missed", json!({})),
            traced("Cast.Says", json!({})),
        ],
    });
    server.upload("commit=c&label.job=srf&emulator=sde -srf", report.clone());
    server.upload("commit=c&label.job=other&emulator=sde -srf", report);
    assert_eq!(vacuous(server), ["[Cast.Early,Cast.Missed] passed, but cast did not run"]);
}

fn a_histogram_of_the_same_run_speaks_for_its_results(server: &mut Server) {
    let job = "commit=c&label.isa=avx2&cpu=Zen 4";
    server.upload(job, json!({"results": results("untraced")}));
    server.upload(job, json!({"results": results("traced"), "histograms": [counted(json!({}))]}));
    assert_eq!(vacuous(server), ["[traced] passed, but no AVX2 instruction ran"]);
    server.upload(job, json!({"histograms": [counted(json!({}))]}));
    assert_eq!(vacuous(server), ["[untraced,traced] passed, but no AVX2 instruction ran"]);
}

fn a_claim_that_matches_nothing_is_named(server: &mut Server) {
    server.upload(
        "commit=c",
        json!({"results": results("t"), "kernels": [{"name": "k", "uses": ["avx2"]}]}),
    );
    let put = |toml: &str| {
        server.send(server.request("PUT", "settings").body(format!("[[claim]]\n{toml}")))
    };
    for (claim, fault) in [
        ("kernels = 'kk'", "no kernel matches `kk`"),
        ("tests = 'tt*'\nkernels = 'k'", "no test matches it"),
        ("when = 'job=x'\nfeature = 'avx2'", "no target matches `job=x`"),
    ] {
        assert_holds(&put(claim).expect(200)["warnings"], fault);
        assert_holds(&server.get("compare")["warnings"], fault);
        assert_holds(server.text("/p/p"), "checks nothing");
    }
    assert_eq!(put("kernels = 'k'").expect(200)["warnings"], json!([]));
    assert_holds(put("feature = 'avx513'").problem(422), "`avx513` is not one that is known");
    assert_holds(put("tests = 't'").problem(422), "either `kernels` or `feature`");
}
