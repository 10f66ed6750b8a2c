//! Renders every failure, as `application/problem+json` for programs and as a page for people.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::auth::Visitor;
use super::limits::REQUEST_TIME;
use super::{App, Problem, pages};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemBody {
    title: &'static str,
    status: u16,
    detail: String,
}

/// Gives every error the same format, including those of the router and the extractors.
pub async fn render(State(app): State<App>, request: Request, next: Next) -> Response {
    let (uri, headers) = (request.uri().clone(), request.headers().clone());
    let response = next.run(request).await;
    if !response.status().is_client_error() && !response.status().is_server_error() {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        // The handler rendered its own error page, such as a form with the user's text still in it.
        None if parts
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|content_type| content_type.as_bytes().starts_with(b"text/html")) =>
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
    if pages::wants_page(&uri, &headers) {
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
