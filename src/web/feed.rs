//! A project's events as an Atom feed (RFC 4287).

use askama::Template;
use axum::http::header;
use axum::response::IntoResponse;
use isacov_core::model::StoredEvent;
use jiff::Timestamp;

use super::Result;
use super::viewing::Reading;
use crate::service::Error;

pub const MEDIA_TYPE: &str = "application/atom+xml";

#[derive(Template)]
#[template(path = "events.xml")]
struct Feed<'a> {
    origin: &'a str,
    project: &'a str,
    updated: Timestamp,
    events: &'a [StoredEvent],
}

pub async fn feed(Reading { app, visitor, project }: Reading) -> Result<impl IntoResponse> {
    let events = app.service.events(&project).await?;
    let feed = Feed {
        origin: &visitor.origin,
        project: &project.name,
        updated: events.first().map(|newest| newest.found_at).unwrap_or_default(),
        events: &events,
    };
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], feed.render().map_err(Error::internal)?))
}
