//! What it costs to grow each dimension of a project tenfold by itself.

use crate::server::Server;
use crate::shape::Shape;
use crate::support::peak_kibibytes;
use crate::{seconds, variable};

const MAX_RATIO: f64 = 12.0;

/// A dimension's name, its smaller size, and the project of a given size.
type Dimension = (&'static str, usize, fn(usize) -> Shape);

const DIMENSIONS: [Dimension; 10] = [
    ("tests", 20_000, |tests| Shape { tests, ..Shape::SMALL }),
    ("targets", 20, |targets| Shape {
        targets,
        tests: 1000,
        kernels: 90,
        failures: 20,
        ..Shape::SMALL
    }),
    ("kernels", 4000, |kernels| Shape { kernels, ..Shape::SMALL }),
    ("family", 2000, |family| Shape { family, kernels: family, ..Shape::SMALL }),
    ("blocks", 2000, |blocks| Shape { blocks: blocks.next_multiple_of(4), ..Shape::SMALL }),
    ("failures", 2000, |failures| Shape { failures, tests: failures, ..Shape::SMALL }),
    ("issues", 10, |issues| Shape { issues, tests: 300, failures: 300, ..Shape::SMALL }),
    ("arrays", 50_000, |lanes| Shape { lanes, ..Shape::SMALL }),
    ("pull-requests", 50, |pull_requests| Shape { pull_requests, ..Shape::SMALL }),
    ("commits", 50, |commits| Shape { commits, ..Shape::SMALL }),
];

const PAGES: [&str; 13] = [
    "/p/p/matrix",
    "/p/p/kernels",
    "/p/p/kernel?name=k0_avx2",
    "/p/p/issues",
    "/p/p",
    "/p/p/fleet",
    "/p/p/flakes",
    "/p/p/test?name=Suite0.Case0",
    "/p/p/draft?incident=Suite0.Case0",
    "/p/p/compare?pr=1",
    "/p/p?pr=1",
    "/p/p/reports?all=true",
    "/api/v1/projects/p/lcov",
];

/// In seconds, and in KiB.
struct Cost {
    uploads: f64,
    pages: [f64; PAGES.len()],
    memory: f64,
}

/// Measures the dimensions that are `named`, or all if none is.
pub fn measure(named: &[String]) {
    let is_named = |(name, ..): &Dimension| named.iter().any(|word| word == name);
    let (divisor, wants_all) =
        (variable("ISACOV_BENCH_DIVISOR", 1), !DIMENSIONS.iter().any(is_named));
    println!("\ngrowth: ten times each dimension; the aim is at most {MAX_RATIO} times the cost");
    println!(
        "{:14}{:>8}{:>9}{:>7}{:>8}  the page that grew most",
        "", "from", "uploads", "pages", "memory"
    );
    for (name, size, shape) in DIMENSIONS.into_iter().filter(|it| wants_all || is_named(it)) {
        let size = (size / divisor).max(4);
        let [small, large] = [size, 10 * size].map(|size| cost(shape(size)));
        let by_page = (0..PAGES.len()).map(|page| (large.pages[page] / small.pages[page], page));
        let (worst, page) = by_page.max_by(|left, right| left.0.total_cmp(&right.0)).unwrap();
        let uploads = large.uploads / small.uploads;
        let pages = large.pages.iter().sum::<f64>() / small.pages.iter().sum::<f64>();
        let memory = large.memory / small.memory;
        let mark =
            if [uploads, worst, memory].iter().any(|it| *it > MAX_RATIO) { "  OVER" } else { "" };
        println!(
            "{name:14}{size:8}{uploads:9.1}{pages:7.1}{memory:8.1}  {worst:.1} to {:.0} ms, {}{mark}",
            1e3 * large.pages[page],
            PAGES[page],
        );
    }
}

/// Each page's time is the best of several, on servers that have answered only the pages before it.
fn cost(shape: Shape) -> Cost {
    let (mut server, bodies) = (Server::on_sqlite(), shape.uploads());
    let uploads = seconds(|| {
        for (query, body) in bodies {
            server.post(&format!("reports?{query}"), body).expect(201);
        }
    });
    // The trend's points are recorded in the background.
    server.get("trend");
    shape.link_issues(&server);

    let peak =
        |server: &Server| peak_kibibytes(server.process.id()).map_or(f64::NAN, |it| it as f64);
    let (mut pages, mut memory) = ([f64::INFINITY; PAGES.len()], peak(&server));
    for _ in 0..variable("ISACOV_BENCH_ROUNDS", 5) {
        server.restart();
        for (best, page) in pages.iter_mut().zip(PAGES) {
            *best = best.min(seconds(|| server.text(page)));
        }
        memory = memory.max(peak(&server));
    }
    Cost { uploads, pages, memory }
}
