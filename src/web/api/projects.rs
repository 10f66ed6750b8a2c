use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use isacov_core::model::{Action, Labels};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::web::auth::Visitor;
use crate::web::paging::Page;
use crate::web::viewing::{Reading, Viewing};
use crate::web::{App, Result};

#[derive(Serialize, JsonSchema)]
pub struct ProjectItem {
    name: String,
    default_branch: Option<String>,
    sample: bool,
}

pub async fn list(State(app): State<App>, visitor: Visitor) -> Result<Json<Page<ProjectItem>>> {
    Ok(Json(Page::whole(app.service.projects(&visitor.access).await?).map(|project| ProjectItem {
        default_branch: project.default_branch().map(str::to_owned),
        name: project.name,
        sample: project.is_sample,
    })))
}

pub async fn delete(Reading { app, visitor, project }: Reading) -> Result<StatusCode> {
    app.service.delete_project(&project, &visitor.access).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn settings(reading: Reading) -> String {
    reading.project.settings_text
}

#[derive(Serialize, JsonSchema)]
pub struct Warnings {
    warnings: Vec<String>,
}

pub async fn put_settings(
    State(app): State<App>,
    visitor: Visitor,
    Path(project): Path<String>,
    file: Bytes,
) -> Result<Json<Warnings>> {
    Ok(Json(Warnings {
        warnings: app.service.put_settings(&project, &file, None, &visitor.access).await?,
    }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Target {
    labels: Labels,
}

pub async fn retire(Reading { app, visitor, project }: Reading, body: Bytes) -> Result<StatusCode> {
    let Target { labels } = super::write::parse_body(&body)?;
    app.service.retire(&project, &labels, &visitor.access).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, JsonSchema)]
pub struct ActionItem {
    #[schemars(with = "String")]
    at: Timestamp,
    who: String,
    what: String,
}

pub async fn actions(viewing: Viewing) -> Result<Json<Page<ActionItem>>> {
    Ok(Json(viewing.actions().await?.map(|Action { at, who, what }| ActionItem { at, who, what })))
}
