//! Logs, metrics, overload, shutdown and upgrades.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::server::isacov;
use crate::support::system::{eventually, run};
use crate::support::{Server, TOKEN, assert_holds, results};

on_both_engines![a_newer_database_is_refused, secrets_are_stored_only_as_hashes];

const BODY: &str = r#"{"results": [{"test": "t", "status": "pass"}]}"#;

/// An upload that lacks its last byte.
fn begin_upload(server: &Server, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head = format!(
        "POST /api/v1/projects/p/reports?commit=c HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
         Authorization: Bearer {TOKEN}\r\nContent-Length: {length}\r\n\r\n"
    );
    stream.write_all(format!("{head}{}", &BODY[..BODY.len() - 1]).as_bytes()).unwrap();
    stream
}

fn finish_upload(mut stream: TcpStream) -> String {
    stream.write_all(b"}").unwrap();
    std::io::read_to_string(stream).unwrap()
}

fn wait_for_uploads(server: &Server, count: usize) {
    eventually(|| {
        server.text("/metrics").contains(&format!("isacov_uploads_in_progress {count}\n"))
    });
}

#[test]
fn slow_senders_hold_up_nobody_and_one_too_many_is_told_to_return() {
    let mut server = Server::on_sqlite();
    server.restart_with(&["--max-uploads=9"], &[("ISACOV_ADMIN_TOKEN", TOKEN)]);
    let mut slow: Vec<_> = (0..8).map(|_| begin_upload(&server, BODY.len())).collect();
    wait_for_uploads(&server, 8);
    server.upload("commit=c", json!({"results": results("quick")}));

    slow.push(begin_upload(&server, BODY.len()));
    wait_for_uploads(&server, 9);
    let refused = server.post("reports?commit=c", BODY);
    assert_holds(refused.problem(429), "busy with 9 uploads");
    assert_eq!(refused.headers["retry-after"], "5");
    server.text("/p/p/matrix");

    drop(slow);
    wait_for_uploads(&server, 0);
    server.post("reports?commit=c", BODY).expect(201);
}

#[test]
#[cfg(unix)]
fn a_signal_lets_an_upload_finish() {
    let mut server = Server::on_sqlite();
    let upload = begin_upload(&server, BODY.len());
    wait_for_uploads(&server, 1);
    run(Command::new("sh").args(["-c", r#"kill "$0""#, &server.process.id().to_string()]));
    eventually(|| TcpStream::connect(server.url.trim_start_matches("http://")).is_err());
    assert_holds(finish_upload(upload), "201 Created");
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn the_log_has_request_ids_and_no_secret_and_the_metrics_no_project() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = isacov();
    command.args(["serve", "--listen=127.0.0.1:0", "--log-format=json"]).current_dir(&folder);
    let mut server = Server::spawn(
        String::new(),
        command.env("ISACOV_ADMIN_TOKEN", TOKEN).stderr(Stdio::piped()),
    );
    let token = server.token("admin", None);
    let session = server
        .send(server.anonymous("GET", &format!("/sign-in?token={token}")))
        .cookie("isacov_session");
    server.send(server.anonymous("GET", "/tokens").header("cookie", &session)).expect(200);
    server.send(server.anonymous("GET", "/").bearer_auth("a-wrong-one")).problem(401);
    let upload = server.post("/api/v1/projects/unreleased/reports?commit=c", BODY);

    let metrics = server.text("/metrics");
    assert_holds(
        &metrics,
        r#"isacov_http_requests_total{method="POST",route="/api/v1/projects/{project}/reports",status="201"} 1"#,
    );
    assert_holds(&metrics, "isacov_results_stored_total 1\n");
    assert!(!metrics.contains("unreleased"));

    server.process.kill().unwrap();
    let mut log = String::new();
    server.process.stderr.take().unwrap().read_to_string(&mut log).unwrap();
    for secret in [TOKEN, &token, "a-wrong-one", session.split('=').nth(1).unwrap()] {
        assert!(!log.contains(secret), "{log}");
    }
    let last: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!((&last["status"], &last["span"]["who"]), (&json!(201), &json!("admin")));
    assert_eq!(last["span"]["id"], upload.headers["x-request-id"].to_str().unwrap());
}

#[tokio::main]
async fn query(database: &str, sql: &'static str) -> Vec<String> {
    sqlx::any::install_default_drivers();
    let path = percent_encoding::utf8_percent_encode(database, percent_encoding::NON_ALPHANUMERIC);
    let url = if database.starts_with("postgres") {
        database.to_owned()
    } else {
        format!("sqlite:{path}")
    };
    sqlx::query_scalar(sql).fetch_all(&sqlx::AnyPool::connect(&url).await.unwrap()).await.unwrap()
}

fn secrets_are_stored_only_as_hashes(server: &mut Server) {
    let token = server.token("read", None);
    let session = server.sign_in(&token);
    let rows = query(
        &server.database,
        "SELECT hash || name FROM tokens UNION SELECT hash || holder FROM sessions",
    );
    assert_eq!(rows.len(), 2);
    assert!(
        rows.iter()
            .all(|row| !row.contains(&token) && !row.contains(session.split('=').nth(1).unwrap()))
    );
}

fn a_newer_database_is_refused(server: &mut Server) {
    query(
        &server.database,
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT 9999, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    );
    let folder = tempfile::tempdir().unwrap();
    for words in
        [["serve", "--listen=127.0.0.1:0", "--database"], ["copy", "--to=copy.db", "--from"]]
    {
        let output =
            isacov().args(words).arg(&server.database).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_holds(
            String::from_utf8_lossy(&output.stderr),
            "written by a newer isacov; upgrade this one",
        );
    }
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_holds(run(isacov().args(["completions", shell])), "allow-outage");
    }
}
