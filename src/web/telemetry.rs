//! A line of the log for each request, and Prometheus metrics. Neither holds a query string or a
//! header, where tokens travel, and the metrics name no project.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use isacov_core::model::limits::{excerpt, shorten};
use prometheus_client::encoding::text::encode;
use tracing::{Instrument, field};

use super::{App, Result};
use crate::service::Error;

pub async fn metrics(State(app): State<App>) -> Result<impl IntoResponse> {
    app.metrics.uploads.set(app.admission.in_progress() as i64);
    let mut text = String::new();
    encode(&mut text, &app.metrics.registry).map_err(Error::internal)?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}

pub async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    let id =
        request.headers().get("x-request-id").and_then(|id| id.to_str().ok()).unwrap_or_default();
    // The span has the error level, so that no log filter separates an error from its request.
    let span = tracing::error_span!(
        "request",
        id = &*excerpt(id),
        method = &*excerpt(request.method().as_str()),
        path = &*shorten(request.uri().path(), 300),
        who = field::Empty,
    );
    // A client can invent methods and paths, and each would add a permanent time series.
    let is_known_method =
        [Method::GET, Method::POST, Method::PUT, Method::DELETE].contains(request.method());
    let method =
        ("method", if is_known_method { request.method().as_str() } else { "other" }.to_owned());
    let route =
        ("route", request.extensions().get().map_or("other", MatchedPath::as_str).to_owned());
    let is_monitoring = ["/healthz", "/readyz", "/metrics"].contains(&route.1.as_str());

    let start = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    let (status, elapsed) = (response.status().as_u16(), start.elapsed());

    app.metrics
        .durations
        .get_or_create(&[method.clone(), route.clone()])
        .observe(elapsed.as_secs_f64());
    app.metrics.requests.get_or_create(&[method, route, ("status", status.to_string())]).inc();
    if !is_monitoring {
        span.in_scope(|| tracing::info!(status, ms = elapsed.as_millis() as u64, "answered"));
    }
    response
}
