//! Uploads that are small and stand for much, and values that are too large for a page.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Answer, Server, assert_holds, pluck};

on_both_engines![a_page_shortens_the_values_for_which_it_has_no_room];

fn upload_compressed(server: &Server, file: &str) -> Answer {
    server.post("reports?commit=c", zstd::encode_all(file.as_bytes(), 1).unwrap())
}

fn list(item: &str, count: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(count - 1))
}

fn failure(elements: usize) -> String {
    format!(r#"{{"test": "t", "status": "fail", "observed": {}}}"#, list("0", elements))
}

#[cfg(target_os = "linux")]
fn peak_mebibytes(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kibibytes.parse::<usize>().unwrap() >> 10
}

#[test]
fn long_lists_in_json_are_refused_before_they_are_built() {
    let server = Server::on_sqlite();
    let nested = format!(r#"{{"blocks": {{"lines": {{{}}}}}}}"#, [r#""a":{}"#; 9].join(","));
    let features = format!(r#"{{"name": "k", "uses": ["{}"]}}"#, "v4 ".repeat(2_500_000));
    for (field, content, status, detail) in [
        ("histograms", list("{}", 500_001), 422, "over the limit of 500000 histograms"),
        ("kernels", list("{}", 500_001), 422, "over the limit of 500000 kernels"),
        (
            "results",
            list(&failure(4_200_000), 1),
            422,
            "results[0].observed: over the limit of 4194304",
        ),
        ("results", list(&failure(4_000_000), 6), 413, "640 MiB of memory"),
        ("kernels", list(&nested, 140_000), 413, "640 MiB of memory"),
        ("kernels", list(&features, 1), 413, "640 MiB of memory"),
    ] {
        let refused = upload_compressed(&server, &format!(r#"{{"{field}": {content}}}"#));
        assert_holds(refused.problem(status), detail);
    }
    assert_eq!(server.get("/api/v1/projects")["total"], 0);
    #[cfg(target_os = "linux")]
    assert!(peak_mebibytes(&server) < 400, "{} MiB", peak_mebibytes(&server));
}

/// Each file states a long name once, and would take 2 GB to repeat it for each test.
#[test]
fn a_file_of_any_format_is_refused_once_it_takes_too_much_memory() {
    let long = "n".repeat(50_000);
    let each = |item: fn(usize) -> String| (0..40_000).map(item).join("");
    let files = [
        format!("{long}.\n{}", each(|n| format!("  t{n}\n"))),
        format!(
            r#"{{"testsuites": [{{"name": "{long}", "testsuite": {}}}]}}"#,
            list(r#"{"name": "t", "status": "RUN"}"#, 40_000)
        ),
        format!(
            "<Catch2TestRun><TestCase name='{long}'>{}</TestCase></Catch2TestRun>",
            each(|n| format!("<Section name='{n}'/>"))
        ),
        format!(
            "{}PASS\nok  \t{long}\t0.1s\n",
            each(|n| format!("=== RUN   Test{n}\n--- PASS: Test{n} (0.00s)\n"))
        ),
        format!(
            "# callgrind format\nob={long}\n{}totals: 1\n",
            each(|n| format!("fn=f{n}\n1 1\n"))
        ),
    ];
    for file in files {
        let server = Server::on_sqlite();
        assert_holds(upload_compressed(&server, &file).problem(413), "640 MiB of memory");
        #[cfg(target_os = "linux")]
        assert!(peak_mebibytes(&server) < 1024, "{} MiB", peak_mebibytes(&server));
        server.post("reports?commit=c&outcome=timeout", "").expect(201);
    }
}

#[test]
fn an_upload_that_needs_more_than_the_usual_memory_is_stored() {
    let server = Server::on_sqlite();
    let file =
        format!("<testsuite><testcase name='t'/><!--{}--></testsuite>", " ".repeat(33 << 20));
    assert_eq!(upload_compressed(&server, &file).expect(201)["counts"], json!({"pass": 1}));
}

fn a_page_shortens_the_values_for_which_it_has_no_room(server: &mut Server) {
    const LENGTH: usize = 260_000;
    for job in 1..=2 {
        let large =
            json!({"test": "large", "status": "fail", "type": "u8", "observed": vec![job; LENGTH]});
        let small =
            json!({"test": "small", "status": "fail", "observed": vec![job; 100], "expected": 0});
        server.upload(&format!("commit=c&label.job={job}"), json!({"results": [large, small]}));
    }
    let shapes = |items: &Value| {
        let shape = |item: &Value| {
            let length = |field: &str| item[field].as_array().map(Vec::len);
            json!([length("observed"), length("bits"), item["truncated"], item["shortened"]])
        };
        items.as_array().unwrap().iter().map(shape).collect_vec()
    };
    let (whole, shortened) = (json!([LENGTH, LENGTH, false, null]), json!([100, 100, true, true]));
    let small = json!([100, null, false, null]);
    for (route, field) in [("matrix", "cells"), ("divergences", "groups")] {
        let items = &server.get(route)["items"];
        assert_eq!(pluck(items, "test"), json!(["large", "small"]));
        assert_eq!(shapes(&items[0][field]), [whole.clone(), shortened.clone()]);
        assert_eq!(shapes(&items[1][field]), [small.clone(), small.clone()]);
    }

    let first = server.get("values?test=large");
    let second = server.get(&format!("values?cursor={}", first["next"].as_str().unwrap()));
    for (page, job) in [(&first, "1"), (&second, "2")] {
        assert_eq!(shapes(&page["items"]), std::slice::from_ref(&whole));
        let item = &page["items"][0];
        assert_eq!([&item["target"]["job"], &item["observed"][LENGTH - 1]], [job, job]);
    }
    assert_eq!((&second["total"], &second["next"]), (&json!(2), &Value::Null));
    assert_eq!(pluck(&server.get("values?test=small")["items"], "expected"), json!([["0"], ["0"]]));
}
