//! `isacov check --comment`: the comment on a pull request, and the annotations.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::github::FakeGitHub;
use crate::support::pull_request::{ACCESS_TOKEN, FORK_TOKEN, JOB_TOKEN, PullRequest, REVIEWER};
use crate::support::system::Mock;
use crate::support::{Server, assert_holds, pluck, results};

/// A project whose pull request 7 has the commits `good` and `bad`.
struct Project {
    server: Server,
    github: FakeGitHub,
    folder: TempDir,
}

impl Project {
    fn new() -> Self {
        let server = Server::on_sqlite();
        for (query, words) in [
            ("commit=m&branch=main", "t"),
            ("commit=good&pr=7", "t"),
            ("commit=bad&pr=7", "t:fail"),
        ] {
            server.upload(query, json!({"results": results(words)}));
        }
        Self { server, github: FakeGitHub::start(), folder: tempfile::tempdir().unwrap() }
    }

    /// Pushes a commit of the repository `source`, and returns the check of its job on GitHub.
    fn push(&self, source: &str, commit: &str) -> Command {
        self.github.pull_request.world().head = commit.to_owned();
        let head = json!({"sha": commit, "repo": {"full_name": source}});
        let request =
            json!({"number": 7, "head": head, "base": {"repo": {"full_name": "org/repo"}}});
        let event = self.folder.path().join(commit);
        fs::write(&event, json!({"pull_request": request}).to_string()).unwrap();
        let mut check = self.server.command("check --comment");
        check.current_dir(&self.folder).env("GITHUB_EVENT_PATH", event).envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_API_URL", self.github.url()),
            ("GITHUB_REPOSITORY", "org/repo"),
            ("GITHUB_TOKEN", JOB_TOKEN),
        ]);
        check
    }

    #[track_caller]
    fn only_comment(&self) -> String {
        self.github.pull_request.comments().into_iter().exactly_one().unwrap()
    }
}

/// Runs a check that must end with `code` and say `message`, and returns its standard output.
#[track_caller]
fn expect(check: &mut Command, code: i32, message: &str) -> String {
    let output = check.output().unwrap();
    assert_holds(String::from_utf8_lossy(&output.stderr), message);
    assert_eq!(output.status.code(), Some(code));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn one_comment_follows_the_pull_requests_head() {
    let project = Project::new();
    let mut earlier = project.push("org/repo", "bad");
    let summary = expect(&mut earlier, 1, "added a comment");
    assert_eq!(project.only_comment(), format!("<!-- isacov check: p -->\n\n{}", summary.trim()));

    let mut later = project.push("org/repo", "good");
    expect(&mut later, 0, "updated the comment");
    expect(&mut later, 0, "the comment is up to date");
    expect(&mut earlier, 1, "not the pull request's head");
    assert_holds(project.only_comment(), "Nothing blocks");
    assert_eq!(project.github.pull_request.world().writes, 2);
}

#[test]
fn it_finds_its_own_comment_among_hundreds_and_leaves_the_others_alone() {
    let project = Project::new();
    let (github, gitlab) = (&project.github.pull_request, &PullRequest::default());
    let mock = Mock::serve(gitlab.on_gitlab());
    gitlab.world().head = "bad".to_owned();
    let mut on_gitlab = project.server.command("check --comment");
    on_gitlab.env("CI_API_V4_URL", format!("{}/api/v4", mock.url)).envs([
        ("GITLAB_CI", "true"),
        ("CI_COMMIT_SHA", "bad"),
        ("CI_MERGE_REQUEST_IID", "7"),
        ("CI_MERGE_REQUEST_PROJECT_ID", "5"),
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "5"),
        ("CI_JOB_TOKEN", JOB_TOKEN),
    ]);
    expect(&mut on_gitlab, 1, "GitLab lets no job token write a comment");
    on_gitlab.env("GITLAB_TOKEN", ACCESS_TOKEN);

    for (request, token, mut check) in
        [(github, JOB_TOKEN, project.push("org/repo", "bad")), (gitlab, ACCESS_TOKEN, on_gitlab)]
    {
        request.add(token, "<!-- isacov check: another-project -->");
        (0..250).for_each(|_| request.add(REVIEWER, "<!-- isacov check: p --> as pasted"));
        let others = request.comments();
        (0..2).for_each(|_| request.add(token, "<!-- isacov check: p --> from a race"));
        expect(&mut check, 1, "updated the comment");
        let mut comments = request.comments();
        assert_holds(comments.pop().unwrap(), "1 blocking change");
        assert_eq!(comments, others);
    }
}

#[test]
fn a_lost_answer_leaves_one_comment() {
    let project = Project::new();
    project.github.pull_request.world().loses_next_answer = true;
    expect(&mut project.push("org/repo", "bad"), 1, "added a comment");
    assert_holds(project.only_comment(), "1 blocking change");
}

#[test]
fn a_comment_that_cannot_be_made_changes_no_exit_code() {
    let project = Project::new();
    for (commit, code) in [("good", 0), ("bad", 1)] {
        let (own, fork) = (|| project.push("org/repo", commit), || project.push("a/fork", commit));
        expect(fork().env("ISACOV_TOKEN", ""), 0, "could not comment: a pull request from a fork");
        expect(
            fork().env("GITHUB_TOKEN", FORK_TOKEN),
            code,
            "a fork or of Dependabot may only read",
        );
        expect(
            own().env("GITHUB_TOKEN", FORK_TOKEN),
            code,
            "integration; the job needs the permission",
        );
        expect(own().env("GITHUB_TOKEN", "expired"), code, "401 Unauthorized: Bad credentials");
        expect(own().env("GITHUB_TOKEN", ""), code, "could not comment: set GITHUB_TOKEN");
        expect(
            own().env("GITHUB_API_URL", "nonsense"),
            code,
            "could not comment: the API's address",
        );
        expect(
            own().env("GITHUB_EVENT_PATH", "").env("GITHUB_SHA", commit),
            code,
            "no pull request",
        );

        project.github.pull_request.world().is_down = true;
        expect(
            own().env("ISACOV_RETRIES", "0"),
            code,
            "could not comment: the server answered 503",
        );
        project.github.pull_request.world().is_down = false;
    }
    assert_eq!(project.github.pull_request.comments(), [""; 0]);
}

/// A trace in which none of `kernels` ran.
fn with_unexecuted(kernels: impl Iterator<Item = Value>) -> Value {
    let needing_avx2 = |mut kernel: Value| {
        kernel["uses"] = json!(["avx2"]);
        kernel
    };
    json!({
        "results": results("t"),
        "machine": {"cpu": "haswell"},
        "kernels": Value::from_iter(kernels.map(needing_avx2)),
        "histograms": [{"tool": "trace", "kernels": {}, "complete": ["kernels"]}],
    })
}

fn commands(printed: &str) -> Vec<&str> {
    printed
        .lines()
        .filter(|line| line.trim_start().starts_with("::") || line.contains("##["))
        .collect()
}

#[test]
fn kernels_that_did_not_run_and_leaks_are_annotated_where_they_have_a_line() {
    let project = Project::new();
    let old = json!({"name": "old", "file": "src/old.c", "line": 1});
    let masked = "disabled=fma";
    let base = with_unexecuted([old.clone()].into_iter());
    project.server.upload(&format!("commit=m2&branch=main&{masked}"), base);
    let unmarked = [
        old,
        json!({"name": "a_stripped"}),
        json!({"name": "a_minor", "file": "src/minor.c", "line": 1, "minor": true}),
        json!({"name": "a_dependency", "file": "/usr/d.h", "line": 1, "external": true}),
    ];
    let new = (10..22).map(|n| json!({"name": format!("k{n}"), "file": "src/k.c", "line": n}));
    let mut report = with_unexecuted(new.chain(unmarked));
    report["leaks"] = json!([{"binary": "b", "function": "f", "address": "10", "feature": "fma",
        "mnemonic": "vfmadd231ps", "file": "src/f.c", "line": 3}]);
    project.server.upload(&format!("commit=new&pr=7&{masked}"), report);

    let mut check = project.push("a/fork", "new");
    check.env("GITHUB_TOKEN", FORK_TOKEN).arg("--code-quality=quality.json");
    let printed = expect(&mut check, 1, "could not comment");
    let commands = commands(&printed);
    assert_eq!(commands.len(), 11, "{printed}");
    assert_holds(commands[0], "::error file=src/f.c,line=3,title=new-leak::f: ");
    assert_holds(commands[1], "::error file=src/k.c,line=10,title=kernel-unexecuted::k10: ");
    assert_holds(commands[10], "::notice::isacov has 3 more errors");

    let findings = fs::read(project.folder.path().join("quality.json")).unwrap();
    let findings: Value = serde_json::from_slice(&findings).unwrap();
    assert_eq!(pluck(&findings, "fingerprint").as_array().unwrap().iter().unique().count(), 13);
    assert_eq!(findings[12]["location"], json!({"path": "src/k.c", "lines": {"begin": 21}}));
}

#[test]
fn names_stay_text() {
    let project = Project::new();
    let base = with_unexecuted([json!({"name": "old"})].into_iter());
    project.server.upload("commit=m2&branch=main", base);
    let name = "`` @team [a](b) | <img> ##[error]x 100%0A\n/close\r::add-mask::y";
    let kernel = json!({"name": name, "file": "a,line=1::b%.c", "line": 2});
    let mut report = with_unexecuted([kernel].into_iter());
    report["results"] = json!([{"test": name, "status": "fail", "message": name}]);
    project.server.upload("commit=odd&pr=7", report);

    let printed = expect(&mut project.push("org/repo", "odd"), 1, "added a comment");
    let command = commands(&printed).into_iter().exactly_one().unwrap();
    assert_holds(command, "::error file=a%2Cline=1%3A%3Ab%25.c,line=2,title=kernel-unexecuted::");
    assert_holds(command, "100%250A /close ::add-mask::y");

    let comment = project.only_comment();
    let span = "``` `` @team [a](b) \\| <img> ##[error]x 100%0A /close ::add-mask::y ```";
    assert_eq!(comment.matches(span).count(), 2, "{comment}");
    assert!(!comment.contains('\r') && !comment.contains("\n/"), "{comment}");
}

#[test]
fn a_summary_that_is_too_long_for_github_is_cut_short() {
    let project = Project::new();
    // A backtick makes the fence of a name's span as long as the name.
    let name = |n| format!("{n}{}", "`".repeat(290));
    let kernels = |range: std::ops::Range<u32>| {
        with_unexecuted(range.map(|n| json!({"name": name(n), "file": name(n), "line": 1})))
    };
    project.server.upload("commit=m2&branch=main", kernels(0..20));
    project.server.upload("commit=long&pr=7", kernels(20..40));

    let printed = expect(&mut project.push("org/repo", "long"), 1, "added a comment");
    assert!(printed.split("\n::").next().unwrap().len() > 65_536, "{printed}");
    assert_holds(
        project.only_comment(),
        "|\n\nThe rest is too long for a comment.\n\nDetails: <http",
    );
}
