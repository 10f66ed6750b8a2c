//! Limits on any request but an upload.

use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::http::StatusCode;
use tower_http::timeout::TimeoutLayer;

use super::{Problem, Result};
use crate::service::Error;

pub const BODY_BYTES: usize = 8 << 20;
pub const REQUEST_TIME: Duration = Duration::from_secs(120);

pub fn time_limit() -> TimeoutLayer {
    TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, REQUEST_TIME)
}

/// Reads a form's body in middleware, where the routes' own limits do not apply yet.
pub async fn read_form(body: Body) -> Result<Bytes> {
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the form stopped arriving");
    let too_large =
        |_| Error::TooLarge(format!("the form is over the limit of {} MiB", BODY_BYTES >> 20));
    let form = tokio::time::timeout(REQUEST_TIME, to_bytes(body, BODY_BYTES)).await;
    Ok(form.map_err(too_slow)?.map_err(too_large)?)
}
