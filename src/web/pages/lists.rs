//! The pager and the filter links of a list.

use isacov_views::Link;

use crate::web::paging::{Page, Paging};
use crate::web::params::Params;
use crate::web::viewing::Viewing;

pub struct Pager {
    pub summary: String,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Pager {
    pub fn new<T>(viewing: &Viewing, path: &str, page: &Page<T>, noun: &str) -> Self {
        Self::with_paging(viewing, &viewing.paging, path, page, noun)
    }

    /// For a list whose pages have another size than the request's.
    pub fn with_paging<T>(
        viewing: &Viewing,
        paging: &Paging,
        path: &str,
        page: &Page<T>,
        noun: &str,
    ) -> Self {
        let link = |cursor: String| {
            Params::default().with("cursor", cursor).url(&viewing.links.path(path))
        };
        let offset = paging.offset;
        let summary = match page.items.len() {
            shown if shown == page.total || shown == 0 => format!("{noun}: {}", page.total),
            shown => format!("{noun}: {} to {} of {}", offset + 1, offset + shown, page.total),
        };
        Self {
            summary,
            previous: paging.previous(&viewing.pinned()).map(link),
            next: page.next.clone().map(link),
        }
    }
}

/// Builds filter links: one that clears `parameter` on `page`, and one that sets it to each of
/// `words`. Each comes with whether it is selected.
pub fn chips<'a>(
    viewing: &Viewing,
    page: &str,
    parameter: &str,
    words: impl Iterator<Item = &'a str>,
) -> Vec<(Link, bool)> {
    let chip = |(text, word)| {
        (
            Link::new(
                text,
                viewing.unpinned().with(parameter, word).url(&viewing.links.path(page)),
            ),
            viewing.params.text(parameter) == word,
        )
    };
    [("all", "")].into_iter().chain(words.map(|word| (word, word))).map(chip).collect()
}

/// Describes the scope and each of `parameters` that narrows the list on `page`, with a link that
/// drops it. They are for filters that come from a link, and have no field in the page's form.
pub fn active_filters(viewing: &Viewing, page: &str, parameters: &[&str]) -> Vec<Link> {
    let link = |text: String, dropped: &[&str]| {
        let others = viewing.unpinned().keeping(|name| !dropped.contains(&name));
        Link::new(text, others.url(&viewing.links.path(page)))
    };
    let scope =
        viewing.scope.iter().map(|scope| link(scope.description.clone(), &["line", "covered_by"]));
    let others = parameters.iter().filter_map(|name| {
        Some(link(format!("{}: {}", name.replace('_', " "), viewing.params.get(name)?), &[name]))
    });
    scope.chain(others).collect()
}
