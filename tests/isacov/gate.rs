//! Comparing commits, and `isacov check`. It must stop new gaps, and nothing else.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::system::run;
use crate::support::{Server, assert_holds, results};

on_both_engines![
    k9_kernels_that_a_build_drops_have_vanished,
    k11_an_unwired_kernel_fails_the_check,
    another_cpu_or_no_trace_loses_no_kernel,
    a_new_or_changed_kernel_must_run,
    a_waiver_has_a_reason_and_ends,
    only_new_failures_block,
    new_divergences_vacuous_passes_and_idle_tests_block,
    a_commit_of_the_default_branch_is_compared_with_the_one_before,
    the_check_waits_for_the_targets_of_the_base,
    a_commit_that_is_unknown_or_ambiguous_is_named,
];

/// Each change as `kind subject`, after a `!` if it blocks.
pub fn changes(server: &Server, query: &str) -> Vec<String> {
    let answer = server.get(&format!("compare?{query}"));
    let line = |item: &Value| {
        let subject = [&item["test"], &item["kernel"], &item["target"]["job"]]
            .into_iter()
            .find_map(Value::as_str);
        format!(
            "{}{} {}",
            if item["blocking"] == true { "!" } else { "" },
            item["kind"].as_str().unwrap(),
            subject.unwrap()
        )
    };
    let lines: Vec<_> = answer["items"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(answer["ok"], !lines.iter().any(|line| line.starts_with('!')));
    lines
}

/// The exit code, and all that it printed.
pub fn check(server: &Server, flags: &str) -> (i32, String) {
    let output = server.command(&format!("check {flags}")).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// A passing job with a complete trace. Each word is `name:feature:fingerprint`, after a `+` if it ran.
pub fn traced(words: &str) -> Value {
    let (mut kernels, mut entered) = (Vec::new(), serde_json::Map::new());
    for word in words.split(' ') {
        let [name, feature, fingerprint] =
            word.trim_start_matches('+').split(':').collect::<Vec<_>>()[..]
        else {
            panic!("{word}")
        };
        kernels.push(json!({"name": name, "binary": "lib", "uses": [feature], "fingerprint": fingerprint, "minor": name == "small"}));
        entered.extend(word.starts_with('+').then(|| (name.to_owned(), json!({feature: 1}))));
    }
    json!({"results": results("t"), "kernels": kernels, "histograms": [{"binary": "lib", "kernels": entered, "complete": ["kernels"]}]})
}

fn k9_kernels_that_a_build_drops_have_vanished(server: &mut Server) {
    let job = "label.job=arm&cpu=Neoverse N1";
    server
        .upload(&format!("commit=v1&{job}"), traced("+add_neon:neon:1 +crc:crc:2 +old_name:crc:3"));
    server.upload(&format!("commit=v2&{job}"), traced("+crc:crc:2 +new_name:crc:3"));
    assert_eq!(changes(server, "base=v1&head=v2"), ["!kernel-vanished add_neon"]);
    let listed = server.text("/p/p/kernels?vanished=true&format=markdown");
    assert!(listed.contains("add_neon") && !listed.contains("new_name"), "{listed}");
    assert_holds(server.text("/p/p/kernels?vanished=false&format=markdown"), "new_name");
    server.upload(&format!("commit=v3&{job}"), json!({"results": results("t")}));
    assert!(changes(server, "base=v2&head=v3").is_empty());
    assert_holds(&server.get("compare?base=v2&head=v3")["warnings"], "and none at the head");
    assert_holds(server.text("/p/p/compare?base=v2&head=v3"), "but its kernels were not measured");
}

fn k11_an_unwired_kernel_fails_the_check(server: &mut Server) {
    server.upload(
        "commit=m&branch=main&cpu=Zen 4",
        traced("+dot_avx512:avx512f:1 dot_avx2:avx2:2 old_gap:amx-int8:3"),
    );
    server.upload(
        "commit=p&pr=7&cpu=Zen 4",
        traced("dot_avx512:avx512f:1 +dot_avx2:avx2:2 old_gap:amx-int8:3"),
    );
    assert_eq!(changes(server, "pr=7"), ["!kernel-lost dot_avx512", "kernel-gained dot_avx2"]);
    assert_holds(server.text("/p/p/compare?head=p"), "dot_avx2 ran instead");

    let summary = tempfile::NamedTempFile::new().unwrap();
    let output = server
        .command("check --commit p")
        .env("GITHUB_STEP_SUMMARY", summary.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    for text in [output.stdout, std::fs::read(&summary).unwrap()] {
        assert_holds(String::from_utf8(text).unwrap(), "| **kernel-lost** | `dot_avx512` |");
    }

    let mut early_return = traced("dot_avx512:avx512f:1 dot_avx2:avx2:2 old_gap:amx-int8:3");
    early_return["histograms"][0]["kernels"] = json!({"dot_avx512": {}});
    server.upload("commit=q&pr=8&cpu=Zen 4", early_return);
    assert_eq!(changes(server, "head=q"), ["!kernel-lost dot_avx512"]);
    server
        .post("known-issues", r#"{"kernel": "dot_avx512", "url": "https://t.example/1"}"#)
        .expect(201);
    assert_eq!(check(server, "--commit p").0, 0);
}

fn another_cpu_or_no_trace_loses_no_kernel(server: &mut Server) {
    let (wide, narrow) = (
        traced("+dot_avx512:avx512f:1 dot_avx2:avx2:2"),
        traced("dot_avx512:avx512f:1 +dot_avx2:avx2:2"),
    );
    server.upload("commit=zen4&cpu=Zen 4", wide);
    server.upload("commit=zen3&pr=1&cpu=Zen 3", narrow.clone());
    server.upload("commit=off&pr=2&cpu=Zen 4&disabled=avx512f", narrow.clone());
    server.upload("commit=intel&pr=3&cpu=Ice Lake-SP", narrow);
    server.upload("commit=untraced&pr=4&cpu=Zen 4", json!({"results": results("t")}));
    assert_eq!(changes(server, "head=zen3")[0], "kernel-lost dot_avx512");
    assert_eq!(changes(server, "head=zen4&base=zen3")[0], "kernel-lost dot_avx2");
    assert_eq!(changes(server, "head=off")[0], "!kernel-lost dot_avx512");
    assert_eq!(changes(server, "head=intel")[0], "!kernel-lost dot_avx512");
    assert!(changes(server, "head=untraced").is_empty());
}

fn a_new_or_changed_kernel_must_run(server: &mut Server) {
    server.upload("commit=m&label.job=a&cpu=Zen 4", traced("same:avx2:1 edited:avx2:2"));
    server.upload("commit=m&label.job=weekly&emulator=sde -srf", json!({"results": results("t")}));
    let head =
        "same:avx2:1 edited:avx2:3 +fine:avx2:4 tile:amx-int8:5 small:avx2:6 cast:avxneconvert:7";
    server.upload("commit=p&pr=1&label.job=a&cpu=Zen 4", traced(head));
    let expected = [
        "!kernel-unexecuted edited",
        "!kernel-unexecuted tile",
        "kernel-unexecuted cast",
        "kernel-unexecuted small",
        "target-missing weekly",
    ];
    assert_eq!(changes(server, "head=p"), expected);
    assert_holds(check(server, "--commit p").1, "Run the tests under sde -spr");

    server.upload(
        "commit=p&pr=1&label.job=new&emulator=sde -spr",
        traced("+edited:avx2:3 +tile:amx-int8:5"),
    );
    assert_eq!(check(server, "--commit p").0, 0);

    let mut untraced = traced("same:avx2:1 edited:avx2:3");
    untraced["histograms"].take();
    server.upload("commit=q&pr=2&label.job=a&cpu=Zen 4", untraced);
    assert_holds(
        &server.get("compare?head=q")["warnings"],
        "no histogram tells whether 1 new or changed kernel ran",
    );
}

fn a_waiver_has_a_reason_and_ends(server: &mut Server) {
    server.upload("commit=m&cpu=Zen 4", traced("+k:avx2:1"));
    server.upload("commit=p&pr=1&cpu=Zen 4", traced("+k:avx2:1 tile:amx-int8:2"));
    for (until, code, text) in [
        ("2999-01-01", 0, "waived until 2999-01-01: no machine yet"),
        ("2001-01-01", 1, "its waiver ended on 2001-01-01"),
    ] {
        server.settings(&format!(
            "[[kernel]]\nname = 'til*'\nwaive = 'no machine yet'\nuntil = {until}"
        ));
        let (exit, output) = check(server, "--commit p");
        assert_eq!(exit, code);
        assert_holds(output, text);
    }
    let endless = server
        .send(server.request("PUT", "settings").body("[[kernel]]\nname = 'k'\nwaive = 'why'"));
    assert_holds(endless.problem(422), "a date in `until`");
}

fn only_new_failures_block(server: &mut Server) {
    let upload = |query: &str, words| server.upload(query, json!({"results": results(words)}));
    upload("commit=m&label.job=a", "broken old:fail mended:fail expected known");
    upload("commit=m&label.job=builds", "t");
    upload("commit=m&label.job=absent", "t");
    server.post("reports?commit=m&label.job=was-broken&outcome=build-error", "").expect(201);
    upload(
        "commit=p&pr=1&label.job=a",
        "broken:crash old:fail mended expected:xfail known:fail added:fail",
    );
    upload("commit=p&pr=1&label.job=was-broken", "unseen:fail");
    server.post("reports?commit=p&pr=1&label.job=builds&outcome=build-error", "").expect(201);
    server
        .post("known-issues", r#"{"tests": ["known"], "url": "https://t.example/1"}"#)
        .expect(201);
    let expected = [
        "!new-failure added",
        "!new-failure broken",
        "!new-failure builds",
        "new-failure known",
        "new-failure unseen",
        "fixed mended",
        "target-missing absent",
    ];
    assert_eq!(changes(server, "pr=1"), expected);
    assert_eq!(server.get("compare?pr=1&kind=fixed")["ok"], false);

    upload("commit=p&pr=1&label.job=builds", "t");
    assert!(
        !changes(server, "pr=1").contains(&"!new-failure builds".to_owned()),
        "a rerun mends a build error"
    );
}

fn new_divergences_vacuous_passes_and_idle_tests_block(server: &mut Server) {
    let upload = |query: &str, [old, new]: [i32; 2], more: Value| {
        let valued = |test, lane| json!({"test": test, "status": "pass", "observed": [lane]});
        let results = [
            vec![valued("differed", old), valued("differs", new)],
            more.as_array().unwrap().clone(),
        ]
        .concat();
        server.upload(&format!("{query}&cpu=Zen 3"), json!({"results": results}));
    };
    let needs_amx = |test| json!({"test": test, "status": "pass", "requires": ["amx-int8"]});
    let skip = |test| json!({"test": test, "status": "skip"});
    upload(
        "commit=m&label.job=a",
        [1, 1],
        json!([needs_amx("hollow_before"), skip("idle_before"), results("stops")[0]]),
    );
    upload("commit=m&label.job=b", [2, 1], json!([]));
    upload(
        "commit=p&pr=1&label.job=a",
        [1, 1],
        json!([
            needs_amx("hollow_before"),
            needs_amx("hollow"),
            skip("idle_before"),
            skip("stops"),
            skip("idle")
        ]),
    );
    upload("commit=p&pr=1&label.job=b", [2, 2], json!([]));
    assert_eq!(
        changes(server, "pr=1"),
        [
            "!new-divergence differs",
            "!new-vacuous hollow",
            "!test-ran-nowhere idle",
            "!test-ran-nowhere stops"
        ]
    );
}

fn a_commit_of_the_default_branch_is_compared_with_the_one_before(server: &mut Server) {
    for (commit, words) in
        [("c1", "+k:avx2:1"), ("c2", "k:avx2:1"), ("c3", "k:avx2:1 tile:amx-int8:2")]
    {
        server.upload(&format!("commit={commit}&branch=main&cpu=Zen 4"), traced(words));
    }
    let first = check(server, "--commit c1").1;
    assert_holds(&first, "isacov: Nothing to compare");
    assert_holds(&first, "nothing was compared");
    assert_eq!(changes(server, "head=c2"), ["!kernel-lost k"]);
    assert_eq!(changes(server, ""), ["!kernel-unexecuted tile"]);
    assert_eq!(changes(server, "base=c1"), ["!kernel-lost k", "!kernel-unexecuted tile"]);
}

fn the_check_waits_for_the_targets_of_the_base(server: &mut Server) {
    let upload = |query: &str, words| server.upload(query, json!({"results": results(words)}));
    upload("commit=m&label.job=quick", "t");
    upload("commit=m&label.job=slow", "t");
    upload("commit=p&pr=1&label.job=quick", "t");
    assert_holds(run(&mut server.command("check --commit p")), "target-missing");
    let (code, output) = check(server, "--commit p --wait 1");
    assert_eq!(code, 0);
    assert_holds(output, "gave up waiting for job=slow");

    let mut waiting =
        server.command("check --commit q --wait 600").stdout(Stdio::null()).spawn().unwrap();
    upload("commit=q&pr=2&label.job=quick", "t");
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(waiting.try_wait().unwrap().is_none());
    upload("commit=q&pr=2&label.job=slow", "t:fail");
    assert_eq!(waiting.wait().unwrap().code(), Some(1));
}

fn a_commit_that_is_unknown_or_ambiguous_is_named(server: &mut Server) {
    for commit in ["abc1", "abc2"] {
        server.upload(&format!("commit={commit}"), json!({"results": results("t")}));
    }
    for (flags, code, message) in [
        ("--commit nothing", 1, "no report has the commit `nothing`"),
        ("--commit abc", 2, "`abc` is ambiguous: it begins abc1, abc2"),
        ("--commit abc2 --base nothing", 2, "no report has the commit `nothing`"),
        ("--commit abc2 --token wrong", 3, "not valid"),
    ] {
        let (exit, output) = check(server, flags);
        assert_eq!(exit, code, "{flags}");
        assert_holds(output, message);
    }
}
