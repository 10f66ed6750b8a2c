use askama::Template;
use axum::response::Response;
use isacov_core::render;
use isacov_views::html::leaks::LeakTable;

use super::frame::{Frame, Link, html};
use super::lists::{Pager, active_filters};
use crate::web::Result;
use crate::web::viewing::{self, Viewing};

#[derive(Template)]
#[template(path = "leaks.html")]
struct LeaksPage<'a> {
    frame: Frame,
    leaks: LeakTable<'a>,
    has_leaks: bool,
    /// Whether there are leaks, and the filters hide them all.
    are_all_hidden: bool,
    filters: Vec<Link>,
    pager: Pager,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { view, links, .. } = &viewing;
    let page = viewing.leaks();
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(render::leaks::table(&page.items)));
    }
    html(&LeaksPage {
        frame: Frame::of_view(&viewing, "/leaks", "/leaks", "Leaks"),
        leaks: LeakTable::new(links, &view.selection, &page.items),
        has_leaks: !page.items.is_empty(),
        are_all_hidden: page.total == 0 && !view.selection.leaks().is_empty(),
        filters: active_filters(&viewing, "/leaks", &["binary", "feature"]),
        pager: Pager::new(&viewing, "/leaks", &page, "Leaks"),
    })
}
