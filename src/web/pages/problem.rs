//! The page for a request that failed.

use askama::Template;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::correction::Correction;
use super::frame::{Frame, html};
use super::session;
use crate::web::auth::Visitor;
use crate::web::{App, Problem};

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    frame: Frame,
    problem: Problem,
    advice: &'static str,
    correction: Option<Correction>,
    /// The project's front page, or the server's.
    home: String,
}

pub fn page(app: &App, visitor: &Visitor, problem: Problem, uri: &Uri) -> Response {
    if problem.status == StatusCode::UNAUTHORIZED {
        let next = uri.path_and_query().map_or("/", |path| path.as_str());
        return session::form(app, visitor, next).into_response();
    }
    let advice = match problem.status {
        StatusCode::FORBIDDEN => {
            "If you need another role, ask an admin, or sign out and in as someone who has it."
        }
        StatusCode::NOT_FOUND => {
            "Check the address. If it names a commit, that commit's jobs may not have uploaded yet."
        }
        status if status.is_server_error() => {
            "Try again in a moment. If it lasts, tell whoever runs this server."
        }
        _ => "Go back, and correct what you entered.",
    };
    let project = uri.path().strip_prefix("/p/").and_then(|rest| rest.split_once('/'));
    let home = project.map_or_else(|| "/".to_owned(), |(project, _)| format!("/p/{project}"));
    let correction = Correction::of(&problem, uri);
    html(&ProblemPage {
        frame: Frame::new(visitor, problem.title()),
        problem,
        advice,
        correction,
        home,
    })
    .into_response()
}
