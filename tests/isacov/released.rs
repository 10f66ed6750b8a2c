//! What released versions promise: their databases open whole, and their API stays.
//!
//! Each `tests/fixtures/schema-N.db.zst` was written by the version whose last migration is N, and
//! `schema-N.json` holds what that version answered. Never change either.

use std::fs::{self, File};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::blocks::traced;
use crate::copy::copy;
use crate::support::postgres::new_database;
use crate::support::system::run;
use crate::support::{Server, assert_holds, assert_snapshot, fixture, results};

const PATHS: [&str; 20] = [
    "reports?all=true",
    "reports/1",
    "reports/1/files/0",
    "matrix",
    "matrix?commit=c1",
    "matrix?pr=7",
    "kernels",
    "kernels?pr=8",
    "features",
    "divergences",
    "incidents",
    "flakes",
    "vacuous",
    "never-ran",
    "fleet",
    "trend",
    "known-issues",
    "actions",
    "test-kernels?test=Sum.Lanes",
    "/api/v1/tokens",
];

/// Stores something of every kind.
pub fn fill(server: &Server) {
    server.settings("watch = ['apxf']\n[[tolerance]]\nulp = 1\n");
    for (day, commit, kernels) in [
        (1, "c1", "sum_avx2 sum_avx512 gone"),
        (2, "c2", "sum_avx2 sum_avx512"),
        (3, "c3", "sum_avx2 sum_avx512"),
    ] {
        for (os, cpu) in [("linux", "zen3"), ("windows", "zen4")] {
            let is_wrong = day > 1 && os == "windows";
            let kernel = |name: &str| {
                let uses = if name.ends_with("512") { "avx512f" } else { "avx2" };
                json!({"name": name, "binary": "lib.so", "uses": [uses], "fingerprint": format!("{name}{}", day / 3)})
            };
            let report = json!({
                "results": [
                    {"test": "Sum.Lanes", "status": if is_wrong { "fail" } else { "pass" }, "message": "lane 1 is wrong", "seconds": 0.25,
                     "observed": [1, if is_wrong { "-0" } else { "nan" }], "expected": [1, "nan"], "type": "f16", "kernels": ["sum_avx2"]},
                    {"test": "Sum.Retried", "status": "crash"},
                    {"test": "Sum.Retried", "status": "pass", "requires": ["avx512f"]},
                    {"test": "Sum.Tile", "status": "unsupported", "requires": ["amx-int8"]},
                ],
                "tests": ["Sum.Unwired"],
                "kernels": kernels.split(' ').map(kernel).collect::<Value>(),
                "histograms": [
                    {"tool": "trace", "binary": "lib.so", "kernels": {"sum_avx2": {"avx2": 1}}, "complete": ["kernels"]},
                    {"tool": "count", "tests": "Sum.L*", "features": {"avx2": 9, "avx512f": 0}, "mnemonics": {"vpaddd": 9}},
                ],
            });
            server.upload(&format!("commit={commit}&branch=main&label.os={os}&cpu={cpu}&started_at=2026-01-0{day}T00:00:00Z"), report);
        }
    }
    server.upload(
        "commit=c4&pr=7&label.os=linux&emulator=sde -srf",
        json!({"results": results("Sum.Lanes:xfail")}),
    );
    server.withdraw(server.upload("commit=c5&outcome=timeout", json!({})));
    server.upload("commit=c6&pr=8&label.os=linux&cpu=zen3", traced("0b", 10));
    let issue =
        json!({"tests": ["Sum.Lanes"], "when": "os=windows", "url": "https://example.com/1"});
    server.post("known-issues", issue.to_string()).expect(201);
    server.token("read", Some("p"));
    assert_holds(server.text("events.atom"), "<feed");
}

pub fn answers(server: &Server) -> Value {
    assert_holds(server.text("/p/p/test?name=Sum.Lanes"), "lane 1 is wrong");
    PATHS.iter().map(|path| (*path, server.get(path))).collect()
}

/// Later versions may add fields, and reword sentences.
#[track_caller]
fn assert_kept(then: &Value, now: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| {
                !["advice", "steps", "text", "why", "actions"].contains(&name.as_str())
                    || place.is_empty()
            });
            kept.for_each(|(name, then)| assert_kept(then, &now[name], &format!("{place} {name}")));
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), now.as_array().map(Vec::len), "{place}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, then)| assert_kept(then, &now[index], place));
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}

fn newest_schema() -> usize {
    fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/sqlite")).unwrap().count()
}

/// `open` gives the database on which to start a server, from a fixture's file.
fn check_fixtures(open: impl Fn(String) -> String) {
    let files =
        |schema| ["db.zst", "json"].map(|ending| fixture(&format!("schema-{schema}.{ending}")));
    let newest = files(newest_schema());
    assert!(
        newest[0].exists() || write_fixture(&newest),
        "a new schema needs a fixture: run with ISACOV_BLESS=1"
    );
    for [database, then] in
        (1..=newest_schema()).map(files).filter(|[database, _]| database.exists())
    {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("old.db");
        zstd::stream::copy_decode(File::open(database).unwrap(), File::create(&file).unwrap())
            .unwrap();
        let server = Server::on(open(file.to_str().unwrap().to_owned()));
        let then: Value = serde_json::from_slice(&fs::read(then).unwrap()).unwrap();
        assert_kept(
            &then,
            &then.as_object().unwrap().keys().map(|path| (path, server.get(path))).collect(),
            "",
        );
        assert_holds(server.text("/p/p/test?name=Sum.Lanes"), "lane 1 is wrong");

        // Old evidence is merged with new, and can be rolled up again.
        server
            .upload("commit=new&label.os=linux&cpu=zen3", json!({"results": results("Sum.Lanes")}));
        server.withdraw(5);
        assert_eq!(server.verdict("sum_avx2", ""), "native");
    }
}

fn write_fixture([database, then]: &[PathBuf; 2]) -> bool {
    if std::env::var_os("ISACOV_BLESS").is_none() {
        return false;
    }
    let (server, folder) = (Server::on_sqlite(), tempfile::tempdir().unwrap());
    fill(&server);
    let file = folder.path().join("copy.db");
    run(&mut copy(&server.database, file.to_str().unwrap()));
    fs::write(database, zstd::encode_all(File::open(file).unwrap(), 19).unwrap()).unwrap();
    fs::write(then, answers(&server).to_string()).unwrap();
    true
}

#[test]
fn a_database_of_each_release_opens_whole() {
    check_fixtures(|file| file);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_each_release_opens_whole_in_postgres() {
    check_fixtures(|file| {
        let database = new_database();
        run(&mut copy(&file, &database));
        database
    });
}

#[test]
fn the_openapi_document_is_the_reviewed_one() {
    let document = Server::on_sqlite().get("/api/v1/openapi.json");
    assert_snapshot("openapi.json", &format!("{document:#}\n"));
}
