//! Reading the server's pages without a browser.

use std::sync::LazyLock;

use regex::Regex;

static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>"#).unwrap());
static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new("<[^>]*>").unwrap());
static PAGER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"aria-label="Pages">\s*<span class="muted">[^<]*?([0-9]+)</span>"#).unwrap()
});

/// Returns the text and the address of each link.
pub fn links(html: &str) -> impl Iterator<Item = (String, String)> {
    LINK.captures_iter(html).map(|link| {
        (TAG.replace_all(&link[2], "").trim().to_owned(), link[1].replace("&#38;", "&"))
    })
}

/// Returns the address of the first link with this text.
#[track_caller]
pub fn href(html: &str, text: &str) -> String {
    let found = links(html).find(|link| link.0 == text);
    found.unwrap_or_else(|| panic!("no link {text:?} in:\n{html}")).1
}

/// Returns the length of the page's list, over all of its pages.
pub fn total(html: &str) -> Option<usize> {
    PAGER.captures(html)?[1].parse().ok()
}
