use std::collections::BTreeSet;

use regex::Regex;
use serde_json::json;

use crate::support::{Server, TOKEN, assert_holds, pluck};

on_both_engines![
    an_empty_server_shows_the_line_to_paste,
    the_samples_load_once,
    users_text_stays_text_on_every_page,
];

/// Follows every link from `start`, as far as the first few of each kind of page, and gives the pages.
fn crawl(server: &Server, start: &str) -> Vec<String> {
    let link = Regex::new(r#"(?:href|src)="(/[^"]*)""#).unwrap();
    let (mut pending, mut seen, mut pages) = (vec![start.to_owned()], BTreeSet::new(), Vec::new());
    while let Some(path) = pending.pop() {
        let route = format!("{}?", path.split('?').next().unwrap());
        if seen.iter().filter(|other: &&String| other.starts_with(&route)).count() < 12
            && seen.insert(path.clone())
        {
            let answer = server.fetch(&path);
            assert_eq!(answer.status, 200, "{path}: {}", answer.text);
            if answer.headers["content-type"].as_bytes().starts_with(b"text/html") {
                pending.extend(
                    link.captures_iter(&answer.text).map(|found| found[1].replace("&#38;", "&")),
                );
                pages.push(answer.text);
            }
        }
    }
    pages
}

fn an_empty_server_shows_the_line_to_paste(server: &mut Server) {
    assert_holds(
        server.text("/"),
        &format!("{}/api/v1/projects/my-project/reports?commit=", server.url),
    );
    let lost = server.send(server.request("GET", "/p/none/matrix").header("accept", "text/html"));
    lost.expect(404);
    assert_holds(&lost.text, "<h1>Not Found</h1>");
}

fn the_samples_load_once(server: &mut Server) {
    for _ in 0..2 {
        server.restart_with(&["--demo"], &[("ISACOV_ADMIN_TOKEN", TOKEN)]);
    }
    let projects = &server.send(server.anonymous("GET", "/api/v1/projects")).expect(200)["items"];
    assert_eq!(pluck(projects, "sample"), json!([true, true, true, true, true]));
    let verdict =
        if cfg!(all(target_os = "linux", target_arch = "x86_64")) { "native" } else { "unknown" };
    let own = server.get(&format!("/api/v1/projects/sample-isacov/kernels?verdict={verdict}"));
    assert!(own["total"].as_u64() > Some(0));
    assert_eq!(server.get("/api/v1/projects/sample-reconvergence/reports?all=true")["total"], 10);
    assert_eq!(server.get("/api/v1/projects/sample-reconvergence/divergences")["total"], 2);
    assert_eq!(server.get("/api/v1/projects/sample-mlas/kernels?verdict=emulated")["total"], 1);
    assert_eq!(
        server.get(
            "/api/v1/projects/sample-mlas/kernels?verdict=never&commit=4f2a9c1&where=mode=native"
        )["total"],
        4
    );
    assert_holds(server.text("/p/sample-mlas"), "Run its tests too under sde -srf");
    assert_eq!(server.get("/api/v1/projects/sample-codec/known-issues")["total"], 1);
    assert!(crawl(server, "/p/sample-reconvergence").len() > 20);
}

fn users_text_stays_text_on_every_page(server: &mut Server) {
    let text = "\"><img src=x>&'";
    for status in ["fail", "pass"] {
        let report = json!({
            "commit": text, "branch": text, "run": text, "url": format!("https://ci.example/{text}"), "emulator": text, text: 1,
            "labels": {text: format!("{status}{text}")}, "machine": {"cpu": text, "features": [text], "facts": {"f": text}},
            "results": [{"test": text, "status": status, "message": text, "observed": text, "expected": text}],
            "kernels": [{"name": text, "binary": text, "requires": [text], "witness": [text]}],
            "histograms": [{"tool": text, "tests": text, "kernels": {text: {}}, "features": {text: 1}}],
        });
        server.upload("", report);
    }
    let pages = crawl(server, "/p/p");
    assert!(pages.iter().filter(|page| page.contains("img src=x")).count() > 10);
    assert_eq!(pages.iter().find(|page| page.contains("<img src=x")), None);
}
