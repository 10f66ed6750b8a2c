use fantoccini::key::Key;

use crate::support::browser::Browser;
use crate::support::github::FakeGitHub;
use crate::support::{Server, TOKEN, assert_holds, upload_lit};

#[test]
#[ignore = "needs Chromium"]
fn a_divergent_cell_leads_to_a_drafted_issue_without_any_script() {
    let (server, browser) = (Server::start_demo(), Browser::start(false));
    browser.open(&server.url);
    browser.press("sample-reconvergence");
    browser.press("Matrix");
    assert_eq!(browser.text("td.build-error"), "build ✗");
    browser.click("//td/a[contains(., '[3,3,3,3,7,7,7,7]')]");
    assert_eq!(browser.text(".groups mark"), "7");
    browser.press("File issue");
    assert_holds(browser.property("#body", "value"), "| `qc` | `clang-warp-d3d12` | build-error |");
    browser.type_in("[name=repo]", &format!("llvm/llvm-project{}", Key::Enter));
    assert_holds(
        browser.property("#prefilled", "href"),
        "https://github.com/llvm/llvm-project/issues/new?title=2%20tests",
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_person_signs_in_and_withdraws_a_report() {
    let (server, browser) = (Server::on_sqlite(), Browser::start(false));
    let id = server.post("reports?commit=c&outcome=build-error", "").expect(201)["id"].clone();
    browser.open(&format!("{}/p/p/reports/{id}", server.url));
    browser.type_in("[name=token]", &format!("{TOKEN}{}", Key::Enter));
    browser.press("Withdraw this report");
    browser.press("Withdraw it");
    assert_eq!(browser.text(".pager"), "Reports: 0");
}

#[test]
#[ignore = "needs Chromium"]
fn the_script_filters_as_one_types_and_moves_between_cells() {
    let (server, browser) = (Server::start_demo(), Browser::start(true));
    browser.open(&format!("{}/p/sample-mlas/matrix", server.url));
    browser.type_in("[name=q]", "qgemm");
    browser.text("//*[@class = 'pager'][contains(., 'Tests: 3')]");
    browser.type_in(".matrix tbody tr:not(.suite) a", &format!("{}{}", Key::Down, Key::Right));
    assert_eq!(browser.evaluate("document.activeElement.cellIndex"), 1);
    browser.type_in("td:focus", &Key::Enter.to_string());
    assert_eq!(browser.text(".heading h1"), "QGemm.U8S8");

    browser.press("Matrix");
    browser.type_in("//a[. = 'Skip to the first test']", &Key::Enter.to_string());
    assert_eq!(browser.evaluate("document.querySelector('a').innerText"), "Skip to the first test");
    assert_eq!(browser.evaluate("document.querySelector(':target a').innerText"), "Activation.");

    browser.run("document.querySelector('[name=standing] option').value = 'typo'");
    browser.type_in("[name=q]", "q");
    assert_holds(browser.text("#results [role=alert]"), "The filter failed: parameter `standing`");
}

#[test]
#[ignore = "needs Chromium"]
fn d1_goes_from_the_matrix_to_two_issues_in_two_trackers() {
    let (mut server, github, browser) =
        (Server::on_sqlite(), FakeGitHub::start(), Browser::start(true));
    github.attach(&mut server);
    server.settings(&format!(
        "[[tracker]]\nname = 'llvm'\nkind = 'github'\nrepo = 'org/repo'\nwhen = 'suite~clang'\n\
         [[tracker]]\nname = 'warp'\nkind = 'link'\nurl = '{}/form?t={{title}}&b={{body}}'\nwhen = 'suite~warp'\n\
         [lit_names]\n'suite~clang' = 'Clang'",
        github.url()
    ));
    upload_lit(&server, "commit=c", "FAIL", |_, got| got);
    browser.open(&format!("{}/sign-in?token={TOKEN}&next=/p/p/matrix", server.url));
    let draft_from = |array: &str, cause: &str| {
        browser.click(&format!("//td/a[contains(., '{array}')]"));
        browser.click(&format!("//li[.//a = '{cause}']/a[. = 'File issue']"));
    };

    draft_from("[3,3,3,3]", "suite~clang");
    assert_eq!(browser.text("#coverage"), "It would cover 6 of the 8 cells with a problem.");
    browser.type_in("#title", " (edited)");
    github.answer_next_with(410, "Issues are disabled for this repo");
    browser.press("File it");
    assert_holds(browser.text("[role=alert]"), "issues are disabled in org/repo");
    browser.press("File it");
    assert_eq!(
        browser.text("#xfail"),
        "# Bug https://github.com/org/repo/issues/1\n# XFAIL: Clang"
    );
    assert_holds(
        &github.issues()[0]["title"],
        "2 tests fail on 3 of 7 targets, where suite~clang (edited)",
    );

    browser.press("Matrix");
    draft_from("[8,9,8,9]", "suite~warp");
    assert_holds(browser.text(".notice"), "repo#1 overlaps");
    assert_eq!(browser.property("[name=tracker]:checked", "value"), "warp");
    browser.press("Open prefilled");
    github.wait_for_form();
    browser.type_in("[name=url]", &format!("https://warp.example/browse/WARP-7{}", Key::Enter));
    assert_holds(browser.text("[role=status]"), "WARP-7 is recorded");

    browser.press("Matrix");
    browser.text(".known");
    let marks = browser.evaluate("[...document.querySelectorAll('td.fail')].map(cell => cell.querySelectorAll('.known').length).join('')");
    assert_eq!(marks, "11112111");
    browser.press("Worklist");
    assert_holds(browser.text("main"), "Nothing here needs attention");
}

#[test]
#[ignore = "needs Chromium"]
fn an_admin_makes_a_token_and_opens_a_folded_suite_by_keyboard_alone() {
    let (server, browser) = (Server::on_sqlite(), Browser::start(false));
    crate::matrix::upload_wide(&server, "p");
    browser.open(&format!("{}/tokens", server.url));
    browser.type_in("[name=token]", &format!("{TOKEN}{}", Key::Enter));
    browser.type_in("[name=name]", &format!("ci{}{}p{}", Key::Tab, Key::Tab, Key::Enter));
    let upload = server.anonymous("POST", "reports?commit=c&outcome=timeout");
    server.send(upload.bearer_auth(browser.text("#secret"))).expect(201);

    browser.open(&format!("{}/p/p/matrix", server.url));
    browser.type_in(".fold a", &Key::Enter.to_string());
    browser.text("//*[@class = 'pager'][contains(., 'Tests: 40')]");
    browser.type_in(".matrix tbody tr:not(.suite) a", &Key::Enter.to_string());
    assert_eq!(browser.text(".heading h1"), "Mul.t0");
}

#[test]
#[ignore = "needs Chromium"]
fn a_draft_outlasts_a_sign_in_and_its_text_follows_the_ticks() {
    let (server, browser) = (Server::on_sqlite(), Browser::start(false));
    upload_lit(&server, "commit=c", "FAIL", |_, got| got);
    server.settings("public = true");
    browser.open(&format!("{}/p/p/draft?incident=peeling.test&when=suite~clang", server.url));
    browser.click("[name=test][value='peeling.test']");
    browser.click("//button[. = 'Sign in']");
    browser.type_in("[name=token]", &format!("{TOKEN}{}", Key::Enter));
    browser.press("Send it again");
    assert_holds(browser.property("#body", "value"), "`subgroup.test` fails on 3 of 7 targets");

    browser.press("Sign out");
    browser.press("p");
    browser.press("Fleet");
    browser.text("//h1[. = 'Fleet']");
    browser.press("Sign in");
    browser.type_in("[name=token]", &format!("{TOKEN}{}", Key::Enter));
    browser.text("//h1[. = 'Fleet']");
}
