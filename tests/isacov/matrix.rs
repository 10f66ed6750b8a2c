use serde_json::json;

use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    any_dimensions_make_the_columns,
    absence_is_a_state,
    f6_isas_in_test_names_become_columns,
    conditions_and_searches_filter,
    a_cursor_pins_the_selection_and_the_order,
    exports_keep_text_as_text,
    a_bad_query_names_its_parameter,
];

fn three_targets(server: &Server) {
    server.upload(
        "commit=c&label.os=linux&label.cc=gcc&cpu=Zen 3",
        json!({"results": results("all mixed bad:fail odd")}),
    );
    server.upload(
        "commit=c&label.os=linux&label.cc=clang&cpu=Zen 4",
        json!({"results": results("all mixed:crash bad:fail odd")}),
    );
    server.upload(
        "commit=c&label.os=mac&label.cc=clang",
        json!({"results": results("all mixed odd:skip")}),
    );
}

fn any_dimensions_make_the_columns(server: &mut Server) {
    three_targets(server);
    assert_eq!(
        server.table("cols=os"),
        ["mixed: crash pass", "bad: fail missing", "odd: pass skip", "all: pass pass"]
    );
    let by_simd = server.get("matrix?cols=simd");
    assert_eq!(
        pluck(&by_simd["columns"], "labels"),
        json!([{}, {"simd": "avx2"}, {"simd": "avx512f"}])
    );
    assert_eq!(by_simd["columns"][1]["counts"], json!({"fail": 1, "pass": 3}));
    assert_eq!(server.get("matrix")["columns"][0]["labels"], json!({"cc": "clang", "os": "linux"}));
    assert_holds(&server.get("matrix?cols=oss")["warnings"], "no report has `oss`");
}

fn absence_is_a_state(server: &mut Server) {
    server.upload("commit=c&label.job=1", json!({"results": results("a b")}));
    server.post("reports?commit=c&label.job=2&outcome=build-error", "").expect(201);
    server.upload("commit=c&label.job=3&outcome=crashed", json!({"results": results("a")}));
    server
        .upload("commit=c&label.job=4&mode=compile-only", json!({"results": results("a b:error")}));
    assert_eq!(
        server.table(""),
        ["b: pass build-error missing error", "a: pass build-error pass compiled"]
    );
    assert_eq!(server.get("divergences")["total"], 0);
}

fn conditions_and_searches_filter(server: &mut Server) {
    three_targets(server);
    assert_eq!(server.table("q=MIX&where=has:avx512f"), ["mixed: crash"]);
    assert_eq!(server.table("q=m*d&where=!has:avx512f"), ["mixed: pass"]);
    assert_eq!(server.table("standing=failing&where=cc=gcc||os=m*"), ["bad: missing fail"]);
}

fn a_cursor_pins_the_selection_and_the_order(server: &mut Server) {
    let first = server.upload("commit=c1", json!({"results": results("a b c d e x1")}));
    let mut page = server.get("matrix?limit=2&q=?");
    server.upload("commit=c2", json!({"results": results("0 e:fail")}));
    server.withdraw(first);
    let mut seen = vec![pluck(&page["items"], "test")];
    while let Some(cursor) = page["next"].as_str() {
        page = server.get(&format!("matrix?cursor={cursor}"));
        assert_eq!(page["total"], 5);
        seen.push(pluck(&page["items"], "test"));
    }
    assert_eq!(json!(seen), json!([["a", "b"], ["c", "d"], ["e"]]));
}

fn exports_keep_text_as_text(server: &mut Server) {
    let failure = json!({"test": "=cmd|`@all`", "status": "fail", "observed": [1, 2]});
    server.upload("commit=c&label.os=a,b", json!({"results": [failure]}));
    assert_eq!(server.text("matrix?format=csv"), "test,\"os=a,b\"\n'=cmd|`@all`,\"fail [1, 2]\"\n");
    assert_eq!(
        server.text("matrix?format=markdown"),
        "| test | `os=a,b` |\n| --- | --- |\n| `` =cmd\\|`@all` `` | fail A `[1, 2]` |\n"
    );

    let many: Vec<_> = (0..150).map(|number| format!("t{number}")).collect();
    server.upload("commit=d&label.os=a,b", json!({"results": results(&many.join(" "))}));
    assert_eq!(server.text("matrix?format=csv").lines().count(), 151);
}

fn a_bad_query_names_its_parameter(server: &mut Server) {
    three_targets(server);
    for (path, detail) in [
        ("matrix?where=os", "parameter `where`: expected `=` or `~` at column 3"),
        ("matrix?limit=10001", "parameter `limit`: it must be from 1 to 10000"),
        ("matrix?cursor=zzz", "parameter `cursor`"),
        ("matrix?pr=x", "parameter `pr`"),
        ("matrix?format=pdf", "parameter `format`: unknown format `pdf`"),
        ("kernels?verdict=maybe", "parameter `verdict`: unknown verdict `maybe`"),
        ("issue-draft", "parameter `test`: it is required"),
        ("reports/x", "Cannot parse"),
    ] {
        assert_holds(server.fetch(path).problem(400), detail);
    }
    server.fetch("nothing").problem(404);
    server.post("matrix", "").problem(405);
}

fn f6_isas_in_test_names_become_columns(server: &mut Server) {
    let failure = json!({"test": "Shift/SVE_256", "status": "fail", "observed": [3], "message": "the SVE message"});
    let all = json!([{"test": "Add/SVE_256", "status": "skip"}, {"test": "Shift/AVX2", "status": "pass"}, failure]);
    server.upload("commit=c&label.os=linux", json!({"results": all}));
    server.settings("[[label_from_name]]\npattern = '/(?<isa>AVX2|SVE_256)$'");
    assert_eq!(server.table(""), ["Shift: pass fail", "Add: missing skip"]);
    let columns = &server.get("matrix?cols=isa")["columns"];
    assert_eq!(pluck(columns, "labels"), json!([{"isa": "AVX2"}, {"isa": "SVE_256"}]));
    assert_eq!(columns[1]["counts"], json!({"fail": 1, "skip": 1}));
    assert_eq!(server.table("where=isa=AVX2"), ["Shift: pass"]);
    assert_holds(server.text("/p/p/test?name=Shift"), "the SVE message");
    assert_eq!(server.get("reports")["total"], 1);
    let unnamed = server.request("PUT", "settings").body("\n[[label_from_name]]\npattern = 'AVX2'");
    assert_holds(server.send(unnamed).problem(422), "line 3: the pattern needs a named group");
}

/// 16 targets with 3 suites of 40 tests. Five tests of `Mul` fail on the first target.
pub fn upload_wide(server: &Server, project: &str) {
    for target in 0..16 {
        let result = |number: usize| {
            let test = format!("{}.t{}", ["Add", "Mul", "Sub"][number / 40], number % 40);
            if target == 0 && (40..45).contains(&number) {
                json!({"test": test, "status": "fail", "observed": [number, 7]})
            } else {
                json!({"test": test, "status": "pass"})
            }
        };
        let path = format!(
            "/api/v1/projects/{project}/reports?commit=c&label.os=os{}&label.job=runner{target:02}",
            target / 4
        );
        server
            .post(&path, json!({"results": (0..120).map(result).collect::<Vec<_>>()}).to_string())
            .expect(201);
    }
}

#[test]
fn a_large_matrix_folds_its_suites_and_keeps_the_trouble_in_sight() {
    let server = Server::on_sqlite();
    upload_wide(&server, "p");
    let page = server.text("/p/p/matrix");
    let (map, table) = page.split_once("<table").unwrap();
    assert_holds(map, r#"<path class="heat3" d="M1 0h1v.9h-1z"/>"#);
    assert_holds(
        table,
        r#"5 of 40 in trouble</span></th><td class="fail"><b>5</b>✗</td><td class="pass">40</td>"#,
    );
    assert!(table.find(">Mul.<") < table.find(">Add.<"));
    assert_holds(table, "<small>A [40,7]</small>");
    assert_holds(table, "Rows: 6");

    assert_holds(server.text("/p/p/matrix?suite=Mul."), "Tests: 40");
    assert_eq!(server.get("matrix?suite=Add.")["total"], 40);
    assert_holds(
        server.text("/p/p/matrix?cols=os"),
        r#"<b>5</b>✗ <span class="muted">155✓</span>"#,
    );
}

#[test]
fn a_page_of_fifty_failing_columns_stays_small_and_each_test_keeps_its_own_output() {
    let server = Server::on_sqlite();
    let name = |test| {
        format!(
            "ops.conversion.SomeLongSuiteName{}.a_long_parameterised_case[{test}-float32-contiguous]",
            test / 4
        )
    };
    let result = |test| json!({"test": name(test), "status": "fail", "observed": vec![test; 16], "message": format!("output {test}")});
    for target in 0..50 {
        let tests = if target == 0 { 4200 } else { 200 };
        server.upload(
            &format!("commit=c&label.job=job{target}"),
            json!({"results": (0..tests).map(result).collect::<Vec<_>>()}),
        );
    }
    for page in ["/p/p/matrix", "/p/p/matrix?q=case"] {
        assert!(server.text(page).len() < 500_000);
    }
    for test in [4095, 4096] {
        assert_holds(
            server.text(&format!("/p/p/test?name={}", name(test))),
            &format!("<pre>output {test}</pre>"),
        );
    }
}
