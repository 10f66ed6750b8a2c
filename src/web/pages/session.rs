//! Signing in and out, and the page for a request that failed.

use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::frame::{Frame, html};
use crate::service::Error;
use crate::web::auth::Visitor;
use crate::web::{App, Problem, Result};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    next: &'a str,
    was_refused: bool,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    frame: Frame,
    problem: Problem,
    /// The project's front page, or the server's.
    home: String,
}

#[derive(Deserialize)]
pub struct Credentials {
    token: Option<String>,
    #[serde(default)]
    next: String,
}

pub fn problem(visitor: &Visitor, problem: Problem, uri: &Uri) -> Response {
    if problem.status == StatusCode::UNAUTHORIZED {
        let next = uri.path_and_query().map_or("/", |it| it.as_str());
        return form(visitor, next, false).into_response();
    }
    let project = uri.path().strip_prefix("/p/").and_then(|rest| rest.split_once('/'));
    let home = project.map_or_else(|| "/".to_owned(), |(project, _)| format!("/p/{project}"));
    html(&ProblemPage { frame: Frame::new(visitor, problem.title()), problem, home })
        .into_response()
}

fn form(visitor: &Visitor, next: &str, was_refused: bool) -> Result<Response> {
    html(&SignInPage { frame: Frame::new(visitor, "Sign in"), next, was_refused })
}

/// The form; or, from the link that the first start prints, the sign-in itself.
pub async fn follow_link(
    app: State<App>,
    visitor: Visitor,
    Query(credentials): Query<Credentials>,
) -> Result<Response> {
    sign_in(app, visitor, Form(credentials)).await
}

pub async fn sign_in(
    State(app): State<App>,
    visitor: Visitor,
    Form(Credentials { token, next }): Form<Credentials>,
) -> Result<Response> {
    let Some(token) = token else { return form(&visitor, &next, false) };
    match app.service.sign_in(&token).await {
        Ok(session) => {
            let cookie = [(header::SET_COOKIE, visitor.session_cookie(Some(session)))];
            // Only back to a page of this server.
            let is_own =
                next.starts_with("/p/") && next.bytes().all(|byte| byte.is_ascii_graphic());
            Ok((cookie, Redirect::to(if is_own { &next } else { "/" })).into_response())
        }
        Err(Error::Unauthenticated(_)) => {
            Ok((StatusCode::UNAUTHORIZED, form(&visitor, &next, true)?).into_response())
        }
        Err(other) => Err(other.into()),
    }
}

pub async fn sign_out(State(app): State<App>, visitor: Visitor) -> Result<impl IntoResponse> {
    if let Some(session) = &visitor.session {
        app.service.sign_out(session).await?;
    }
    Ok(([(header::SET_COOKIE, visitor.session_cookie(None))], Redirect::to("/")))
}
