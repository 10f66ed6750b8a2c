use std::thread;

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::support::github::FakeGitHub;
use crate::support::system::eventually;
use crate::support::{Answer, Server, assert_holds, pluck, results, upload_lit};

on_both_engines![
    a_double_click_on_two_replicas_files_once,
    a_timeout_after_github_has_accepted_files_once,
    each_refusal_says_what_to_do_and_keeps_the_draft,
    only_listed_repositories_are_filed_in,
    a_new_value_may_get_an_issue_of_its_own,
    the_trackers_state_is_followed,
    a_kernel_gets_an_issue_that_is_stale_once_it_has_run,
];

const ISSUE: &str = "https://github.com/org/repo/issues/1";

fn set_up(server: &mut Server) -> FakeGitHub {
    let github = FakeGitHub::start();
    github.attach(server);
    server.settings(
        "[[tracker]]\nname = 'ours'\nkind = 'github'\nrepo = 'org/repo'\n\
         [[tracker]]\nname = 'theirs'\nkind = 'github'\nrepo = 'they/repo'\n\
         [[tracker]]\nname = 'jira'\nkind = 'link'\nurl = 'https://jira.example/?{title}&{body}'",
    );
    upload_lit(server, "commit=c", "FAIL", |_, got| got);
    github
}

fn file(server: &Server, extra: Value) -> Answer {
    let mut request = json!({"tests": ["subgroup.test"], "when": "suite~warp"});
    request.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    server.post("issues", request.to_string())
}

fn a_double_click_on_two_replicas_files_once(server: &mut Server) {
    let github = set_up(server);
    let mut replica = Server::on(server.database.clone());
    github.attach(&mut replica);
    let mut statuses: Vec<_> = thread::scope(|scope| {
        let clicks = [&*server, &replica, server, &replica]
            .map(|server| scope.spawn(move || file(server, json!({}))));
        clicks
            .map(|click| click.join().unwrap())
            .iter()
            .inspect(|answer| assert_holds(&answer.text, ISSUE))
            .map(|answer| answer.status)
            .collect()
    });
    statuses.sort_unstable();
    assert_eq!((statuses, github.issues().len()), (vec![200, 200, 200, 201], 1));
    assert_holds(&github.issues()[0]["body"], "| `qc` | `warp-d3d12` | fail A `[8, 9, 8, 9]` |");
    assert_eq!(pluck(&server.get("known-issues")["items"], "url"), json!([ISSUE]));
}

fn a_timeout_after_github_has_accepted_files_once(server: &mut Server) {
    let github = set_up(server);
    github.hang_after_accepting_next();
    github.set_listing_down(true);
    assert_holds(file(server, json!({})).problem(502), "it timed out); try again");
    file(server, json!({})).problem(502);

    (0..120).for_each(|_| github.add_other());
    github.set_listing_down(false);
    github.attach(server);
    assert_eq!(file(server, json!({"title": "Edited meanwhile"})).expect(200)["url"], ISSUE);
    assert_eq!(github.issues().len(), 121);

    github.hang_after_accepting_next();
    assert_holds(&file(server, json!({"when": "suite~clang"})).expect(201)["url"], "/issues/122");
    assert_eq!((github.issues().len(), &server.get("known-issues")["total"]), (122, &json!(2)));
}

fn each_refusal_says_what_to_do_and_keeps_the_draft(server: &mut Server) {
    let github = set_up(server);
    for (status, ours, advice) in [
        (401, 502, "set a new one in ISACOV_GITHUB_TOKEN"),
        (403, 502, "may not write issues in org/repo"),
        (404, 502, "org/repo does not exist, or"),
        (410, 502, "issues are disabled in org/repo"),
        (422, 422, "edit it, and file it again"),
    ] {
        github.answer_next_with(status, "GitHub's own words");
        assert_holds(file(server, json!({})).problem(ours), advice);
    }
    github.refuse_next((StatusCode::FORBIDDEN, [("retry-after", "42")]));
    let limited = file(server, json!({}));
    assert_holds(limited.problem(429), "try again in 42 seconds");
    assert_eq!(limited.headers["retry-after"], "42");

    github.refuse_next((
        StatusCode::FORBIDDEN,
        [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")],
    ));
    let form =
        [("test", "subgroup.test"), ("title", "My title"), ("body", "My words"), ("step", "file")];
    let page = server.send(server.request("POST", "/p/p/draft").form(&form));
    page.expect(429);
    ["rate limit is used up", "value=\"My title\"", "My words</textarea>"]
        .iter()
        .for_each(|part| assert_holds(&page.text, part));
    assert_eq!((github.issues().len(), &server.get("known-issues")["total"]), (0, &json!(0)));
}

fn only_listed_repositories_are_filed_in(server: &mut Server) {
    let github = set_up(server);
    assert_holds(
        file(server, json!({"tracker": "theirs"})).problem(403),
        "ISACOV_GITHUB_REPOS does not list they/repo",
    );
    assert_holds(
        file(server, json!({"tracker": "jira"})).problem(422),
        "reached by a prefilled link",
    );
    assert_holds(file(server, json!({"tracker": "none"})).problem(422), "no tracker `none`");
    assert_holds(file(server, json!({"when": "warp"})).problem(422), "`when`: expected");
    assert_holds(
        file(server, json!({"title": "x".repeat(257)})).problem(422),
        "256 characters in a title",
    );
    server
        .settings("public = true\n[[tracker]]\nname = 'ours'\nkind = 'github'\nrepo = 'org/repo'");
    let form = [("test", "subgroup.test"), ("title", "t"), ("step", "file")];
    server.send(server.anonymous("POST", "/p/p/draft").form(&form)).expect(403);
    server.restart();
    assert_holds(file(server, json!({})).problem(403), "no ISACOV_GITHUB_TOKEN");
    assert!(github.issues().is_empty());
}

fn a_new_value_may_get_an_issue_of_its_own(server: &mut Server) {
    let github = set_up(server);
    file(server, json!({"title": "First", "body": ""})).expect(201);
    upload_lit(server, "commit=d", "FAIL", |_, [subgroup, peeling]| {
        [subgroup.and(Some([0; 4])), peeling]
    });
    file(server, json!({"title": "First", "body": ""})).expect(200);
    file(server, json!({"title": "Zeros now"})).expect(201);
    assert_eq!(github.issues().len(), 2);
}

fn the_trackers_state_is_followed(server: &mut Server) {
    let github = set_up(server);
    github.add_other();
    for (number, test) in [(9, "subgroup.test"), (1, "peeling.test")] {
        let link =
            json!({"tests": [test], "url": format!("https://github.com/org/repo/issues/{number}")});
        server.post("known-issues", link.to_string()).expect(201);
    }
    let state_is = |state| eventually(|| server.get("known-issues")["items"][1]["state"] == state);
    github.set_state(1, "closed");
    state_is("closed-but-failing");
    assert_holds(server.text("/p/p"), "closed, but still failing");
    github.set_state(1, "open");
    state_is("active");
}

fn a_kernel_gets_an_issue_that_is_stale_once_it_has_run(server: &mut Server) {
    let github = set_up(server);
    server.upload(
        "commit=c",
        json!({"results": results("t"), "kernels": [{"name": "tile", "requires": ["amx-int8"]}]}),
    );
    server.post("issues", r#"{"kernel": "tile"}"#).expect(201);
    assert_holds(&github.issues()[0]["title"], "tile: ");
    assert_holds(server.text("/p/p/kernel?name=tile"), "repo#1");
    assert_eq!(server.get("known-issues")["items"][0]["state"], "active");

    let state_is = |state| eventually(|| server.get("known-issues")["items"][0]["state"] == state);
    github.set_state(1, "closed");
    state_is("closed-but-failing");
    assert_holds(server.text("/p/p"), "closed, but the gap remains");
    assert_holds(server.text("/p/p/kernel?name=tile&format=markdown"), "repo/issues/1");
    github.set_state(1, "open");
    state_is("active");

    server.upload(
        "commit=d",
        json!({"results": [{"test": "t", "status": "pass", "kernels": ["tile"]}]}),
    );
    assert_holds(server.text("/p/p"), "the gap is gone");
    assert_eq!(server.get("known-issues")["items"][0]["state"], "stale");
}
