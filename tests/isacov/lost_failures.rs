//! Failures that a tool records outside its tests, or in only one of its files.

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, results};

const GOOGLETEST: &str = "[==========] Running 1 test from 1 test suite.
[ RUN      ] A.b
[       OK ] A.b (0 ms)
[==========] 1 test from 1 test suite ran. (0 ms total)
[  PASSED  ] 1 test.
";

fn receipt(server: &Server, file: String) -> Value {
    server.post("reports?commit=c", file).expect(201)
}

#[test]
fn a_failure_outside_the_tests_is_no_pass() {
    let server = Server::on_sqlite();
    let leak = format!(
        "Start 1: A.b\n{GOOGLETEST}1/1 Test #1: A.b ....***Failed    0.01 sec  \n0% tests passed\n"
    );
    assert_eq!(receipt(&server, leak)["counts"], json!({"fail": 1}));
    let environment = format!("{GOOGLETEST}[  FAILED  ] 0 tests, listed below:\n");
    assert_eq!(receipt(&server, environment)["counts"], json!({"fail": 1, "pass": 1}));
    for file in [
        r#"<test-run><test-suite fullname="F" site="TearDown"><failure/><test-case fullname="F.a" result="Passed"/></test-suite></test-run>"#,
        r#"<TestRun><UnitTestResult testName="a" outcome="Passed"/><ResultSummary outcome="Failed"/></TestRun>"#,
    ] {
        assert_eq!(
            receipt(&server, file.into())["counts"],
            json!({"error": 1, "pass": 1}),
            "{file}"
        );
    }
    let announced = r#"<testsuite failures="1"><testcase name="b"/></testsuite>"#;
    assert_holds(&receipt(&server, announced.into())["warnings"], "announces failures");
    let first_row = server.post("reports?commit=c", "dEQP.a,DeviceLost\ndEQP.b,Pass\n");
    assert_holds(first_row.problem(422), "unknown status `DeviceLost`");
}

#[test]
fn neither_a_scan_nor_an_empty_file_makes_failures_vanish_in_silence() {
    let server = Server::on_sqlite();
    server.upload("commit=c1", json!({"results": results("t:fail")}));
    server.upload("commit=c2", json!({"kernels": [{"name": "k", "uses": ["avx2"]}]}));
    assert_eq!(server.table(""), ["t: fail"]);
    server.post("reports?commit=c3", "<testsuites/>").expect(201);
    assert_holds(server.text("/p/p"), "reported no results");
}
