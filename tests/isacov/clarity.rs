//! A page and its exports say the same, and a page with nothing to show says why.

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results, upload_lit};

on_both_engines![a_test_that_is_skipped_everywhere_has_its_message];

#[test]
fn a_cell_of_several_targets_has_all_their_values_and_counts_in_every_format() {
    let server = Server::on_sqlite();
    upload_lit(&server, "commit=c", "FAIL", |_, got| got);
    let matrix =
        |format| server.text(&format!("/p/p/matrix?cols=machine&q=peeling&format={format}"));
    for part in ["[7,7,7,7]", "[3,3,3,3]", "2 fail, 2 pass"] {
        assert_holds(matrix(""), part);
    }
    assert_holds(matrix("markdown"), "| fail (2 fail, 2 pass) A `[7, 7, 7, 7]` B `[3, 3, 3, 3]` |");
    assert_holds(matrix("csv"), r#""fail (2 fail, 2 pass) [7, 7, 7, 7] [3, 3, 3, 3]""#);
}

#[test]
fn a_bad_filter_gives_the_form_with_the_message() {
    let server = Server::on_sqlite();
    server.upload("commit=c&label.os=linux", json!({"results": results("t:fail")}));
    for (query, status, field, message) in [
        (
            "/matrix?q=t&where=os%3D(",
            400,
            r#"name="where" value="os=(" aria-invalid"#,
            "parameter `where`",
        ),
        ("?pr=99", 404, r#"name="pr" value="99""#, "no report belongs to"),
        ("/kernels?verdict=%22nver", 400, r#"name="verdict" value="&#34;nver""#, "expected one of"),
    ] {
        let request = server.request("GET", &format!("/p/p{query}")).header("accept", "text/html");
        let answer = server.send(request);
        answer.expect(status);
        assert_holds(&answer.text, field);
        assert_holds(&answer.text, message);
    }

    for page in ["", "/matrix", "/kernels", "/fleet"] {
        let page = server.text(&format!("/p/p{page}?where=os%3Dlinx"));
        assert_holds(&page, "No report matches os=linx. The values of os are: linux.");
        assert!(page.contains("<details open>") && !page.contains("Nothing here needs attention"));
    }
    assert!(
        !server
            .text("/p/p/reports?all=true")
            .split("<main")
            .next()
            .unwrap()
            .contains(r#"name="all""#)
    );
}

#[test]
fn an_empty_list_tells_a_filter_from_a_lack_of_data() {
    let server = Server::on_sqlite();
    server.upload("commit=a", crate::leaks::leaking(&["sum"]));
    assert_holds(server.text("/p/p/matrix"), "No report of this selection has test results");
    assert_holds(server.text("/p/p/never-ran"), "A test is listed here when");
    assert_holds(server.text("/p/p/leaks?q=other"), "No leak fits the filter");
    assert_holds(server.text("/p/p?kind=flaky"), "No line of the worklist fits the filter");
    server.upload("commit=a", json!({"results": results("t:skip")}));
    assert_holds(server.text("/p/p/never-ran?q=other"), "No test fits the filter");
}

#[test]
fn the_fleet_counts_a_host_once_and_keeps_its_gaps_beside_a_job_of_unknown_features() {
    let server = Server::on_sqlite();
    server.settings("watch = ['apxf']");
    let upload = |job: &str| {
        server.upload(&format!("commit=c&label.job={job}"), json!({"results": results("t")}))
    };
    for job in ["debug&cpu=zen4", "release&cpu=zen4", "old&cpu=zen3", "vague"] {
        upload(job);
    }
    assert_holds(server.text("/p/p"), "on 1 of 2 machines");
    let gaps = pluck(&server.get("fleet")["gaps"], "text");
    let caveat = "(not counting job=vague, whose features are not known)";
    assert_holds(&gaps, &format!("no job is known to run with APX {caveat}"));
    assert_holds(
        &gaps,
        &format!("AVX-512F is tested on only one machine, that of job=debug; job=release {caveat}"),
    );
    let page = server.text("/p/p/fleet");
    assert_holds(&page, "Not known, since it does not state its features.");
    assert_holds(&page, "No test, kernel or feature of its own");
}

#[test]
fn a_project_whose_jobs_all_stopped_says_how_long_ago() {
    let server = Server::on_sqlite();
    let then = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(60 * 24 + 1);
    server.upload(&format!("commit=c&started_at={then}"), json!({"results": results("t")}));
    assert_holds(server.text("/p/p/fleet"), &format!("{}, 60 days ago", then.strftime("%Y-%m-%d")));
    assert_holds(server.text("/p/p"), "The newest report is 60 days old");
    assert_holds(server.text("/"), "reported 60 days ago");
    server.upload("commit=d", json!({"results": results("t")}));
    assert!(!server.text("/p/p").contains("The newest report is"));
}

fn a_test_that_is_skipped_everywhere_has_its_message(server: &mut Server) {
    let skip =
        |test: &str, message: &str| json!({"test": test, "status": "skip", "message": message});
    // Messages are stored in chunks, and this one is not in the first.
    let mut tests: Vec<Value> =
        (0..5000).map(|number| json!({"test": format!("a{number}"), "status": "pass"})).collect();
    tests.push(skip("gpu", "needs a\n  GPU"));
    server.upload("commit=c", json!({"results": tests}));
    assert_eq!(server.get("never-ran")["items"][0]["message"], "needs a GPU");
    for page in ["/p/p", "/p/p/never-ran", "/p/p/never-ran?format=markdown"] {
        assert_holds(server.text(page), "skipped everywhere: needs a GPU");
    }
    server.upload("commit=c", json!({"results": [skip("net", "is offline")]}));
    assert_holds(server.text("/p/p"), "skipped everywhere, with different messages");
    assert_holds(server.text("/p/p/never-ran"), "skipped everywhere: is offline");
}

#[test]
fn a_kernel_without_features_and_a_kernels_proof_are_put_in_plain_words() {
    let server = Server::on_sqlite();
    let kernels = json!([{"name": "plain", "uses": []}, {"name": "wide", "uses": ["avx2"]}]);
    let trace = json!({"kernels": {}, "complete": ["kernels"]});
    server.upload(
        "commit=c&cpu=zen3",
        json!({"results": results("t"), "kernels": kernels, "histograms": [trace]}),
    );
    assert_holds(server.text("/p/p"), ">no ISA extension<");
    assert_holds(
        server.text("/p/p/kernel?name=wide"),
        "<dt>Counts as run by executing</dt><dd>AVX2<",
    );
}
