use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::triage::rows::Standing;
use isacov_core::triage::suspects::Suspects;
use isacov_views::json::{DivergenceItem, Room};

use crate::web::Result;
use crate::web::viewing::Viewing;

pub async fn divergences(viewing: Viewing) -> Result<Response> {
    let selection = &viewing.view.selection;
    let explanations = viewing.app.service.explanations(&viewing.view).await?;
    let rows = viewing.rows().await?.into_iter().filter(|row| row.standing == Standing::Divergent);
    let page = viewing.page(rows);
    let coverage = match page.total {
        0 => None,
        _ => viewing.app.service.coverage_for_suspects(&viewing.view).await?,
    };
    let mut suspects = coverage.as_ref().map(|coverage| Suspects::new(selection, coverage));
    let mut page =
        page.map(|row| DivergenceItem::new(selection, &explanations, suspects.as_mut(), row.test));
    let mut room = Room::of_page();
    page.items.iter_mut().for_each(|item| item.fit(&mut room));
    Ok(Json(page).into_response())
}
