//! Every page, light on a desktop and dark on a phone.

use serde_json::{Value, json};

use crate::leaks::leaking;
use crate::locations::scanned;
use crate::matrix::upload_wide;
use crate::released::fill;
use crate::support::browser::Browser;
use crate::support::{Server, TOKEN};

const PAGES: &str = "/ /tokens /sign-in /p/none /p/p /p/p/matrix /p/wide/matrix /p/p/test?name=Sum.Lanes /p/p/kernels \
                     /p/p/kernel?name=sum_avx512 /p/p/draft?test=Sum.Lanes /p/p/fleet /p/p/never-ran /p/p/flakes \
                     /p/p/compare?base=c1 /p/p/issues /p/p/reports /p/p/reports/1 /p/p/actions /p/p/settings \
                     /p/scanned/kernels /p/scanned/kernel?name=mul_avx2 /p/leaking /p/leaking/leaks /p/jit/kernels \
                     /p/p/waive?kernel=sum_avx512 /p/p/reports/1/withdraw \
                     /p/p/kernels?pr=8 /p/p/kernel?name=dot_avx2&pr=8 /p/p/matrix?where=( /p/p?where=os=typo&kind=job";

const SERIOUS: &str = "
    const { violations } = await axe.run({ resultTypes: ['violations'] });
    const serious = violations.filter((it) => ['serious', 'critical'].includes(it.impact));
    return serious.map((it) => `${it.id}: ${it.nodes[0].html} ${it.nodes[0].failureSummary}`);";

/// Returns what axe finds seriously wrong with the open page, in a colour scheme.
pub fn axe(browser: &Browser, scheme: &str) -> Value {
    let axe = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/.ci/node_modules/axe-core/axe.min.js"
    ))
    .unwrap();
    browser
        .run(&format!("document.documentElement.style.colorScheme = '{scheme}'; {axe}; {SERIOUS}"))
}

#[test]
#[ignore = "needs Chromium, and `npm ci` in .ci"]
fn axe_finds_nothing_serious_and_no_page_scrolls_sideways() {
    let server = Server::on_sqlite();
    fill(&server);
    upload_wide(&server, "wide");
    let with_link =
        "/api/v1/projects/scanned/reports?commit=c&source_url=https://example.com/{file}";
    server.post(with_link, scanned(0).to_string()).expect(201);
    let leaks = leaking(&["sum_avx2"]).to_string();
    server.post("/api/v1/projects/leaking/reports?commit=c", leaks).expect(201);
    server
        .post("/api/v1/projects/jit/reports?commit=c", crate::jit::traced().to_string())
        .expect(201);
    let mut faults = Vec::new();
    for (width, scheme) in [(1440, "light"), (390, "dark")] {
        let browser = Browser::with_width(true, width);
        browser.open(&format!("{}/sign-in?token={TOKEN}", server.url));
        for page in PAGES.split_whitespace() {
            browser.open(&format!("{}{page}", server.url));
            let found = axe(&browser, scheme);
            let scrolled = browser.evaluate("document.documentElement.scrollWidth");
            if found != json!([]) || scrolled.as_u64() > Some(width.into()) {
                faults.push(format!(
                    "{page}, {scheme}, {scrolled} of {width} pixels wide: {found:#}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
