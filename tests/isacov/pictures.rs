//! The map of kernels, the trend, the plots of arrays and the list of projects.

use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use crate::blocks::traced;
use crate::support::html::{href, links, total};
use crate::support::{Server, assert_holds, results};

/// Returns the first group of each match.
fn all(pattern: &str, html: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(html).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_map_has_a_column_for_each_level_and_the_gaps_first() {
    let server = Server::on_sqlite();
    let mut report = traced("0b", 10);
    for (name, feature) in [("abs_fma", "fma"), ("abs_sse2", "sse2"), ("zip_amx", "amx-int8")] {
        let kernel = json!({"name": name, "binary": "lib.so", "uses": [feature]});
        report["kernels"].as_array_mut().unwrap().push(kernel);
        if name.starts_with("abs") {
            report["histograms"][0]["kernels"][name] = json!({feature: 1});
        }
    }
    server.upload("commit=c&cpu=zen3", report);
    let page = server.text("/p/p/kernels");
    assert_eq!(
        all(r#"<th scope="col">([^<]+<small>[^<]*)"#, &page),
        [
            "x86-64-v1<small>SSE2",
            "x86-64-v3<small>FMA, AVX2",
            "x86-64-v4<small>AVX-512F",
            "AMX-INT8<small>"
        ]
    );
    assert_eq!(all(r#"<th scope="row"><a[^>]*>([^<]+)"#, &page), ["dot", "zip", "abs"]);
    assert_holds(&page, r#"<a class="native fill7" href="/p/p/kernel?name=dot_avx2"#);
    assert_holds(&page, "native <b>≥ 75%</b>");
    assert!(page.find("families").unwrap() < page.find("By feature").unwrap());
}

#[test]
fn long_names_shorten_a_page_of_the_map_and_lose_no_family() {
    let server = Server::on_sqlite();
    let kernels =
        (0..70).cartesian_product(["sse2", "avx2", "avx512f"]).map(|(number, feature)| {
            let family = format!("op{number}{}", "<int, 8>".repeat(100));
            json!({"name": format!("{family}_{feature}"), "family": family, "uses": [feature]})
        });
    server.upload("commit=c", json!({"kernels": kernels.collect::<Value>()}));
    let (mut next, mut families) = (Some("/p/p/kernels".to_owned()), 0);
    while let Some(url) = next {
        let page = server.text(&url);
        assert!(page.len() < 500_000, "{}", page.len());
        families += page.matches(r#"<th scope="row">"#).count();
        next = links(&page).find(|(text, _)| text == "Next →").map(|(_, url)| url);
    }
    assert_eq!(families, 70);
}

#[test]
fn the_trend_has_a_scale_and_each_bar_opens_what_its_commit_changed() {
    let server = Server::on_sqlite();
    let kernels: Value =
        (0..7).map(|number| json!({"name": format!("k{number}"), "uses": ["avx2"]})).collect();
    for (commit, ran) in [("one", json!({})), ("two", json!({"k0": {"avx2": 1}}))] {
        let trace = json!({"kernels": ran, "complete": ["kernels"]});
        let report = json!({"results": results("t"), "kernels": kernels, "histograms": [trace]});
        server.upload(&format!("commit={commit}&cpu=zen3"), report);
    }
    let page = server.text("/p/p/kernels");
    assert_eq!(all(r#"class="tick"[^>]*>([0-9]+)"#, &page), ["0", "2", "4", "6", "8"]);
    assert_eq!(all(r#"<rect class="never"[^>]* height="([^"]+)""#, &page), ["87.5%", "75.0%"]);
    assert_eq!(all(r#"class="commit"[^>]*>([^<]+)"#, &page), ["one", "two"]);
    let (_, bar) = links(&page).find(|(text, _)| text.starts_with("two on")).unwrap();
    assert_holds(server.text(&bar), "kernel-gained");
}

#[test]
fn an_array_that_differs_is_drawn_over_the_expected_one() {
    let server = Server::on_sqlite();
    let expected = json!([0, 1, 2, 3, 4]);
    for (os, status, observed) in
        [("a", "pass", expected.clone()), ("b", "fail", json!([0, 1, "nan", -4, 4]))]
    {
        let result =
            json!({"test": "t", "status": status, "observed": observed, "expected": expected});
        server.upload(&format!("commit=c&label.os={os}"), json!({"results": [result]}));
    }
    let page = server.text("/p/p/test?name=t");
    assert_eq!(
        all(r#"<path class="fail" d="([^"]+)"#, &page),
        ["M0 50V50h1L1 38V38h1M3 100V100h1L4 0V0h1"]
    );
    assert_eq!(page.matches("<figure").count(), 1);
    assert_holds(&page, "<span>4</span><span>-4</span>");
    assert_holds(&page, "2 of 5 differ; NaN and infinities are not drawn");
}

#[test]
fn the_list_of_projects_has_the_state_of_each() {
    let server = Server::on_sqlite();
    server.upload("commit=c&cpu=zen3", traced("0f", 10));
    let passing = json!({"results": results("t")}).to_string();
    server.post("/api/v1/projects/green/reports?commit=c", passing.clone()).expect(201);
    server.post("/api/v1/projects/new/reports?commit=c&pr=1", passing).expect(201);
    // The list does not wait long for a state that is not cached.
    ["green", "new", "p"].iter().for_each(|name| _ = server.text(&format!("/p/{name}")));
    let page = server.text("/");
    let [_, green, new, gaps] = page.split("<li>").collect_array().unwrap();
    assert_holds(green, "Nothing needs attention");
    assert_holds(new, "no reports yet");
    for text in ["Never executed", "1 never", "1 native"] {
        assert_eq!(total(&server.text(&href(gaps, text))), Some(1));
    }
}
