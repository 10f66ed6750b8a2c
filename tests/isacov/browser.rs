use fantoccini::key::Key;

use crate::support::browser::Browser;
use crate::support::{Server, TOKEN, assert_holds};

fn demo() -> Server {
    let mut server = Server::on_sqlite();
    server.restart_with(&["--demo"], &[("ISACOV_ADMIN_TOKEN", TOKEN)]);
    server
}

#[test]
#[ignore = "needs Chromium"]
fn a_divergent_cell_leads_to_a_drafted_issue_without_any_script() {
    let (server, browser) = (demo(), Browser::start(false));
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
        browser.property("a.primary", "href"),
        "https://github.com/llvm/llvm-project/issues/new?title=loop_peeling.test",
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_person_signs_in_and_withdraws_a_report() {
    let (server, browser) = (Server::on_sqlite(), Browser::start(false));
    let id = server.post("reports?commit=c&outcome=build-error", "").expect(201)["id"].clone();
    browser.open(&format!("{}/p/p/reports/{id}", server.url));
    browser.type_in("[name=token]", &format!("{TOKEN}{}", Key::Enter));
    browser.click("//summary[contains(., 'mistake')]");
    browser.press("Withdraw this report");
    assert_eq!(browser.text(".pager"), "Reports: 0");
}

#[test]
#[ignore = "needs Chromium"]
fn the_script_filters_as_one_types_and_moves_between_cells() {
    let (server, browser) = (demo(), Browser::start(true));
    browser.open(&format!("{}/p/sample-mlas/matrix", server.url));
    browser.type_in("[name=q]", "qgemm");
    browser.text("//*[@class = 'pager'][contains(., 'Tests: 3')]");
    browser.type_in(".matrix tbody tr:not(.suite) a", &format!("{}{}", Key::Down, Key::Right));
    assert_eq!(browser.evaluate("document.activeElement.cellIndex"), 1);
    browser.type_in("td:focus", &Key::Enter.to_string());
    assert_eq!(browser.text(".heading h1"), "QGemm.U8S8");
}
