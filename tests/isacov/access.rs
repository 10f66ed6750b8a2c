use serde_json::json;

use crate::support::system::{eventually, run};
use crate::support::{Server, TOKEN, assert_holds, pluck, results};

on_both_engines![
    reads_and_writes_need_the_token,
    a_public_server_or_project_can_be_read_but_not_written,
    the_first_start_prints_a_token_once,
    a_browser_signs_in_and_out,
    tokens_are_made_listed_and_revoked,
    a_private_project_looks_like_none,
    a_projects_admin_stays_within_it,
    triage_records_who_and_when
];

fn status(server: &Server, method: &str, path: &str) -> u16 {
    server.send(server.anonymous(method, path)).status
}

fn reads_and_writes_need_the_token(server: &mut Server) {
    server.upload("commit=c", json!({"results": results("t")}));
    for path in [
        "matrix",
        "reports/1",
        "reports/1/files/0",
        "kernels",
        "settings",
        "/p/p",
        "/p/p/matrix",
        "/p/none",
    ] {
        assert_eq!(status(server, "GET", path), 401, "{path}");
    }
    assert_eq!(server.send(server.anonymous("GET", "/api/v1/projects")).expect(200)["total"], 0);
    assert_holds(
        server.send(server.anonymous("GET", "matrix").bearer_auth("wrong")).problem(401),
        "not valid",
    );
    assert_eq!(status(server, "GET", "/healthz"), 200);
    assert_holds(server.fetch("/api/v1/projects/none/matrix").problem(404), "no project `none`");
}

fn a_public_server_or_project_can_be_read_but_not_written(server: &mut Server) {
    let check = |server: &Server| {
        assert_eq!((status(server, "GET", "matrix"), status(server, "GET", "/p/p")), (200, 200));
        for (method, path) in [
            ("POST", "reports?commit=c&outcome=timeout"),
            ("DELETE", "reports/1"),
            ("POST", "targets/retire"),
            ("POST", "issues"),
            ("POST", "known-issues"),
            ("DELETE", "known-issues/1"),
            ("POST", "/p/p/issues/1/forget"),
            ("POST", "/p/p/settings"),
            ("GET", "/p/p/settings"),
            ("PUT", "settings"),
            ("GET", "settings"),
            ("POST", "/p/p/reports/1/withdraw"),
        ] {
            assert_eq!(status(server, method, path), 401, "{method} {path}");
        }
    };
    server.upload("commit=c", json!({"results": results("t")}));
    server.settings("public = true");
    check(server);
    server.settings("");
    assert_eq!(status(server, "GET", "matrix"), 401);
    server.restart_with(&[], &[("ISACOV_PUBLIC", "1")]);
    check(server);
}

fn the_first_start_prints_a_token_once(server: &mut Server) {
    server.restart_with(&[], &[]);
    let token =
        server.greeting.split("sign-in?token=").nth(1).unwrap().lines().next().unwrap().to_owned();
    let upload = |server: &Server| {
        server
            .send(server.anonymous("POST", "reports?commit=c&outcome=timeout").bearer_auth(&token))
            .status
    };
    assert_eq!(upload(server), 201);
    server.restart_with(&[], &[]);
    assert!(!server.greeting.contains("token"), "{}", server.greeting);
    assert_eq!(upload(server), 200);
    server.restart();
    assert_eq!(upload(server), 401, "a token in the environment replaces the stored one");
}

fn a_browser_signs_in_and_out(server: &mut Server) {
    server.upload("commit=c", json!({"results": results("t")}));
    let sign_in = |token, next| {
        server.send(server.anonymous("POST", "/sign-in").form(&[("token", token), ("next", next)]))
    };
    assert_holds(&sign_in("wrong", "").text, "That token is not valid");
    assert_eq!(sign_in(TOKEN, "//elsewhere.example").headers["location"], "/");
    let answer = sign_in(TOKEN, "/p/p/matrix");
    assert_eq!(answer.headers["location"], "/p/p/matrix");
    let cookie = answer.headers["set-cookie"].to_str().unwrap();
    assert_holds(cookie, "HttpOnly; SameSite=Lax");

    server.restart();
    let browse = |method, path| {
        server.anonymous(method, path).header("cookie", cookie.split(';').next().unwrap())
    };
    let page = server.send(browse("GET", "/p/p")).text;
    let csrf = page.split(r#"name="csrf" value=""#).nth(1).unwrap().split('"').next().unwrap();
    let withdraw = || browse("POST", "/p/p/reports/1/withdraw");
    for forged in [
        withdraw(),
        withdraw().form(&[("csrf", "a guess")]),
        withdraw().form(&[("csrf", csrf)]).header("sec-fetch-site", "cross-site"),
        browse("DELETE", "reports/1"),
    ] {
        server.send(forged).problem(403);
    }
    server.send(withdraw().form(&[("csrf", csrf)])).expect(303);
    server.send(browse("POST", "/sign-out").form(&[("csrf", csrf)])).expect(303);
    server.send(browse("GET", "/p/p")).problem(401);
}

fn tokens_are_made_listed_and_revoked(server: &mut Server) {
    let token = run(&mut server.command("token create --name ci --role upload")).trim().to_owned();
    assert_holds(run(&mut server.command("token list")), "1   ci    upload  p        never");

    let upload = || {
        server
            .send(server.anonymous("POST", "reports?commit=c&outcome=timeout").bearer_auth(&token))
    };
    upload().expect(201);
    eventually(|| server.get("/api/v1/tokens")["items"][0]["last_used"].is_string());
    assert!(
        !server.text("/api/v1/tokens").contains(&token) && !server.text("/tokens").contains(&token)
    );
    let session = server.sign_in(&token);
    let browse = || server.send(server.anonymous("GET", "/p/p").header("cookie", &session)).status;
    assert_eq!(browse(), 200);

    run(&mut server.command("token revoke 1"));
    assert_holds(upload().problem(401), "revoked");
    assert_eq!(browse(), 401);
    assert_eq!(server.command("token revoke 1").output().unwrap().status.code(), Some(3));

    for (wanted, message) in [
        (json!({"name": "x", "role": "owner"}), "unknown role"),
        (json!({"name": "a\0b", "role": "read"}), "one line"),
        (json!({"name": "x", "role": "read", "project": "a b"}), "no project name"),
        (json!({"name": "x", "role": "read", "projects": "p"}), "unknown field"),
    ] {
        assert_holds(server.post("/api/v1/tokens", wanted.to_string()).problem(422), message);
    }
    let anywhere = server.token("upload", None);
    let mistyped = server.anonymous("POST", "/api/v1/projects/pp/reports?commit=c&outcome=timeout");
    assert_holds(server.send(mistyped.bearer_auth(anywhere)).problem(404), "no project `pp`");
}

fn a_private_project_looks_like_none(server: &mut Server) {
    server.upload("commit=c", json!({"results": results("t")}));
    let outsider = server.token("admin", Some("other"));
    for token in [None, Some(&outsider)] {
        for (method, path) in [
            ("GET", "/api/v1/projects/{}/matrix?limit=x"),
            ("GET", "/api/v1/projects/{}/badge.svg"),
            ("GET", "/p/{}/badge.svg"),
            ("GET", "/p/{}/events.atom"),
            ("GET", "/p/{}/reports/1"),
            ("POST", "/p/{}/draft"),
            ("POST", "/api/v1/projects/{}/reports"),
            ("DELETE", "/api/v1/projects/{}"),
        ] {
            let [private, absent] = ["p", "none"].map(|name| {
                let request = server.anonymous(method, &path.replace("{}", name));
                let answer = server.send(
                    token.into_iter().fold(request, |request, token| request.bearer_auth(token)),
                );
                (answer.status, answer.text)
            });
            assert!(
                private == absent && private.0 >= 400,
                "{method} {path}: {private:?}, {absent:?}"
            );
        }
    }
    assert_eq!(
        server.send(server.anonymous("GET", "/api/v1/projects").bearer_auth(outsider)).expect(200)
            ["total"],
        0
    );
}

fn a_projects_admin_stays_within_it(server: &mut Server) {
    server.token("read", None);
    let admin = server.token("admin", Some("p"));
    let send = |method, path, body: serde_json::Value| {
        server.send(server.anonymous(method, path).bearer_auth(&admin).json(&body))
    };
    for (project, status) in
        [(json!(null), 403), (json!(""), 403), (json!("other"), 403), (json!("p"), 201)]
    {
        send("POST", "/api/v1/tokens", json!({"name": "x", "role": "read", "project": project}))
            .expect(status);
    }
    assert_eq!(
        pluck(&send("GET", "/api/v1/tokens", json!({})).expect(200)["items"], "id"),
        json!([2, 3])
    );
    send("DELETE", "/api/v1/tokens/1", json!({})).problem(404);
}

fn triage_records_who_and_when(server: &mut Server) {
    server.upload("commit=c&label.os=a", json!({"results": results("t:fail")}));
    server.settings("public = true");
    let token = server.token("triage", Some("p"));
    let send = |method, path, body| {
        server.send(server.anonymous(method, path).bearer_auth(&token).json(&body))
    };
    let issue =
        send("POST", "known-issues", json!({"tests": ["t"], "url": "https://example.com/1"}))
            .expect(201);
    assert_eq!(issue["recorded_by"], "a triage token");
    assert_eq!(
        server.send(server.anonymous("GET", "known-issues")).expect(200)["items"][0]["recorded_by"],
        json!(null)
    );
    send("DELETE", "known-issues/1", json!({})).expect(204);
    send("POST", "targets/retire", json!({"labels": {"os": "b"}})).problem(404);
    send("POST", "targets/retire", json!({"labels": {"os": "a"}})).expect(204);
    send("DELETE", "reports/1", json!({})).expect(204);

    let actions = &server.get("actions")["items"];
    let done = [
        "withdrew report 1 of os=a at c",
        "retired the target os=a",
        "forgot https://example.com/1",
        "linked https://example.com/1",
        "made the triage token \"a triage token\"",
        "changed the settings",
    ];
    assert_eq!(pluck(actions, "what"), json!(done));
    assert_eq!(
        (&actions[0]["who"], &actions[4]["who"]),
        (&json!("a triage token"), &json!("admin"))
    );
    let second = |time: &serde_json::Value| time.as_str().unwrap()[..19].to_owned();
    assert_eq!(second(&actions[3]["at"]), second(&issue["recorded_at"]));
    assert_holds(server.text("/p/p/actions"), "withdrew report 1");
}
