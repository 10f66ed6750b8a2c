use askama::Template;
use axum::response::Response;

use super::frame::{Frame, Link, html};
use crate::web::Result;
use crate::web::drafting::Drafted;
use crate::web::params::Params;
use crate::web::viewing::Viewing;

#[derive(Template)]
#[template(path = "draft.html")]
struct DraftPage {
    frame: Frame,
    title: String,
    body: String,
    /// Prefilled links, the likeliest first.
    trackers: Vec<Link>,
    kept: Params,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { visitor, view, links, params, .. } = &viewing;
    let Drafted { draft, tracker, trackers } = Drafted::from_params(&viewing).await?;
    let others =
        trackers.iter().filter(|other| tracker.as_ref().is_none_or(|it| it.name != other.name));
    let trackers = tracker
        .iter()
        .chain(others)
        .map(|it| Link::new(&it.name, draft.prefilled(&it.kind)))
        .collect();
    html(&DraftPage {
        frame: Frame::in_project(visitor, &view.project, links, "/draft", "Draft an issue"),
        body: draft.body(),
        title: draft.title,
        trackers,
        kept: params.keeping(|name| name != "repo"),
    })
}
