//! A bug is a 500, an outage a 503, and bad input neither.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::support::postgres::new_database;
use crate::support::server::isacov;
use crate::support::system::{eventually, free_port, is_root};
use crate::support::{Server, assert_holds, on_postgres, results};

on_both_engines![a_failed_constraint_is_a_bug, a_nul_is_bad_input];

const REPORT: &str = r#"{"results": [{"test": "t", "status": "pass"}]}"#;

fn a_failed_constraint_is_a_bug(server: &mut Server) {
    server.post("reports?commit=c", REPORT).expect(201);
    server.execute_statement("CREATE UNIQUE INDEX only_one ON reports (project_id)");
    let failed = server.post("reports?commit=d", REPORT);
    assert_holds(failed.problem(500), "its log has the cause");
    assert!(!failed.headers.contains_key("retry-after"));
    server.text("/readyz");
}

fn a_nul_is_bad_input(server: &mut Server) {
    server.upload("commit=c", json!({"results": results("t")}));
    for path in ["compare?base=%00", "/p/p/compare?base=a%00", "compare?head=%00"] {
        assert_holds(server.fetch(path).problem(400), "it holds a NUL character");
    }
    for (branch, detail) in [(r"a\u0000", "holds a NUL"), (&"b".repeat(513), "is over the limit")] {
        let request =
            server.request("PUT", "settings").body(format!("default_branch = \"{branch}\""));
        assert_holds(server.send(request).problem(422), &format!("`default_branch` {detail}"));
    }
    assert_eq!(server.table(""), ["t: pass"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_read_only_database_is_healthy_but_not_ready() {
    let server = on_postgres();
    server.post("reports?commit=c", REPORT).expect(201);
    server.text("/readyz");
    let name = server.database.rsplit_once('/').unwrap().1;
    server.execute_statement(&format!(
        "ALTER DATABASE {name} SET default_transaction_read_only = on"
    ));
    // New connections get the setting. The server's own start would need to write.
    server.execute_statement(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
         WHERE datname = current_database() AND pid <> pg_backend_pid()",
    );
    eventually(|| server.fetch("/readyz").status == 503);
    server.post("reports?commit=d", REPORT).problem(503);
    server.text("/healthz");
    assert_eq!(server.table(""), ["t: pass"]);
}

struct PgBouncer {
    url: String,
    process: Child,
    _folder: TempDir,
}

impl PgBouncer {
    fn start(settings: &str) -> Self {
        let (database, port, folder) = (new_database(), free_port(), tempfile::tempdir().unwrap());
        let (server, name) = database.rsplit_once('/').unwrap();
        let server_port = server.rsplit_once(':').unwrap().1;
        let file = folder.path().join("pgbouncer.ini");
        let text = format!(
            "[databases]\n{name} = host=127.0.0.1 port={server_port} user=test\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n"
        );
        std::fs::write(&file, text).unwrap();
        let mut command = Command::new("/usr/sbin/pgbouncer");
        command.args(is_root().then_some("--user=postgres")).arg(file).stderr(Stdio::null());
        let process = command.spawn().unwrap();
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { url: format!("postgres://test@127.0.0.1:{port}/{name}"), process, _folder: folder }
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn pgbouncer_works_with_the_settings_that_the_errors_name() {
    let ignoring = "ignore_startup_parameters = extra_float_digits";
    let by_session = PgBouncer::start(&format!("pool_mode = session\n{ignoring}"));
    let server = Server::on(by_session.url.clone());
    server.post("reports?commit=c", REPORT).expect(201);
    assert_eq!(server.table(""), ["t: pass"]);

    // With one connection to share, a second start finds the prepared statements of the first.
    let by_transaction =
        PgBouncer::start(&format!("pool_mode = transaction\ndefault_pool_size = 1\n{ignoring}"));
    let copy = |to: &PgBouncer| {
        isacov().args(["copy", "--from", &by_session.url, "--to", &to.url]).output().unwrap()
    };
    copy(&by_transaction);
    for output in [copy(&by_transaction), copy(&PgBouncer::start(""))] {
        let advice = format!("PgBouncer needs `pool_mode = session` and `{ignoring}`");
        assert_holds(String::from_utf8_lossy(&output.stderr), &advice);
    }
}
