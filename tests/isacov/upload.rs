use std::io::Write;

use reqwest::blocking::multipart::{Form, Part};
use serde_json::json;

use crate::support::{Answer, Server, assert_holds, results};

on_both_engines![
    a_whole_report_comes_back,
    the_same_upload_is_stored_once,
    a_key_names_one_upload,
    parameters_override_the_envelope,
    parts_merge_into_one_report,
    parts_that_conflict_need_a_parameter,
    bad_input_names_its_cause_and_stores_nothing,
    a_bomb_is_refused,
    unknown_fields_are_warnings,
    a_withdrawn_report_is_gone_and_may_come_again,
    any_text_is_kept_exactly,
];

const JUNIT: &str = r#"<testsuite name="s"><testcase classname="A" name="ok"/>
<testcase classname="A" name="bad"><failure message="no"/></testcase></testsuite>"#;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encoded(server: &Server, encoding: &str, body: Vec<u8>) -> Answer {
    server.send(
        server.request("POST", "reports?commit=c").header("content-encoding", encoding).body(body),
    )
}

fn multipart(server: &Server, query: &str, files: &[(&'static str, &[u8])]) -> Answer {
    let add = |form: Form, (name, content): &(&'static str, &[u8])| {
        form.part("file", Part::bytes(content.to_vec()).file_name(*name))
    };
    server.send(
        server
            .request("POST", &format!("reports?{query}"))
            .multipart(files.iter().fold(Form::new(), add)),
    )
}

fn a_whole_report_comes_back(server: &mut Server) {
    let report = json!({
        "commit": "4f2a9c1", "branch": "main", "run": 9041, "url": "https://ci.example/job/1",
        "started_at": "2026-01-05T10:00:00Z", "labels": {"os": "linux", "shards": 4},
        "machine": {"cpu": "Sierra Forest", "features": ["avx_ne_convert"], "disabled": ["AVX512F"], "facts": {"driver": "31.0"}},
        "emulator": "sde -srf",
        "results": [{"test": "Cast", "status": "FAIL", "observed": [8, "0x7fc00001", "-0"], "type": "f32"}],
        "tests": ["Cast", "Listed"],
        "histograms": [{"tool": "sde", "features": {"AVX-NE-CONVERT": 4220}, "complete": ["features"]}],
    });
    let receipt = server.post("reports", report.to_string()).expect(201);
    assert_eq!(receipt["counts"], json!({"fail": 1}));
    assert_eq!(receipt["warnings"], json!([]));
    assert_eq!(receipt["url"], format!("{}/p/p/reports/{}", server.url, receipt["id"]));

    let stored = server.get(&format!("reports/{}", receipt["id"]));
    assert_eq!((&stored["run"], &stored["mode"]), (&json!("9041"), &json!("emulated")));
    assert_eq!(stored["started_at"], "2026-01-05T10:00:00Z");
    assert_eq!(stored["labels"], json!({"os": "linux", "shards": "4"}));
    assert_eq!(stored["machine"]["arch"], "x86_64");
    assert_holds(&stored["machine"]["features"], r#""avx","avx2","avxneconvert""#);
    assert_eq!(stored["histograms"][0]["features"], json!({"avxneconvert": 4220}));
    assert_eq!(server.text(&format!("reports/{}/files/0", receipt["id"])), report.to_string());

    let cell = &server.get("matrix")["items"][0]["cells"][0];
    assert_eq!(cell["observed"], json!(["8", "nan", "-0"]));
    assert_eq!(cell["bits"], json!(["0x41000000", "0x7fc00001", "0x80000000"]));
    assert_eq!(server.table(""), ["Cast: fail", "Listed: missing"]);
}

fn the_same_upload_is_stored_once(server: &mut Server) {
    let first = server.post("reports?commit=c", JUNIT).expect(201);
    assert_eq!(server.post("reports?commit=c", JUNIT).expect(200), first);
    assert_eq!(encoded(server, "gzip", gzip(JUNIT.as_bytes())).expect(200), first);
    assert_eq!(
        encoded(server, "zstd", zstd::encode_all(JUNIT.as_bytes(), 1).unwrap()).expect(200),
        first
    );
    assert_eq!(
        multipart(server, "commit=c", &[("r.xml.gz", &gzip(JUNIT.as_bytes()))]).expect(200),
        first
    );
    server.post("reports?commit=c&label.os=linux", JUNIT).expect(201);
    assert_eq!(server.get("reports")["total"], 2);
}

fn a_key_names_one_upload(server: &mut Server) {
    let first = server.post("reports?commit=c&key=shard1", JUNIT).expect(201);
    assert_eq!(server.post("reports?commit=c&key=shard1", JUNIT).expect(200), first);
    assert_holds(
        server.post("reports?commit=d&key=shard1", JUNIT).problem(409),
        "`shard1` belongs to report",
    );
    server.post("reports?commit=c&key=retry", JUNIT).expect(201);
    assert_eq!(server.get("matrix")["items"][0]["cells"][0]["counts"], json!({"fail": 2}));
}

fn parameters_override_the_envelope(server: &mut Server) {
    let report = json!({"commit": "a", "labels": {"os": "linux", "isa": "avx2"}, "started_at": "2999-01-01T00:00:00Z"});
    let id = server
        .upload("commit=b&pr=&label.os=windows&cpu=Zen 3&disabled=X86_V3&fact.driver=31", report);
    let stored = server.get(&format!("reports/{id}"));
    assert_eq!((&stored["commit"], &stored["pr"]), (&json!("b"), &json!(null)));
    assert_eq!(stored["labels"], json!({"os": "windows", "isa": "avx2"}));
    assert_eq!(stored["machine"]["assumed"], true);
    assert!(stored["started_at"].as_str() < Some("2999"));
    assert_eq!(
        server.get("matrix?cols=simd,driver,vendor")["columns"][0]["labels"],
        json!({"simd": "sse4.2", "driver": "31", "vendor": "amd"})
    );
}

fn parts_merge_into_one_report(server: &mut Server) {
    let envelope =
        json!({"commit": "c", "labels": {"os": "linux"}, "results": results("B.more:skip")})
            .to_string();
    let receipt =
        multipart(server, "", &[("a.xml", JUNIT.as_bytes()), ("b.json", envelope.as_bytes())])
            .expect(201);
    assert_eq!(receipt["counts"], json!({"pass": 1, "fail": 1, "skip": 1}));

    let refused = multipart(
        server,
        "commit=d",
        &[("a.xml", JUNIT.as_bytes()), ("b.xml", b"<testsuite>\n<testcase")],
    );
    assert_holds(refused.problem(422), "b.xml: line 2: the XML is malformed or cut short");
    assert_eq!(server.get("reports?all=true")["total"], 1);
}

fn parts_that_conflict_need_a_parameter(server: &mut Server) {
    let files: [(_, &[u8]); 2] =
        [("a.json", br#"{"commit": "a"}"#), ("b.json", br#"{"commit": "b"}"#)];
    assert_holds(
        multipart(server, "", &files).problem(422),
        "`commit` is `a` in a.json but `b` in b.json",
    );
    multipart(server, "commit=c", &files).expect(201);
}

fn bad_input_names_its_cause_and_stores_nothing(server: &mut Server) {
    let deep = format!(
        r#"{{"results": [{{"test": "t", "status": "fail", "observed": {}1{}}}]}}"#,
        "[".repeat(99),
        "]".repeat(99)
    );
    for (query, body, detail) in [
        ("commit=c", "", "the upload is empty"),
        ("commit=c", " \n", "the file is empty"),
        ("", JUNIT, "`commit` is required"),
        ("commit=c", &JUNIT[..70], "line 2: the XML is"),
        ("commit=c", "<html></html>", "unknown format: XML whose root is <html>"),
        ("commit=c", "\nhello", "line 2: unknown format, which begins `hello`"),
        ("commit=c", r#"{"name": 1}"#, "unknown format: a JSON object with the keys `name`"),
        ("commit=c", "{\"results\": [\n", "line 2, column 0: the JSON is cut short"),
        (
            "commit=c",
            r#"{"results": [{"test": "t", "status": "green"}]}"#,
            "results[0].status (line 1, column 45): unknown status `green`",
        ),
        (
            "commit=c",
            r#"{"results": [{"test": "t", "status": "fail", "observed": [1, 300], "type": "u8"}]}"#,
            "results[0].observed: element 1: `300` does not fit in u8",
        ),
        (
            "commit=c",
            r#"{"kernels": [{"name": "k"}]}"#,
            "kernels[0]: `k` needs `requires` or `uses`",
        ),
        ("commit=c", &deep, "results[0].observed: over the limit of 64 levels"),
        ("commit=c", "# Mix output version 10\n# Starting tid 0\n", "line 2: the mix is cut short"),
        ("commit=c&mode=fast", JUNIT, "parameter `mode`: unknown mode `fast`"),
        ("commit=c&mode=native&emulator=sde", JUNIT, "`mode` is native, but `emulator` is `sde`"),
        ("commit=c&started_at=noon", JUNIT, "parameter `started_at`: `noon` is not a time"),
        ("commit=c&commit=d", JUNIT, "parameter `commit`: it is given twice"),
        ("commit=a%00b", JUNIT, "`commit` holds a NUL"),
    ] {
        assert_holds(
            server.post(&format!("reports?{query}"), body.to_owned()).problem(422),
            detail,
        );
    }
    assert_holds(
        encoded(server, "gzip", gzip(JUNIT.as_bytes())[..40].to_vec()).problem(400),
        "gzip data is damaged or cut short",
    );
    assert_holds(encoded(server, "gzip", JUNIT.into()).problem(400), "the body is not compressed");
    assert_holds(encoded(server, "br", JUNIT.into()).problem(415), "use gzip or zstd");
    assert_holds(
        server.post("/api/v1/projects/a%20b/reports?commit=c", JUNIT).problem(422),
        "is no project name",
    );
    assert_eq!(server.get("/api/v1/projects")["total"], 0);
}

fn a_bomb_is_refused(server: &mut Server) {
    let bomb = zstd::encode_all(&[b' '; 1 << 20][..], 1).unwrap().repeat(257);
    assert_holds(encoded(server, "zstd", bomb).problem(413), "over the limit of 256 MiB");
    assert_eq!(server.get("/api/v1/projects")["total"], 0);
}

fn unknown_fields_are_warnings(server: &mut Server) {
    let report = json!({"url": "javascript:alert(1)", "results": [{"test": "t", "status": "pass", "colour": 1}]});
    let receipt = server.post("reports?commit=c&shard=2", report.to_string()).expect(201);
    let expected = [
        "unknown parameter `shard` was ignored",
        "unknown field `results.colour` was ignored",
        "`url` is not an http or https link, and was left out",
    ];
    assert_eq!(receipt["warnings"], json!(expected));
}

fn a_withdrawn_report_is_gone_and_may_come_again(server: &mut Server) {
    server.upload("commit=old", json!({"results": results("t:pass")}));
    let mistake = server.upload("commit=new", json!({"results": results("t:fail")}));
    server.withdraw(mistake);
    assert_eq!(server.table(""), ["t: pass"]);
    server.fetch(&format!("reports/{mistake}")).problem(404);
    server.fetch(&format!("reports/{mistake}/files/0")).problem(404);
    server.send(server.request("DELETE", &format!("reports/{mistake}"))).problem(404);
    assert_ne!(server.upload("commit=new", json!({"results": results("t:fail")})), mistake);
    assert_eq!(server.table(""), ["t: fail"]);
}

fn any_text_is_kept_exactly(server: &mut Server) {
    let odd = "Ünï'); DROP TABLE reports;--%_\\";
    let result =
        json!({"test": format!("{odd}\0"), "status": "fail", "message": "a\0b", "observed": "\0"});
    server.upload(
        "",
        json!({"commit": odd, "branch": odd, "labels": {odd: "\0"}, "results": [result]}),
    );
    let answer = server
        .send(server.request("GET", "matrix").query(&[("commit", odd), ("branch", odd)]))
        .expect(200);
    assert_eq!(answer["items"][0]["test"], format!("{odd}\0"));
    assert_eq!(answer["columns"][0]["labels"], json!({odd: "\0"}));
    server.fetch("matrix?commit=%25").problem(404);
}
