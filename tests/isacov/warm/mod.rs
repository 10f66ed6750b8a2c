//! What the cache keeps across writes, told by its misses, and that its answers are never outdated.

mod random;

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results};

on_both_engines!(
    an_upload_to_another_ref_leaves_views_alone,
    an_upload_loads_only_its_own_target_again,
    a_pull_request_still_ages_the_default_branch,
    a_pull_request_still_ages_a_known_issue,
    a_pull_request_can_reorder_the_runs_of_the_default_branch,
);

const PAGES: [&str; 9] =
    ["", "/matrix", "/kernels", "/fleet", "/never-ran", "/flakes", "/issues", "/compare", "/leaks"];

fn report(tests: &str) -> Value {
    let kernels = ["avx2", "avx512f"]
        .map(|isa| json!({"name": format!("sum_{isa}"), "binary": "lib.so", "uses": [isa]}));
    let entered = json!({"sum_avx2": {"avx2": 1}});
    let trace = json!({"binary": "lib.so", "kernels": entered, "complete": ["kernels"]});
    json!({"results": results(tests), "kernels": kernels, "histograms": [trace]})
}

/// Uploads a job that started at noon on this day of January.
fn upload(server: &Server, day: u8, query: &str, tests: &str) {
    let query = format!("{query}&cpu=zen4&started_at=2025-01-{day:02}T12:00:00Z");
    server.upload(&query, report(tests));
}

fn two_commits_on_three_targets(server: &Server) {
    for (commit, job) in (1..=2).cartesian_product(0..3) {
        let query = format!("commit=m{commit}&branch=main&label.job={job}");
        upload(server, commit, &query, if job == 0 { "a b:fail c:skip" } else { "a b c:skip" });
    }
    let issue = json!({"tests": ["b"], "url": "https://example.com/1"});
    server.post("known-issues", issue.to_string()).expect(201);
}

/// Views every page, and returns the kinds of value that the cache missed, with their counts. Finding
/// out which reports a page shows is not counted.
fn misses_in_views(server: &Server, query: &str) -> String {
    let misses = || {
        let text = server.text("/metrics");
        let lines = text.lines().filter_map(|line| {
            line.strip_prefix("isacov_cache_misses_total{kind=\"")?.split_once("\"} ")
        });
        lines.map(|(kind, count)| (kind.to_owned(), count.parse::<u32>().unwrap())).collect_vec()
    };
    let before: HashMap<_, _> = misses().into_iter().collect();
    PAGES.iter().for_each(|page| _ = server.text(&format!("/p/p{page}?{query}")));
    let added = misses().into_iter().sorted().filter_map(|(kind, count)| {
        let added = count - before.get(&kind).unwrap_or(&0);
        (added > 0 && kind != "lookup").then(|| format!("{kind}={added}"))
    });
    added.collect_vec().join(" ")
}

fn an_upload_to_another_ref_leaves_views_alone(server: &mut Server) {
    two_commits_on_three_targets(server);
    upload(server, 2, "commit=p1&pr=1&label.job=0", "a b");
    for query in ["", "pr=1"] {
        assert_holds(misses_in_views(server, query), "verdicts=");
    }

    // A new test, a new target, and a commit that the default branch has too.
    upload(server, 2, "commit=p2&pr=2&label.job=0", "a b new");
    upload(server, 2, "commit=t1&branch=topic&label.job=new", "a:fail");
    upload(server, 2, "commit=m2&pr=3&label.job=1", "a:fail");
    assert_eq!([misses_in_views(server, ""), misses_in_views(server, "pr=1")], ["", ""]);

    upload(server, 2, "commit=p1&pr=1&label.job=1", "a:fail b");
    assert_eq!(misses_in_views(server, ""), "");
    assert_holds(misses_in_views(server, "pr=1"), "selection=");
    assert_eq!(server.table("pr=1")[0], "a: pass fail missing");
}

fn an_upload_loads_only_its_own_target_again(server: &mut Server) {
    two_commits_on_three_targets(server);
    misses_in_views(server, "");
    upload(server, 3, "commit=m2&branch=main&label.job=1&run=again", "a:fail b c:skip");
    let misses = misses_in_views(server, "");
    let loaded = misses.split(' ').filter(|miss| {
        !["analysis=", "selection=", "verdicts="].iter().any(|kind| miss.starts_with(kind))
    });
    // Its rollups are of its evidence, its declared kernels, and the new report alone.
    assert_eq!(loaded.collect_vec(), ["evidence=1", "results=1", "rollup=3", "target-history=1"]);
}

fn a_pull_request_still_ages_the_default_branch(server: &mut Server) {
    server.settings("silent_days = 10\nstale_days = 3");
    upload(server, 1, "commit=m1&branch=main", "a c:skip");
    // The only proof of `sum_avx2` is now in a report that no view selects.
    let untraced = "commit=m2&branch=main&cpu=zen4&started_at=2025-01-03T12:00:00Z";
    server.upload(untraced, json!({"results": results("a c")}));
    let skipping = "commit=m3&branch=main&cpu=zen4&started_at=2025-01-04T12:00:00Z";
    server.upload(skipping, json!({"results": results("a c:skip")}));
    let after_a_pull_request_on = |day| {
        upload(server, day, &format!("commit=p{day}&pr=1"), "a");
        (server.kernel("sum_avx2", "")["stale"] == true, server.text("worklist?format=markdown"))
    };

    assert!(!after_a_pull_request_on(4).0);
    let (is_stale, worklist) = after_a_pull_request_on(5);
    assert!(is_stale);
    assert_holds(worklist, "for 2 days");
    assert_holds(after_a_pull_request_on(6).1, "for 3 days");
    assert!(!after_a_pull_request_on(14).1.contains("silent since"));
    assert_holds(after_a_pull_request_on(15).1, "silent since");
}

fn a_pull_request_still_ages_a_known_issue(server: &mut Server) {
    server.settings("stale_days = 0");
    upload(server, 1, "commit=m1&branch=main", "a");
    server.upload("commit=p1&pr=1", report("a:fail"));
    let issue = json!({"tests": ["a"], "url": "https://example.com/1"});
    server.post("known-issues?pr=1", issue.to_string()).expect(201);
    let states = || pluck(&server.get("known-issues")["items"], "state");
    assert_eq!(states(), json!(["active"]));
    server.upload("commit=p2&pr=2", report("a"));
    assert_eq!(states(), json!(["stale"]));
}

fn a_pull_request_can_reorder_the_runs_of_the_default_branch(server: &mut Server) {
    for (day, run, tests) in [(2, "x", "a"), (3, "y", "a:fail"), (4, "z", "a"), (5, "last", "a")] {
        upload(server, day, &format!("commit=c&branch=main&run={run}&fact.driver={run}"), tests);
    }
    let kinds = || pluck(&server.get("flakes")["items"], "kind");
    assert_ne!(kinds(), json!(["change"]));
    // An earlier job of run `y` puts its failure before all passes. The newest run stays the same.
    upload(server, 1, "commit=c&pr=1&run=y", "a");
    assert_eq!(kinds(), json!(["change"]));
}
