use axum::Json;
use serde_json::{Value, json};

use crate::web::Result;
use crate::web::drafting::Drafted;
use crate::web::viewing::Viewing;

pub async fn draft(viewing: Viewing) -> Result<Json<Value>> {
    let Drafted { draft, tracker, .. } = Drafted::from_params(&viewing).await?;
    Ok(Json(json!({
        "title": draft.title,
        "body": draft.body(),
        "url": tracker.as_ref().map(|tracker| draft.prefilled(&tracker.kind)),
        "tracker": tracker.map(|tracker| tracker.name),
    })))
}
