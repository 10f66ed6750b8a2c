//! Every route, tried with every role.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::json;

use crate::support::{Server, results};

on_both_engines![each_route_lets_in_its_role_and_no_lesser_one];

/// From least to most. A `viewer` is anyone who may see the project, which for a public one is anyone.
const ROLES: [&str; 6] = ["anyone", "viewer", "read", "upload", "triage", "admin"];

/// The least role, the method, and paths. `~` is a project's API, and `@` its pages.
const ROUTES: &str = "
    anyone GET / /healthz /readyz /metrics /static/{file} /api/v1/openapi.json /api/v1/projects
    anyone GET /sign-in /sign-in/oidc /sign-in/oidc/callback
    anyone POST /sign-in /sign-out
    viewer GET ~/reports ~/reports/{id} ~/reports/{id}/files/{part} ~/matrix ~/divergences ~/incidents
    viewer GET ~/flakes ~/compare ~/kernels ~/features ~/trend ~/badge.svg ~/vacuous ~/never-ran
    viewer GET ~/test-kernels ~/fleet ~/issue-draft ~/known-issues ~/worklist ~/leaks ~/methods ~/lcov
    viewer GET ~/events.atom @/events.atom ~/values
    viewer GET @ @/matrix @/test @/kernels @/kernel @/draft @/fleet @/never-ran @/compare @/badge.svg
    viewer GET @/flakes @/leaks @/issues @/reports @/reports/{id}
    viewer GET @/waive
    viewer POST @/draft @/waive
    read GET ~/actions @/actions
    upload POST ~/reports
    triage POST ~/issues ~/known-issues ~/targets/retire @/targets/retire @/issues/{id}/forget
    triage POST @/reports/{id}/withdraw @/draft?file @/draft?link
    triage GET @/targets/retire @/issues/{id}/forget @/reports/{id}/withdraw
    triage DELETE ~/known-issues/{id} ~/reports/{id}
    admin GET ~/settings @/settings @/delete /api/v1/tokens /tokens /tokens/{id}/revoke
    admin PUT ~/settings
    admin POST @/settings @/waive?save @/delete /api/v1/tokens /tokens /tokens/{id}/revoke
    admin DELETE /api/v1/tokens/{id} ~
";

fn table() -> impl Iterator<Item = (usize, &'static str, String)> {
    ROUTES.trim().lines().flat_map(|line| {
        let mut words = line.split_whitespace();
        let (role, method) = (words.next().unwrap(), words.next().unwrap());
        let least = ROLES.iter().position(|known| *known == role).unwrap();
        words.map(move |path| {
            (
                least,
                method,
                path.replace('~', "/api/v1/projects/{project}").replace('@', "/p/{project}"),
            )
        })
    })
}

#[test]
fn the_table_holds_every_route() {
    let mut served = BTreeSet::new();
    for (path, methods) in
        Server::on_sqlite().get("/api/v1/openapi.json")["paths"].as_object().unwrap()
    {
        served.extend(
            methods.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.clone())),
        );
    }
    let method = Regex::new(r"\b(get|post|put|delete|patch|any|on)\(").unwrap();
    let files = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/web"))
        .into_iter()
        .flatten();
    // The one call in `route.rs` adds the routes of the OpenAPI document.
    for file in files.filter(|file| file.file_type().is_file() && file.file_name() != "route.rs") {
        for call in std::fs::read_to_string(file.path()).unwrap().split(".route(").skip(1) {
            let path = call.split('"').nth(1).unwrap();
            let handlers = call.split(".layer(").next().unwrap();
            served.extend(
                method
                    .captures_iter(handlers)
                    .map(|found| (found[1].to_uppercase(), path.to_owned())),
            );
        }
    }
    let tried = table()
        .map(|(_, method, path)| (method.to_owned(), path.split('?').next().unwrap().to_owned()));
    assert_eq!(served, tried.collect());
}

fn each_route_lets_in_its_role_and_no_lesser_one(server: &mut Server) {
    let [read, upload, triage, admin] =
        ["read", "upload", "triage", "admin"].map(|role| server.token(role, None));
    let outsider = server.token("admin", Some("other"));
    for is_public in [false, true] {
        let own = ["read", "upload", "triage", "admin"].map(|role| server.token(role, Some("p")));
        let stranger = usize::from(is_public);
        let mut visitors = vec![(stranger, None), (stranger, Some(&outsider))];
        visitors.extend(
            (2..)
                .zip(own.iter().map(Some))
                .chain((2..).zip([&read, &upload, &triage, &admin].map(Some))),
        );
        visitors.sort();
        server.upload("commit=c", json!({"results": results("t:fail")}));
        server.settings(&format!("public = {is_public}"));

        for (least, method, route) in table() {
            let path = route
                .replace("{project}", "p")
                .replace("{id}", "999")
                .replace("{part}", "0")
                .replace("{file}", "icon.svg");
            for (rank, token) in &visitors {
                // Any admin has tokens to manage.
                let rank = if *token == Some(&outsider) && route.contains("/tokens") {
                    ROLES.len()
                } else {
                    *rank
                };
                let step = route.split_once('?').map_or("", |(_, step)| step);
                let request =
                    server.anonymous(method, &path).form(&[("test", "t"), ("step", step)]);
                let answer = server
                    .send(token.iter().fold(request, |request, token| request.bearer_auth(token)));
                let is_refused =
                    matches!(answer.status, 401 | 403) || answer.text.contains("may not read it");
                let seen = format!(
                    "{method} {route} as {}: {} {}",
                    ROLES[rank.min(5)],
                    answer.status,
                    answer.text
                );
                assert!(is_refused == (rank < least) && answer.status < 500, "{seen}");
                if answer.status == 204 {
                    break;
                }
            }
            // The empty body of the test has replaced them.
            if method == "PUT" {
                server.settings(&format!("public = {is_public}"));
            }
        }
    }
}
