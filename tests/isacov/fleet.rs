//! The fleet, and the tests that none of it runs.

use std::fs;

use serde_json::{Value, json};

use crate::support::system::run;
use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    f1_a_test_that_every_target_calls_unsupported,
    f2_a_file_that_no_runner_collects,
    each_reason_for_running_nowhere_and_since_when,
    a_job_that_broke_off_proves_no_test_unrun,
    f3_a_pipeline_that_adds_nothing_is_redundant,
    a_job_with_something_of_its_own_is_not_redundant,
    f4_a_job_that_stops_reporting_is_silent,
    a_mixed_pool_and_the_way_of_a_new_extension,
    one_action_closes_several_gaps,
];

fn lit(tests: &[(&str, &str, &str)]) -> Value {
    let tests = tests.iter().map(|(path, code, output)| json!({"name": format!("Suite :: {path}"), "code": code, "output": output}));
    json!({"__version__": [18, 1, 8], "tests": tests.collect::<Value>()})
}

/// Each test that ran nowhere, with why.
fn never_ran(server: &Server) -> Value {
    let items = server.get("never-ran")["items"].take();
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| json!([item["test"], item["reason"], item["missing"]]))
        .collect()
}

fn f1_a_test_that_every_target_calls_unsupported(server: &mut Server) {
    let lacks = |features| format!("Test requires the following unavailable features: {features}");
    server.upload(
        "commit=c&label.job=a",
        lit(&[
            ("new.test", "UNSUPPORTED", &lacks("dxil-1-10, Half")),
            ("half.test", "UNSUPPORTED", &lacks("Half")),
        ]),
    );
    server.upload(
        "commit=c&label.job=b",
        lit(&[("new.test", "UNSUPPORTED", &lacks("dxil-1-10")), ("half.test", "PASS", "")]),
    );
    assert_eq!(never_ran(server), json!([["Suite :: new.test", "unsupported", ["dxil-1-10"]]]));
    for page in ["/p/p", "/p/p/never-ran"] {
        assert_holds(server.text(page), "unsupported everywhere: needs dxil-1-10");
    }
}

fn f2_a_file_that_no_runner_collects(server: &mut Server) {
    let folder = tempfile::tempdir().unwrap();
    for path in ["test/Wave/sum.test", "test/Lost/sum.test", "test/Metal/only.test"] {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, "")).unwrap();
    }
    fs::write(folder.path().join("lit.json"), lit(&[("Wave/sum.test", "PASS", "")]).to_string())
        .unwrap();
    run(server
        .command("upload lit.json --commit c --label job=a --list-tests test/**/*.test")
        .current_dir(&folder));
    server.upload("commit=c&label.job=b", lit(&[("Metal/only.test", "PASS", "")]));
    assert_eq!(never_ran(server), json!([["test/Lost/sum.test", "not-collected", []]]));
    assert_eq!(server.get("matrix")["total"], 3);

    let wrong = server
        .command("upload lit.json --commit c --list-tests tests/*")
        .current_dir(&folder)
        .output()
        .unwrap();
    assert_eq!(wrong.status.code(), Some(2));
    assert_holds(String::from_utf8_lossy(&wrong.stderr), "no file matches");
}

fn each_reason_for_running_nowhere_and_since_when(server: &mut Server) {
    let upload = |day, job: &str, words| {
        server.upload(
            &format!("commit=c{day}&started_at=2026-01-{day}T00:00:00Z&label.job={job}"),
            json!({"results": results(words)}),
        )
    };
    upload("01", "a", "old:skip once");
    let last_run = upload("05", "a", "old:skip once");
    upload("20", "a", "old:skip once:unsupported jit:skip fine");
    upload("20", "b&mode=compile-only", "old:unsupported jit");
    let expected =
        json!([["once", "unsupported", []], ["old", "skipped", []], ["jit", "compile-only", []]]);
    assert_eq!(never_ran(server), expected);
    let items = &server.get("never-ran")["items"];
    assert_eq!(
        pluck(items, "since"),
        json!(["05", "01", "20"].map(|day| format!("2026-01-{day}T00:00:00Z")))
    );
    assert_eq!(pluck(items, "last_ran"), json!([last_run, null, null]));
    assert_holds(server.text("/p/p"), "skipped everywhere, for 19 days");
}

fn a_job_that_broke_off_proves_no_test_unrun(server: &mut Server) {
    server.upload("commit=c1&label.job=gpu", json!({"results": results("shader")}));
    server
        .upload("commit=c2&label.job=cpu", json!({"results": results("shader:skip nobody:skip")}));
    server.post("reports?commit=c2&label.job=gpu&outcome=build-error", "").expect(201);
    server.upload(
        "commit=c2&label.job=dies&outcome=crashed",
        json!({"results": results("a:crash"), "tests": ["a", "later"]}),
    );
    assert_eq!(never_ran(server), json!([["nobody", "skipped", []]]));
}

fn gaps(server: &Server) -> Value {
    pluck(&server.get("fleet")["gaps"], "text")
}

fn f3_a_pipeline_that_adds_nothing_is_redundant(server: &mut Server) {
    let upload = |query: &str, tests| {
        server
            .upload(&format!("commit=c&label.os=linux&{query}"), json!({"results": results(tests)}))
    };
    upload("label.job=all&cpu=Ice Lake-SP", "a b c");
    upload("label.job=avx512&cpu=Ice Lake-SP", "a b");
    upload("label.job=arm&cpu=Neoverse N1", "a b");
    let jobs = &server.get("fleet")["items"];
    assert_eq!(pluck(jobs, "redundant"), json!([false, false, true]));
    assert_eq!(
        (&jobs[2]["differs_in"], &jobs[2]["unique"]),
        (&json!({"job": "avx512"}), &json!({}))
    );
    assert_eq!(jobs[0]["unique"]["tests"], json!(["c"]));
    assert_eq!(gaps(server), json!(["no job runs with AVX-512F off"]));
    assert_holds(server.text("/p/p/fleet"), "It differs in job=avx512.");

    upload("label.job=off&cpu=Ice Lake-SP&disabled=avx512f", "a b");
    assert_eq!(gaps(server), json!(["no job runs with AVX2 off"]));
}

fn a_job_with_something_of_its_own_is_not_redundant(server: &mut Server) {
    let report = |kernels: &[&str]| json!({"results": [{"test": "t", "status": "pass", "kernels": kernels}], "kernels": [{"name": "k", "uses": ["avx2"]}]});
    server.upload("commit=c&label.job=1-kernel&cpu=Haswell", report(&["k"]));
    server.upload("commit=c&label.job=2-plain&cpu=Haswell", report(&[]));
    server.upload("commit=c&label.job=3-emulated&emulator=sde -hsw", report(&[]));
    server.upload("commit=c&label.job=4-unstated", report(&[]));
    server.upload("commit=c&label.job=5-unstated", report(&[]));
    let jobs = &server.get("fleet")["items"];
    assert_eq!(pluck(jobs, "redundant"), json!([false, true, false, false, false]));
    assert_eq!(jobs[0]["unique"], json!({"kernels": ["k"], "kernel_count": 1}));
}

fn f4_a_job_that_stops_reporting_is_silent(server: &mut Server) {
    let weekly = json!({"results": [{"test": "t", "status": "pass", "kernels": ["k"]}], "kernels": [{"name": "k", "uses": ["avxneconvert"]}]});
    server.upload(
        "commit=c1&label.job=weekly&emulator=sde -srf&started_at=2026-01-01T00:00:00Z",
        weekly,
    );
    for (day, is_silent, is_stale) in
        [("01-08", false, false), ("01-10", true, false), ("02-05", true, true)]
    {
        server.upload(
            &format!("commit={day}&label.job=daily&cpu=Zen 3&started_at=2026-{day}T00:00:00Z"),
            json!({"results": results("t")}),
        );
        assert_eq!(pluck(&server.get("fleet")["items"], "silent"), json!([false, is_silent]));
        assert_eq!(server.text("/p/p").contains("silent since 2026-01-01"), is_silent);
        assert_eq!(server.kernel("k", "")["stale"], is_stale);
    }
    let retire =
        server.request("POST", "/p/p/targets/retire").form(&[("labels", r#"{"job":"weekly"}"#)]);
    server.send(retire).expect(303);
    assert_eq!(server.get("fleet")["total"], 1);
}

fn a_mixed_pool_and_the_way_of_a_new_extension(server: &mut Server) {
    server.settings("watch = ['apxf']");
    let upload = |query: &str| server.upload(query, json!({"results": results("t")}));
    for (commit, cpu) in ["Zen 3", "Zen 4", "Zen 3", "Zen 3"].iter().enumerate() {
        upload(&format!("commit=c{commit}&label.job=pool&cpu={cpu}"));
    }
    assert_eq!(
        server.get("fleet")["items"][0]["cpus"],
        json!([{"cpu": "Zen 3", "draws": 3}, {"cpu": "Zen 4", "draws": 1}])
    );
    assert_holds(server.text("/p/p/fleet"), ">25%<");
    assert_holds(gaps(server), "AVX-512F is tested on only one machine, that of job=pool");

    let stage = |query: &str| {
        let features = server.get(&format!("fleet?{query}"))["features"].take();
        features.as_array().unwrap().iter().find(|item| item["feature"] == "apxf").unwrap()["stage"]
            .clone()
    };
    assert_eq!(stage(""), "nowhere");
    for (job, expected) in [
        ("jit&mode=compile-only&features=apxf", "compiled"),
        ("sde&emulator=sde -dmr", "emulated"),
        ("new&cpu=Diamond Rapids", "some"),
    ] {
        upload(&format!("commit=c3&label.job={job}"));
        assert_eq!(stage(""), expected);
    }
    assert_eq!(stage("where=job=new"), "all");
}

fn one_action_closes_several_gaps(server: &mut Server) {
    let kernels = ["avxvnniint8", "amx-int8", "avxneconvert"]
        .map(|feature| json!({"name": feature, "uses": [feature]}));
    server.upload("commit=c&cpu=Zen 4", json!({"results": results("t"), "kernels": kernels}));
    let expected = json!([
        {"text": "Run the tests under sde -srf", "features": ["avxvnniint8", "avxneconvert"], "kernels": 2},
        {"text": "Run the tests under sde -spr", "features": ["amx-int8"], "kernels": 1},
    ]);
    assert_eq!(server.get("fleet")["actions"], expected);
    assert_holds(server.text("/p/p"), "The same step closes this too");
}
