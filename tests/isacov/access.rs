use serde_json::json;

use crate::support::{Server, TOKEN, assert_holds, results};

on_both_engines![
    reads_and_writes_need_the_token,
    a_public_server_or_project_can_be_read_but_not_written,
    the_first_start_prints_a_token_once,
    a_browser_signs_in_and_out,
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
    server.send(browse("GET", "/p/p")).expect(200);
    server
        .send(browse("POST", "/p/p/reports/1/withdraw").header("sec-fetch-site", "cross-site"))
        .problem(403);
    server.send(browse("POST", "/sign-out")).expect(303);
    server.send(browse("GET", "/p/p")).problem(401);
}
