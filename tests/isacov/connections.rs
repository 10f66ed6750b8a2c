//! Clients that are slow, silent or many.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use crate::support::system::eventually;
use crate::support::{Server, TOKEN, assert_holds, results};

const HALF_A_HEADER: &str = "GET /healthz HTTP/1.1\r\nHo";

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn upload_head(framing: &str) -> String {
    format!(
        "POST /api/v1/projects/p/reports?commit=c HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
         Authorization: Bearer {TOKEN}\r\n{framing}\r\n\r\n"
    )
}

#[test]
fn uploads_hold_only_the_memory_of_what_they_have_sent() {
    let server = Server::on_sqlite();
    let chunked = upload_head("Transfer-Encoding: chunked") + "1\r\n{\r\n";
    let announced = upload_head(&format!("Content-Length: {}", 256 << 20)) + "{";
    let mut slow =
        [&chunked, &announced].repeat(8).iter().map(|it| connect(&server, it)).collect_vec();
    eventually(|| server.text("/metrics").contains("isacov_uploads_in_progress 16\n"));

    let padding = " ".repeat(3 << 20);
    server
        .post("reports?commit=c", json!({"results": results("t")}).to_string() + &padding)
        .expect(201);

    slow[0].write_all(b"c\r\n\"tests\": []}\r\n0\r\n\r\n").unwrap();
    assert_holds(std::io::read_to_string(&slow[0]).unwrap(), "201 Created");
}

#[test]
fn silent_and_unused_connections_are_closed_but_not_one_that_is_sending_a_body() {
    let mut server = Server::on_sqlite();
    server.restart_with(&["--idle-seconds=1"], &[("ISACOV_ADMIN_TOKEN", TOKEN)]);
    let mut upload = connect(&server, &(upload_head("Content-Length: 13") + r#"{"tests": []"#));
    let streams = ["", HALF_A_HEADER, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"]
        .map(|sent| connect(&server, sent));
    let [silent, half, answered] = streams.map(|stream| std::io::read_to_string(stream).unwrap());
    assert!(silent.is_empty() && !half.contains("200 OK"));
    assert_holds(answered, "200 OK");

    upload.write_all(b"}").unwrap();
    assert_holds(std::io::read_to_string(upload).unwrap(), "201 Created");
}

#[test]
#[cfg(unix)]
fn at_the_limit_of_open_files_the_oldest_unused_connections_make_room() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"ulimit -n 128; exec "$@""#, "sh", env!("CARGO_BIN_EXE_isacov")]);
    command.args(["serve", "--listen=127.0.0.1:0", "--idle-seconds=3600"]).current_dir(&folder);
    command.envs([("ISACOV_ADMIN_TOKEN", TOKEN), ("ISACOV_LOG", "warn")]);
    let server = Server::spawn(String::new(), &mut command);
    let mut upload = connect(&server, &(upload_head("Content-Length: 13") + r#"{"tests": []"#));
    eventually(|| server.text("/metrics").contains("isacov_uploads_in_progress 1\n"));

    let _unused =
        ["", HALF_A_HEADER].repeat(75).iter().map(|it| connect(&server, it)).collect_vec();
    let mut status = [0; 12];
    let mut health = connect(&server, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    health.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");

    upload.write_all(b"}").unwrap();
    assert_holds(std::io::read_to_string(upload).unwrap(), "201 Created");
}
