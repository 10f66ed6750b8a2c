//! `/api/v1`. Every serialised name here is stable: add freely, but rename and drop nothing.

mod comparison;
mod divergences;
mod fleet;
mod gaps;
mod incidents;
mod issues;
mod kernels;
mod lcov;
mod leaks;
mod matrix;
mod methods;
mod openapi;
mod projects;
mod reports;
mod route;
mod table;
mod tokens;
mod upload;
mod values;
mod worklist;
mod write;

use axum::Router;

use super::App;

pub fn routes() -> Router<App> {
    table::routes().into_iter().fold(Router::new(), |router, route| route.add_to(router))
}
