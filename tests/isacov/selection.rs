use serde_json::json;

use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![
    shards_add_up_and_a_retry_erases_nothing,
    a_later_run_replaces_an_earlier_one,
    commits_are_ordered_by_their_earliest_start,
    other_lines_never_count_towards_the_default_branch,
    a_target_that_did_not_report_is_drawn,
    a_commit_is_found_by_a_unique_prefix,
    targets_fall_silent_and_then_stop_being_live,
    a_retired_target_is_gone_until_it_reports_again,
];

fn job(server: &Server, query: &str, words: &str) -> i64 {
    server.upload(query, json!({"results": results(words)}))
}

fn shards_add_up_and_a_retry_erases_nothing(server: &mut Server) {
    job(server, "commit=c&run=1", "a:fail");
    job(server, "commit=c&run=1", "b:pass");
    job(server, "commit=c&run=1", "a:pass");
    assert_eq!(server.table(""), ["a: fail", "b: pass"]);
    assert_eq!(
        server.get("matrix")["items"][0]["cells"][0]["counts"],
        json!({"fail": 1, "pass": 1})
    );
}

fn a_later_run_replaces_an_earlier_one(server: &mut Server) {
    job(server, "commit=c&run=1&started_at=2026-01-01T10:00:00Z", "a:fail");
    job(server, "commit=c&run=2&started_at=2026-01-01T11:00:00Z", "a:pass");
    job(server, "commit=c&run=1&started_at=2026-01-01T12:00:00Z", "late:fail");
    assert_eq!(server.table(""), ["a: pass"]);
    assert_eq!(server.table("commit=c"), ["a: pass"]);
    assert_eq!(
        (&server.get("reports")["total"], &server.get("reports?all=true")["total"]),
        (&json!(1), &json!(3))
    );
}

fn commits_are_ordered_by_their_earliest_start(server: &mut Server) {
    job(server, "commit=new&started_at=2026-01-02T00:00:00Z", "t:pass");
    job(server, "commit=old&run=again&started_at=2026-01-03T00:00:00Z", "t:fail");
    assert_eq!(server.table(""), ["t: fail"]);
    let first = job(server, "commit=old&started_at=2026-01-01T00:00:00Z", "t:skip");
    assert_eq!(server.table(""), ["t: pass"]);
    server.withdraw(first);
    assert_eq!(server.table(""), ["t: fail"]);
}

fn other_lines_never_count_towards_the_default_branch(server: &mut Server) {
    job(server, "commit=p&branch=fix&pr=7", "t:crash");
    job(server, "commit=m&branch=main", "t:pass");
    job(server, "commit=r&branch=release", "t:skip");
    job(server, "commit=q&branch=main&pr=8", "t:fail");
    assert_eq!(server.table(""), ["t: pass"]);
    assert_eq!(server.table("pr=7"), ["t: crash"]);
    assert_eq!(server.table("commit=q"), ["t: fail"]);
    assert_holds(server.fetch("matrix?branch=fix").problem(404), "no report belongs to branch fix");

    job(server, "commit=n", "t:xfail");
    assert_eq!(server.table("branch=main"), ["t: xfail"]);
    job(server, "commit=s&branch=release", "t:timeout");
    server.settings("default_branch = 'release'");
    assert_eq!(server.table(""), ["t: timeout"]);
}

fn a_target_that_did_not_report_is_drawn(server: &mut Server) {
    job(server, "commit=c1&label.os=linux", "t:pass");
    job(server, "commit=c1&label.os=windows", "t:fail");
    job(server, "commit=c2&label.os=linux", "t:skip");
    server
        .upload("commit=c2&label.job=scan", json!({"kernels": [{"name": "k", "uses": ["avx2"]}]}));
    assert_eq!(server.table(""), ["t: skip fail"]);
    assert_eq!(server.table("commit=c2"), ["t: skip missing"]);
    assert_holds(server.text("/p/p"), "2 of 3 targets reported");
}

fn a_commit_is_found_by_a_unique_prefix(server: &mut Server) {
    job(server, "commit=abc", "t:pass");
    job(server, "commit=abcd1", "t:fail");
    job(server, "commit=ABX", "t:skip");
    assert_eq!(server.table("commit=abc"), ["t: pass"]);
    assert_eq!(server.table("commit=abcd"), ["t: fail"]);
    assert_eq!(server.table("commit=A"), ["t: skip"]);
    assert_holds(server.fetch("matrix?commit=ab").problem(422), "ambiguous: it begins abc, abcd1");
    assert_holds(server.fetch("matrix?commit=f").problem(404), "no report has the commit `f`");
}

fn targets_fall_silent_and_then_stop_being_live(server: &mut Server) {
    job(server, "commit=c1&label.job=weekly&started_at=2026-01-01T00:00:00Z", "t");
    job(server, "commit=c2&label.job=daily&started_at=2026-01-09T00:00:00Z", "t");
    assert!(!server.text("/p/p").contains("silent"));
    job(server, "commit=c3&label.job=daily&started_at=2026-01-10T00:00:00Z", "t");
    assert_holds(server.text("/p/p"), "silent since 2026-01-01");
    job(server, "commit=c4&label.job=daily&started_at=2026-04-02T00:00:00Z", "t");
    assert_eq!(pluck(&server.get("matrix")["columns"], "labels"), json!([{"job": "daily"}]));
    assert_eq!(server.table("commit=c1"), ["t: missing pass"]);
}

fn a_retired_target_is_gone_until_it_reports_again(server: &mut Server) {
    job(server, "commit=c1&label.os=a", "t:pass");
    job(server, "commit=c1&label.os=b", "t:fail");
    server.post("targets/retire", r#"{"labels": {"os": "c"}}"#).problem(404);
    server.post("targets/retire", r#"{"labels": {"os": "b"}}"#).expect(204);
    assert_eq!(server.table(""), ["t: pass"]);
    job(server, "commit=c2&label.os=b", "t:skip");
    assert_eq!(server.table(""), ["t: pass skip"]);
}
