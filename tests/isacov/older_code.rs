//! Proof of a kernel's older code is counted and shown apart from proof of today's.

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    g09_proof_of_older_code_is_shown_apart,
    g09_the_page_of_a_lost_kernel_says_that_it_no_longer_runs,
];

/// Lists `sum_avx2` with this code, and `dot_avx2`. `ran` holds the kernels of a complete trace.
fn upload(server: &Server, commit: &str, code: &str, ran: Option<&[&str]>) {
    let kernel = |name, code| json!({"name": name, "binary": "lib.so", "uses": ["avx2"], "fingerprint": code});
    let trace = ran.map(|ran| {
        let kernels: Value = ran.iter().map(|name| (*name, json!({"avx2": 1}))).collect();
        json!({"binary": "lib.so", "kernels": kernels, "complete": ["kernels"]})
    });
    let kernels = [kernel("sum_avx2", code), kernel("dot_avx2", "D")];
    server.upload(
        &format!("commit={commit}&branch=main&cpu=zen3"),
        json!({"results": results("t"), "kernels": kernels, "histograms": Value::from_iter(trace)}),
    );
}

fn g09_proof_of_older_code_is_shown_apart(server: &mut Server) {
    let fields = |name| {
        let kernel = server.kernel(name, "");
        Value::from_iter(
            ["verdict", "stale", "older_code", "current", "advice"]
                .map(|field| kernel[field].clone()),
        )
    };
    let worklist = || {
        let items = &server.get("worklist")["items"];
        [pluck(items, "kind"), pluck(items, "text")]
    };
    upload(server, "one", "A", Some(&["sum_avx2", "dot_avx2"]));
    assert_holds(server.text("/p/p/badge.svg"), "all 2 ran");

    upload(server, "two", "B", Some(&["dot_avx2"]));
    let never = json!({"verdict": "never", "reason": "not-reached", "missing": []});
    assert_eq!(
        fields("sum_avx2"),
        json!(["native", true, true, never, ["Add a test that reaches it"]])
    );
    assert_eq!(fields("dot_avx2"), json!(["native", false, false, null, []]));
    assert_holds(server.text("/p/p/badge.svg"), "1 older code, 1 native");
    let line = "1 kernel (sum_avx2, AVX2): only older code ran; today's: no test reaches it";
    assert_eq!(worklist(), [json!(["never-executed"]), json!([line])]);
    let page = server.text("/p/p/kernels");
    assert_holds(&page, "<b>1</b> native");
    assert_holds(&page, "<b>1</b> older code");
    let page = server.text("/p/p/kernel?name=sum_avx2&commit=two");
    assert_holds(&page, r#"Today's code: <span class="badge never">"#);
    assert!(!page.contains("badge native"));

    upload(server, "three", "C", None);
    assert_eq!(server.kernel("sum_avx2", "")["current"]["verdict"], "unknown");
    let line = "1 kernel (changed): only older code ran; today's is not measured";
    assert_eq!(worklist(), [json!(["unknown"]), json!([line])]);

    upload(server, "four", "C", Some(&["sum_avx2", "dot_avx2"]));
    assert_holds(server.text("/p/p/badge.svg"), "all 2 ran");
}

fn g09_the_page_of_a_lost_kernel_says_that_it_no_longer_runs(server: &mut Server) {
    upload(server, "one", "A", Some(&["sum_avx2", "dot_avx2"]));
    upload(server, "two", "A", Some(&["dot_avx2"]));
    let page = |name: &str| server.text(&format!("/p/p/kernel?name={name}&commit=two"));
    assert_holds(page("sum_avx2"), "no longer runs");
    assert_holds(page("sum_avx2"), "Ruled out since");
    assert!(!page("dot_avx2").contains("no longer runs"));
}

#[test]
fn g09_lists_and_drafts_tell_older_code_apart() {
    let server = Server::on_sqlite();
    upload(&server, "one", "A", Some(&["sum_avx2", "dot_avx2"]));
    upload(&server, "two", "B", Some(&["dot_avx2"]));
    let names = |value| pluck(&server.get(&format!("kernels?older_code={value}"))["items"], "name");
    assert_eq!([names("true"), names("false")], [json!(["sum_avx2"]), json!(["dot_avx2"])]);
    assert_holds(server.fetch("kernels?older_code=maybe").problem(400), "older_code");
    assert!(!server.text("/p/p/kernels?older_code=true").contains("dot_avx2"));
    assert_holds(server.text("/p/p/draft?kernel=sum_avx2"), "is **never**");
}
