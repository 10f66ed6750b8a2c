//! The server beside its peers, and at the size of the largest suites, through the real binary.
//!
//! `cargo bench --bench dashboard -- [peers] [blocks] [growth] [sqlite] [postgres]` runs only the parts named.

mod blocks;
mod fleet;
mod growth;
mod peers;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/isacov/support/postgres.rs"]
mod postgres;
mod scale;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/isacov/support/server.rs"]
mod server;
mod shape;
mod squad;
#[path = "../support/mod.rs"]
mod support;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/isacov/support/system.rs"]
mod system;

use std::time::Instant;

use server::Server;

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    if is_wanted("peers") {
        peers::compare();
    }
    if is_wanted("blocks") {
        blocks::measure();
    }
    if is_wanted("growth") {
        growth::measure(&named);
    }
    if is_wanted("sqlite") {
        scale::measure("SQLite", Server::on_sqlite);
    }
    if is_wanted("postgres") {
        scale::measure("PostgreSQL", || Server::on(postgres::new_database()));
    }
}

/// Reads a number from the environment.
fn variable(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50)
}
