//! The pages for settings, tokens, sessions and reports.

use serde_json::json;

use crate::support::tab::Tab;
use crate::support::{Server, TOKEN, assert_holds, pluck, results};

on_both_engines![
    an_older_tab_cannot_overwrite_the_settings,
    a_setting_that_loses_something_says_how_much_and_asks,
    a_token_is_made_once_and_listed_in_the_activity,
];

/// Uploads a daily job at three commits a month apart, and a rare job at the first.
fn upload_history(server: &Server) {
    for (month, job) in [(1, "daily"), (1, "rare"), (2, "daily"), (3, "daily")] {
        let query = format!("commit=c{month}&branch=main&label.job={job}");
        let query = format!("{query}&started_at=2026-0{month}-01T00:00:00Z");
        server.upload(&query, json!({"results": results("t:fail")}));
    }
}

fn with_history() -> Server {
    let server = Server::on_sqlite();
    upload_history(&server);
    server
}

fn an_older_tab_cannot_overwrite_the_settings(server: &mut Server) {
    server.settings("public = true");
    let mut older = Tab::open(server, "/p/p/settings");
    Tab::open(server, "/p/p/settings").fill("text", "stale_days = 5").press("Save");
    older.fill("text", "public = true\nsilent_days = 2").press("Save");
    assert_eq!((older.status, server.text("settings")), (409, "stale_days = 5".to_owned()));
    assert_holds(older.text(), "They are now: stale_days = 5");
    assert_eq!(older.value("text"), "public = true\nsilent_days = 2");

    assert_holds(older.press("Save").text(), "lets anyone read this project");
    assert_holds(older.press("Save anyway").text(), "This project is public");
    assert_holds(older.fill("text", "").press("Save").text(), "add public = true");
}

#[test]
fn a_fault_in_a_later_table_is_reported_at_that_table() {
    let server = with_history();
    let mut tab = Tab::open(&server, "/p/p/settings");
    for (table, good, bad) in [
        ("tracker", "name = 'a'\nkind = 'github'\nrepo = 'a/b'", "name = 'b'\nkind = 'github'"),
        ("kernel", "name = 'a'\nignore = true\n", "name = 'b'\nwaive = 'no date'"),
        ("claim", "tests = 'a'\nfeature = 'avx2'\n", "feature = 'avx513'"),
        ("leak", "function = 'a'\nwaive = 'x'\nuntil = 2030-01-01", "function = 'b'"),
    ] {
        let text = format!("[[{table}]]\n{good}\n[[{table}]]\n{bad}");
        assert_holds(tab.fill("text", &text).press("Save").message("text"), "line 5: ");
        assert_eq!(tab.value("text"), text);
    }
}

fn a_setting_that_loses_something_says_how_much_and_asks(server: &mut Server) {
    upload_history(server);
    let mut tab = Tab::open(server, "/p/p/settings");
    for (text, effect) in [
        ("live_days = 0", "hides 1 of 2 targets from every page: job=rare"),
        ("default_branch = 'mian'", "No report names the branch `mian`"),
        ("watch = ['apxf', 'avx513']", "`watch` names `avx513`"),
        ("keep_days = 3", "test results of 2 reports now"),
    ] {
        assert_holds(tab.fill("text", text).press("Save").text(), effect);
        assert_eq!((tab.status, server.text("settings")), (409, String::new()));
    }
    tab.fill("text", "keep_days = 40").press("Save anyway");
    assert_holds(tab.text(), "Nothing is saved yet. Check this first: `keep_days = 40`");
    assert_holds(tab.press("Save anyway").text(), "The settings are saved");
    let expired = pluck(&server.get("reports?all=true")["items"], "expired");
    assert_eq!(expired, json!([false, false, false, true]));

    let harmless = "keep_days = 50\ndefault_branch = 'main'\nlive_days = 80\nwatch = ['apxf']";
    assert_holds(tab.fill("text", harmless).press("Save").text(), "The settings are saved");
    let pushed = server.send(server.request("PUT", "settings").body("default_branch = 'mian'"));
    assert_holds(&pushed.expect(200)["warnings"], "No report names the branch");
}

#[test]
fn each_deletion_says_what_goes_and_asks() {
    let server = with_history();
    let issue = json!({"tests": ["t"], "when": "job=daily", "url": "https://t.example/1"});
    server.post("known-issues", issue.to_string()).expect(201);
    server.token("upload", Some("p"));

    let mut tab = Tab::open(&server, "/p/p/settings");
    assert_holds(tab.text(), "This deletes 4 reports, 1 known issue and 1 token");
    assert_holds(tab.fill("name", "q").press("Delete it").message("name"), "Nothing was deleted");
    for (page, link, effect, button, list) in [
        ("/p/p/issues", "Forget", "covers t where job=daily", "Forget it", "known-issues"),
        ("/p/p/reports/1", "Withdraw this report", "1 fail", "Withdraw it", "reports?all=true"),
        ("/p/p/reports/2", "Retire its target", "Retire job=rare?", "Retire it", "fleet"),
        ("/p/p/fleet", "Retire", "Retire job=daily?", "Retire it", "fleet"),
        ("/tokens", "Revoke", "It has never been used", "Revoke it", "/api/v1/tokens"),
    ] {
        let total = || server.get(list)["total"].as_u64().unwrap();
        let before = total();
        assert_holds(tab.go(page).press(link).text(), effect);
        assert_eq!(total(), before, "{link}");
        tab.press(button);
        assert_eq!(total(), before - 1, "{button}");
    }
    assert_holds(tab.go("/p/p/actions").text(), "withdrew report 1 of job=daily at c1");
}

#[test]
fn revoking_the_only_admin_token_warns_of_the_lockout() {
    let mut server = Server::on_sqlite();
    server.restart_with(&[], &[]);
    let token = server.greeting.split("sign-in?token=").nth(1).unwrap().lines().next().unwrap();
    let mut tab = Tab::with_session(&server, &server.sign_in(token), "/tokens");
    assert_holds(tab.press("Revoke").text(), "It is the only admin token");
    tab.press("Cancel").fill("name", "spare").fill("role", "admin").press("Make it");
    assert!(!tab.press("Revoke").text().contains("only admin token"));
}

fn a_token_is_made_once_and_listed_in_the_activity(server: &mut Server) {
    upload_history(server);
    let mut tab = Tab::open(server, "/tokens");
    tab.fill("name", "ci").fill("role", "triage").fill("project", "pp").press("Make it");
    assert_holds(tab.message("project"), "There is no project called pp");
    assert_eq!([tab.value("name"), tab.value("role")], ["ci", "triage"]);
    assert_holds(tab.fill("project", "p").press("Make it").text(), "Copy it now");

    // A reload sends the same form again.
    tab.fill("name", "ci").fill("role", "triage").fill("project", "p").press("Make it");
    assert_holds(tab.message("name"), "no second one was made");
    tab.fill("project", "new").press("Make it").press("Make it");
    assert_eq!(pluck(&server.get("/api/v1/tokens")["items"], "project"), json!(["p", "new"]));

    let mistyped = json!({"name": "x", "role": "read", "project": "pp"}).to_string();
    assert_holds(
        &server.post("/api/v1/tokens", mistyped).expect(201)["warnings"],
        "no project `pp`",
    );
    server.token("read", None);
    tab.press("Revoke").press("Revoke it");
    assert_eq!(
        pluck(&server.get("actions")["items"], "what"),
        json!([
            "revoked the triage token \"ci\"",
            "made the read token \"a read token\" for all projects",
            "made the triage token \"ci\""
        ])
    );
}

#[test]
fn a_form_outlasts_the_session_that_it_was_loaded_in() {
    let server = with_history();
    let sign_out = |tab: &Tab| {
        Tab::with_session(&server, &tab.session, "/").press("Sign out");
    };
    let mut tab = Tab::open(&server, "/p/p/settings");
    sign_out(&tab);
    tab.fill("text", "# mine & more\nstale_days = 5").press("Save");
    assert_eq!(
        tab.fill("token", "wrong").press("Sign in").message("token"),
        "That token is not valid."
    );
    assert_holds(tab.fill("token", TOKEN).press("Sign in").text(), "has not been sent yet");
    assert_holds(tab.press("Send it again").text(), "The settings are saved");
    assert_eq!(server.text("settings"), "# mine & more\nstale_days = 5");

    // Another tab has signed in anew.
    tab.session = server.sign_in(TOKEN);
    assert_eq!(tab.fill("text", "stale_days = 6").press("Save").status, 403);
    tab.press("Send it again");
    assert_eq!(server.text("settings"), "stale_days = 6");

    server.settings("public = true");
    sign_out(tab.go("/p/p/draft?test=t"));
    tab.fill("url", "https://t.example/1").press("Link it").fill("token", TOKEN).press("Sign in");
    assert_holds(tab.press("Send it again").text(), "1 is recorded");

    let mut visitor = Tab::with_session(&server, "", "/p/p/draft?test=t");
    visitor.fill("body", "Mine").press("Sign in").fill("token", TOKEN).press("Sign in");
    assert_eq!(visitor.press("Send it again").value("body"), "Mine");
}

#[test]
fn signing_in_keeps_the_place_and_works_in_two_tabs() {
    let server = with_history();
    server.settings("public = true");
    let [mut first, mut second] = ["/p/p/matrix?q=t", "/p/p/fleet"].map(|page| {
        let mut tab = Tab::with_session(&server, "", page);
        tab.press("Sign in");
        tab
    });
    assert_eq!(first.fill("token", TOKEN).press("Sign in").address, "/p/p/matrix?q=t");
    second.session = first.session.clone();
    assert_eq!(second.fill("token", TOKEN).press("Sign in").address, "/p/p/fleet");

    first.go(&format!("/sign-in?token={TOKEN}&next=/p/p/settings&unsent=text%3D"));
    assert!(!first.text().contains("Send it again"), "a link brings no form along");
}

#[test]
fn a_report_can_be_found_and_downloaded_under_a_name() {
    let server = with_history();
    let mut tab = Tab::open(&server, "/p/p/reports");
    assert_holds(tab.fill("q", "c2").press("Search").text(), "No report in this list matches");
    assert_holds(tab.press("All, newest first").text(), "Reports: 1");
    for (query, count) in [("job=daily", 3), ("c1", 2), ("4", 1), ("main", 4)] {
        assert_holds(tab.fill("q", query).press("Search").text(), &format!("Reports: {count}"));
    }
    assert_holds(tab.go("/p/p/reports?all=true&commit=c1").text(), "Reports: 2");

    assert_holds(tab.go("/p/p/reports/1").text(), "Download the upload");
    let file = server.fetch("reports/1/files/0");
    assert_holds(file.headers["content-disposition"].to_str().unwrap(), "p%2Dreport%2D1%2Ejson");
}
