//! The HTML file.

use std::collections::HashSet;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use super::generate::Project;
use super::{Folder, on};
use crate::accessibility::axe;
use crate::blocks::traced;
use crate::leaks::leaking;
use crate::support::browser::Browser;
use crate::support::{assert_holds, results};

/// Checks that each link leads to a page of the file or to a source, and that nothing is loaded.
#[track_caller]
pub fn assert_self_contained(html: &str) {
    let values = |attribute: &str| {
        let pattern = Regex::new(&format!(r#"<[a-z][^<>]* {attribute}="([^"]*)""#)).unwrap();
        pattern.captures_iter(html).map(|found| found[1].to_owned()).collect_vec()
    };
    let ids = values("id");
    assert!(ids.iter().all_unique());
    let pages: HashSet<_> = ids.iter().map(|id| format!("#{id}")).collect();
    let links = values("href");
    let dead = links.iter().find(|link| !pages.contains(*link) && !link.starts_with("https://"));
    assert_eq!(dead, None);
    assert!(links.len() >= 5 && values("src").is_empty());
    assert!(!["<form", "<link", "<script", "File issue"].iter().any(|part| html.contains(part)));
}

#[test]
fn a_file_that_would_be_too_large_says_what_it_cut() {
    let folder = Folder::new();
    let long = |number: usize| format!("op{number}_{}", "x".repeat(3000));
    for (target, status) in [("a", "fail"), ("b", "pass")] {
        let kernel =
            |number| json!({"name": long(number) + "_avx2", "binary": "lib.so", "uses": ["avx2"]});
        let result = |number| json!({"test": long(number), "status": status});
        let report = json!({
            "kernels": Value::from_iter((0..500).map(kernel)),
            "results": Value::from_iter((0..200).map(result)),
        });
        folder.write(&format!("out/{target}.json"), on("zen3", report));
    }
    folder.report(0, "out --html r.html");
    let html = folder.read("r.html");
    assert!((4_000_000..5_000_000).contains(&html.len()), "{}", html.len());
    assert_self_contained(&html);
    for part in ["of 500 families", "of 200 tests", "of 500 kernels", "To stay under 5 MB"] {
        assert!(html.contains(part), "{part}");
    }
}

#[test]
fn a_small_file_is_whole_and_has_the_lines_and_the_methods() {
    let folder = Folder::new();
    folder.write("out/c.json", on("zen4", traced("0b", 10)));
    folder.write("out/jit.json", crate::jit::traced());
    folder.report(0, "out/c.json --html c.html");
    let html = folder.read("c.html");
    assert_holds(&html, "12</th><td>not run, vector</td>");
    assert_holds(&html, "native <b>75%</b>");
    assert!(!html.contains("To keep this file small") && !html.contains("To stay under"));

    let methods = folder.json(0, "out/jit.json --html jit.html")["methods"].clone();
    let html = folder.read("jit.html");
    assert_self_contained(&html);
    assert_holds(&html, "JIT code by feature");
    assert_eq!(
        html.matches(r#"<span class="badge whole "#).count(),
        methods.as_array().unwrap().len()
    );
}

#[test]
#[ignore = "needs Chromium, and `npm ci` in .ci"]
fn the_file_works_in_a_browser_without_a_server() {
    let folder = Folder::new();
    Project::generate(1).write_to(&folder);
    folder.write("head/z.json", on("zen4", traced("0b", 10)));
    folder.write("head/leaking.json", leaking(&["sum_avx2"]));
    folder.write("base/failing.json", json!({"results": results("t"), "labels": {"job": "new"}}));
    folder.write(
        "head/failing.json",
        json!({"results": results("t:fail"), "labels": {"job": "new"}}),
    );
    folder.report(1, "head --base base --html r.html");
    let url = format!("file://{}", folder.path("r.html").display());

    for (width, scheme) in [(1440, "light"), (390, "dark")] {
        let browser = Browser::with_width(true, width);
        let check = |heading: &str| {
            let shown = "[...document.querySelectorAll('h1')].filter((it) => it.offsetParent).map((it) => it.innerText)";
            let headings = browser.evaluate(shown);
            assert_eq!(headings.as_array().unwrap().len(), 1);
            assert_holds(&headings[0], heading);
            assert_eq!(axe(&browser, scheme), json!([]), "{heading}");
            assert!(
                browser.evaluate("document.documentElement.scrollWidth").as_u64()
                    <= Some(width.into()),
                "{heading}"
            );
        };
        browser.open(&url);
        check("blocking change");
        for tab in ["Kernels", "Leaks", "Files", "Tests"] {
            browser.click(&format!("//nav/a[. = '{tab}']"));
            check(tab);
        }
        browser.click("//*[@id = 'tests']//th/a[. = 't']");
        check("t");
        browser.click("//nav/a[. = 'Worklist']");
        check("Worklist");
        // The page of a kernel or a test has a number for its anchor.
        browser.click("//*[@id = 'worklist']//a[number(substring(@href, 2)) >= 0]");
        assert_eq!(browser.evaluate("document.querySelector(':target h1') !== null"), true);
    }
}
