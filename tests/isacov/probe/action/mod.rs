//! The GitHub Action and the GitLab template, on the library in `c/dot.c`.

mod runner;

use std::fs;

use itertools::Itertools;
use runner::{CHECKOUT, Job, read_yaml, run_action};
use serde_json::{Value, json};

use super::Lab;
use crate::support::github::FakeGitHub;
use crate::support::pull_request::{ACCESS_TOKEN, PullRequest};
use crate::support::system::Mock;
use crate::support::{Server, TOKEN, assert_holds, pluck};

/// It writes its first argument into `argument`, and one result into `results.tap`.
const TESTS: &str = r#"
#include <stdio.h>
int dot(const int *, const int *, int);
int main(int count, char **words) {
  int lanes[4] = {1, 2, 3, 4};
  if (count > 1) fputs(words[1], fopen("argument", "w"));
  fprintf(fopen("results.tap", "w"), "TAP version 13\n1..1\n%s 1 - dot\n", dot(lanes, lanes, 4) == 30 ? "ok" : "not ok");
}
"#;

/// A repository in `repo/`.
fn repository(lab: Lab) -> Lab {
    lab.run("git init -q repo; cp $C/dot.c repo");
    fs::write(lab.path("repo/tests.c"), TESTS).unwrap();
    lab
}

/// Builds a new commit, and returns its hash.
fn commit(lab: &Lab, flags: &str) -> String {
    let commit = lab.run(&format!(
        "cd repo; git add *.c; git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m m
         cc $FLAGS -g -shared -fPIC {flags} dot.c -o libdot.so; cc $FLAGS tests.c -L. -ldot -Wl,-rpath,. -o tests
         git rev-parse HEAD"
    ));
    commit.trim().to_owned()
}

/// The variables of a job for a push to main, or for a pull request from the repository `source`.
fn event(lab: &Lab, commit: &str, source: Option<&str>) -> Vec<(&'static str, String)> {
    let head = json!({"sha": commit, "ref": "topic", "repo": {"full_name": source}});
    let request = json!({"number": 7, "head": head, "base": {"repo": {"full_name": "org/repo"}}});
    let (name, reference, base, event) = match source {
        Some(_) => ("pull_request", "refs/pull/7/merge", "main", json!({"pull_request": request})),
        None => ("push", "refs/heads/main", "", json!({"after": commit})),
    };
    let path = lab.path("event.json");
    fs::write(&path, event.to_string()).unwrap();
    let variables = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_REPOSITORY", "org/repo"),
        ("GITHUB_SHA", commit),
        ("GITHUB_REF", reference),
        ("GITHUB_BASE_REF", base),
        ("GITHUB_EVENT_NAME", name),
        ("GITHUB_EVENT_PATH", path.to_str().unwrap()),
    ];
    variables.map(|(name, value)| (name, value.to_owned())).into()
}

impl Job {
    #[track_caller]
    fn expect(self, has_failed: bool, message: &str) -> Self {
        assert_eq!(self.has_failed, has_failed, "{}", self.log);
        assert_holds(&self.log, message);
        self
    }
}

fn page(lab: &Lab) -> String {
    lab.run("cat artifacts/isacov-test-0/report.html")
}

#[test]
#[ignore = "needs git and ruamel.yaml"]
fn the_action_uploads_a_push_blocks_a_pull_request_and_lets_a_fork_pass() {
    let (lab, server, github) = (repository(Lab::new()), Server::on_sqlite(), FakeGitHub::start());
    let job = |flags: &str, source: Option<&str>, token: &str| {
        let commit = commit(&lab, flags);
        let mut variables = event(&lab, &commit, source);
        variables.push(("GITHUB_API_URL", github.url().to_owned()));
        github.pull_request.world().head = commit;
        let inputs = [
            ("command", "./tests"),
            ("results", "results.tap"),
            ("labels", "os=linux\ncompiler=cc\n"),
            ("server", &server.url),
            ("project", "p"),
            ("token", token),
        ];
        run_action(&lab, &variables, &inputs)
    };
    let comment = || github.pull_request.comments().into_iter().exactly_one().unwrap();

    let push = job("", None, TOKEN).expect(false, "Uploaded: 1 pass");
    assert_holds(push.summary, "isacov");
    assert_eq!(server.verdict("dot_sse41", ""), "native");
    let labels = pluck(&server.get("reports")["items"], "labels");
    let host = json!({"as": "host", "compiler": "cc", "os": "linux"});
    assert!(labels.as_array().unwrap().contains(&host), "{labels}");
    assert_eq!(github.pull_request.world().writes, 0);

    let annotation = "::error file=dot.c,line=10,title=kernel-lost::dot_sse41: ";
    let unwired = job("-DUNWIRED", Some("org/repo"), TOKEN).expect(true, annotation);
    assert_holds(unwired.summary, "**kernel-lost**");
    assert_holds(comment(), "**kernel-lost** | `dot_sse41`");
    assert_holds(page(&lab), "dot_sse41");

    job("", Some("org/repo"), TOKEN).expect(false, "updated the comment");
    assert_holds(comment(), "Nothing blocks");

    let reports = server.get("reports?pr=7")["items"].clone();
    let fork = job("-DUNWIRED", Some("a/fork"), "").expect(false, "could not comment");
    assert_holds(fork.summary, "the check was skipped");
    assert_holds(page(&lab), "dot_sse41");
    assert_holds(comment(), "Nothing blocks");
    assert_eq!(server.get("reports?pr=7")["items"], reports);
}

#[test]
#[ignore = "needs git and ruamel.yaml"]
fn without_a_server_the_action_keeps_a_page_and_compares_with_a_base() {
    let lab = repository(Lab::new());
    let job = |flags: &str, base: &str| {
        let variables = event(&lab, &commit(&lab, flags), None);
        let inputs =
            [("command", "./tests"), ("mode", "trace"), ("results", "*.tap"), ("base", base)];
        run_action(&lab, &variables, &inputs)
    };
    job("", "").expect(false, "");
    lab.run("mv artifacts/isacov-test-0/reports base");
    assert_eq!(lab.report("base/trace.json").0["results"][0]["test"], "dot");
    assert_holds(job("-DUNWIRED", "../base").expect(true, "dot_sse41").summary, "kernel-lost");
    assert_holds(page(&lab), "dot_sse41");
}

#[test]
#[ignore = "needs git and ruamel.yaml"]
fn inputs_stay_text_and_bad_ones_are_named() {
    let lab = repository(Lab::new());
    let variables = event(&lab, &commit(&lab, ""), None);
    let job = |inputs: &[(&str, &str)]| run_action(&lab, &variables, inputs);
    let report = |name| lab.report(&format!("artifacts/isacov-test-0/reports/{name}.json")).0;

    let text = "$(touch ran) `touch ran`; \"* & ${{ github.token }}";
    let (command, labels) = (format!("./tests '{text}'\r\n"), format!("\r\n a={text}\r\n"));
    job(&[
        ("command", &command),
        ("labels", &labels),
        ("flags", "--levels host\n--binary 'libd*'"),
    ])
    .expect(false, "");
    assert_eq!(lab.run("test ! -e repo/ran; cat repo/argument"), text);
    assert_eq!(report("host")["labels"]["a"], text);

    for (input, value, message) in [
        ("command", "./tests && ./tests", "No shell reads the command"),
        ("command", "./tests\n./tests", "No shell reads the command"),
        ("command", "./tests 'a", "the command has an open quote"),
        ("command", "./absent", "./absent"),
        ("mode", "scan", "the mode must be sweep or trace"),
        ("flags", "--nonsense", "--nonsense"),
    ] {
        let failed = job(&[("command", "./tests"), (input, value)]).expect(true, message);
        assert_holds(failed.log, "the tests left no report");
    }

    let crash =
        [("command", "sh -c './tests; kill -SEGV $$'"), ("mode", "trace"), ("results", "none.xml")];
    job(&crash).expect(true, "none.xml: no such file");
    assert_eq!(report("trace")["outcome"], "crashed");
    assert_holds(page(&lab), "<html");
}

/// Cargo, except that `install` takes the client from the tests' own build.
const PREBUILT_CARGO: &str = r#"#!/bin/sh -e
[ "$1 $2 $3 $5" = "install --locked --path --root" ] && grep -q 'name = "isacov-client"' "$4/Cargo.toml" || exit 1
echo Compiling; mkdir -p "$6/bin"; ln -s "$CLIENT" "$6/bin/isacov-client"
"#;

#[test]
#[ignore = "needs git, ruamel.yaml, maturin and the client's debug build"]
fn the_action_installs_a_wheel_or_builds_the_client_once() {
    let (lab, wheel) = Lab::new().build_wheel();
    let lab = repository(lab);
    let variables = event(&lab, &commit(&lab, ""), None);
    fs::write(lab.path("cargo"), PREBUILT_CARGO).unwrap();
    let python = lab.run("command -v python3");
    fs::write(lab.path("python3"), format!("#!/bin/sh\nexec '{}' \"$@\"\n", python.trim()))
        .unwrap();
    lab.run("chmod +x python3");
    let (path, client) =
        (lab.folder.path().display().to_string(), lab.path("programs/isacov-client"));
    let lab =
        lab.with("PATH", &format!("{path}:/usr/bin:/bin")).with("CLIENT", client.to_str().unwrap());

    let has_compiled = [&*wheel, "", ""].map(|wheel| {
        let inputs = [("command", "./tests"), ("mode", "trace"), ("wheel", wheel)];
        let job = run_action(&lab, &variables, &inputs).expect(false, "");
        assert_holds(page(&lab), "<html");
        job.log.contains("Compiling")
    });
    assert_eq!(has_compiled, [false, true, false]);
}

#[test]
#[ignore = "needs git and ruamel.yaml"]
fn the_gitlab_template_uploads_a_push_and_blocks_a_merge_request() {
    let ((lab, _server), gitlab) = (Lab::with_server(), PullRequest::default());
    let mock = Mock::serve(gitlab.on_gitlab());
    let lab = repository(lab).with("CHECKOUT", CHECKOUT);
    lab.run(
        r#"git init -q isacov; cp -r "$CHECKOUT/action" isacov; cd isacov; git add .
           git -c user.name=n -c user.email=n@example.com commit -q -m m; git tag v1"#,
    );
    let template = &read_yaml("action/gitlab.yml")[".isacov"];
    let script = template["script"].as_array().unwrap().iter().filter_map(Value::as_str).join("\n");
    let job = |flags: &str, number: &str| {
        let commit = commit(&lab, flags);
        let mut shell = lab.shell(&format!("cd repo; exec 2>&1\n{script}"));
        shell.env("CI_PROJECT_DIR", lab.path("repo")).env("TMPDIR", lab.path(""));
        shell.env("ISACOV_REPOSITORY", lab.path("isacov")).envs([
            ("ISACOV_REF", "v1"),
            ("ISACOV_COMMAND", "./tests"),
            ("GITLAB_TOKEN", ACCESS_TOKEN),
            ("GITLAB_CI", "true"),
            ("CI_API_V4_URL", &format!("{}/api/v4", mock.url)),
            ("CI_COMMIT_SHA", &commit),
            ("CI_COMMIT_REF_NAME", if number.is_empty() { "main" } else { "topic" }),
            ("CI_MERGE_REQUEST_IID", number),
            ("CI_MERGE_REQUEST_PROJECT_ID", "5"),
            ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "5"),
        ]);
        gitlab.world().head = commit;
        let output = shell.output().unwrap();
        let log = String::from_utf8_lossy(&output.stdout).into_owned();
        Job { has_failed: !output.status.success(), log, ..Job::default() }
    };
    let artifact = |path: &Value| format!("repo/{}", path.as_str().unwrap());
    let findings = || lab.report(&artifact(&template["artifacts"]["reports"]["codequality"])).0;

    job("", "").expect(false, "Uploaded");
    assert_eq!(findings(), json!([]));
    job("-DUNWIRED", "7").expect(true, "added a comment");
    assert_holds(&gitlab.comments()[0], "**kernel-lost** | `dot_sse41`");
    assert_eq!(findings()[0]["location"], json!({"path": "dot.c", "lines": {"begin": 10}}));
    assert!(lab.path(&artifact(&template["artifacts"]["paths"][0])).join("report.html").is_file());
}

#[test]
#[ignore = "needs actionlint and check-jsonschema"]
fn the_recipes_of_the_docs_pass_actionlint_or_a_schema() {
    let lab = Lab::new().with("CHECKOUT", CHECKOUT);
    lab.run(r#"git init -q; mkdir -p .github/workflows; cp "$CHECKOUT/action.yml" ."#);
    let docs = fs::read_to_string(format!("{CHECKOUT}/docs/ci.md")).unwrap();
    let recipes = docs.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut linters = Vec::new();
    for recipe in recipes {
        // actionlint knows the inputs of a local action.
        let recipe = recipe.replace("OWNER/isacov@COMMIT", "./");
        fs::write(lab.path(".github/workflows/recipe.yml"), &recipe).unwrap();
        let linter = match recipe.split(':').next().unwrap() {
            "on" => "actionlint",
            "include" => "check-jsonschema --builtin-schema gitlab-ci",
            "steps" => {
                "check-jsonschema --builtin-schema azure-pipelines --regex-variant nonunicode"
            }
            other => panic!("no linter for a recipe that starts with {other}"),
        };
        lab.run(&format!("{linter} .github/workflows/recipe.yml"));
        linters.push(linter);
    }
    assert_eq!(linters.iter().unique().count(), 3);
}
