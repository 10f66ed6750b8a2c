//! Requests that Schemathesis generates from the OpenAPI document, about data that exists.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::github::FakeGitHub;
use crate::support::system::run;
use crate::support::{Server, fixture, on_postgres, upload_lit};
use crate::{blocks, leaks};

const SETTINGS: &str = "[[tracker]]\nname = 'ours'\nkind = 'github'\nrepo = 'org/repo'";

#[test]
#[ignore = "needs Schemathesis"]
fn sqlite() {
    no_route_fails(&mut Server::on_sqlite());
}

#[test]
#[ignore = "needs Schemathesis and PostgreSQL"]
fn postgres() {
    no_route_fails(&mut on_postgres());
}

/// Makes what `schemathesis.toml` names.
fn set_up(server: &Server) {
    server.upload("commit=old&branch=main", blocks::traced("0f", 10));
    server.upload("commit=c&branch=main", blocks::traced("0b", 10));
    server.upload("commit=c&branch=main&label.as=v2", leaks::leaking(&["sum"]));
    server.upload("commit=head&pr=1", blocks::traced("03", 10));
    upload_lit(server, "commit=c&branch=main", "FAIL", |_, got| got);
    server.settings(SETTINGS);
    let issue = json!({"tests": ["peeling.test"], "url": "https://example.com/1"});
    assert_eq!(server.post("known-issues", issue.to_string()).expect(201)["id"], 1);
    server.post("reports?commit=c&label.os=retired&outcome=timeout", "").expect(201);
    server.token("read", None);
    server.post("/api/v1/projects/spare/reports?commit=c&outcome=timeout", "").expect(201);
}

/// Adds a valid request to each route for which random ones are hardly ever valid.
fn add_examples(document: &mut Value) {
    let path = |route| format!("/api/v1/projects/{{project}}/{route}");
    let link = json!({"kernel": "dot_avx512", "url": "https://example.com/2"});
    for (method, route, body) in [
        ("post", "issues", json!({"tests": ["subgroup.test"], "tracker": "ours"})),
        ("post", "known-issues", link),
        ("post", "reports", json!({"commit": "c", "labels": {"os": "new"}, "outcome": "timeout"})),
        ("post", "targets/retire", json!({"labels": {"os": "retired"}})),
        ("put", "settings", json!(SETTINGS)),
    ] {
        let media_type = if body.is_string() { "text/plain" } else { "application/json" };
        document["paths"][path(route)][method]["requestBody"]["content"][media_type]["example"] =
            body;
    }
    for (route, name, value) in [
        ("compare", "pr", json!(1)),
        ("issue-draft", "kernel", json!("dot_avx512")),
        ("test-kernels", "test", json!("t")),
        ("values", "test", json!("peeling.test")),
    ] {
        let parameters =
            document["paths"][path(route)]["get"]["parameters"].as_array_mut().unwrap();
        parameters.iter_mut().find(|it| it["name"] == name).unwrap()["example"] = value;
    }
}

/// `ISACOV_EXAMPLES` sets the number of requests for each route.
fn no_route_fails(server: &mut Server) {
    set_up(server);
    // This also restarts the server, so that its metrics count none of the requests above.
    let github = FakeGitHub::start();
    github.attach(server);

    let folder = tempfile::tempdir().unwrap();
    let mut document = server.get("/api/v1/openapi.json");
    add_examples(&mut document);
    std::fs::write(folder.path().join("openapi.json"), document.to_string()).unwrap();
    let examples = std::env::var("ISACOV_EXAMPLES").unwrap_or_else(|_| "10".to_owned());
    run(Command::new("schemathesis")
        .arg("--config-file")
        .arg(fixture("schemathesis.toml"))
        .args(["run", "openapi.json", "--url", &server.url, "--max-examples", &examples])
        .env("NO_PROXY", "127.0.0.1")
        .current_dir(&folder));

    let metrics = server.text("/metrics");
    assert!(!metrics.contains(r#"status="5"#), "{metrics}");
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let methods = methods.as_object().unwrap().keys();
        methods.map(move |method| format!(r#"method="{}",route="{path}""#, method.to_uppercase()))
    });
    let never_succeeded: Vec<_> =
        routes.filter(|route| !metrics.contains(&format!(r#"{route},status="2"#))).collect();
    assert!(never_succeeded.is_empty(), "{never_succeeded:#?}");
}
