use askama::Template;
use axum::response::Response;
use isacov_core::render;
use isacov_views::html::leaks::LeakTable;

use super::frame::{Frame, Link, Pager, html};
use crate::web::Result;
use crate::web::viewing::{self, Viewing};

#[derive(Template)]
#[template(path = "leaks.html")]
struct LeaksPage<'a> {
    frame: Frame,
    leaks: LeakTable<'a>,
    has_leaks: bool,
    /// A link to all leaks, if `binary` or `feature` narrows the list.
    all: Option<Link>,
    pager: Pager,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { view, links, params, .. } = &viewing;
    let page = viewing.leaks();
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(render::leaks::table(&page.items)));
    }
    let is_narrowed = params.get("binary").or(params.get("feature")).is_some();
    html(&LeaksPage {
        frame: Frame::of_view(&viewing, "/leaks", "/leaks", "Leaks"),
        leaks: LeakTable::new(links, &view.selection, &page.items),
        has_leaks: !page.items.is_empty(),
        all: is_narrowed.then(|| Link::new("Show every binary and feature", links.page("/leaks"))),
        pager: Pager::new(&viewing, "/leaks", &page, "Leaks"),
    })
}
