//! Where kernels are, and what scans could not see.

use serde_json::{Value, json};

use crate::gate::check;
use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    moved_kernels_share_a_list_and_show_each_commits_place,
    the_newest_scan_of_a_binary_is_shown,
    a_scan_that_finds_no_kernel_replaces_the_list,
    an_upgraded_client_passes_the_gate_and_an_emptied_kernel_does_not,
];

const JOB: &str = "cpu=zen3&url=https://github.com/o/r/actions/runs/9";

/// A traced job whose code starts at `offset`, in the binary and in its files.
pub fn scanned(offset: u32) -> Value {
    let address = |address: u32| format!("{:x}", address + offset);
    json!({
        "results": results("t"),
        "kernels": [
            {"name": "mul_avx2", "binary": "lib.so", "uses": ["avx2"], "fingerprint": "m",
             "address": address(0x1000), "size": 64, "file": "src/x86/mul.c", "line": 10 + offset},
            {"name": "find_avx512", "binary": "lib.so", "uses": ["avx512f"], "fingerprint": "f",
             "address": address(0x2000), "file": "memchr/src/lib.rs", "line": 3, "package": "memchr", "external": true},
            {"name": "unnamed-0123456789ab", "binary": "stripped.so", "uses": ["avx", "avx2"], "secondary": ["avx2"],
             "fingerprint": "0123456789ab", "address": address(0x3000), "caller": "decode<T>"},
        ],
        "scans": [
            {"binary": "lib.so", "rules": 2, "baseline": ["x86-64-v1"]},
            {"binary": "stripped.so", "rules": 2, "baseline": ["x86-64-v1"], "stripped": true, "suggested_baseline": "x86-64-v2",
             "unread": [{"function": "<odd>", "address": "4000", "size": 9, "reason": "undecodable"}], "unread_count": 3},
        ],
        "histograms": [{"tool": "trace", "kernels": {"mul_avx2": {"avx2": 1}}, "complete": ["kernels"]}],
    })
}

fn fields<const N: usize>(item: &Value, names: [&str; N]) -> Value {
    names.iter().map(|name| item[name].clone()).collect()
}

fn moved_kernels_share_a_list_and_show_each_commits_place(server: &mut Server) {
    server.upload(&format!("commit=c1&{JOB}"), scanned(0));
    let moved = server.upload(&format!("commit=c2&{JOB}"), scanned(16));
    let lists = server.execute_sql("UPDATE kernel_lists SET body = body WHERE body <> $1", vec![]);
    assert_eq!(lists, 2, "one for each binary");

    let place = |query| {
        fields(&server.kernel("mul_avx2", query), ["address", "size", "line", "source_link"])
    };
    let first = json!(["1000", 64, 10, "https://github.com/o/r/blob/c1/src/x86/mul.c#L10"]);
    assert_eq!(
        place(""),
        json!(["1010", 64, 26, "https://github.com/o/r/blob/c2/src/x86/mul.c#L26"])
    );
    assert_eq!(place("commit=c1"), first);
    assert_eq!(server.get("compare?base=c1&head=c2")["items"], json!([]));
    server.withdraw(moved);
    assert_eq!(place(""), first);
}

fn a_scan_that_finds_no_kernel_replaces_the_list(server: &mut Server) {
    server.upload(&format!("commit=c1&{JOB}"), scanned(0));
    let empty = json!({"results": results("t"), "scans": [scanned(0)["scans"][0]]});
    let emptied = server.upload(&format!("commit=c2&{JOB}"), empty);
    let counts = |query| {
        let kernels = server.get(&format!("kernels?{query}"));
        (kernels["total"].as_u64().unwrap(), kernels["vanished"].as_array().unwrap().len())
    };
    assert_eq!([counts(""), counts("commit=c1")], [(1, 2), (3, 0)]);
    let first = &server.get("compare?base=c1&head=c2")["items"][0];
    assert_eq!(
        fields(first, ["kind", "kernel", "blocking"]),
        json!(["kernel-vanished", "mul_avx2", true])
    );
    server.settings("[[kernel]]\nname = 'find_*'\nignore = true");
    assert_eq!(counts(""), (1, 1));
    server.withdraw(emptied);
    assert_eq!(counts(""), (2, 0));
}

fn the_newest_scan_of_a_binary_is_shown(server: &mut Server) {
    let scans = |query: &str| {
        let scans = server.get(&format!("kernels?{query}"))["scans"].take();
        let line = |scan: &Value| {
            format!(
                "{} {} on {}",
                scan["binary"].as_str().unwrap(),
                scan["unread_count"],
                scan["targets"].as_array().unwrap().len()
            )
        };
        scans.as_array().unwrap().iter().map(line).collect::<Vec<_>>()
    };
    for job in ["a", "b"] {
        server.upload(&format!("commit=c1&label.job={job}"), scanned(0));
    }
    assert_eq!(scans(""), ["lib.so 0 on 2", "stripped.so 3 on 2"]);
    let page = server.text("/p/p/kernels");
    for part in [
        "It is stripped",
        "--baseline x86-64-v2",
        "could not read 3 places",
        "9 bytes at 0x4000",
        "And 2 more",
    ] {
        assert_holds(&page, part);
    }
    assert!(!page.contains("<odd>"));

    let mut mended = scanned(0);
    mended["scans"][1] = json!({"binary": "stripped.so", "rules": 3});
    server.upload("commit=c2&label.job=a", mended);
    let without_kernels = json!({"scans": [{"binary": "go", "unread_count": 7}], "kernels": []});
    server.upload("commit=c2&label.job=scan", without_kernels);
    assert_eq!(
        scans(""),
        ["go 7 on 1", "lib.so 0 on 2", "stripped.so 0 on 1", "stripped.so 3 on 1"]
    );
    assert_eq!(scans("commit=c1"), ["lib.so 0 on 2", "stripped.so 3 on 2"]);
}

fn an_upgraded_client_passes_the_gate_and_an_emptied_kernel_does_not(server: &mut Server) {
    let emptied = |rules: u32| {
        let mut report = scanned(16);
        let kernel = &mut report["kernels"][0];
        (kernel["requires"], kernel["uses"]) = (json!(["avx2"]), json!([]));
        (kernel["empty"], kernel["fingerprint"]) = (json!(true), json!("e"));
        report["histograms"][0]["kernels"]["mul_avx2"] = json!({});
        report["scans"][0]["rules"] = json!(rules);
        report
    };
    server.upload(&format!("commit=c1&branch=main&{JOB}"), scanned(0));
    server.upload(&format!("commit=c2&pr=2&{JOB}"), emptied(2));
    server.upload(&format!("commit=c3&pr=3&{JOB}"), emptied(3));

    let (code, summary) = check(server, "--commit c2");
    assert_eq!(code, 1, "{summary}");
    let link = "https://github.com/o/r/blob/c2/src/x86/mul.c#L26";
    assert_holds(&summary, &format!("`mul_avx2` at [`src/x86/mul.c:26`](<{link}>)"));
    assert_holds(summary, "lost its vector code");
    assert_holds(server.text("/p/p/compare?head=c2"), link);
    assert_eq!(server.verdict("mul_avx2", "pr=2"), "native");
    assert_holds(server.text("/p/p/kernel?name=mul_avx2&pr=2"), "It has no vector code");

    let (code, summary) = check(server, "--commit c3");
    assert_eq!(code, 0, "{summary}");
    assert_holds(summary, "another version of isacov");
}

#[test]
fn a_setting_overrides_a_reports_link_and_a_dependency_has_none() {
    let server = Server::on_sqlite();
    let links = || pluck(&server.get("kernels")["items"], "source_link");
    server.upload("commit=c1", scanned(0));
    assert_eq!(links(), json!([null, null, null]));
    server.upload(
        &format!("commit=c2&{JOB}&source_url=https://a.example/{{commit}}/{{file}}"),
        scanned(0),
    );
    assert_eq!(links(), json!([null, "https://a.example/c2/src/x86/mul.c", null]));
    server.settings("source_url = 'https://b.example/{file}#{line}'");
    assert_eq!(links(), json!([null, "https://b.example/src/x86/mul.c#10", null]));
    for page in ["kernels?family=mul", "kernel?name=mul_avx2", "kernels?format=markdown"] {
        assert_holds(server.text(&format!("/p/p/{page}")), "https://b.example/src/x86/mul.c#10");
    }

    for url in [
        "javascript://x/{file}",
        "https://b.example/",
        "https://u:p@b.example/{file}",
        "https://b.example/{file}{path}",
    ] {
        server
            .send(server.request("PUT", "settings").body(format!("source_url = '{url}'")))
            .problem(422);
    }
}

#[test]
fn own_kernels_come_first_and_an_unnamed_one_has_its_address_and_caller() {
    let server = Server::on_sqlite();
    server.upload(&format!("commit=c1&{JOB}"), scanned(0));
    let groups = |query| pluck(&server.get(&format!("kernels?{query}"))["items"], "group");
    assert_eq!(groups(""), json!(["memchr", "src/x86", "stripped.so"]));
    assert_eq!(groups("external=true"), json!(["memchr"]));
    assert_eq!(groups("group=src/x86"), json!(["src/x86"]));
    let page = server.text("/p/p/kernels");
    let headings = page.split(r#"<tr class="source">"#).skip(1);
    let names =
        headings.filter_map(|heading| heading.split("<span>").nth(1)?.split(['<', ' ']).next());
    assert_eq!(names.collect::<Vec<_>>(), ["stripped.so", "src/x86", "memchr"]);

    let unnamed = server.kernel("unnamed-0123456789ab", "");
    assert_eq!(
        fields(&unnamed, ["address", "caller", "secondary"]),
        json!(["3000", "decode<T>", ["avx2"]])
    );
    let place = "0x3000 in stripped.so, reached from decode";
    assert_holds(server.text("/p/p/kernels?family=(unnamed)"), place);
    assert_holds(&server.get("issue-draft?kernel=unnamed-0123456789ab")["title"], place);
}

#[test]
fn the_gate_sums_up_a_long_list_of_kernels() {
    let server = Server::on_sqlite();
    server.upload(&format!("commit=c1&{JOB}"), scanned(0));
    let mut report = scanned(0);
    report["kernels"].as_array_mut().unwrap().extend((0..110).map(|index| {
        json!({"name": format!("unnamed-{index:012}"), "fingerprint": format!("{index:012}"), "binary": "stripped.so",
               "uses": ["avx512f"], "address": format!("{:x}", 0x8000 + 16 * index)})
    }));
    server.upload(&format!("commit=c2&{JOB}"), report);
    let (code, summary) = check(&server, "--commit c2");
    assert_eq!(code, 1, "{summary}");
    for part in ["110 kernels for", "0x8000 in stripped.so", "and 107 more"] {
        assert_holds(&summary, part);
    }
}

#[test]
fn a_bad_place_or_scan_is_refused_with_its_path() {
    let server = Server::on_sqlite();
    for (pointer, value, message) in [
        ("/kernels/0/address", json!("main"), "not an address"),
        ("/kernels/0/file", json!("a".repeat(5000)), "`file` is"),
        ("/kernels/2/secondary", json!(["fma"]), "not in `uses`"),
        ("/scans/1/unread/0/size", json!(-1), "scans[1].unread[0].size"),
    ] {
        let mut report = scanned(0);
        *report.pointer_mut(pointer).unwrap() = value;
        assert_holds(server.post("reports?commit=c", report.to_string()).problem(422), message);
    }

    let mut extreme = scanned(0);
    (extreme["kernels"][0]["address"], extreme["kernels"][0]["size"]) =
        (json!("f".repeat(16)), json!(u64::MAX));
    extreme["scans"][1]["unread"][0]["reason"] = json!("of a later release");
    server.upload("commit=c", extreme);
    assert_eq!(
        fields(&server.kernel("mul_avx2", ""), ["address", "size"]),
        json!(["f".repeat(16), u64::MAX])
    );
    assert_eq!(server.kernel("find_avx512", "")["address"], "2000");
    assert_holds(server.text("/p/p/kernels"), "could not read 3 places");
}
