use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::formats::{self, UnpackError};
use crate::model::limits::{self, excerpt};
use crate::service::{Error, Receipt, Upload, compute};
use crate::web::auth::Admin;
use crate::web::links::Links;
use crate::web::params::Params;
use crate::web::{App, Problem, Result};

const BODY: &str = "the body";
/// A sender that stalls for this long gives up its turn.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn upload(
    State(app): State<App>,
    Admin(visitor): Admin,
    Path(project): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if text(header::CONTENT_LENGTH).parse().is_ok_and(|length: usize| length > limits::UPLOAD_BYTES)
    {
        return Err(too_large());
    }
    let encoding = text(header::CONTENT_ENCODING).to_ascii_lowercase();
    if !["", "identity", "gzip", "x-gzip", "zstd"].contains(&encoding.as_str()) {
        let detail = format!("`Content-Encoding` is `{}`; use gzip or zstd", excerpt(&encoding));
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }

    let _turn = app.uploads.acquire().await.map_err(Error::internal)?;
    let sent = read(body).await?;
    if !["", "identity"].contains(&encoding.as_str())
        && !sent.is_empty()
        && !formats::is_packed(&sent)
    {
        return Err(Problem::bad_request(format!(
            "`Content-Encoding` is {encoding}, but the body is not compressed"
        )));
    }
    let body = compute(|| formats::unpack(sent, limits::UPLOAD_BYTES)).await?;
    let body = body.map_err(|error| Error::unpacking(BODY, &error))?;
    let files = match multer::parse_boundary(text(header::CONTENT_TYPE)) {
        _ if body.is_empty() => Vec::new(),
        Ok(boundary) => parts(body, boundary).await?,
        Err(_) => vec![(BODY.to_owned(), body)],
    };

    let upload = Upload { parameters: Params::parse(query.as_deref()).0, files };
    let Receipt { id, is_new, summary } = app.service.ingest(&project, upload).await?;
    let url = format!("{}{}", visitor.origin, Links::new(&project, &Params::default()).report(id));
    let receipt = json!({
        "id": id, "url": url, "counts": summary.counts, "retries": summary.retries,
        "kernels": summary.kernels, "histograms": summary.histograms, "warnings": summary.warnings,
    });
    Ok((super::created(is_new), Json(receipt)))
}

fn too_large() -> Problem {
    Error::TooLarge(UnpackError::TooLarge.to_string()).into()
}

async fn read(body: Body) -> Result<Bytes> {
    let (mut chunks, mut content) = (body.into_data_stream(), Vec::new());
    let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving");
    while let Some(chunk) = tokio::time::timeout(PATIENCE, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk
            .map_err(|error| Problem::bad_request(format!("the body is cut short: {error}")))?;
        if content.len() + chunk.len() > limits::UPLOAD_BYTES {
            return Err(too_large());
        }
        content.extend_from_slice(&chunk);
    }
    Ok(content.into())
}

async fn parts(body: Bytes, boundary: String) -> Result<Vec<(String, Bytes)>> {
    let malformed = |error| {
        Problem::bad_request(format!("the multipart body is malformed or cut short: {error}"))
    };
    let mut multipart = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut files = Vec::new();
    while let Some(field) = multipart.next_field().await.map_err(malformed)? {
        limits::check(files.len() + 1, limits::PARTS, "parts").map_err(Error::TooLarge)?;
        let name =
            field.file_name().or(field.name()).map(|name| limits::shorten(name, 300).into_owned());
        let name = name.unwrap_or_else(|| format!("part {}", files.len() + 1));
        files.push((name, field.bytes().await.map_err(malformed)?));
    }
    Ok(files)
}
