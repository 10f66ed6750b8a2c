//! HTTP: the API and the pages, both thin, over the same answers.

mod api;
mod auth;
mod badge;
mod drafting;
mod links;
mod pages;
mod paging;
mod params;
mod problem;
mod viewing;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::routing::get;
use axum::{Router, middleware};
use tokio::sync::Semaphore;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::csrf::CsrfLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::service::{Error, Service};
use problem::Problem;

/// Uploads that are held in memory at once. Others wait their turn.
const CONCURRENT_UPLOADS: usize = 4;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
struct App {
    service: Arc<Service>,
    /// The server's public address, if the operator stated it.
    url: Option<String>,
    uploads: Arc<Semaphore>,
}

type Result<T> = std::result::Result<T, Problem>;

pub fn router(service: Arc<Service>, url: Option<String>) -> Router {
    let app = App { service, url, uploads: Arc::new(Semaphore::new(CONCURRENT_UPLOADS)) };
    let set =
        |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    Router::new()
        .route("/healthz", get(health))
        .nest("/api/v1", api::routes())
        .merge(pages::routes())
        .layer(CsrfLayer::new())
        .layer(CatchPanicLayer::custom(|_| problem::respond(Error::internal("a handler panicked"))))
        .layer(middleware::from_fn_with_state(app.clone(), problem::render))
        .layer(set(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY))
        .layer(set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(set(header::REFERRER_POLICY, "same-origin"))
        .layer(set(header::CACHE_CONTROL, "private, no-cache"))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(app)
}

async fn health(State(app): State<App>) -> Result<&'static str> {
    app.service.check_health().await?;
    Ok("ok\n")
}
