//! From 20 JUnit uploads of 5,000 tests each to the matrix page, through the real binary on SQLite.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/isacov/support/server.rs"]
mod server;
mod support;

use std::fmt::Write;
use std::time::{Duration, Instant};

use server::Server;

const TARGETS: usize = 20;
const TESTS: usize = 5000;
const ROUNDS: usize = 7;

fn main() {
    let files: Vec<_> = (0..TARGETS).map(junit).collect();
    let (mut viewable, mut pages, mut peak) = (Vec::new(), Vec::new(), String::new());
    for _ in 0..ROUNDS {
        let server = Server::on_sqlite();
        viewable.push(time(|| {
            for (target, file) in files.iter().enumerate() {
                let query =
                    format!("commit=c&label.os=os{}&label.isa=isa{}", target / 5, target % 5);
                server.post(&format!("reports?{query}"), file.clone()).expect(201);
            }
            server.text("/p/p/matrix");
        }));
        pages.extend((0..50).map(|_| time(|| drop(server.text("/p/p/matrix")))));
        assert_eq!(server.get("matrix")["total"], TESTS);
        peak = support::peak_memory(server.process.id());
    }
    println!("{TARGETS} uploads of {TESTS} tests, {ROUNDS} rounds, each on a new database");
    report("from the first upload to the page", viewable);
    report("the matrix page again", pages);
    println!("{:36}{peak}", "the last server's peak memory");
}

/// Two in a hundred tests fail, and which ones depends on the target.
fn junit(target: usize) -> String {
    let mut xml =
        String::from("<?xml version=\"1.0\"?>\n<testsuites><testsuite name=\"kernels\">\n");
    for test in 0..TESTS {
        let hash = (test * 2_654_435_761 + target * 40_503) >> 4;
        let failure = if hash.is_multiple_of(50) {
            r#"<failure message="lanes differ">lane 3: 7 != 12</failure>"#
        } else {
            ""
        };
        let (suite, seconds) = (test / 50, (hash % 997) as f64 / 1000.0);
        _ = writeln!(
            xml,
            r#"<testcase classname="simd.Suite{suite}" name="test_case[{test}]" time="{seconds}">{failure}</testcase>"#
        );
    }
    xml + "</testsuite></testsuites>\n"
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    println!(
        "{what:36}median {:.1?}, slowest {:.1?}",
        times[times.len() / 2],
        times[times.len() - 1]
    );
}
