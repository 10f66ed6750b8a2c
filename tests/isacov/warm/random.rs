//! After each of many random writes, a server that has answered everything before must answer as one
//! that has just started. `ISACOV_WRITES` sets their number, and `ISACOV_SEED` picks others.

use fastrand::Rng;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::report::generate::Project;
use crate::support::Server;

on_both_engines!(a_warm_server_answers_as_a_fresh_one);

const ROUTES: &str = "worklist kernels compare matrix fleet flakes never-ran known-issues trend";
/// The other selections, for which fewer routes are asked.
const QUERIES: [&str; 5] =
    ["pr=1", "branch=topic", "commit=m1", "where=compiler%3Dgcc", "pr=1&at=9"];

fn a_warm_server_answers_as_a_fresh_one(server: &mut Server) {
    let variable = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let seed = variable("ISACOV_SEED", u64::from(server.database.starts_with("postgres:")));
    let mut writer = Writer::new(server, seed);
    writer.change_settings();
    for git_ref in ["branch=main", "branch=main", "branch=main", "pr=1", "branch=topic"] {
        writer.upload(git_ref);
    }

    let routes = ROUTES.split(' ');
    let others = routes.clone().take(2).cartesian_product(QUERIES).chain([("compare", "pr=1")]);
    let paths = routes.map(|route| (route, "")).chain(others);
    let paths = paths.map(|(route, query)| format!("{route}?limit=1000&{query}")).collect_vec();
    let answer = |server: &Server, path| {
        let answer = server.fetch(path);
        assert!(answer.status < 500, "{path}: {}", answer.text);
        answer.text.replace(&server.url, "")
    };
    for step in 0..variable("ISACOV_WRITES", 24) {
        let write = writer.write();
        // This waits for what the write left to the background, which may raise the revision.
        server.fetch("known-issues");
        let fresh = Server::on(server.database.clone());
        for path in &paths {
            let (warm, fresh) = (answer(server, path), answer(&fresh, path));
            assert!(warm == fresh, "seed {seed}, step {step}, {write}: {path}\n{warm}\n{fresh}");
        }
    }
}

struct Writer<'a> {
    server: &'a Server,
    random: Rng,
    reports: Vec<Value>,
    now: Timestamp,
    /// The number of the default branch's newest commit.
    tip: u32,
    uploaded: Vec<(i64, Value)>,
}

impl<'a> Writer<'a> {
    fn new(server: &'a Server, seed: u64) -> Self {
        let projects = (0..3).map(|index| Project::generate(3 * seed + index));
        Self {
            server,
            random: Rng::with_seed(seed),
            reports: projects.flat_map(|project| [project.base, project.head]).flatten().collect(),
            now: "2025-01-01T00:00:00Z".parse().unwrap(),
            tip: 1,
            uploaded: Vec::new(),
        }
    }

    /// Makes one write, and describes it. Some are refused, which must change nothing either.
    fn write(&mut self) -> String {
        let (id, labels) = self.random.choice(&self.uploaded).unwrap().clone();
        let (method, path, body) = match self.random.u8(..20) {
            0..5 => return self.upload("pr=1"),
            5..8 => return self.upload("pr=2"),
            8..10 => return self.upload("branch=topic"),
            10..14 => return self.upload("branch=main"),
            14 => return self.change_settings(),
            15 => ("DELETE", format!("reports/{id}"), Value::Null),
            16 => ("POST", "targets/retire".to_owned(), json!({"labels": labels})),
            17 => ("DELETE", format!("known-issues/{}", self.random.u8(1..3)), Value::Null),
            _ => ("POST", "known-issues".to_owned(), self.issue()),
        };
        let answer = self.server.send(self.server.request(method, &path).body(body.to_string()));
        assert!(answer.status < 500, "{path}: {}", answer.text);
        format!("{method} {path} {body}")
    }

    fn issue(&mut self) -> Value {
        let url = format!("https://example.com/{}", self.random.u8(..));
        match self.random.u8(..3) {
            0 => json!({"url": url, "kernel": "sum_avx512f"}),
            1 => json!({"url": url, "tests": ["Sum.Odd"]}),
            _ => json!({"url": url, "tests": ["*"], "when": "compiler=clang"}),
        }
    }

    /// Time moves in hours, the settings count a few days, and some reports arrive late.
    fn upload(&mut self, git_ref: &str) -> String {
        let random = &mut self.random;
        self.now += SignedDuration::from_hours(random.i64(1..20));
        let delay = if random.u8(..4) == 0 { random.i64(1..100) } else { 0 };
        self.tip +=
            u32::from(git_ref == "branch=main" && !self.uploaded.is_empty() && random.bool());
        let on_main = format!("m{}", if delay > 0 { random.u32(1..=self.tip) } else { self.tip });

        let mut report = random.choice(&self.reports).unwrap().clone();
        report["started_at"] = json!(self.now - SignedDuration::from_hours(delay));
        report["run"] = json!(random.u8(..2).to_string());
        if git_ref == "branch=main" || random.u8(..4) == 0 {
            report["commit"] = json!(on_main);
        } else {
            let number = random.u8(..3);
            report["commit"] = json!(format!("s{number}"));
            report["ancestors"] =
                json!([if number > 0 { format!("s{}", number - 1) } else { on_main }]);
        }
        let new_test =
            json!({"test": format!("New.Test{}/4", self.uploaded.len()), "status": "skip"});
        report["results"].as_array_mut().unwrap().extend(random.bool().then_some(new_test));

        let description = format!("{git_ref} at {} on {}", report["commit"], report["started_at"]);
        let labels = report["labels"].clone();
        self.uploaded.push((self.server.upload(git_ref, report), labels));
        description
    }

    fn change_settings(&mut self) -> String {
        let random = &mut self.random;
        let [silent, stale, live] = [1..3, 2..5, 4..9].map(|days| random.u8(days));
        let extra = ["", "", "keep_days = 3", "default_branch = 'topic'"][random.usize(..4)];
        let until = (self.now + SignedDuration::from_hours(72)).strftime("%F").to_string();
        let rules = Project::generate(random.u64(..)).settings.replace("2999-01-01", &until);
        let settings = format!(
            "silent_days = {silent}\nstale_days = {stale}\nlive_days = {live}\n{extra}\n{rules}"
        );
        self.server.settings(&settings);
        settings
    }
}
