use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::model::{Labels, ReportId, Status};
use isacov_core::selection::Attempt;
use isacov_views::json::{FormattedValue, Observed, Room};
use schemars::JsonSchema;
use serde::Serialize;

use crate::service::compute;
use crate::web::Result;
use crate::web::viewing::Viewing;

#[derive(Serialize, JsonSchema)]
pub struct ValuesItem<'a> {
    report: ReportId,
    target: &'a Labels,
    status: Status,
    #[serde(flatten)]
    observed: Observed<'a>,
    expected: Option<FormattedValue<'a>>,
}

impl<'a> From<Attempt<'a>> for ValuesItem<'a> {
    fn from(attempt: Attempt<'a>) -> Self {
        let sided = attempt.values().filter(|values| !values.unsided);
        Self {
            report: attempt.report.header.id,
            target: &attempt.report.target,
            status: attempt.status(),
            observed: Observed::new(attempt.observed(), attempt.other_operand()),
            expected: sided.and_then(|values| values.expected.as_ref()).map(FormattedValue::from),
        }
    }
}

/// Lists a test's attempts with their values whole. A page ends where it has no room for the next.
pub async fn values(viewing: Viewing) -> Result<Response> {
    let test = viewing.view.test(viewing.params.require("test")?)?;
    let render = move || {
        let attempts = viewing.view.selection.attempts_at(test);
        let page = viewing.page(attempts.filter(|attempt| attempt.values().is_some()));
        let mut room = Room::of_page();
        let fitting = page.items.iter().take_while(|attempt| room.take(elements(attempt))).count();
        let items = page.items.into_iter().take(fitting.max(1)).map(ValuesItem::from).collect();
        Json(viewing.paging.page_of(&viewing.pinned(), items, page.total)).into_response()
    };
    Ok(compute(render).await?)
}

fn elements(attempt: &Attempt) -> usize {
    let values = attempt.values().into_iter().flat_map(|it| it.observed.iter().chain(&it.expected));
    values.map(Room::needed_for).sum()
}
