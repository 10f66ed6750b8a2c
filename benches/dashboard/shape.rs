//! A project whose dimensions can be set one by one.

use serde_json::{Value, json};

use crate::server::Server;

const VARIANTS: [&str; 3] = ["sse2", "avx2", "avx512f"];

#[derive(Clone, Copy)]
pub struct Shape {
    pub tests: usize,
    pub targets: usize,
    pub kernels: usize,
    /// The kernels in each family.
    pub family: usize,
    /// The blocks in each kernel.
    pub blocks: usize,
    /// The tests that fail on every other target.
    pub failures: usize,
    /// Known issues, each of which covers all failures.
    pub issues: usize,
    /// The length of each failure's array.
    pub lanes: usize,
    pub pull_requests: usize,
    pub commits: usize,
}

impl Shape {
    pub const SMALL: Self = Self {
        tests: 20,
        targets: 2,
        kernels: 12,
        family: VARIANTS.len(),
        blocks: 4,
        failures: 2,
        issues: 1,
        lanes: 4,
        pull_requests: 1,
        commits: 2,
    };

    /// Returns the query and the body of each upload. Pull requests draw a better CPU than the default
    /// branch did, so a third of the kernels stop running there.
    pub fn uploads(&self) -> Vec<(String, String)> {
        let main =
            (0..self.commits).map(|commit| (format!("branch=main&cpu=zen3&commit=m{commit}"), 1));
        let pull_requests =
            (1..=self.pull_requests).map(|pr| (format!("pr={pr}&cpu=zen4&commit=p{pr}"), 2));
        let of_commit = |(query, variant): (String, usize)| {
            (0..self.targets).map(move |target| {
                let query = format!("{query}&label.job=j{target}&label.half=h{}", target % 2);
                (query, self.report(target, variant).to_string())
            })
        };
        main.chain(pull_requests).flat_map(of_commit).collect()
    }

    pub fn link_issues(&self, server: &Server) {
        for number in 0..self.issues {
            let issue =
                json!({"tests": ["Suite*"], "url": format!("https://example.com/{number}")});
            server.post("known-issues", issue.to_string()).expect(201);
        }
    }

    fn report(&self, target: usize, picked: usize) -> Value {
        let result = |test: usize| {
            let name = format!("Suite{}.Case{test}", test / 50);
            if test >= self.failures || target % 2 == 1 {
                return json!({"test": name, "status": "pass"});
            }
            let array =
                |step: usize| Value::from_iter((0..self.lanes).map(|lane| lane * step + test));
            json!({"test": name, "status": "fail", "observed": array(2), "expected": array(1)})
        };
        let name = |kernel: usize| format!("k{}_{}", kernel / 3, VARIANTS[kernel % 3]);
        let fingerprint = |kernel: usize| format!("{:016x}", (0xc0de_u64 << 48) + kernel as u64);
        let declaration = |kernel: usize| {
            let ranges = Value::from_iter((0..self.blocks).map(|block| [8 * block, 8]));
            let lines =
                Value::from_iter((0..self.blocks).map(|it| ((it + 1).to_string(), json!([it]))));
            json!({
                "name": name(kernel), "binary": "lib.so", "uses": [VARIANTS[kernel % 3]],
                "family": format!("f{}", kernel / self.family), "fingerprint": fingerprint(kernel),
                "blocks": {
                    "fingerprint": fingerprint(kernel), "ranges": ranges, "vector": self.bitmap("3"),
                    "lines": {format!("k{kernel}.c"): lines},
                },
            })
        };
        let entered = (picked..self.kernels).step_by(3);
        let hits =
            |kernel| json!({"fingerprint": fingerprint(kernel), "executed": self.bitmap("5")});
        json!({
            "results": Value::from_iter((0..self.tests).map(result)),
            "kernels": Value::from_iter((0..self.kernels).map(declaration)),
            "histograms": [{
                "tool": "trace", "binary": "lib.so", "complete": ["kernels"],
                "kernels": Value::from_iter(entered.clone().map(|it| (name(it), json!({VARIANTS[picked]: 1})))),
                "blocks": Value::from_iter(entered.map(|it| (name(it), hits(it)))),
            }],
        })
    }

    /// Returns a set of blocks in which each byte is this hex digit. Their number must be a multiple of 4.
    fn bitmap(&self, digit: &str) -> String {
        format!("0{digit}").repeat(self.blocks.div_ceil(8))
    }
}
