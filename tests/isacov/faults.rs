//! Servers that are killed, and databases that go away or fill up, while uploads go on.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::postgres::{Cluster, new_database};
use crate::support::server::isacov;
use crate::support::system::{eventually, run};
use crate::support::{Answer, Server, TOKEN, assert_holds, results};

on_both_engines![no_acknowledged_report_is_lost_to_a_kill_and_none_is_half_there];

const TESTS: usize = 20;

/// A report that writes to every table, and shares half of its new names with the next one.
fn report(number: usize) -> Value {
    let tests = (0..TESTS).map(|test| format!("t{}", number * TESTS / 2 + test)).join(" ");
    let kernel = format!("k{number}");
    json!({
        "commit": "c", "key": number.to_string(), "labels": {"job": format!("job{}", number % 4)}, "results": results(&tests),
        "kernels": [{"name": kernel, "uses": ["avx2"]}], "histograms": [{"kernels": {&kernel: {"avx2": 1}}}],
    })
}

/// The numbers of the stored reports, after checking that each is there once, and whole.
fn stored(server: &Server) -> BTreeSet<usize> {
    let reports = server.get("reports?all=true&limit=10000");
    let number = |item: &Value| {
        let file = server.get(&format!("reports/{}/files/0", item["id"]));
        file["key"].as_str().unwrap().parse().unwrap()
    };
    let numbers: BTreeSet<usize> =
        reports["items"].as_array().unwrap().iter().map(number).collect();
    assert_eq!(reports["total"], numbers.len());
    let passes = server
        .text("matrix?format=csv")
        .lines()
        .skip(1)
        .map(|row| row.matches("pass").count())
        .sum::<usize>();
    assert_eq!(passes, numbers.len() * TESTS);
    let proven = server.get("kernels?verdict=native&limit=10000");
    let proven = proven["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["name"].as_str().unwrap()[1..].parse().unwrap());
    assert_eq!(proven.collect::<BTreeSet<usize>>(), numbers);
    assert_eq!(server.get("kernels")["total"], numbers.len());
    numbers
}

/// `ISACOV_KILLS` sets how often.
fn no_acknowledged_report_is_lost_to_a_kill_and_none_is_half_there(server: &mut Server) {
    let kills = std::env::var("ISACOV_KILLS").map_or(12, |kills| kills.parse().unwrap());
    let (next, mut acknowledged) = (AtomicUsize::new(0), BTreeSet::new());
    for round in 0..kills {
        let (client, url) =
            (server.client.clone(), format!("{}/api/v1/projects/p/reports", server.url));
        let (sender, receipts) = mpsc::channel();
        thread::scope(|scope| {
            let upload_until_cut_off = || loop {
                let number = next.fetch_add(1, Ordering::Relaxed);
                let Ok(answer) = client.post(&url).bearer_auth(TOKEN).json(&report(number)).send()
                else {
                    break;
                };
                assert_eq!(answer.status(), 201);
                sender.send(number).unwrap();
            };
            (0..4).for_each(|_| _ = scope.spawn(upload_until_cut_off));
            acknowledged.insert(receipts.recv_timeout(Duration::from_secs(60)).unwrap());
            thread::sleep(Duration::from_micros(round * 7919 % 30_000));
            server.process.kill().unwrap();
        });
        acknowledged.extend(receipts.try_iter());
        server.restart();
    }
    let (stored, sent) = (stored(server), next.into_inner());
    assert!(acknowledged.is_subset(&stored));
    println!(
        "{kills} kills: {sent} sent, {} acknowledged, {} stored",
        acknowledged.len(),
        stored.len()
    );
}

/// Two servers that start, and migrate, at the same moment.
fn replicas(database: &str) -> [Server; 2] {
    thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| Server::on(database.to_owned())))
            .map(|thread| thread.join().unwrap())
    })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sixty_four_uploaders_across_two_replicas_add_up_exactly() {
    let (servers, start) = (replicas(&new_database()), Barrier::new(64));
    thread::scope(|scope| {
        for uploader in 0..64 {
            let (servers, start) = (&servers, &start);
            scope.spawn(move || {
                start.wait();
                for number in [uploader, 64 + uploader] {
                    let id = servers[uploader % 2].upload("", report(number));
                    servers[1 - uploader % 2].get(&format!("reports/{id}"));
                }
            });
        }
    });
    for server in &servers {
        assert_eq!(stored(server), (0..128).collect());
        assert_eq!(server.get("matrix")["total"], 129 * TESTS / 2);
    }
}

/// Uploads through `isacov upload`, and gives the warnings that it printed.
fn upload_with_retries(server: &Server, number: usize) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, report(number).to_string()).unwrap();
    let output =
        server.command("upload --no-detect --retries 20").arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_unavailable(answer: &Answer) {
    assert_holds(answer.problem(503), "the database is out of reach or out of room");
    assert!(answer.headers.contains_key("retry-after"));
}

/// Four uploaders work through `servers` before, during and after `outage`. Each report is stored once.
fn upload_through(servers: &[&Server], outage: impl FnOnce()) {
    let (next, end) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let sent = || next.load(Ordering::Relaxed);
    let warnings: Vec<(usize, String)> = thread::scope(|scope| {
        let work = || {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let numbers = numbers.take_while(|number| *number < end.load(Ordering::Relaxed));
            numbers
                .map(|number| {
                    (number, upload_with_retries(servers[number % servers.len()], number))
                })
                .collect_vec()
        };
        let workers = [(); 4].map(|()| scope.spawn(work));
        eventually(|| sent() > 12);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(outage));
        end.store(sent() + 8, Ordering::Relaxed);
        outcome.unwrap();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let retries = warnings.iter().flat_map(|(_, text)| text.lines()).collect_vec();
    assert!(
        !retries.is_empty() && retries.iter().all(|line| line.contains("answered 503")),
        "{retries:?}"
    );
    for server in servers {
        assert_eq!(stored(server), warnings.iter().map(|(number, _)| *number).collect());
    }
    println!("{} reports stored once each, after {} retries", warnings.len(), retries.len());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_loaded_replicas_outlive_a_restart_of_postgres() {
    let cluster = Cluster::new();
    let servers = replicas(&cluster.new_database());
    upload_through(&servers.each_ref(), || {
        cluster.crash();
        assert_unavailable(&servers[0].fetch("/healthz"));
        assert_unavailable(&servers[0].fetch("/readyz"));
        assert_unavailable(&servers[1].fetch("matrix"));
        cluster.start();
    });
}

/// A limit on the size of files stands in for a full disk, since it needs no privileges.
#[test]
#[ignore = "needs prlimit"]
fn sqlite_recovers_from_running_out_of_room() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("isacov.db").to_str().unwrap().to_owned();
    let mut command = isacov();
    command
        .args(["serve", "--listen=127.0.0.1:0", "--database", &database])
        .env("ISACOV_ADMIN_TOKEN", TOKEN);
    let server = Server::spawn(database, command.stderr(Stdio::null()));
    let limit = |bytes: &str| {
        run(Command::new("prlimit")
            .arg(format!("--pid={}", server.process.id()))
            .arg(format!("--fsize={bytes}:")))
    };
    upload_through(&[&server], || {
        limit("0");
        assert_unavailable(&server.post("reports", report(usize::MAX / 100).to_string()));
        server.text("/p/p/matrix");
        server.text("/healthz");
        eventually(|| {
            server
                .text("/metrics")
                .lines()
                .any(|line| line.contains(r#"status="503""#) && !line.ends_with(" 1"))
        });
        assert_unavailable(&server.fetch("/readyz"));
        limit("unlimited");
    });
    server.text("/readyz");
    // No upload has to fail first.
    limit("0");
    eventually(|| server.fetch("/readyz").status == 503);
}
