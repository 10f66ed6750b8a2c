use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use isacov_core::formats::{self, DecompressError};
use isacov_core::model::limits::{self, excerpt};
use isacov_core::model::{Counts, ReportId, Summary};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::timeout;
use tracing::Instrument;

use crate::service::{self, Allowance, Error, Receipt, Upload, compute, on_own_thread};
use crate::web::admission::{Admission, Ticket};
use crate::web::auth::Visitor;
use crate::web::links::Links;
use crate::web::params::Params;
use crate::web::{App, Problem, Result};

const BODY_NAME: &str = crate::service::UNNAMED_FILE;
/// The longest wait for the next chunk of a body.
const MAX_STALL: Duration = Duration::from_secs(60);
/// The longest wait for the whole body.
const MAX_SENDING_TIME: Duration = Duration::from_secs(600);

#[derive(Serialize, JsonSchema)]
pub struct ReceiptItem {
    id: ReportId,
    url: String,
    counts: Counts,
    retries: u64,
    kernels: u64,
    histograms: u64,
    leaks: u64,
    warnings: Vec<String>,
}

pub async fn upload(
    State(app): State<App>,
    visitor: Visitor,
    Path(project): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<ReceiptItem>)> {
    let header_text =
        |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let length = body.size_hint().exact().map(|length| length.try_into().unwrap_or(usize::MAX));
    if length > Some(limits::MAX_UPLOAD_BYTES) {
        return Err(too_large());
    }
    let encoding = header_text(header::CONTENT_ENCODING).to_ascii_lowercase();
    if !["", "identity", "gzip", "x-gzip", "zstd"].contains(&encoding.as_str()) {
        let detail = format!("`Content-Encoding` is `{}`; use gzip or zstd", excerpt(&encoding));
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }

    let mut ticket = app.admission.admit()?;
    let too_slow = |_| {
        Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took more than ten minutes to arrive")
    };
    let raw_body = read(body, &app.admission, &mut ticket);
    let raw_body = timeout(MAX_SENDING_TIME, raw_body).await.map_err(too_slow)??;
    if !["", "identity"].contains(&encoding.as_str())
        && !raw_body.is_empty()
        && !formats::is_compressed(&raw_body)
    {
        return Err(Problem::bad_request(format!(
            "`Content-Encoding` is {encoding}, but the body is not compressed"
        )));
    }

    let worker_permit = app.admission.acquire_worker().await?;
    let boundary = multer::parse_boundary(header_text(header::CONTENT_TYPE)).ok();
    let store = async move {
        let _ticket = ticket;
        let ingest = |raw_body, allowance| {
            let (service, project, by) = (&app.service, &project, &visitor.access);
            let (parameters, boundary) = (Params::parse(query.as_deref()).0, boundary.clone());
            async move {
                let files = files(raw_body, boundary, allowance).await?;
                service.ingest(allowance, project, Upload { parameters, files }, by).await
            }
        };
        // Only reading an upload shows how much memory it takes.
        let mut outcome = ingest(raw_body.clone(), Allowance::USUAL).await;
        drop(worker_permit);
        if let Err(Error::TooLarge(_)) = outcome {
            let _permit = app.admission.acquire_large_worker().await?;
            outcome = ingest(raw_body, Allowance::MAX).await;
        }
        app.service.note_upload(&outcome);
        let Receipt { id, is_new, summary } = outcome?;
        let Summary { counts, retries, kernels, histograms, leaks, warnings, .. } = summary;
        app.metrics.results.inc_by(if is_new { counts.total() } else { 0 });
        let url = format!("{}{}", visitor.origin, Links::of_project(&project).report(id));
        Ok((
            super::write::created(is_new),
            Json(ReceiptItem { id, url, counts, retries, kernels, histograms, leaks, warnings }),
        ))
    };
    // This runs as its own task, so that the permits stay taken if the sender hangs up during the work.
    tokio::spawn(on_own_thread(store).in_current_span()).await.map_err(Error::internal)??
}

async fn files(
    raw_body: Bytes,
    boundary: Option<String>,
    allowance: Allowance,
) -> service::Result<Vec<(String, Bytes)>> {
    let body = compute(move || formats::decompress(raw_body, allowance.text_bytes)).await?;
    let body = body.map_err(|error| Error::decompressing(BODY_NAME, &error))?;
    match boundary {
        _ if body.is_empty() => Ok(Vec::new()),
        Some(boundary) => parts(body, boundary).await,
        None => Ok(vec![(BODY_NAME.to_owned(), body)]),
    }
}

fn too_large() -> Problem {
    Error::TooLarge(DecompressError::TooLarge.to_string()).into()
}

async fn read(body: Body, admission: &Admission, ticket: &mut Ticket) -> Result<Bytes> {
    let (mut chunks, mut content) = (body.into_data_stream(), Vec::new());
    let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving");
    while let Some(chunk) = timeout(MAX_STALL, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk
            .map_err(|error| Problem::bad_request(format!("the body is cut short: {error}")))?;
        if content.len() + chunk.len() > limits::MAX_UPLOAD_BYTES {
            return Err(too_large());
        }
        admission.grow(ticket, content.len() + chunk.len()).await?;
        content.extend_from_slice(&chunk);
    }
    Ok(content.into())
}

async fn parts(body: Bytes, boundary: String) -> service::Result<Vec<(String, Bytes)>> {
    let malformed =
        |error| Error::Malformed(format!("the multipart body is malformed or cut short: {error}"));
    let mut multipart = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut files = Vec::new();
    while let Some(field) = multipart.next_field().await.map_err(malformed)? {
        limits::check(files.len() + 1, limits::MAX_PARTS, "parts").map_err(Error::TooLarge)?;
        let name =
            field.file_name().or(field.name()).map(|name| limits::shorten(name, 300).into_owned());
        let name = name.unwrap_or_else(|| format!("part {}", files.len() + 1));
        // `Field::bytes` would copy the one chunk that a whole body gives.
        let chunks: Vec<Bytes> = field.try_collect().await.map_err(malformed)?;
        let content = if let [only] = &chunks[..] { only.clone() } else { chunks.concat().into() };
        files.push((name, content));
    }
    Ok(files)
}
