use askama::Template;
use axum::response::Response;
use isacov_views::html::comparison::{ChangeTable, ComparisonHeading};

use super::frame::{Frame, html};
use super::lists::Pager;
use crate::web::Result;
use crate::web::params::Params;
use crate::web::viewing::{self, Viewing};

#[derive(Template)]
#[template(path = "comparison.html")]
struct ComparisonPage<'a> {
    frame: Frame,
    params: &'a Params,
    hidden_params: Params,
    heading: ComparisonHeading<'a>,
    changes: ChangeTable<'a>,
    has_changes: bool,
    pager: Pager,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, params, .. } = &viewing;
    let comparison = app.service.compare(view, params.get("base")).await?;
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(viewing.comparison_as_markdown(&comparison)));
    }
    let page = viewing.changes(&comparison)?;
    html(&ComparisonPage {
        frame: Frame::of_view(&viewing, "/compare", "/compare", "Compare"),
        params,
        hidden_params: links.selection.keeping(|name| name != "commit" && name != "pr"),
        heading: ComparisonHeading { comparison: &comparison },
        changes: ChangeTable::new(links, page.items.iter().copied()),
        has_changes: !page.items.is_empty(),
        pager: Pager::new(&viewing, "/compare", &page, "Changes"),
    })
}
