//! Following known issues as GitHub's documentation asks.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::json;

use crate::support::system::{Mock, eventually};
use crate::support::{Server, TOKEN, assert_holds, pluck, results};

on_both_engines![issues_are_followed_through_moves_and_only_a_deleted_one_is_closed];

fn answer(path: &str, headers: &HeaderMap) -> Response {
    let redirect = |to| (StatusCode::MOVED_PERMANENTLY, [("location", to)]).into_response();
    let gone = |message| (StatusCode::GONE, Json(json!({"message": message}))).into_response();
    let closed = |path: &str| {
        if headers.get("if-none-match").is_some_and(|etag| etag == "W/\"1\"") {
            return StatusCode::NOT_MODIFIED.into_response();
        }
        let issue = json!({"number": 7, "state": "closed", "html_url": format!("https://github.com/{path}")});
        ([("etag", "W/\"1\"")], Json(issue)).into_response()
    };
    match path.trim_start_matches("/repos/") {
        "org/repo/issues/1" => redirect("/repositories/5/issues/1"),
        "/repositories/5/issues/1" => redirect("/repos/org/new/issues/7"),
        "org/repo/issues/2" => gone("Issues are disabled for this repo"),
        "org/repo/issues/3" => redirect("/repos/org/repo/issues/3"),
        "org/repo/issues/4" => gone("This issue was deleted"),
        "org/repo/issues/5" => redirect("/repos/unlisted/repo/issues/7"),
        other => closed(other),
    }
}

fn issues_are_followed_through_moves_and_only_a_deleted_one_is_closed(server: &mut Server) {
    server
        .upload("commit=c", json!({"results": results("t1:fail t2:fail t3:fail t4:fail t5:fail")}));
    let link = |number| format!("https://github.com/org/repo/issues/{number}");
    for number in 1..=5 {
        let issue = json!({"tests": [format!("t{number}")], "url": link(number)});
        server.post("known-issues", issue.to_string()).expect(201);
    }
    let log = Arc::new(Mutex::new(Vec::new()));
    let requests = log.clone();
    let github = Mock::serve(Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
        let response = answer(uri.path(), &headers);
        requests.lock().unwrap().push(format!("{} {}", response.status().as_u16(), uri.path()));
        response
    }));
    let variables = [
        ("ISACOV_ADMIN_TOKEN", TOKEN),
        ("ISACOV_GITHUB_URL", &github.url),
        ("ISACOV_GITHUB_TOKEN", "github-token"),
        ("ISACOV_GITHUB_REPOS", "org/*"),
        ("ISACOV_GITHUB_POLL_SECONDS", "1"),
        ("ISACOV_LOG", "error"),
    ];
    server.restart_with(&[], &variables);
    let count = |line: &str| log.lock().unwrap().iter().filter(|it| *it == line).count();
    eventually(|| count("304 /repos/org/new/issues/7") > 0);

    let issues = &server.get("known-issues")["items"];
    let (closed, moved) = ("closed-but-failing", "https://github.com/org/new/issues/7");
    assert_eq!(pluck(issues, "state"), json!([closed, "active", "active", closed, closed]));
    assert_eq!(pluck(issues, "url"), json!([moved, link(2), link(3), link(4), link(5)]));
    assert_eq!(count("301 /repos/org/repo/issues/1"), 1);
    assert_eq!(count("200 /repos/unlisted/repo/issues/7"), 1);
    assert_holds(server.get("actions"), &format!("moved {} to {moved}", link(1)));
}
