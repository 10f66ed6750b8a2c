//! Every page of a project with 100 million results, beside one with a tenth of its history.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use sqlx::{Connection, PgConnection};

use crate::fleet::{self, TARGETS, TESTS};
use crate::server::Server;
use crate::support::peak_memory;
use crate::{median, percentile, seconds, variable};

struct Project {
    server: Server,
    tests: usize,
    uploads: AtomicUsize,
}

/// The times of one page, in milliseconds.
#[derive(Default)]
struct Times {
    first: Vec<f64>,
    warm: Vec<f64>,
}

pub fn measure(engine: &str, new_server: fn() -> Server) {
    let (commits, tests) =
        (variable("ISACOV_BENCH_COMMITS", 20), variable("ISACOV_BENCH_TESTS", TESTS));
    let (rounds, kernels, pages) =
        (variable("ISACOV_BENCH_ROUNDS", 5), fleet::kernels_with(tests), pages());
    let [mut project, tenth] =
        [(); 2].map(|()| Project { server: new_server(), tests, uploads: AtomicUsize::new(0) });
    println!("\n{engine}: {TARGETS} targets × {tests} tests, {kernels} kernels, {commits} commits");

    // The first views bring uploads of their own, half before each size of history and half after it.
    let (half, size) = (rounds * pages.len() / 2, commits * TARGETS);
    tenth.load((size / 10).saturating_sub(half).max(TARGETS));
    let loaded = size.saturating_sub(half).max(TARGETS);
    let loading = seconds(|| project.load(loaded));
    let totals = ["matrix", "kernels"].map(|list| project.server.get(list)["total"].take());
    assert_eq!(totals, [tests, kernels]);

    // The uploaders overtook each other, which outdated points of the trend. The first look at it replays them.
    let replaying = seconds(|| project.wait_for_trend());
    tenth.wait_for_trend();

    // The two take turns, so that the host's noise is the same for both.
    let time_both = |(_, path): &(_, String)| {
        let mut times = <[Times; 2]>::default();
        for _ in 0..rounds {
            project.time(path, &mut times[0]);
            tenth.time(path, &mut times[1]);
        }
        times
    };
    let times = pages.iter().map(time_both).collect_vec();
    drop(tenth);
    let after_pull_request =
        (1..).zip(&pages).map(|(number, (_, path))| project.view_after_pull_request(number, path));
    let after_pull_request = after_pull_request.collect_vec();
    let busy = project.while_uploading(|| {
        let views = |path| (0..4 * rounds).map(|_| project.view_after_a_pause(path)).collect_vec();
        pages.iter().map(|(_, path)| views(path)).collect_vec()
    });

    println!(
        "{:14}{:>9}{:>20}{:>11}{:>20}{:>6}{:>25}",
        "ms",
        "warm p95",
        "first: median, max",
        "after a PR",
        "busy: p95, max",
        "kB",
        "to a tenth: warm, first"
    );
    for (index, (name, path)) in pages.iter().enumerate() {
        let [all, tenth] = &times[index];
        let of = |values: &[f64], percent| percentile(values.iter().copied(), percent);
        let with_max =
            |values, percent| format!("{:.0}, {:.0}", of(values, percent), of(values, 100));
        let ratio = |all, tenth| of(all, 50) / of(tenth, 50);
        println!(
            "{name:14}{:9.1}{:>20}{:11.0}{:>20}{:6}{:>25}",
            of(&all.warm, 95),
            with_max(&all.first, 50),
            after_pull_request[index],
            with_max(&busy[index], 95),
            project.server.text(path).len() / 1000,
            format!("{:.2}, {:.2}", ratio(&all.warm, &tenth.warm), ratio(&all.first, &tenth.first)),
        );
    }
    let results = (project.uploads.load(Ordering::Relaxed) + pages.len()) * tests;
    println!("the database: {:.2} GB for {results} results", database_bytes(&project.server) / 1e9);
    let upload = |tests| {
        let name = format!("of{tests}");
        median((0..rounds).map(|number| {
            let request = fleet::upload(&project.server, &name, number, tests);
            1e3 * seconds(|| project.server.send(request).expect(201))
        }))
    };
    let (small, large) = (upload(tests / 10), upload(tests));
    println!(
        "an upload: {large:.0} ms, and a tenth of it {small:.0} ms: {:.1} times",
        large / small
    );
    println!(
        "two uploaders, with making the files: {:.0} results a second",
        (loaded * tests) as f64 / loading
    );
    println!("replaying the trend after that: {replaying:.0} s");
    println!("the server's peak memory: {}", peak_memory(project.server.process.id()));
    project.server.restart();
    println!("the worklist after a restart: {:.0} ms", project.view(&pages[0].1));
}

fn database_bytes(Server { database, .. }: &Server) -> f64 {
    if !database.starts_with("postgres:") {
        return std::fs::metadata(database).unwrap().len() as f64;
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = PgConnection::connect(database).await.unwrap();
        let size = sqlx::query_scalar::<_, i64>("SELECT pg_database_size(current_database())");
        size.fetch_one(&mut connection).await.unwrap() as f64
    })
}

fn pages() -> Vec<(&'static str, String)> {
    let test = format!("{}.{}", fleet::suite_name(100), fleet::case_name(5000));
    let pages = [
        ("worklist", String::new()),
        ("matrix", "/matrix".to_owned()),
        ("matrix by axes", "/matrix?cols=isa,compiler".to_owned()),
        ("matrix search", "/matrix?q=bf16_4x".to_owned()),
        ("test", format!("/test?name={test}")),
        ("draft", format!("/draft?incident={test}")),
        ("kernels", "/kernels".to_owned()),
        ("kernel", format!("/kernel?name={}", fleet::kernel_name(7, 3))),
        ("badge", "/badge.svg".to_owned()),
        ("fleet", "/fleet".to_owned()),
        ("ran nowhere", "/never-ran".to_owned()),
        ("flakes", "/flakes".to_owned()),
        ("compare", "/compare".to_owned()),
        ("issues", "/issues".to_owned()),
        ("reports", "/reports?all=true".to_owned()),
        ("report", "/reports/1".to_owned()),
    ];
    pages.into_iter().map(|(name, path)| (name, format!("/p/p{path}"))).collect()
}

impl Project {
    fn upload(&self, number: usize) {
        self.server.send(fleet::upload(&self.server, "p", number, self.tests)).expect(201);
    }

    fn upload_next(&self) {
        self.upload(self.uploads.fetch_add(1, Ordering::Relaxed));
    }

    fn load(&self, uploads: usize) {
        let take = |number| (number < uploads).then_some(number + 1);
        let next = || self.uploads.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| std::iter::from_fn(next).for_each(|number| self.upload(number)));
            }
        });
    }

    fn wait_for_trend(&self) {
        while self.server.get("trend")["updating"] == true {}
    }

    fn view(&self, path: &str) -> f64 {
        1e3 * seconds(|| self.server.text(path))
    }

    /// Twenty of these outlast several uploads.
    fn view_after_a_pause(&self, path: &str) -> f64 {
        thread::sleep(Duration::from_millis(100));
        self.view(path)
    }

    /// Adds a first view after an upload, and some warm ones.
    fn time(&self, path: &str, times: &mut Times) {
        self.upload_next();
        times.first.push(self.view(path));
        times.warm.extend((0..4).map(|_| self.view(path)));
    }

    fn view_after_pull_request(&self, number: usize, path: &str) -> f64 {
        self.view(path);
        self.server.send(fleet::upload_pull_request(&self.server, number, self.tests)).expect(201);
        self.view(path)
    }

    /// One uploader sends report after report, so that many of the views are first ones.
    fn while_uploading<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    self.upload_next();
                }
            });
            let outcome = scope.spawn(work).join();
            is_done.store(true, Ordering::Relaxed);
            outcome.unwrap()
        })
    }
}
