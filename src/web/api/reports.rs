use axum::Json;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::isa::FeatureSet;
use crate::model::{Counts, Envelope, Header, Histogram, ReportId};
use crate::service::FullReport;
use crate::web::Result;
use crate::web::auth::Admin;
use crate::web::paging::Page;
use crate::web::viewing::{Reading, Viewing};

#[derive(Serialize)]
pub struct Item {
    id: ReportId,
    #[serde(flatten)]
    envelope: Envelope,
    effective_features: Option<FeatureSet>,
    counts: Counts,
    retries: u64,
    warnings: Vec<String>,
}

impl From<Header> for Item {
    fn from(Header { id, envelope, summary, .. }: Header) -> Self {
        let effective_features = envelope.machine.effective();
        Self {
            id,
            envelope,
            effective_features,
            counts: summary.counts,
            retries: summary.retries,
            warnings: summary.warnings,
        }
    }
}

#[derive(Serialize)]
pub struct Full {
    #[serde(flatten)]
    item: Item,
    histograms: Vec<Histogram>,
    files: Vec<File>,
}

#[derive(Serialize)]
struct File {
    name: String,
    size: i64,
}

pub async fn list(viewing: Viewing) -> Result<Json<Page<Item>>> {
    Ok(Json(viewing.reports().await?.map(Item::from)))
}

pub async fn one(
    Reading { app, project, .. }: Reading,
    Path((_, id)): Path<(String, ReportId)>,
) -> Result<Json<Full>> {
    let FullReport { header, histograms, files } = app.service.report(&project, id).await?;
    let files = files.into_iter().map(|file| File { name: file.name, size: file.size }).collect();
    Ok(Json(Full { item: header.into(), histograms, files }))
}

pub async fn file(
    Reading { app, project, .. }: Reading,
    Path((_, id, part)): Path<(String, ReportId, i64)>,
) -> Result<impl IntoResponse> {
    let (name, content) = app.service.uploaded_file(&project, id, part).await?;
    let disposition =
        format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
    Ok(([(header::CONTENT_DISPOSITION, disposition)], content))
}

pub async fn withdraw(
    _: Admin,
    Reading { app, project, .. }: Reading,
    Path((_, id)): Path<(String, ReportId)>,
) -> Result<StatusCode> {
    app.service.withdraw(&project, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
