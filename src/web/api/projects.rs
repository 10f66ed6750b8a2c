use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::Labels;
use crate::web::auth::{Admin, Visitor};
use crate::web::viewing::Reading;
use crate::web::{App, Result};

pub async fn list(State(app): State<App>, visitor: Visitor) -> Result<Json<Value>> {
    let projects = app.service.projects(visitor.access).await?;
    let items = projects.iter().map(|it| json!({"name": it.name, "default_branch": it.default_branch(), "sample": it.is_sample}));
    Ok(Json(json!({"items": items.collect::<Vec<_>>(), "total": projects.len(), "next": null})))
}

pub async fn settings(_: Admin, reading: Reading) -> String {
    reading.project.settings_text
}

pub async fn put_settings(
    State(app): State<App>,
    _: Admin,
    Path(project): Path<String>,
    file: Bytes,
) -> Result<Json<Value>> {
    Ok(Json(json!({"warnings": app.service.put_settings(&project, &file).await?})))
}

#[derive(Deserialize)]
struct Target {
    labels: Labels,
}

pub async fn retire(
    _: Admin,
    Reading { app, project, .. }: Reading,
    body: Bytes,
) -> Result<StatusCode> {
    app.service.retire(&project, &super::parse_body::<Target>(&body)?.labels).await?;
    Ok(StatusCode::NO_CONTENT)
}
