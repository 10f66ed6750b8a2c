//! Blocks and lines, from uploads to the API, the pages and LCOV.

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    two_halves_give_the_whole_until_one_is_withdrawn,
    a_table_is_stored_once_although_its_lines_move,
    blocks_outlast_the_reports_that_expire,
];

const JOB: &str = "cpu=zen3&url=https://github.com/o/r/actions/runs/9";
const LCOV: &str = "/api/v1/projects/p/lcov";

/// A job that ran these of the four blocks of `dot_avx2`, which begins at `line`. `dot_avx512` never runs.
pub fn traced(executed: &str, line: u32) -> Value {
    let lines = |first: u32, blocks: u32| -> Value {
        (0..blocks).map(|block| ((first + block).to_string(), json!([block]))).collect()
    };
    json!({
        "results": results("t"),
        "kernels": [
            {"name": "dot_avx2", "binary": "lib.so", "uses": ["avx2"], "fingerprint": "a", "file": "src/dot.c", "line": line,
             "blocks": {"fingerprint": "a1", "ranges": [[0, 8], [8, 24], [32, 9], [48, 1]], "vector": "06",
                        "lines": {"src/dot.c": lines(line, 4)}}},
            {"name": "dot_avx512", "binary": "lib.so", "uses": ["avx512f"], "fingerprint": "b", "file": "src/dot.c", "line": line + 10,
             "blocks": {"fingerprint": "b1", "ranges": [[0, 8], [8, 24]], "lines": {"src/dot.c": lines(line + 10, 2)}}},
        ],
        "histograms": [{"tool": "trace", "binary": "lib.so", "kernels": {"dot_avx2": {"avx2": 1}}, "complete": ["kernels"],
                        "blocks": {"dot_avx2": {"fingerprint": "a1", "executed": executed}}}],
    })
}

/// The `DA` records of the project's LCOV file, as in `10,1 11,0`.
pub fn line_counts(server: &Server) -> String {
    let tracefile = server.text(LCOV);
    tracefile.lines().filter_map(|line| line.strip_prefix("DA:")).collect::<Vec<_>>().join(" ")
}

fn two_halves_give_the_whole_until_one_is_withdrawn(server: &mut Server) {
    let assert_half = || {
        assert_eq!(server.kernel("dot_avx2", "")["blocks"], json!({"total": 4, "executed": 3}));
        assert_eq!(line_counts(server), "10,1 11,1 12,0 13,1 20,0 21,0");
        let worklist = server.get("worklist?kind=blocks-unexecuted");
        let text =
            "1 kernel (dot_avx2): src/dot.c:12 never ran, with vector work (3 of 4 blocks ran)";
        assert_eq!(pluck(&worklist["items"], "text"), json!([text]));
        assert_eq!(
            pluck(&server.get("kernels?partly_run=true")["items"], "name"),
            json!(["dot_avx2"])
        );
        let page = server.text("/p/p/kernel?name=dot_avx2");
        assert_holds(
            &page,
            r#"src/dot.c#L12" rel="noreferrer">12</a></th><td>not run, vector</td><td></td>"#,
        );
        assert_holds(&page, "11</th><td>run</td><td>1</td>");
    };
    server.upload(&format!("commit=c1&label.job=a&{JOB}"), traced("0b", 10));
    assert_half();
    assert_eq!(server.kernel("dot_avx512", "")["blocks"], json!({"total": 2, "executed": 0}));
    assert_eq!(
        server.get("issue-draft?kernel=dot_avx2")["title"],
        "dot_avx2: src/dot.c:12 never ran"
    );
    assert_holds(server.text("/p/p/kernels"), "native <b>75%</b>");
    assert_holds(server.text("/p/p/kernels?family=dot"), r#"<meter max="4" value="3""#);

    let other = server.upload(&format!("commit=c1&label.job=b&{JOB}"), traced("0d", 10));
    assert_eq!(server.kernel("dot_avx2", "")["blocks"], json!({"total": 4, "executed": 4}));
    assert_eq!(line_counts(server), "10,1 11,1 12,1 13,1 20,0 21,0");
    assert_eq!(server.get("worklist?kind=blocks-unexecuted")["total"], 0);
    assert_holds(server.text("/p/p/kernel?name=dot_avx2"), "12</th><td>run</td><td>2</td>");
    assert_eq!(server.kernel("dot_avx2", "where=job=b")["blocks"]["executed"], 3);

    server.withdraw(other);
    assert_half();
}

fn a_table_is_stored_once_although_its_lines_move(server: &mut Server) {
    let stored =
        || server.execute_sql("UPDATE shared_blobs SET body = body WHERE body <> $1", vec![]);
    server.upload(&format!("commit=c1&{JOB}"), traced("01", 10));
    server.upload(&format!("commit=c2&{JOB}"), traced("03", 10));
    assert_eq!(stored(), 3, "two tables and their index");
    server.upload(&format!("commit=c3&{JOB}"), traced("09", 30));
    assert_eq!(stored(), 4, "and another index");
    assert_eq!(line_counts(server), "30,1 31,1 32,0 33,1 40,0 41,0");
}

fn blocks_outlast_the_reports_that_expire(server: &mut Server) {
    server.upload(&format!("commit=c1&started_at=2026-01-01T00:00:00Z&{JOB}"), traced("03", 10));
    server.settings("keep_days = 30");
    let mistake = server
        .upload(&format!("commit=c2&started_at=2026-03-01T00:00:00Z&{JOB}"), traced("0f", 10));
    server.upload(&format!("commit=c3&started_at=2026-03-02T00:00:00Z&{JOB}"), traced("09", 10));
    assert_eq!(server.get("reports/1")["expired"], true);
    server.withdraw(mistake);
    assert_eq!(line_counts(server), "10,1 11,1 12,0 13,1 20,0 21,0");
}

#[test]
fn blocks_that_do_not_fit_their_table_are_refused_by_name() {
    let server = Server::on_sqlite();
    let (hits, table) = ("/histograms/0/blocks/dot_avx2", "/kernels/0/blocks");
    for (part, field, value) in [
        (hits, "executed", json!("0b00")),
        (hits, "executed", json!("")),
        (hits, "executed", json!("1b")),
        (hits, "executed", json!("b")),
        (hits, "fingerprint", json!("ff")),
        (table, "vector", json!("ff")),
        (table, "lines", json!({"a.c": {"1": [4]}})),
        (table, "lines", json!({"a.c": {"0": [1]}})),
        (table, "disassembly", json!(["ret"])),
    ] {
        let mut report = traced("0b", 10);
        report.pointer_mut(part).unwrap()[field] = value;
        let problem = server.post("reports?commit=c1", report.to_string()).expect(422);
        assert_holds(&problem["detail"], "dot_avx2");
    }
}

#[test]
fn a_report_without_blocks_reads_as_not_measured() {
    let server = Server::on_sqlite();
    server.upload(&format!("commit=c1&{JOB}"), crate::locations::scanned(0));
    assert_eq!(pluck(&server.get("kernels")["items"], "blocks"), json!([null, null, null]));
    assert_holds(server.text("/p/p/kernel?name=mul_avx2"), "blocks are not measured");
    assert_holds(server.text("/p/p/kernels?family=mul"), "not measured");
    assert_eq!(server.text(LCOV), "");
}

#[test]
fn source_text_and_paths_stay_text() {
    let server = Server::on_sqlite();
    let path = "<i>.c\nDA:99,1";
    let mut report = traced("0b", 1);
    report["kernels"][0]["blocks"]["lines"] = json!({path: {"1": [0], "3": [2]}});
    report["kernels"][0]["blocks"]["disassembly"] = json!(["call <b>", "", "", ""]);
    report["sources"] =
        json!({path: {"digest": "1", "text": "<script>\r\n// why\r\ntail();\r\nsecret\r\n"}});
    server.upload(&format!("commit=c1&{JOB}"), report.clone());
    // One job with `--listing` is enough.
    report["sources"][path]["text"] = Value::Null;
    server.upload(&format!("commit=c1&label.job=b&{JOB}"), report);

    let page = server.text("/p/p/kernel?name=dot_avx2");
    for text in ["&#60;script&#62;</td>", "// why", "tail();", "call &#60;b&#62;", "&#60;i&#62;.c"]
    {
        assert_holds(&page, text);
    }
    assert!(!page.contains("<i>") && !page.contains("secret"));
    assert_eq!(line_counts(&server), "1,1 3,0 11,0 12,0");
}

#[test]
fn the_gate_lists_the_lines_of_a_changed_kernel() {
    let server = Server::on_sqlite();
    server.upload(&format!("commit=c1&{JOB}"), traced("0f", 10));
    let changed =
        traced("0b", 10).to_string().replace(r#""fingerprint":"a"#, r#""fingerprint":"c"#);
    server.upload(&format!("commit=c2&pr=1&{JOB}"), changed.parse().unwrap());

    let comparison = server.get("compare?pr=1");
    let change = &comparison["items"][0];
    assert_eq!((&change["kind"], &comparison["ok"]), (&json!("blocks-unexecuted"), &json!(true)));
    assert_eq!(change["source_link"], "https://github.com/o/r/blob/c2/src/dot.c#L12");
    assert_holds(&comparison["summary"], "is changed, and src/dot.c:12 never ran");

    server.settings("[[kernel]]\nname = 'dot_*'\nmust_run = 'vector'");
    assert_eq!(server.get("compare?pr=1")["ok"], false);
}
