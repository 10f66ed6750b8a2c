use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::model::{CommitId, Labels};
use isacov_core::summary::comparison::BaseRule;
use isacov_views::json::ChangeItem;
use schemars::JsonSchema;
use serde::Serialize;

use crate::web::Result;
use crate::web::paging::Page;
use crate::web::viewing::{self, Viewing};

#[derive(Serialize, JsonSchema)]
pub struct ComparisonAnswer<'a> {
    #[serde(flatten)]
    page: Page<ChangeItem<'a>>,
    /// Nothing blocks, on this page or any other.
    ok: bool,
    base: Option<&'a CommitId>,
    head: Option<&'a CommitId>,
    base_rule: BaseRule,
    /// How many targets reported at both.
    compared: usize,
    /// The base's targets that have yet to report, except silent ones, and the targets whose run is incomplete.
    awaited: &'a [Labels],
    warnings: &'a [String],
    /// In Markdown.
    summary: String,
}

pub async fn compare(viewing: Viewing) -> Result<Response> {
    let comparison = viewing.app.service.compare(&viewing.view, viewing.params.get("base")).await?;
    let summary = viewing.comparison_as_markdown(&comparison);
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(summary));
    }
    let answer = ComparisonAnswer {
        page: viewing.changes(&comparison)?.map(ChangeItem::from),
        ok: comparison.blocking() == 0,
        base: comparison.base.as_ref(),
        head: comparison.head.as_ref(),
        base_rule: comparison.base_rule,
        compared: comparison.compared,
        awaited: &comparison.awaited,
        warnings: &comparison.warnings,
        summary,
    };
    Ok(Json(answer).into_response())
}
