use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, upload_lit};

on_both_engines![
    d9_a_new_value_is_untriaged_and_a_pass_makes_the_issue_stale,
    d10_each_issue_is_judged_on_the_attempts_that_are_its_own,
    an_issue_can_cover_any_value_and_be_forgotten,
    an_issue_can_be_about_values_that_all_pass,
];

const CLANG: &str = "https://t.example/clang";
const WARP: &str = "https://t.example/warp";

fn link(server: &Server, request: Value) -> Value {
    server.post("known-issues", request.to_string()).expect(201)
}

fn states(server: &Server) -> Value {
    pluck(&server.get("known-issues")["items"], "state")
}

/// The causes of the incidents that no issue covers.
fn open(server: &Server) -> Value {
    let incidents = server.get("incidents")["items"].as_array().unwrap().clone();
    incidents
        .iter()
        .filter(|incident| incident["known"] == json!([]))
        .map(|incident| incident["when"].clone())
        .collect()
}

fn d9_a_new_value_is_untriaged_and_a_pass_makes_the_issue_stale(server: &mut Server) {
    let run = |commit, on_warp: Value| {
        server.upload(
            &format!("commit={commit}&label.backend=gpu"),
            json!({"results": [{"test": "t", "status": "pass"}]}),
        );
        let status = if on_warp.is_null() { "pass" } else { "fail" };
        server.upload(
            &format!("commit={commit}&label.backend=warp"),
            json!({"results": [{"test": "t", "status": status, "observed": on_warp}]}),
        );
        pluck(&server.get("matrix")["items"][0]["cells"], "known")
    };
    run("c1", json!([8, 9, 8, 9]));
    assert_eq!(
        link(server, json!({"tests": ["t"], "when": "backend=warp", "url": WARP}))["state"],
        "active"
    );
    assert_eq!(run("c2", json!(["8.0", 9, 8, 9])), json!([[], [WARP]]));
    assert_eq!(server.get("divergences")["items"][0]["causes"][0]["known"], json!([WARP]));
    assert_holds(server.text("/p/p"), "Nothing here needs attention");

    assert_eq!(run("c3", json!([0, 0, 0, 0])), json!([[], []]));
    assert_eq!((open(server), states(server)), (json!(["backend=warp"]), json!(["active"])));
    run("c4", Value::Null);
    assert_eq!(states(server), json!(["stale"]));
    assert_holds(server.text("/p/p"), "it no longer fails");
}

fn d10_each_issue_is_judged_on_the_attempts_that_are_its_own(server: &mut Server) {
    upload_lit(server, "commit=c1", "FAIL", |_, got| got);
    link(server, json!({"tests": ["*.test"], "when": "suite~clang", "url": CLANG}));
    assert_eq!(open(server), json!(["suite~warp"]));
    link(server, json!({"tests": ["subgroup.test"], "when": "suite~warp", "url": WARP}));

    upload_lit(server, "commit=c2&run=1", "XFAIL", |_, got| got);
    assert_eq!(server.table("q=peeling"), ["peeling.test: xfail xfail pass pass xfail pass pass"]);
    assert_eq!((open(server), states(server)), (json!([]), json!(["active", "active"])));

    for (machine, suite) in
        [("intel", "clang-d3d12"), ("intel", "clang-warp-d3d12"), ("macos", "clang-mtl")]
    {
        let cases = ["subgroup", "peeling"].map(|name| format!(r#"<testcase classname="OffloadTest-{suite}.OffloadTest-{suite}" name="{name}.test"/>"#));
        let xml = format!(
            r#"<testsuites time="1"><testsuite name="OffloadTest-{suite}" skipped="0">{}</testsuite></testsuites>"#,
            cases.concat()
        );
        let receipt = server
            .post(
                &format!("reports?commit=c2&run=2&label.machine={machine}&label.suite={suite}"),
                xml,
            )
            .expect(201);
        assert_holds(&receipt["warnings"], "shows XFAIL as a pass");
    }
    assert_eq!(states(server), json!(["active", "active"]));

    upload_lit(server, "commit=c2&run=3", "XFAIL", |suite, [subgroup, _]| {
        [subgroup.filter(|_| suite.contains("warp")), None]
    });
    assert_eq!(states(server), json!(["stale", "active"]));
}

fn an_issue_can_cover_any_value_and_be_forgotten(server: &mut Server) {
    upload_lit(server, "commit=c1", "FAIL", |_, got| got);
    let request = json!({"tests": ["*"], "url": WARP, "any_value": true});
    let id = link(server, request.clone())["id"].clone();
    assert_eq!(server.post("known-issues", request.to_string()).expect(200)["id"], id);
    upload_lit(server, "commit=c2", "FAIL", |_, got| got.map(|array| array.and(Some([0; 4]))));
    server.restart();
    assert_eq!(open(server), json!([]));
    server.send(server.request("DELETE", &format!("known-issues/{id}"))).expect(204);
    assert_eq!(open(server), json!(["suite~clang", "suite~warp"]));
    assert_holds(
        server.post("known-issues", r#"{"tests": ["t"], "url": "javascript:x"}"#).problem(422),
        "http or https link",
    );
}

fn an_issue_can_be_about_values_that_all_pass(server: &mut Server) {
    let run = |commit, job, lane| {
        server.upload(
            &format!("commit={commit}&label.job={job}"),
            json!({"results": [{"test": "t", "status": "pass", "observed": lane}]}),
        )
    };
    for (job, lane) in [("a", 1), ("b", 1), ("odd", 2)] {
        run("c1", job, lane);
    }
    assert_eq!(open(server), json!(["job=odd"]));
    link(server, json!({"tests": ["t"], "when": "job=odd", "url": WARP}));
    assert_eq!((open(server), states(server)), (json!([]), json!(["active"])));
    run("c2", "odd", 1);
    assert_eq!(states(server), json!(["stale"]));
}
