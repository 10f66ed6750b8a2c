//! Who is asking: a bearer token, or a browser's session.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use cookie::{Cookie, SameSite};

use super::{App, Problem, Result};
use crate::service::{Access, SESSION_LENGTH};

const SESSION_COOKIE: &str = "isacov_session";

pub struct Visitor {
    pub access: Access,
    /// The secret of the browser's session, if it has one.
    pub session: Option<String>,
    /// The server's address as this visitor knows it.
    pub origin: String,
}

impl Default for Visitor {
    fn default() -> Self {
        Self { access: Access::Anonymous, session: None, origin: String::new() }
    }
}

impl Visitor {
    pub async fn identify(app: &App, headers: &HeaderMap) -> Result<Self> {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let cookies =
            headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
        let session =
            cookies.flat_map(Cookie::split_parse).flatten().find(|it| it.name() == SESSION_COOKIE);
        let session = session.map(|cookie| cookie.value().to_owned());
        // Other schemes belong to a proxy in front of the server.
        let bearer =
            text("authorization").and_then(|value| value.split_once(' ').or(Some((value, ""))));
        let access =
            match (bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")), &session) {
                (Some((_, token)), _) => app.service.authenticate(token)?,
                (None, Some(session)) => app.service.resume(session).await?,
                (None, None) => Access::Anonymous,
            };
        let origin = app.url.clone().unwrap_or_else(|| {
            let scheme = if text("x-forwarded-proto") == Some("https") { "https" } else { "http" };
            let is_host = |host: &&str| {
                host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c))
            };
            format!("{scheme}://{}", text("host").filter(is_host).unwrap_or("localhost"))
        });
        Ok(Self { access, session, origin })
    }

    /// The `Set-Cookie` value that starts a session, or with `None` ends it.
    pub fn session_cookie(&self, session: Option<String>) -> String {
        let seconds = if session.is_some() { SESSION_LENGTH.as_secs() } else { 0 };
        let cookie = Cookie::build((SESSION_COOKIE, session.unwrap_or_default()))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.origin.starts_with("https:"))
            .max_age(cookie::time::Duration::seconds(seconds));
        cookie.to_string()
    }
}

impl FromRequestParts<App> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Self::identify(app, &parts.headers).await
    }
}

/// A visitor who may write. Others are refused before their body is read.
pub struct Admin(pub Visitor);

impl FromRequestParts<App> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let visitor = Visitor::identify(app, &parts.headers).await?;
        visitor.access.require_admin()?;
        Ok(Self(visitor))
    }
}
