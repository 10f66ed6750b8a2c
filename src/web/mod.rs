//! The HTTP layer. The API and the pages are both thin wrappers over the same service calls.

mod admission;
mod api;
mod app;
mod auth;
mod badge;
mod connections;
mod drafting;
mod error_response;
mod feed;
mod limits;
mod links;
mod metrics;
mod offload;
mod oidc;
mod pages;
mod paging;
mod params;
mod problem;
mod telemetry;
mod viewing;

use std::num::NonZeroU16;
use std::sync::Arc;

use admission::Admission;
use app::{App, Shared};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::routing::get;
use axum::{Router, middleware};
pub use connections::{ConnectionLimits, serve};
use limits::{BODY_BYTES, time_limit};
use metrics::Metrics;
use offload::offload;
pub use oidc::{OidcOptions, Provider};
use problem::{Problem, Result};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::csrf::CsrfLayer;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::set_header::SetResponseHeaderLayer;

use crate::service::{Error, Service};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                                       connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Options {
    /// The server's public address, if the operator stated it.
    pub url: Option<String>,
    pub max_uploads: NonZeroU16,
    pub provider: Option<Provider>,
}

pub fn router(service: Arc<Service>, Options { url, max_uploads, provider }: Options) -> Router {
    let metrics = Metrics::new(service.cache_misses());
    let app = Arc::new(Shared {
        service,
        url,
        provider,
        admission: Admission::new(max_uploads),
        metrics,
    });
    let default_header =
        |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    // A request passes through the layers from the last to the first.
    Router::new()
        .merge(api::routes())
        .merge(pages::routes().route_layer(middleware::from_fn(offload)).route_layer(time_limit()))
        .route_layer(middleware::from_fn_with_state(app.clone(), auth::identify))
        .route_layer(middleware::from_fn_with_state(app.clone(), pages::keep_unsent_form))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(telemetry::metrics))
        .route("/static/{file}", get(pages::assets::file))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(CsrfLayer::new())
        .layer(CatchPanicLayer::custom(|_| problem::respond(Error::internal("a handler panicked"))))
        .layer(middleware::from_fn_with_state(app.clone(), error_response::render))
        .layer(default_header(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY))
        .layer(default_header(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(default_header(header::REFERRER_POLICY, "same-origin"))
        .layer(default_header(header::CACHE_CONTROL, "private, no-cache"))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(middleware::from_fn_with_state(app.clone(), telemetry::observe))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .with_state(app)
}

async fn health(State(app): State<App>) -> Result<&'static str> {
    app.service.check_health().await?;
    Ok("ok\n")
}

async fn readiness(State(app): State<App>) -> Result<&'static str> {
    if !app.service.can_store_uploads().await {
        let detail = "uploads cannot be stored: the database is out of reach or out of room";
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail).retry_after(5));
    }
    Ok("ok\n")
}
