use askama::Template;
use axum::response::Response;
use isacov_core::model::Action;
use isacov_core::text::time::minute;

use super::frame::{Frame, html};
use super::lists::Pager;
use crate::web::Result;
use crate::web::viewing::Viewing;

#[derive(Template)]
#[template(path = "actions.html")]
struct ActionsPage<'a> {
    frame: Frame,
    /// Each action, after its formatted time.
    actions: Vec<(String, &'a Action)>,
    pager: Pager,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let page = viewing.actions().await?;
    html(&ActionsPage {
        frame: Frame::in_project(
            &viewing.visitor,
            &viewing.view.project,
            &viewing.links,
            "/actions",
            "Activity",
        ),
        actions: page.items.iter().map(|action| (minute(action.at), action)).collect(),
        pager: Pager::new(&viewing, "/actions", &page, "Actions"),
    })
}
