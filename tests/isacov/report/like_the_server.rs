//! `report` and the server, on the same random files. `ISACOV_PROJECTS` sets how many projects.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use super::Folder;
use super::generate::Project;
use super::page::assert_self_contained;
use crate::support::Server;

#[test]
fn report_and_the_server_give_the_same_answers_on_the_same_files() {
    let projects = std::env::var("ISACOV_PROJECTS").map_or(20, |count| count.parse().unwrap());
    let server = Server::on_sqlite();
    let mut seen = BTreeSet::new();
    for seed in 0..projects {
        let (project, folder) = (Project::generate(seed), Folder::new());
        project.write_to(&folder);
        let [alone, gated] =
            ["alone", "gated"].map(|kind| Remote::new(&server, kind, seed, &project));

        gated.upload("branch=main", &project.base);
        gated.upload("pr=1", &project.head);
        let comparison = gated.get("compare?pr=1&base=c1&limit=10000");
        let words =
            "head --base base --settings isacov.toml --lcov r.info --html r.html --markdown r.md";
        let answers = folder.json(if comparison["ok"] == true { 0 } else { 1 }, words);
        assert_same(&answers["compare"], &comparison["items"], "compare", seed);
        assert_eq!(answers["compare_warnings"], comparison["warnings"], "seed {seed}");
        let (summary, _) = comparison["summary"].as_str().unwrap().split_once("Details:").unwrap();
        assert!(folder.read("r.md").starts_with(summary), "seed {seed}");

        let ids = alone.upload("branch=main", &project.head);
        for route in ["worklist", "kernels", "features", "divergences", "leaks"] {
            let mut items = alone.get(&format!("{route}?limit=10000"))["items"].take();
            for item in items.as_array_mut().unwrap() {
                as_offline(item, &ids);
            }
            assert_same(&answers[route], &items, route, seed);
        }
        assert_eq!(answers["summary"], alone.get("worklist")["summary"], "seed {seed}");
        assert_eq!(
            folder.read("r.info"),
            server.text(&format!("{}/lcov", alone.path)),
            "seed {seed}"
        );
        assert_self_contained(&folder.read("r.html"));

        for (list, field) in [("worklist", "kind"), ("kernels", "verdict"), ("compare", "kind")] {
            let items = answers[list].as_array().unwrap();
            seen.extend(
                items.iter().map(|item| format!("{list}:{}", item[field].as_str().unwrap())),
            );
        }
    }

    let wanted = "worklist:leak worklist:never-executed worklist:divergent worklist:vacuous worklist:flaky \
                  worklist:blocks-unexecuted worklist:never-ran worklist:job kernels:native kernels:emulated \
                  kernels:partial kernels:unknown kernels:never compare:new-failure compare:kernel-lost \
                  compare:kernel-vanished compare:kernel-unexecuted compare:fixed";
    let unseen = wanted.split_whitespace().filter(|kind| !seen.contains(*kind)).join(" ");
    assert_eq!(unseen, "", "the projects are too tame");
}

/// A project on the server.
struct Remote<'a> {
    server: &'a Server,
    path: String,
}

impl<'a> Remote<'a> {
    fn new(server: &'a Server, kind: &str, seed: u64, project: &Project) -> Self {
        let path = format!("/api/v1/projects/{kind}{seed}");
        let request = server.request("PUT", &format!("{path}/settings"));
        server.send(request.body(project.settings.clone())).expect(200);
        Self { server, path }
    }

    /// Returns the reports' ids.
    fn upload(&self, query: &str, reports: &[Value]) -> Vec<Value> {
        let path = format!("{}/reports?{query}", self.path);
        let upload =
            |report: &Value| self.server.post(&path, report.to_string()).expect(201)["id"].take();
        reports.iter().map(upload).collect()
    }

    fn get(&self, route: &str) -> Value {
        self.server.get(&format!("{}/{route}", self.path))
    }
}

/// Changes what must differ: reports count from 1, and no page is on a server.
fn as_offline(item: &mut Value, ids: &[Value]) {
    if let Some(report) = item.get_mut("report").filter(|report| !report.is_null()) {
        *report = (1 + ids.iter().position(|id| id == report).unwrap()).into();
    }
    if let Some(url) = item.get_mut("url") {
        *url = "#worklist".into();
    }
}

#[track_caller]
fn assert_same(offline: &Value, served: &Value, route: &str, seed: u64) {
    let [offline, served] = [offline, served].map(|list| list.as_array().unwrap());
    for pair in offline.iter().zip_longest(served) {
        let (offline, served) = pair.left_and_right();
        let [offline, served] = [offline, served].map(|item| item.map(Value::to_string));
        assert_eq!(offline, served, "{route}, seed {seed}");
    }
}
