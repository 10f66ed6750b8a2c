//! The pages. Each handler makes a finished view struct; its template decides nothing.

mod actions;
pub mod assets;
mod comparison;
mod confirm;
mod correction;
mod draft;
mod feedback;
mod fleet;
mod frame;
mod issues;
mod kernel;
mod kernels;
mod leaks;
mod lists;
mod matrix;
mod never_ran;
mod problem;
mod projects;
mod report;
mod reports;
mod resend;
mod session;
mod settings;
mod test;
mod tokens;
mod trend;
mod unsent;
mod waiver;
mod worklist;

use axum::Router;
use axum::http::{HeaderMap, Uri, header};
use axum::routing::{get, post};
use isacov_core::model::Role::{Admin, Read, Triage};
pub use problem::page as problem;
pub use unsent::keep_form as keep_unsent_form;

use super::App;
use super::auth::needs;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(projects::page))
        .route("/sign-in", get(session::follow_link).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/sign-in/oidc", get(session::to_provider))
        .route("/sign-in/oidc/callback", get(session::from_provider))
        .route("/tokens", needs(Admin, get(tokens::page).post(tokens::create)))
        .route("/tokens/{id}/revoke", needs(Admin, get(confirm::revoke).post(tokens::revoke)))
        .route("/p/{project}", get(worklist::page))
        .route("/p/{project}/matrix", get(matrix::page))
        .route("/p/{project}/test", get(test::page))
        .route("/p/{project}/kernels", get(kernels::page))
        .route("/p/{project}/kernel", get(kernel::page))
        .route("/p/{project}/leaks", get(leaks::page))
        .route("/p/{project}/draft", get(draft::page).post(draft::submit))
        .route("/p/{project}/waive", get(waiver::page).post(waiver::submit))
        .route("/p/{project}/fleet", get(fleet::page))
        .route("/p/{project}/never-ran", get(never_ran::page))
        .route("/p/{project}/compare", get(comparison::page))
        .route("/p/{project}/badge.svg", get(super::badge::badge))
        .route("/p/{project}/events.atom", get(super::feed::feed))
        .route("/p/{project}/flakes", get(issues::flakes))
        .route("/p/{project}/issues", get(issues::known))
        .route(
            "/p/{project}/issues/{id}/forget",
            needs(Triage, get(confirm::forget).post(issues::forget)),
        )
        .route(
            "/p/{project}/targets/retire",
            needs(Triage, get(confirm::retire).post(fleet::retire)),
        )
        .route("/p/{project}/settings", needs(Admin, get(settings::page).post(settings::save)))
        .route("/p/{project}/delete", needs(Admin, get(settings::page).post(settings::delete)))
        .route("/p/{project}/actions", needs(Read, get(actions::page)))
        .route("/p/{project}/reports", get(reports::list))
        .route("/p/{project}/reports/{id}", get(report::page))
        .route(
            "/p/{project}/reports/{id}/withdraw",
            needs(Triage, get(confirm::withdraw).post(report::withdraw)),
        )
}

/// Whether a request comes from a browser, and is not for the API.
pub fn wants_page(uri: &Uri, headers: &HeaderMap) -> bool {
    let accept = headers.get(header::ACCEPT);
    accept.is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"))
        && !uri.path().starts_with("/api/")
}
