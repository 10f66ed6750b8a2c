//! `/api/v1`. Every name here is a promise: add freely, but rename and drop nothing.

mod comparison;
mod divergences;
mod fleet;
mod gaps;
mod incidents;
mod issues;
mod kernels;
mod matrix;
mod projects;
mod reports;
mod upload;
mod value;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};

use super::App;

pub fn routes() -> Router<App> {
    let project = Router::new()
        .route("/reports", get(reports::list).post(upload::upload))
        .route("/reports/{id}", get(reports::one).delete(reports::withdraw))
        .route("/reports/{id}/files/{part}", get(reports::file))
        .route("/matrix", get(matrix::matrix))
        .route("/kernels", get(kernels::kernels))
        .route("/features", get(kernels::features))
        .route("/divergences", get(divergences::divergences))
        .route("/incidents", get(incidents::incidents))
        .route("/flakes", get(incidents::flakes))
        .route("/vacuous", get(gaps::vacuous))
        .route("/never-ran", get(gaps::never_ran))
        .route("/test-kernels", get(gaps::test_kernels))
        .route("/fleet", get(fleet::fleet))
        .route("/compare", get(comparison::compare))
        .route("/trend", get(kernels::trend))
        .route("/badge.svg", get(super::badge::badge))
        .route("/issue-draft", get(issues::draft))
        .route("/issues", post(issues::file))
        .route("/known-issues", get(issues::known).post(issues::link))
        .route("/known-issues/{id}", delete(issues::forget))
        .route("/targets/retire", post(projects::retire))
        .route("/settings", get(projects::settings).put(projects::put_settings));
    Router::new().route("/projects", get(projects::list)).nest("/projects/{project}", project)
}

/// A JSON body, whatever its content type says: `curl -d` calls everything a form.
fn parse_body<T: serde::de::DeserializeOwned>(body: &[u8]) -> super::Result<T> {
    let (text, ..) = encoding_rs::UTF_8.decode(body);
    crate::formats::parse_json(&text)
        .map_err(|error| crate::service::Error::Invalid(format!("the body: {error}")).into())
}

/// A repeat of a request answers 200.
fn created(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}
