use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::render;
use isacov_core::summary::worklist::Subject;
use isacov_views::json::WorklistItem;
use schemars::JsonSchema;
use serde::Serialize;

use crate::web::Result;
use crate::web::paging::Page;
use crate::web::viewing::{self, Viewing};

#[derive(Serialize, JsonSchema)]
pub struct WorklistAnswer<'a> {
    #[serde(flatten)]
    page: Page<WorklistItem<'a>>,
    /// How many targets reported, and how many have evidence of what ran.
    summary: String,
    warnings: Vec<String>,
}

pub async fn worklist(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, visitor, links, .. } = &viewing;
    let worklist = app.service.worklist(view).await?;
    let items = viewing.worklist_items(&worklist)?;
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(render::worklist::markdown(items)));
    }
    let page = viewing.page(items).map(|item| {
        let url = match &item.subject {
            Subject::Issue { url } => url.clone(),
            _ => format!("{}{}", visitor.origin, links.worklist_item(item)),
        };
        WorklistItem::new(item, url)
    });
    let summary = render::worklist::totals(&worklist.totals);
    Ok(Json(WorklistAnswer { page, summary, warnings: viewing.warnings() }).into_response())
}
