//! Signing in, with a token or through the team's provider, and signing out.

use askama::Template;
use axum::Form;
use axum::extract::{Query, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use isacov_core::model::digest;
use isacov_core::model::limits::excerpt;
use jiff::SignedDuration;
use serde::Deserialize;

use super::frame::{Frame, html};
use super::resend::Unsent;
use crate::service::{Error, Session};
use crate::web::auth::{SESSION_COOKIE, Visitor, cookie};
use crate::web::oidc::Handshake;
use crate::web::params::Params;
use crate::web::{App, Problem, Provider, Result};

const HANDSHAKE_LIFETIME: SignedDuration = SignedDuration::from_mins(15);
/// The longest return address that fits in a cookie together with the handshake.
const MAX_NEXT_BYTES: usize = 2000;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    next: &'a str,
    was_refused: bool,
    /// The link to the provider, if there is one.
    provider: Option<String>,
    /// The form that needed a sign-in, which was posted to `next`.
    unsent: Option<&'a Unsent>,
}

#[derive(Deserialize)]
pub struct Credentials {
    token: Option<String>,
    #[serde(default)]
    next: String,
    unsent: Option<String>,
}

impl<'a> SignInPage<'a> {
    fn new(app: &App, visitor: &Visitor, next: &'a str) -> Self {
        let provider = app
            .provider
            .as_ref()
            .map(|_| Params::default().with("next", next).url("/sign-in/oidc"));
        Self {
            frame: Frame::new(visitor, "Sign in"),
            next,
            was_refused: false,
            provider,
            unsent: None,
        }
    }
}

pub fn form(app: &App, visitor: &Visitor, next: &str) -> Result<Response> {
    html(&SignInPage::new(app, visitor, next))
}

/// Shows the sign-in form, which carries another form until it can be sent.
pub fn form_keeping(app: &App, unsent: &Unsent) -> Result<Response> {
    html(&SignInPage {
        unsent: Some(unsent),
        ..SignInPage::new(app, &Visitor::default(), &unsent.action)
    })
}

/// Shows the form, or signs in directly from the link that the server's first start prints.
pub async fn follow_link(
    app: State<App>,
    visitor: Visitor,
    headers: HeaderMap,
    Query(Credentials { token, next, .. }): Query<Credentials>,
) -> Result<Response> {
    let next = if next.is_empty() { referring_page(&headers).unwrap_or_default() } else { next };
    // Anyone can make a link, so it must not bring a form along.
    sign_in(app, visitor, Form(Credentials { token, next, unsent: None })).await
}

pub async fn sign_in(
    State(app): State<App>,
    visitor: Visitor,
    Form(Credentials { token, next, unsent }): Form<Credentials>,
) -> Result<Response> {
    let Some(token) = token else { return form(&app, &visitor, &next) };
    let unsent = unsent.filter(|_| is_local(&next)).map(|form| Unsent::new(&next, &form));
    let session = match app.service.sign_in_with_token(&token).await {
        Err(Error::Unauthenticated(_)) => {
            let page = SignInPage {
                was_refused: true,
                unsent: unsent.as_ref(),
                ..SignInPage::new(&app, &visitor, &next)
            };
            return Ok((StatusCode::UNAUTHORIZED, html(&page)?).into_response());
        }
        session => session?,
    };
    let Some(unsent) = unsent else { return Ok(start_session(&visitor, &session, &next)) };
    let cookie = visitor.set_cookie(SESSION_COOKIE, &session.secret, session.length);
    let access = app.service.resume(&session.secret).await?;
    let frame =
        Frame::new(&Visitor { access, session: Some(session.secret), ..visitor }, "Signed in");
    let page = unsent.page(frame, "You are signed in. Your form has not been sent yet.")?;
    Ok(([(header::SET_COOKIE, cookie)], page).into_response())
}

pub async fn to_provider(
    State(app): State<App>,
    visitor: Visitor,
    Query(Credentials { next, .. }): Query<Credentials>,
) -> Result<Response> {
    let (url, handshake) = provider(&app)?.begin(callback(&visitor)).await?;
    let next = Some(next).filter(|next| next.len() <= MAX_NEXT_BYTES).unwrap_or_default();
    let cookie_name = handshake_cookie(handshake.state.secret());
    let encoded =
        URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(handshake, next)).map_err(Error::internal)?);
    let cookie = visitor.set_cookie(&cookie_name, &encoded, HANDSHAKE_LIFETIME);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&url)).into_response())
}

pub async fn from_provider(
    State(app): State<App>,
    visitor: Visitor,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    let (provider, params) = (provider(&app)?, Params::parse(query.as_deref()));
    let decode =
        |encoded: String| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok();
    let cookie_name = handshake_cookie(params.text("state"));
    let saved: Option<(Handshake, String)> = cookie(&headers, &cookie_name).and_then(decode);
    let (handshake, next) = saved
        .filter(|(handshake, _)| handshake.state.secret() == params.text("state"))
        .ok_or_else(|| {
            Problem::bad_request(
                "this sign-in was not begun in this browser, or took too long; sign in again",
            )
        })?;
    if let Some(error) = params.get("error") {
        return Err(
            Error::Forbidden(format!("the sign-in provider refused: {}", excerpt(error))).into()
        );
    }
    let person = provider.finish(callback(&visitor), handshake, params.require("code")?).await?;
    let session = app.service.sign_in(person).await?;
    let clear_handshake =
        [(header::SET_COOKIE, visitor.set_cookie(&cookie_name, "", SignedDuration::ZERO))];
    Ok((AppendHeaders(clear_handshake), start_session(&visitor, &session, &next)).into_response())
}

pub async fn sign_out(State(app): State<App>, visitor: Visitor) -> Result<impl IntoResponse> {
    if let Some(session) = &visitor.session {
        app.service.sign_out(session).await?;
    }
    Ok((
        [(header::SET_COOKIE, visitor.set_cookie(SESSION_COOKIE, "", SignedDuration::ZERO))],
        Redirect::to("/"),
    ))
}

fn start_session(visitor: &Visitor, session: &Session, next: &str) -> Response {
    let cookie = visitor.set_cookie(SESSION_COOKIE, &session.secret, session.length);
    ([(header::SET_COOKIE, cookie)], Redirect::to(if is_local(next) { next } else { "/" }))
        .into_response()
}

/// Whether an address is that of a page of this server.
fn is_local(address: &str) -> bool {
    (address.starts_with("/p/") || address.starts_with("/tokens"))
        && address.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Returns the page whose link was followed, without its host.
fn referring_page(headers: &HeaderMap) -> Option<String> {
    let referrer: Uri = headers.get(header::REFERER)?.to_str().ok()?.parse().ok()?;
    Some(referrer.path_and_query()?.to_string())
}

/// Each sign-in has a cookie of its own, so that two tabs can sign in at once.
fn handshake_cookie(state: &str) -> String {
    format!("isacov_sign_in_{}", &digest(state)[..12])
}

fn provider(app: &App) -> Result<&Provider> {
    Ok(app
        .provider
        .as_ref()
        .ok_or_else(|| Error::NotFound("this server has no sign-in provider".to_owned()))?)
}

fn callback(visitor: &Visitor) -> String {
    format!("{}/sign-in/oidc/callback", visitor.origin)
}
