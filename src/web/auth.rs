//! Authentication, by a bearer token or a browser's session, and the role check of a route.

use axum::Extension;
use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::MethodRouter;
use cookie::{Cookie, SameSite};
use isacov_core::model::{Access, Role, digest};
use jiff::SignedDuration;

use super::limits::read_form;
use super::params::Params;
use super::{App, Problem, Result};
use crate::service::{self, Error};

pub const SESSION_COOKIE: &str = "isacov_session";
pub const STALE_FORM: &str = "this form was loaded before you last signed in";

#[derive(Clone, Default)]
pub struct Visitor {
    pub access: Access,
    /// The secret of the browser's session, if a session identified the visitor.
    pub session: Option<String>,
    /// The server's address as this visitor knows it.
    pub origin: String,
}

impl Visitor {
    pub async fn identify(app: &App, headers: &HeaderMap) -> Result<Self> {
        let header_text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        // Other schemes belong to a proxy in front of the server.
        let credentials =
            header_text("authorization").map(|value| value.split_once(' ').unwrap_or((value, "")));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (access, session) = match (bearer, cookie(headers, SESSION_COOKIE)) {
            (Some((_, token)), _) => (app.service.authenticate(token).await?, None),
            (None, Some(session)) => (app.service.resume(&session).await?, Some(session)),
            (None, None) => Default::default(),
        };
        let origin = app.url.clone().unwrap_or_else(|| {
            let scheme =
                if header_text("x-forwarded-proto") == Some("https") { "https" } else { "http" };
            let is_host = |host: &&str| {
                host.chars().all(|character| {
                    character.is_ascii_alphanumeric() || "-_.:[]".contains(character)
                })
            };
            format!("{scheme}://{}", header_text("host").filter(is_host).unwrap_or("localhost"))
        });
        Ok(Self { session: session.filter(|_| access.name.is_some()), access, origin })
    }

    /// Returns the CSRF token, which shows that this server gave a form to this session.
    pub fn form_token(&self) -> Option<String> {
        self.session.as_ref().map(|session| digest(format!("form {session}")))
    }

    /// Builds a `Set-Cookie` value. A `lifetime` of zero removes the cookie.
    pub fn set_cookie(&self, name: &str, value: &str, lifetime: SignedDuration) -> String {
        let cookie = Cookie::build((name, value))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.origin.starts_with("https:"))
            .max_age(cookie::time::Duration::seconds(lifetime.as_secs()));
        cookie.to_string()
    }
}

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
    let found = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name);
    found.map(|cookie| cookie.value().to_owned())
}

/// Gives each request its [`Visitor`]. A session may write only through a form of this server.
pub async fn identify(State(app): State<App>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, mut body) = request.into_parts();
    let visitor = Visitor::identify(&app, &parts.headers).await?;
    tracing::Span::current().record("who", visitor.access.who());
    // The sign-in form predates any session, such as one that another tab has opened since.
    let needs_form_token = !parts.method.is_safe() && parts.uri.path() != "/sign-in";
    if let Some(expected) = visitor.form_token().filter(|_| needs_form_token) {
        let form = read_form(body).await?;
        let fields = Params::parse(str::from_utf8(&form).ok());
        if digest(fields.text("csrf")) != digest(expected) {
            return Err(Problem::new(StatusCode::FORBIDDEN, STALE_FORM));
        }
        body = Body::from(form);
    }
    parts.extensions.insert(visitor);
    Ok(next.run(Request::from_parts(parts, body)).await)
}

/// Lets through only those who have `role` in the project of the path, before any body is read.
pub fn needs(role: Role, handler: MethodRouter<App>) -> MethodRouter<App> {
    let check = async |State(role): State<Role>,
                       Extension(visitor): Extension<Visitor>,
                       path: RawPathParams,
                       request: Request,
                       next: Next| {
        let project = path.iter().find(|(name, _)| *name == "project").map(|(_, project)| project);
        service::require(&visitor.access, role, project)?;
        Result::Ok(next.run(request).await)
    };
    handler.route_layer(middleware::from_fn_with_state(role, check))
}

impl FromRequestParts<App> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        let visitor = parts.extensions.get().cloned();
        Ok(visitor.ok_or_else(|| Error::internal("a route lies outside of `identify`"))?)
    }
}
