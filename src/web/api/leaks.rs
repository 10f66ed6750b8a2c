use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_views::json::LeakItem;

use crate::web::Result;
use crate::web::viewing::Viewing;

pub async fn leaks(viewing: Viewing) -> Result<Response> {
    Ok(Json(viewing.leaks().map(LeakItem::from)).into_response())
}
