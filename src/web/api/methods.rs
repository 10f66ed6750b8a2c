use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_views::json::MethodItem;

use crate::web::Result;
use crate::web::viewing::Viewing;

pub async fn methods(viewing: Viewing) -> Result<Response> {
    let evidence = viewing.app.service.jit_histograms(&viewing.view).await?;
    let page = viewing.page(viewing.methods(&evidence)?).map(MethodItem::from);
    Ok(Json(page).into_response())
}
