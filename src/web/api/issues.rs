use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{created, parse_body};
use crate::analysis::known::State;
use crate::model::{Condition, Glob, KnownIssue};
use crate::service::{Error, Filing};
use crate::web::Result;
use crate::web::auth::Admin;
use crate::web::drafting::Drafted;
use crate::web::paging::Page;
use crate::web::params::Params;
use crate::web::viewing::{Reading, Viewing};

pub async fn draft(viewing: Viewing) -> Result<Json<Value>> {
    let drafted = Drafted::new(&viewing, &viewing.params).await?;
    let (draft, tracker) = (&drafted.draft, drafted.trackers.first());
    Ok(Json(json!({
        "title": draft.title,
        "body": draft.body(),
        "tracker": tracker.map(|tracker| &tracker.name),
        "url": tracker.map(|tracker| viewing.app.service.prefilled(draft, tracker)),
        "xfail": drafted.xfail_lines(&viewing),
    })))
}

/// The body of both `POST /issues` and `POST /known-issues`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    tests: Vec<String>,
    kernel: Option<String>,
    binary: Option<String>,
    when: Option<String>,
    tracker: Option<String>,
    title: Option<String>,
    body: Option<String>,
    url: Option<String>,
    any_value: bool,
}

impl Request {
    /// Its topic and tracker, as a draft's query string has them.
    fn params(&self) -> Result<Params> {
        if self.tests.is_empty() && self.kernel.is_none() {
            return Err(Error::Invalid("the body needs `tests` or `kernel`".to_owned()).into());
        }
        let when = self.when.as_deref().filter(|when| !when.trim().is_empty());
        when.map(str::parse::<Condition>)
            .transpose()
            .map_err(|why| Error::Invalid(format!("`when`: {why}")))?;
        let others = [
            ("kernel", &self.kernel),
            ("binary", &self.binary),
            ("when", &self.when),
            ("tracker", &self.tracker),
        ];
        let others = others.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let pairs = self.tests.iter().map(|test| ("test", test)).chain(others);
        Ok(Params(pairs.map(|(name, value)| (name.to_owned(), value.clone())).collect()))
    }
}

pub async fn file(_: Admin, viewing: Viewing, body: Bytes) -> Result<(StatusCode, Json<Value>)> {
    let request: Request = parse_body(&body)?;
    let drafted = Drafted::new(&viewing, &request.params()?).await?;
    let filing = Filing {
        tracker: drafted.tracker()?.clone(),
        body: request.body.unwrap_or_else(|| drafted.draft.body()),
        title: request.title.unwrap_or(drafted.draft.title),
        topic: drafted.topic,
    };
    let (url, is_new) = viewing.app.service.file(&viewing.view, filing).await?;
    Ok((created(is_new), Json(json!({"url": url}))))
}

#[derive(Serialize)]
pub struct Item {
    id: i64,
    url: String,
    tests: Vec<Glob>,
    kernel: Option<String>,
    when: Option<Condition>,
    any_value: bool,
    recorded_at: Timestamp,
    state: State,
}

impl From<(&KnownIssue, State)> for Item {
    fn from((issue, state): (&KnownIssue, State)) -> Self {
        let KnownIssue { id, url, tests, kernel, when, any_value, recorded_at, .. } = issue.clone();
        Self { id, url, tests, kernel, when, any_value, recorded_at, state }
    }
}

pub async fn known(viewing: Viewing) -> Result<Json<Page<Item>>> {
    Ok(Json(viewing.page(viewing.known_issues().await?).map(Item::from)))
}

pub async fn link(
    Admin(visitor): Admin,
    viewing: Viewing,
    body: Bytes,
) -> Result<(StatusCode, Json<Item>)> {
    let (request, Viewing { app, view, .. }) = (parse_body::<Request>(&body)?, viewing);
    let url = request
        .url
        .as_deref()
        .ok_or_else(|| Error::Invalid("the body needs the issue's `url`".to_owned()))?;
    let (id, is_new) =
        app.service.link(&view, &request.params()?.topic()?, url, request.any_value).await?;

    let view = app
        .service
        .view(app.service.project(&view.project.name, visitor.access).await?, view.scope)
        .await?;
    let recorded =
        app.service.issue_states(&view).await?.into_iter().find(|(issue, _)| issue.id == id);
    let recorded = recorded
        .ok_or_else(|| Error::Conflict("someone has just deleted this known issue".to_owned()))?;
    Ok((created(is_new), Json(recorded.into())))
}

pub async fn forget(
    _: Admin,
    Reading { app, project, .. }: Reading,
    Path((_, id)): Path<(String, i64)>,
) -> Result<StatusCode> {
    app.service.forget(&project, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
