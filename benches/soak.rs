//! Two replicas on PostgreSQL under uploaders, readers and stalled clients, while one is killed again
//! and again. It fails if an acknowledged report is lost, an answer is a 5xx, or memory keeps growing.
//!
//! `cargo bench --bench soak -- [MINUTES]` runs for 30 minutes by default, with 1,000 kills in those.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/isacov/support/postgres.rs"]
mod postgres;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/isacov/support/server.rs"]
mod server;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/isacov/support/system.rs"]
mod system;

use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use server::{Server, TOKEN};

const UPLOADERS: usize = 32;
const READERS: usize = 4;
const STALLED_CLIENTS: usize = 64;
const KILLS_IN_30_MINUTES: f64 = 1000.0;
const TESTS: usize = 200;
const KERNELS: usize = 20;
/// Each client waits up to this long between requests, which keeps a small machine from saturating.
const MAX_PAUSE_MS: u64 = 3000;
const PAGES: [&str; 6] = ["", "/matrix", "/kernels", "/fleet", "/flakes", "/reports"];

struct Soak {
    client: Client,
    /// The replica that stays up, and the one that is killed.
    urls: [Mutex<String>; 2],
    is_over: AtomicBool,
    next_report: AtomicUsize,
    /// The id of each acknowledged report, by its number.
    acknowledged: Mutex<BTreeMap<usize, Value>>,
    /// The number of answers by status. `None` is a broken connection.
    statuses: Mutex<BTreeMap<Option<u16>, usize>>,
}

fn main() {
    let minutes = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let minutes: f64 = minutes.map_or(30.0, |text| text.parse().expect("a number of minutes"));
    let kills = (minutes / 30.0 * KILLS_IN_30_MINUTES).ceil() as u32;
    let interval = Duration::from_secs_f64(60.0 * minutes) / kills;

    let database = postgres::new_database();
    let [steady, mut killed] = [(); 2].map(|()| Server::on(database.clone()));
    let soak = Soak {
        client: steady.client.clone(),
        urls: [&steady, &killed].map(|server| Mutex::new(server.url.clone())),
        is_over: AtomicBool::new(false),
        next_report: AtomicUsize::new(0),
        acknowledged: Mutex::default(),
        statuses: Mutex::default(),
    };
    soak.upload();

    let (start, mut memory) = (Instant::now(), Vec::new());
    thread::scope(|scope| {
        (0..UPLOADERS).for_each(|_| _ = scope.spawn(|| soak.repeat(Soak::upload)));
        (0..READERS).for_each(|_| _ = scope.spawn(|| soak.repeat(Soak::read)));
        (0..STALLED_CLIENTS).for_each(|_| _ = scope.spawn(|| soak.repeat(Soak::stall)));
        let killer = scope.spawn(|| {
            for kill in 1..=kills {
                thread::sleep((interval * kill).saturating_sub(start.elapsed()));
                killed.restart();
                *soak.urls[1].lock().unwrap() = killed.url.clone();
                memory.push(resident_mebibytes(&steady));
            }
        });
        let outcome = killer.join();
        soak.is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });

    let (acknowledged, statuses) =
        (soak.acknowledged.lock().unwrap(), soak.statuses.lock().unwrap());
    let stored = stored_reports(&killed);
    let lost = acknowledged.iter().filter(|(number, id)| stored.get(number) != Some(id)).count();
    let fifths = memory.chunks(memory.len().div_ceil(5));
    let medians =
        fifths.map(|it| it.iter().copied().sorted().nth(it.len() / 2).unwrap()).collect_vec();
    println!("{kills} kills in {:.0} s", start.elapsed().as_secs_f64());
    println!("Reports: {} acknowledged, {} stored, {lost} lost", acknowledged.len(), stored.len());
    for (status, count) in statuses.iter() {
        println!("{}: {count}", status.map_or("No answer".to_owned(), |it| format!("Status {it}")));
    }
    println!("The steady replica's memory in each fifth: {} MiB", medians.iter().join(", "));

    assert_eq!(lost, 0);
    assert!(statuses.keys().flatten().all(|status| [200, 201, 429].contains(status)));
    let (middle, last) = (medians[medians.len() / 2], medians[medians.len() - 1]);
    assert!(last <= middle + (middle / 5).max(32), "the memory is not level");
}

impl Soak {
    fn repeat(&self, step: fn(&Self)) {
        while !self.is_over.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(fastrand::u64(..MAX_PAUSE_MS)));
            step(self);
        }
    }

    fn any_url(&self) -> String {
        self.urls[fastrand::usize(..2)].lock().unwrap().clone()
    }

    /// Counts the answer's status, and returns the body of a success.
    fn send(&self, request: RequestBuilder) -> Option<String> {
        let response = request.bearer_auth(TOKEN).timeout(Duration::from_secs(300)).send().ok();
        let status = response.as_ref().map(|response| response.status().as_u16());
        *self.statuses.lock().unwrap().entry(status).or_default() += 1;
        response?.error_for_status().ok()?.text().ok()
    }

    /// Sends the next report, and like `isacov upload` tries again if that fails.
    fn upload(&self) {
        let number = self.next_report.fetch_add(1, Ordering::Relaxed);
        let report = report(number);
        let url = || format!("{}/api/v1/projects/p/reports", self.any_url());
        if let Some(receipt) =
            (0..20).find_map(|_| self.send(self.client.post(url()).json(&report)))
        {
            let receipt: Value = serde_json::from_str(&receipt).unwrap();
            self.acknowledged.lock().unwrap().insert(number, receipt["id"].clone());
        }
    }

    fn read(&self) {
        let page = fastrand::choice(PAGES).unwrap();
        self.send(self.client.get(format!("{}/p/p{page}", self.any_url())));
    }

    /// Sends nothing, half a header or the start of a body, and waits for the server to hang up.
    fn stall(&self) {
        let Ok(mut stream) = TcpStream::connect(self.any_url().trim_start_matches("http://"))
        else {
            return;
        };
        let upload = format!(
            "POST /api/v1/projects/p/reports HTTP/1.1\r\nHost: localhost\r\n\
             Authorization: Bearer {TOKEN}\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{{\r\n"
        );
        _ = stream.write_all(fastrand::choice(["", &upload[..20], &upload]).unwrap().as_bytes());
        stream.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
        let is_waiting = |error: std::io::Error| error.kind() == std::io::ErrorKind::WouldBlock;
        while stream.peek(&mut [0]).is_err_and(is_waiting) {
            if self.is_over.load(Ordering::Relaxed) {
                return;
            }
        }
    }
}

fn report(number: usize) -> Value {
    let job = number % UPLOADERS;
    let result = |test: usize| match (test + number) % 97 {
        0 => json!({"test": format!("t{test}"), "status": "fail", "observed": [job, test]}),
        _ => json!({"test": format!("t{test}"), "status": "pass"}),
    };
    let kernel = |kernel| json!({"name": format!("k{kernel}"), "uses": ["avx2"]});
    json!({
        "commit": format!("c{}", number / UPLOADERS), "run": number.to_string(),
        "labels": {"job": job}, "machine": {"cpu": "zen3"},
        "results": (0..TESTS).map(result).collect::<Value>(),
        "kernels": (0..KERNELS).map(kernel).collect::<Value>(),
        "histograms": [{"kernels": {format!("k{}", job % KERNELS): {"avx2": 1}}, "complete": ["kernels"]}],
    })
}

/// Returns the id of each report by its number, after checking that it is there once, and whole.
fn stored_reports(server: &Server) -> BTreeMap<usize, Value> {
    let (mut stored, mut query) = (BTreeMap::new(), "all=true&limit=10000".to_owned());
    loop {
        let page = server.get(&format!("reports?{query}"));
        for item in page["items"].as_array().unwrap() {
            let number = item["run"].as_str().unwrap().parse().unwrap();
            assert_eq!(server.get(&format!("reports/{}/files/0", item["id"])), report(number));
            assert!(stored.insert(number, item["id"].clone()).is_none(), "{number} is there twice");
        }
        let Some(cursor) = page["next"].as_str() else { return stored };
        query = format!("cursor={cursor}");
    }
}

fn resident_mebibytes(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id()));
    let status = status.expect("the soak needs Linux, and the steady replica alive");
    let kibibytes = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap();
    kibibytes.parse::<u64>().unwrap() >> 10
}
