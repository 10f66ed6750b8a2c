//! Filing and linking from the pages, and what that takes off the worklist.

use serde_json::{Value, json};

use crate::support::github::FakeGitHub;
use crate::support::system::eventually;
use crate::support::tab::Tab;
use crate::support::{Server, assert_holds, pluck, results, upload_lit};

const DRAFT: &str = "/p/p/draft?incident=subgroup.test&when=suite~clang";
const URL: &str = "https://t.example/org/repo/issues/7";

/// Two tests fail with Clang, and one of them on WARP too.
fn failing() -> Server {
    let server = Server::on_sqlite();
    upload_lit(&server, "commit=c", "FAIL", |_, got| got);
    server
}

/// The fake GitHub has only the second tracker's repository.
fn with_github(mut server: Server) -> (Server, FakeGitHub) {
    let github = FakeGitHub::start();
    github.attach(&mut server);
    server.settings(
        "[[tracker]]\nname = 'first'\nkind = 'github'\nrepo = 'other/repo'\n\
         [[tracker]]\nname = 'second'\nkind = 'github'\nrepo = 'org/repo'",
    );
    (server, github)
}

fn known(server: &Server, field: &str) -> Value {
    pluck(&server.get("known-issues")["items"], field)
}

fn worklist(server: &Server) -> Vec<String> {
    let items = server.get("worklist")["items"].take();
    let line = |item: &Value| format!("{} {}", item["kind"].as_str().unwrap(), item["count"]);
    items.as_array().unwrap().iter().map(line).collect()
}

fn covered_cells(server: &Server) -> usize {
    let rows = server.get("matrix")["items"].take();
    let cells = rows.as_array().unwrap().iter().flat_map(|row| row["cells"].as_array().unwrap());
    cells.filter(|cell| cell["known"] != json!([])).count()
}

#[test]
fn a_draft_from_a_filtered_matrix_records_what_it_previews() {
    let server = failing();
    let mut tab = Tab::open(&server, "/p/p/draft?test=subgroup.test&where=machine=intel");
    assert_holds(tab.text(), "It would cover 3 of the 5 cells");
    assert_eq!(tab.value("when"), "machine=intel");
    tab.fill("url", URL).press("Link it");
    assert_eq!(covered_cells(&server), 3);

    let issue = json!({"tests": ["peeling.test"], "when": "suite~clang", "url": URL});
    let issue = server.post("known-issues?where=machine=macos", issue.to_string()).expect(201);
    assert_eq!(issue["when"], "suite~clang && machine=macos");
}

#[test]
fn a_value_that_arrives_after_the_preview_is_not_recorded() {
    let server = failing();
    let mut tab = Tab::open(&server, DRAFT);
    upload_lit(&server, "commit=d", "FAIL", |_, got| got.map(|array| array.and(Some([0; 4]))));
    tab.fill("url", URL).press("Link it");
    assert_holds(tab.text(), "repo#7 is recorded");
    assert!(!tab.address.contains("at="), "{}", tab.address);
    assert_eq!(covered_cells(&server), 0);
}

#[test]
fn the_tracker_and_the_text_outlast_a_mistyped_condition() {
    let (server, github) = with_github(failing());
    let mut tab = Tab::open(&server, DRAFT);
    tab.fill("tracker", "second").fill("body", "Mine").fill("when", "suite~");
    assert_holds(tab.press("Show what it covers").message("when"), "This is not a condition");
    tab.fill("when", "suite~clang").press("File it");
    assert_eq!(known(&server, "url"), json!(["https://github.com/org/repo/issues/1"]));
    assert_holds(&github.issues()[0]["body"], "Mine");
}

#[test]
fn the_text_follows_the_tests_and_is_shown_before_it_is_filed() {
    let (server, github) = with_github(failing());
    let mut tab = Tab::open(&server, DRAFT);
    assert_holds(tab.value("title"), "2 tests fail");
    tab.fill("tracker", "second").tick("test", "peeling.test", false).press("File it");
    assert_holds(tab.text(), "Nothing is filed or linked yet");
    assert!(github.issues().is_empty());
    tab.press("File it");
    let issue = &github.issues()[0];
    assert_eq!(issue["title"], "subgroup.test fails on 3 of 7 targets, where suite~clang");
    assert!(!issue["body"].to_string().contains("peeling"), "{issue}");
    assert_eq!(known(&server, "tests"), json!([["subgroup.test"]]));
}

#[test]
fn edited_text_is_replaced_only_on_request() {
    let server = failing();
    let mut tab = Tab::open(&server, DRAFT);
    tab.fill("title", "Mine").fill("when", "suite~warp").press("Show what it covers");
    assert_holds(tab.text(), "may still describe the earlier tests or condition");
    assert_eq!(tab.value("title"), "Mine");
    assert_holds(tab.value("body"), "where `suite~warp`");
    assert_holds(tab.press("Write the text again").value("title"), "where suite~warp");
}

#[test]
fn a_failure_that_outlives_its_issue_gets_a_new_one_that_cites_it() {
    let (server, github) = with_github(failing());
    let file = |body: Option<&str>| {
        let mut tab = Tab::open(&server, DRAFT);
        let body = body.map_or_else(|| tab.value("body"), str::to_owned);
        tab.fill("tracker", "second").fill("body", &body).press("File it");
        tab
    };
    let close = |number: usize| {
        github.set_state(number, "closed");
        eventually(|| known(&server, "state")[number - 1] == "closed-but-failing");
    };
    file(None);
    let mut repeat = file(Some("More to say"));
    assert_holds(repeat.text(), "repo#1 is already filed");
    assert_eq!((repeat.value("body"), github.issues().len()), ("More to say".to_owned(), 1));

    close(1);
    assert!(worklist(&server).contains(&"known-issue 1".to_owned()));
    assert_holds(file(None).text(), "repo#2 is recorded");
    assert_holds(&github.issues()[1]["body"], "closed: <https://github.com/org/repo/issues/1>");
    assert_eq!(worklist(&server), ["divergent 1"]);

    github.set_state(2, "closed");
    eventually(|| {
        server.text("/p/p/actions").contains("closed https://github.com/org/repo/issues/2")
    });
    let tests = ["subgroup.test", "peeling.test"];
    let again =
        json!({"tests": tests, "when": "suite~clang", "tracker": "second", "body": "Again"});
    server.post("issues", again.to_string()).expect(201);
    server.post("issues", again.to_string()).expect(200);
    assert_holds(&github.issues()[2]["body"], "issues/2>");
}

#[test]
fn each_slip_gets_a_message_beside_its_field_and_records_nothing() {
    let server = failing();
    let mut tab = Tab::open(&server, DRAFT);
    tab.fill("body", "Mine").fill("url", URL);
    for (when, message) in [
        ("sute~clang", "No report has \"sute\". They have: machine, suite"),
        ("suite~clang || sute~warp", "No report has \"sute\""),
        ("suite~clung", "would cover nothing"),
        ("has:avx513", "would cover nothing"),
    ] {
        // A second press must not get past it.
        assert_holds(
            tab.fill("when", when).press("Link it").press("Link it").message("when"),
            message,
        );
    }
    tab.fill("when", "suite~clang").tick("test", "subgroup.test", false).tick(
        "test",
        "peeling.test",
        false,
    );
    assert_eq!(tab.press("Link it").message("test"), "Tick at least one test.");
    tab.tick("test", "peeling.test", true).fill("repo", "llvm");
    assert_holds(tab.press("Show what it covers").message("repo"), "owner/name");
    tab.fill("repo", "llvm/llvm-project").press("Show what it covers");
    assert_eq!(tab.fill("repo", "").press("Show what it covers").status, 200);
    assert_holds(tab.press("Open prefilled").message("repo"), "Name the repository");
    assert_holds(tab.fill("url", "#7").press("Link it").message("url"), "https://");
    assert_eq!((tab.value("body"), known(&server, "url")), ("Mine".to_owned(), json!([])));

    assert_holds(tab.fill("url", URL).press_enter_in("url").text(), "repo#7 is recorded");
}

#[test]
fn one_url_is_linked_twice_only_on_purpose() {
    let server = failing();
    for url in [URL, &format!("{URL}/"), &format!("{URL}#issuecomment-1")] {
        assert_holds(
            Tab::open(&server, DRAFT).fill("url", url).press("Link it").text(),
            "is recorded",
        );
    }
    let mut tab = Tab::open(&server, "/p/p/draft?test=subgroup.test&when=suite~warp");
    assert_eq!(
        tab.fill("url", URL).press("Link it").message("url"),
        "That issue is linked already, for 2 tests where suite~clang."
    );
    assert_eq!(known(&server, "url"), json!([URL]));
    tab.tick("link_again", URL, true).press("Link it");
    assert_eq!(known(&server, "when"), json!(["suite~clang", "suite~warp"]));
}

#[test]
fn a_flake_of_the_machine_is_one_incident_whichever_machine_came_last() {
    for runs in [7, 8] {
        let server = Server::on_sqlite();
        for (run, cpu) in ["Zen 3", "Zen 4"].into_iter().cycle().take(runs).enumerate() {
            let tests = if cpu == "Zen 4" { "a:fail b:fail" } else { "a b" };
            let query = format!("commit=c{run}&label.job=pool&cpu={cpu}");
            server.upload(&query, json!({"results": results(tests)}));
        }
        let incidents = server.get("incidents")["items"].take();
        assert_eq!(pluck(&incidents, "when"), json!(["has:avx512f"]));
        assert_eq!(incidents[0]["tests"], json!(["a", "b"]));
        assert_holds(&incidents[0]["history"], "attempts where has:avx512f, and 0 of 4 elsewhere");
        assert_eq!(worklist(&server), ["flaky 2"]);

        let rival = incidents[0]["rivals"][0].as_str().expect("the CPU is a rival");
        let mut tab = Tab::open(&server, "/p/p");
        for page in ["/p/p", "/p/p/flakes", "/p/p/test?name=b"] {
            assert_holds(tab.go(page).text(), rival);
            assert!(!tab.text().contains("failing wherever run"), "{page}");
            let title = tab.press("File issue").value("title");
            assert_eq!(title, "2 tests fail on some machines, where has:avx512f");
        }
        for part in [rival, "| `c5` | `Zen 4` | fail |", "| `c6` | `Zen 3` | pass |"] {
            assert_holds(tab.value("body"), part);
        }
        assert_holds(tab.text(), "It matches 6 failures in earlier runs");
        tab.fill("url", URL).press("Link it");
        assert_eq!((worklist(&server), known(&server, "state")), (vec![], json!(["active"])));
    }
}

#[test]
fn a_filed_linked_or_waived_kernel_leaves_the_worklist_and_shows_why() {
    let (server, github) = with_github(Server::on_sqlite());
    let kernel = |name| json!({"name": name, "binary": "lib.so", "requires": ["amx-int8"]});
    let kernels = ["filed", "linked", "waived", "ended"].map(kernel);
    server.upload("commit=c&cpu=Zen 3", json!({"results": results("t"), "kernels": kernels}));
    let settings = server.text("settings");
    server.settings(&format!(
        "{settings}\n[[kernel]]\nname = 'ended'\nwaive = 'soon'\nuntil = 2020-01-01"
    ));
    assert_eq!(worklist(&server), ["never-executed 4"]);

    let mut tab = Tab::open(&server, "/p/p/kernel?name=filed");
    tab.press("File issue").fill("tracker", "second").press("File it");
    tab.go("/p/p/kernel?name=linked").press("File issue").fill("url", URL).press("Link it");
    tab.go("/p/p/kernel?name=waived").press("Waive").fill("reason", "no \"AMX\" runner");
    tab.fill("until", "2020-01-01").press("Add it to the settings");
    assert_eq!(tab.message("until"), "That day has passed.");
    tab.fill("until", "2999-01-01").press("Show the lines for isacov.toml");
    assert_holds(tab.text(), "[[kernel]] name = \"waived\" binary = \"lib.so\"");
    tab.press("Add it to the settings");

    assert_eq!(worklist(&server), ["never-executed 1"]);
    assert_holds(tab.go("/p/p").text(), "3 kernels known or waived");
    for (name, why) in [
        ("filed", "It is known as repo#1. So it is left off"),
        ("linked", "It is known as repo#7. So it is left off"),
        ("waived", "It is waived until 2999-01-01: no \"AMX\" runner. So it is left off"),
        ("ended", "Its waiver ended on 2020-01-01"),
    ] {
        assert_holds(tab.go(&format!("/p/p/kernel?name={name}")).text(), why);
        assert_eq!(server.verdict(name, ""), "never no-capable-machine");
    }

    github.set_state(1, "closed");
    eventually(|| worklist(&server) == ["never-executed 2", "known-issue 1"]);
}
