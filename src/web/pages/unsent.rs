//! Keeps what a person typed when their form fails before or outside its own page.

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::frame::Frame;
use super::resend::Unsent;
use super::{session, wants_page};
use crate::web::auth::{STALE_FORM, Visitor};
use crate::web::limits::read_form;
use crate::web::params::Params;
use crate::web::{App, Problem, Result};

/// Requests from other sites are refused before this, so the form is always one of this server's.
pub async fn keep_form(State(app): State<App>, request: Request, next: Next) -> Result<Response> {
    if !is_form_of_page(&request) {
        return Ok(next.run(request).await);
    }
    let (parts, body) = request.into_parts();
    let (uri, headers) = (parts.uri.clone(), parts.headers.clone());
    let body = read_form(body).await?;
    let response = next.run(Request::from_parts(parts, body.clone().into())).await;
    let Some(Problem { status, detail, .. }) = response.extensions().get::<Problem>().cloned()
    else {
        return Ok(response);
    };

    let form = String::from_utf8_lossy(&body);
    let unsent = Unsent::new(uri.path_and_query().map_or("/", |path| path.as_str()), &form);
    let message = format!("It was not accepted: {detail}.");
    let page = if status == StatusCode::UNAUTHORIZED {
        session::form_keeping(&app, &unsent)
    } else if unsent.texts().is_empty() && detail != STALE_FORM {
        return Ok(response);
    } else if status.is_server_error() {
        // The database may be down, so the session is not looked up again.
        let form_token = Params::parse(Some(&form)).get("csrf").map(str::to_owned);
        unsent.page(Frame { form_token, ..Frame::new(&Visitor::default(), "Not sent") }, &message)
    } else {
        unsent.page(Frame::new(&Visitor::identify(&app, &headers).await?, "Not sent"), &message)
    };
    Ok((status, page?).into_response())
}

fn is_form_of_page(request: &Request) -> bool {
    request.method() == Method::POST
        && wants_page(request.uri(), request.headers())
        && request.uri().path() != "/sign-in"
}
