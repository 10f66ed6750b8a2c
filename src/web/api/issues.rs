use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use bytes::Bytes;
use isacov_core::isa::{Arch, Feature};
use isacov_core::model::{Condition, Glob, KnownIssue, LeakId, Role};
use isacov_core::render::draft::citation;
use isacov_core::triage::issue_state::State;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::write::{created, parse_body};
use crate::service::{Error, Filing};
use crate::web::Result;
use crate::web::drafting::Drafted;
use crate::web::paging::Page;
use crate::web::params::Params;
use crate::web::viewing::{Reading, Viewing};

#[derive(Serialize, JsonSchema)]
pub struct DraftItem {
    title: String,
    body: String,
    tracker: Option<String>,
    /// A prefilled link to the tracker's form.
    url: Option<String>,
    /// The lines to paste into a lit test.
    xfail: Option<String>,
}

pub async fn draft(viewing: Viewing) -> Result<Json<DraftItem>> {
    let drafted = Drafted::new(&viewing, &viewing.params).await?;
    let (draft, tracker) = (&drafted.draft, drafted.tracker(&viewing.params)?);
    let tracker = tracker.as_ref();
    Ok(Json(DraftItem {
        title: draft.title.clone(),
        body: draft.body(),
        tracker: tracker.map(|tracker| tracker.name.clone()),
        url: tracker.map(|tracker| viewing.app.service.prefilled(draft, tracker)),
        xfail: drafted.xfail_lines(),
    }))
}

/// The body of both `POST /issues` and `POST /known-issues`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IssueRequest {
    tests: Vec<String>,
    kernel: Option<String>,
    /// The function that leaks, or a glob.
    leak: Option<String>,
    binary: Option<String>,
    arch: Option<String>,
    feature: Option<String>,
    when: Option<String>,
    tracker: Option<String>,
    title: Option<String>,
    body: Option<String>,
    url: Option<String>,
    any_value: bool,
}

impl IssueRequest {
    /// Converts the topic and the tracker to the query parameters of a draft.
    fn params(&self) -> Result<Params> {
        if self.tests.is_empty() && self.kernel.is_none() && self.leak.is_none() {
            return Err(
                Error::Invalid("the body needs `tests` or `kernel`, or `leak`".to_owned()).into()
            );
        }
        let when = self.when.as_deref().filter(|when| !when.trim().is_empty());
        when.map(str::parse::<Condition>)
            .transpose()
            .map_err(|why| Error::Invalid(format!("`when`: {why}")))?;
        let others = [
            ("kernel", &self.kernel),
            ("leak", &self.leak),
            ("feature", &self.feature),
            ("binary", &self.binary),
            ("arch", &self.arch),
            ("when", &self.when),
            ("tracker", &self.tracker),
        ];
        let others = others.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let pairs = self.tests.iter().map(|test| ("test", test)).chain(others);
        Ok(Params(pairs.map(|(name, value)| (name.to_owned(), value.clone())).collect()))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Filed {
    url: String,
}

pub async fn file(viewing: Viewing, body: Bytes) -> Result<(StatusCode, Json<Filed>)> {
    let request: IssueRequest = parse_body(&body)?;
    let params = request.params()?;
    let drafted = Drafted::new(&viewing, &params).await?;
    let no_tracker =
        || Error::Invalid("there is no tracker: add a `[[tracker]]` to the settings".to_owned());
    let tracker = drafted.tracker(&params)?.ok_or_else(no_tracker)?;
    let Drafted { view, topic, draft, .. } = drafted;
    let mut body = request.body.unwrap_or_else(|| draft.body());
    let mut uncited = view.closed_issues(&topic);
    uncited.retain(|url| !body.contains(*url));
    if !uncited.is_empty() {
        body = format!("{body}\n\n{}", citation(&uncited));
    }
    let filing = Filing { tracker, body, title: request.title.unwrap_or(draft.title), topic };
    let (url, is_new) =
        viewing.app.service.file_issue(&view, filing, &viewing.visitor.access).await?;
    Ok((created(is_new), Json(Filed { url })))
}

#[derive(Serialize, JsonSchema)]
pub struct IssueItem {
    id: i64,
    url: String,
    tests: Vec<Glob>,
    kernel: Option<String>,
    /// The kernel's binary and arch. An issue of an early release has neither, and is about every
    /// kernel of that name.
    binary: Option<String>,
    arch: Option<Arch>,
    leaks: Vec<KnownLeak>,
    when: Option<Condition>,
    any_value: bool,
    #[schemars(with = "String")]
    recorded_at: Timestamp,
    /// Told only to those with a role in the project.
    recorded_by: Option<String>,
    state: State,
    /// Why the stored issue cannot be read. It then covers nothing.
    error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct KnownLeak {
    binary: String,
    function: String,
    feature: Feature,
}

impl IssueItem {
    fn new(Viewing { visitor, view, .. }: &Viewing, (issue, state): (&KnownIssue, State)) -> Self {
        let KnownIssue {
            id,
            url,
            tests,
            kernel,
            leaks,
            when,
            any_value,
            recorded_at,
            recorded_by,
            error,
            ..
        } = issue.clone();
        let recorded_by =
            visitor.access.allows(Role::Read, Some(&view.project.name)).then_some(recorded_by);
        let (kernel, binary, arch) = kernel
            .map(|kernel| (Some(kernel.name), kernel.binary, kernel.arch))
            .unwrap_or_default();
        let binary = binary.filter(|binary| !binary.is_empty());
        let leaks = leaks.into_iter().map(|LeakId { binary, function, feature }| KnownLeak {
            binary: binary.to_string(),
            function,
            feature,
        });
        Self {
            id,
            url,
            tests,
            kernel,
            binary,
            arch,
            leaks: leaks.collect(),
            when,
            any_value,
            recorded_at,
            recorded_by,
            state,
            error,
        }
    }
}

pub async fn known(viewing: Viewing) -> Result<Json<Page<IssueItem>>> {
    let page = viewing.page(viewing.known_issues().await?);
    Ok(Json(page.map(|issue_and_state| IssueItem::new(&viewing, issue_and_state))))
}

pub async fn link(viewing: Viewing, body: Bytes) -> Result<(StatusCode, Json<IssueItem>)> {
    let request: IssueRequest = parse_body(&body)?;
    let Viewing { app, view, visitor, .. } = &viewing;
    let url = request
        .url
        .as_deref()
        .ok_or_else(|| Error::Invalid("the body needs the issue's `url`".to_owned()))?;
    let (view, topic) = app.service.absorb_filter(view, request.params()?.topic()?).await?;
    let (id, is_new) =
        app.service.link_issue(&view, &topic, url, request.any_value, &visitor.access).await?;

    let project = app.service.project(&view.project.name, &visitor.access).await?;
    let view = app.service.view(project, view.query.clone()).await?;
    let recorded =
        app.service.issue_states(&view).await?.into_iter().find(|(issue, _)| issue.id == id);
    let recorded = recorded
        .ok_or_else(|| Error::Conflict("someone has just deleted this known issue".to_owned()))?;
    Ok((created(is_new), Json(IssueItem::new(&viewing, recorded))))
}

pub async fn forget(
    Reading { app, visitor, project }: Reading,
    Path((_, id)): Path<(String, i64)>,
) -> Result<StatusCode> {
    app.service.forget_issue(&project, id, &visitor.access).await?;
    Ok(StatusCode::NO_CONTENT)
}
