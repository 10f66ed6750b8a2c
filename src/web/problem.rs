//! Every failure, as `application/problem+json` for programs and as a page for people.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::auth::Visitor;
use super::{App, REQUEST_TIME, pages};
use crate::service::Error;
use crate::tracker;

#[derive(Clone, Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
    /// In seconds.
    retry_after: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemBody {
    title: &'static str,
    status: u16,
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), retry_after: None }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    pub fn title(&self) -> &'static str {
        self.status.canonical_reason().unwrap_or("Error")
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Malformed(_) => StatusCode::BAD_REQUEST,
            Error::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Tracker(tracker::Error::NotAllowed(_)) => StatusCode::FORBIDDEN,
            Error::Tracker(tracker::Error::Rejected(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Tracker(tracker::Error::RateLimited { seconds }) => {
                return Self::new(StatusCode::TOO_MANY_REQUESTS, error.to_string())
                    .retry_after(seconds);
            }
            Error::Tracker(_) => StatusCode::BAD_GATEWAY,
            Error::Store(_) | Error::Internal(_) => {
                tracing::error!("a request failed: {error}");
                return if error.is_transient() {
                    let detail = "the database is out of reach or out of room; try again";
                    Self::new(StatusCode::SERVICE_UNAVAILABLE, detail).retry_after(5)
                } else {
                    Self::new(
                        StatusCode::INTERNAL_SERVER_ERROR,
                        "the server failed; its log has the cause",
                    )
                };
            }
        };
        Self::new(status, error.to_string())
    }
}

/// Only notes the problem. [`render`] knows who asked, and gives it a body.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

pub fn respond(error: Error) -> Response {
    Problem::from(error).into_response()
}

/// Gives every error one form, also those of the router and the extractors.
pub async fn render(State(app): State<App>, request: Request, next: Next) -> Response {
    let (uri, headers) = (request.uri().clone(), request.headers().clone());
    let response = next.run(request).await;
    if !response.status().is_client_error() && !response.status().is_server_error() {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        // A page that is its own answer, such as a form with the user's text still in it.
        None if parts
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"text/html")) =>
        {
            return Response::from_parts(parts, body);
        }
        None => {
            let text = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
            Problem::new(
                parts.status,
                describe(parts.status, &String::from_utf8_lossy(&text), uri.path()),
            )
        }
    };

    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.extend(
        problem.retry_after.map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))),
    );
    if problem.status == StatusCode::UNAUTHORIZED {
        parts.headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    let wants_page =
        headers.get(header::ACCEPT).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    if wants_page && !uri.path().starts_with("/api/") {
        parts.headers.remove(header::CONTENT_TYPE);
        // Asking a database that is down would double the wait.
        let visitor = if problem.status.is_server_error() {
            Visitor::default()
        } else {
            Visitor::identify(&app, &headers).await.unwrap_or_default()
        };
        return (parts, pages::problem(&app, &visitor, problem, &uri)).into_response();
    }
    parts
        .headers
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    let body = ProblemBody {
        title: problem.title(),
        status: problem.status.as_u16(),
        detail: problem.detail,
    };
    (parts, Json(body)).into_response()
}

fn describe(status: StatusCode, text: &str, path: &str) -> String {
    match status {
        _ if !text.is_empty() => text.to_owned(),
        StatusCode::REQUEST_TIMEOUT => {
            format!("the request took more than {} seconds", REQUEST_TIME.as_secs())
        }
        StatusCode::METHOD_NOT_ALLOWED => format!("{path} does not take this method"),
        StatusCode::FORBIDDEN => "a page of another site may not send this request".to_owned(),
        _ => format!("there is nothing at {path}"),
    }
}
