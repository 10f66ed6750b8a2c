//! A link opens just what it counts, and no list is cut in silence.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::{Value, json};

use crate::leaks::leaking;
use crate::support::html::{href, links, total};
use crate::support::{Server, assert_holds, results};

const MAX_PAGE_BYTES: usize = 500_000;
/// Of the pages that differ only in their parameters' values, this many are searched for more links.
const PAGES_OF_A_KIND: usize = 2;

/// Reads the 3 of `3 kernels`, `3 never` or `See all 3 lines`.
fn count_in(text: &str) -> Option<usize> {
    text.strip_prefix("See all ").unwrap_or(text).split_once(' ')?.0.parse().ok()
}

/// Returns an address without its parameters' values, or a report's number.
fn kind_of(url: &str) -> String {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let names: Vec<_> = query.split('&').filter_map(|pair| pair.split('=').next()).collect();
    format!("{}?{}", path.trim_end_matches(char::is_numeric), names.join("&"))
}

/// Follows links from `start`, and checks each page's size and each count on it. Returns the number
/// of counts above one.
fn check_counts(server: &Server, start: &str) -> usize {
    let mut pending = VecDeque::from([start.to_owned()]);
    let (mut queued, mut checked) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    let open = |url: &str| {
        let page = server.text(url);
        assert!(page.len() < MAX_PAGE_BYTES, "{url} has {} bytes", page.len());
        page
    };
    while let Some(from) = pending.pop_front() {
        for (text, url) in links(&open(&from)).filter(|(_, url)| url.starts_with("/p/")) {
            // A column's totals link to the reports that they are from.
            let count = count_in(&text).filter(|_| !url.contains("/reports"));
            if let Some(count) = count.filter(|count| checked.insert((url.clone(), *count))) {
                let is_single = ["/kernel?", "/test?"].iter().any(|page| url.contains(page));
                let page = open(&url);
                let listed = if is_single { Some(1) } else { total(&page) };
                // The features of a JIT are rows of one table, which is not paged.
                if !text.contains(" feature") {
                    assert_eq!(listed, Some(count), "{text:?} on {from} links to {url}");
                }
            }
            // Permalinks and pull requests would multiply every other kind.
            let is_variant = url.matches('=').count() > 2 || url.contains("at=");
            let alike = queued.entry(kind_of(&url)).or_default();
            if !is_variant && alike.len() < PAGES_OF_A_KIND && alike.insert(url.clone()) {
                pending.push_back(url);
            }
        }
    }
    checked.iter().filter(|(_, count)| *count > 1).count()
}

#[test]
fn every_count_of_the_demo_equals_its_list_and_the_samples_fill_every_tab() {
    let server = Server::start_demo();
    assert!(check_counts(&server, "/") > 50);

    for (project, tabs) in
        [("codec", "matrix kernels leaks never-ran compare?pr=7 issues reports"), ("jit", "flakes")]
    {
        for tab in tabs.split(' ') {
            let page = server.text(&format!("/p/sample-{project}/{tab}"));
            assert!(total(&page) > Some(0), "{tab} of {project} is empty");
            assert_holds(page, "runs are made up");
        }
    }
    assert_holds(server.text("/p/sample-mlas/fleet"), "The runs are made up");
    assert_holds(server.text("/p/sample-isacov"), "The data is real");

    // What the tours promise.
    let get = |path: &str| server.get(&format!("/api/v1/projects/sample-{path}"));
    assert_eq!(get("codec/compare?pr=7&kind=kernel-lost")["items"][0]["kernel"], "idct_avx2");
    assert_eq!(get("codec/compare?pr=7")["ok"], false);
    assert_holds(get("codec/compare?pr=7"), "idct_sse41 ran instead");
    let wrong_result = server.text("/p/sample-codec/test?name=Scale.Ramp");
    assert_holds(&wrong_result, "scale_avx512");
    assert_holds(&wrong_result, "a strong lead");
    assert!(!wrong_result.contains("blend_avx512"));
    assert_holds(get("codec/worklist?kind=blocks-unexecuted"), "src/blend.c:69");
    assert_eq!(get("jit/flakes")["items"][0]["when"], "has:avx512f");
    for project in ["codec", "isacov", "jit", "mlas", "reconvergence"] {
        let page = server.text(&format!("/p/sample-{project}"));
        let (_, tour) = page.split_once("About this sample").unwrap();
        let tour: Vec<_> = links(tour.split_once("</aside>").unwrap().0).collect();
        assert!(tour.len() >= 3);
        tour.iter().for_each(|(_, url)| _ = server.text(url));
    }
}

fn kernel(name: &str, uses: &[&str]) -> Value {
    json!({"name": name, "binary": "lib.so", "uses": uses})
}

#[test]
fn lines_that_no_other_filter_tells_apart_link_to_their_own_members() {
    let server = Server::on_sqlite();
    let mut kernels = vec![
        json!({"name": "mul_avx2", "uses": ["avx2"]}),
        json!({"name": "mul_fma", "uses": ["fma"]}),
    ];
    for family in ["add", "mul", "sub"] {
        kernels.push(kernel(&format!("{family}_avx2"), &["avx2"]));
        kernels.push(kernel(&format!("{family}_avx512"), &["avx2", "avx512f"]));
        kernels.push(kernel(&format!("{family}_avx512bw"), &["avx512bw"]));
        kernels.push(kernel(&format!("idle_{family}_avx2"), &["avx2"]));
        kernels.push(json!({"name": format!("{family}_fma"), "binary": "lib.so", "uses": ["avx512f"], "minor": true}));
    }
    let ran = json!({"add_avx512": {"avx512f": 1}, "mul_avx512": {"avx512f": 1}});
    let trace = json!({"binary": "lib.so", "kernels": ran, "complete": ["kernels"]});
    for (labels, tests) in [
        ("label.os=a&label.cc=x", "a:fail b:fail c:fail d:fail e:fail s:skip t:skip u:unsupported"),
        ("label.os=a&label.cc=y", "a:fail b:fail c d e s:skip t:skip u:unsupported"),
        ("label.os=b&label.cc=x", "a b c:fail d:fail e:fail s:skip t:skip u:unsupported"),
    ] {
        let report = json!({"results": results(tests), "kernels": kernels, "histograms": [trace]});
        server.upload(&format!("commit=c&cpu=zen4&{labels}"), report);
    }
    assert!(check_counts(&server, "/p/p") >= 10);

    let url = href(&server.text("/p/p"), "3 tests");
    let page = server.text(&url);
    assert_holds(&page, r#"<input type="hidden" name="line""#);
    assert_eq!(total(&server.text(&href(&page, "✕"))), Some(8));
    assert_eq!(server.text(&href(&page, "Copy as Markdown")).lines().count(), 2 + 3);

    server.upload(
        "commit=c&cpu=zen4&label.os=b&label.cc=y",
        json!({"results": results("a b c d e")}),
    );
    assert_eq!(total(&server.text(&url)), Some(3));
    assert_holds(server.fetch("/p/p/matrix?line=1").problem(404), "no longer has this line");
}

#[test]
fn a_line_of_leaks_leaves_out_those_that_are_waived() {
    let server = Server::on_sqlite();
    server.upload("commit=c", leaking(&["a", "b", "c", "d", "e"]));
    server.settings("[[leak]]\nfunction = 'e'\nwaive = 'known'\nuntil = 2999-01-01");
    assert_eq!(total(&server.text(&href(&server.text("/p/p"), "4 leaks"))), Some(4));
}

#[test]
fn a_cut_list_links_to_the_rest() {
    let server = Server::on_sqlite();
    let names = |prefix| (0..120).map(move |number| format!("{prefix}{number}"));
    let old: Vec<_> = names("old").map(|name| kernel(&name, &["avx2"])).collect();
    server.upload("commit=b&label.job=j0", json!({"kernels": old}));
    let skip = |test| json!({"test": test, "status": "skip"});
    let siblings = names("k")
        .map(|name| json!({"name": name, "binary": "lib.so", "uses": ["avx2"], "family": "k"}));
    let report = json!({"kernels": siblings.collect::<Value>(), "results": names("t").map(skip).collect::<Value>()});
    server.upload("commit=c&label.job=j0", report);
    for job in 1..=14 {
        server.upload(&format!("commit=c&label.job=j{job}&outcome=build-error"), json!({}));
    }
    let follow = |page: &str, text| server.text(&href(&server.text(page), text));
    assert_eq!(follow("/p/p", "See all 14 lines").matches(">job=j").count(), 14);
    assert_eq!(total(&follow("/p/p", "120 kernels")), Some(120));
    assert_eq!(total(&follow("/p/p/kernels", "See all 120 kernels")), Some(120));
    assert_eq!(total(&follow("/p/p/kernel?name=k0", "and more: see the whole family")), Some(120));
    assert_eq!(follow("/p/p/never-ran", "Copy as Markdown").lines().count(), 2 + 120);

    let second = follow("/p/p/never-ran", "Next →");
    assert_holds(server.text(&href(&second, "Permalink")), "Tests: 101 to 120 of 120");
}

#[test]
fn what_an_issue_covers_opens_without_its_namesakes() {
    let server = Server::on_sqlite();
    let kernels = [kernel("sum", &["avx2"]), kernel("sum_wide", &["avx2"])];
    let tests = "t1:fail t10:fail t2:fail t3:fail t4:fail t5:fail t6:fail";
    server.upload("commit=c&cpu=nehalem", json!({"results": results(tests), "kernels": kernels}));
    let about_tests =
        json!({"tests": ["t1", "t2", "t3", "t4", "t5", "t6"], "url": "https://t.example/1"});
    for issue in [about_tests, json!({"kernel": "sum", "url": "https://t.example/2"})] {
        server.post("known-issues", issue.to_string()).expect(201);
    }
    let page = server.text("/p/p/issues");
    let listed = ["t1", "and 1 more", "sum in lib.so (x86_64)"]
        .map(|text| total(&server.text(&href(&page, text))));
    assert_eq!(listed, [1, 6, 1].map(Some));
}

#[test]
fn forms_and_the_badge_keep_the_filters_of_their_page() {
    let server = Server::on_sqlite();
    server.upload(
        "commit=c&pr=1&cpu=nehalem",
        json!({"results": results("t"), "kernels": [kernel("k", &["avx2"])]}),
    );
    let page = server.text("/p/p/kernels?pr=1&reason=no-capable-machine&stale=false");
    let (_, form) = page.split_once("data-live").unwrap();
    for hidden in [
        r#"name="pr" value="1""#,
        r#"name="reason" value="no-capable-machine""#,
        r#"name="stale" value="false""#,
    ] {
        assert_holds(form, hidden);
    }
    assert_holds(&page, "reason: no-capable-machine");
    assert_holds(server.text(&href(&page, "badge")), "1 never");
}

#[test]
fn a_retirement_leaves_older_permalinks_alone() {
    let server = Server::on_sqlite();
    server.upload("commit=c&label.os=a", json!({"results": results("t")}));
    server.upload("commit=c&label.os=b", json!({"results": results("t:fail")}));
    let export = href(&server.text("/p/p/matrix"), "Download CSV");
    let before = server.text(&export);
    server.post("targets/retire", r#"{"labels": {"os": "b"}}"#).expect(204);
    assert_eq!(server.table(""), ["t: pass"]);
    assert_eq!(server.text(&export), before);
}
