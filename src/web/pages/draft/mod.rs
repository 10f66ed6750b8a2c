//! The form that turns a draft into an issue. It is posted back for every step, so that no edit is ever lost.

mod form;
mod preview;
mod steps;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use form::DraftForm;
use isacov_core::model::{Condition, Role};
use isacov_core::render::draft::Draft;
use preview::Preview;
use steps::{Outcome, Step};

use super::feedback::Feedback;
use super::frame::{Frame, Link};
use crate::service::require;
use crate::web::drafting::Drafted;
use crate::web::links::Links;
use crate::web::params::Params;
use crate::web::viewing::Viewing;
use crate::web::{Problem, Result};

#[derive(Template)]
#[template(path = "draft.html")]
struct DraftPage<'a> {
    frame: Frame,
    action: String,
    form: &'a DraftForm,
    feedback: &'a Feedback,
    is_unseen: bool,
    already_filed: Option<Link>,
    is_already_linked: bool,
    trackers: Vec<TrackerChoice>,
    /// Whether the server has a token for GitHub.
    can_file: bool,
    prefilled: Option<Link>,
    preview: Option<&'a Preview>,
    /// Each known issue that overlaps, with its scope and whether it is closed.
    overlaps: Vec<(Link, String, bool)>,
    xfail: Option<String>,
    guessed: String,
}

struct TrackerChoice {
    name: String,
    is_chosen: bool,
    is_filed_in: bool,
}

/// A draft, with what it would cover if it is about tests.
struct Previewed {
    drafted: Drafted,
    preview: Option<Preview>,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let mut fields = viewing.params.keeping(|name| name != "step");
    fields
        .0
        .extend(incident_tests(&viewing).await?.into_iter().map(|test| ("test".to_owned(), test)));
    let mut form = DraftForm::new(fields);
    let previewed = Previewed::new(&viewing, &form).await?;
    form.follow(&previewed.drafted);
    render(&viewing, &form, Some(&previewed), Ok(Outcome::Preview))
}

pub async fn submit(viewing: Viewing, body: String) -> Result<Response> {
    let mut form = DraftForm::new(Params::parse(Some(&body)));
    let permission = check_role(&viewing, &form)?;
    let previewed = match read(&viewing, &form).await {
        Ok(previewed) => previewed,
        Err(feedback) => return render(&viewing, &form, None, permission.and(Err(feedback))),
    };
    form.follow(&previewed.drafted);
    let objection = previewed.preview.as_ref().and_then(|preview| preview.objection.as_ref());
    let outcome = match (permission, objection) {
        (Err(feedback), _) => Err(feedback),
        (Ok(()), Some(objection)) => Err(Feedback::invalid("when", objection)),
        (Ok(()), None) => steps::take(&viewing, &form, &previewed.drafted).await,
    };
    let next = match outcome {
        Ok(Outcome::Open(url)) => url,
        Ok(Outcome::Recorded(url)) => current_links(&viewing).to("/issues", &[("recorded", &url)]),
        outcome => return render(&viewing, &form, Some(&previewed), outcome),
    };
    Ok(Redirect::to(&next).into_response())
}

/// A link names an incident by one of its tests, since all of them might not fit in it.
async fn incident_tests(Viewing { app, view, params, .. }: &Viewing) -> Result<Vec<String>> {
    let Some(name) = params.get("incident") else { return Ok(Vec::new()) };
    let (test, when) = (view.test(name)?, params.value("when")?);
    let incidents = app.service.incidents(view).await?;
    let incident = incidents.iter().find(|incident| {
        incident.tests.contains(&test)
            && incident.cause.as_ref().map(|cause| &cause.when) == when.as_ref()
    });
    let tests = incident.map_or(std::slice::from_ref(&test), |incident| &incident.tests);
    Ok(tests.iter().map(|test| view.selection.names.name(*test).to_owned()).collect())
}

/// The outer error leads to the sign-in page, which keeps the form. The inner one is shown in it.
fn check_role(Viewing { visitor, view, .. }: &Viewing, form: &DraftForm) -> Result<Step<()>> {
    if !["file", "link", "sign-in"].contains(&form.step()) {
        return Ok(Ok(()));
    }
    let Err(error) = require(&visitor.access, Role::Triage, Some(&view.project.name)) else {
        return Ok(Ok(()));
    };
    let was_signed_in = form.fields.get("csrf").is_some();
    if visitor.access.name.is_none() && (was_signed_in || form.step() == "sign-in") {
        return Err(error.into());
    }
    let problem = Problem::new(StatusCode::FORBIDDEN, error.to_string());
    Ok(Err(Feedback::of("step", "Nothing was recorded", problem)))
}

async fn read(viewing: &Viewing, form: &DraftForm) -> Step<Previewed> {
    if form.is_about_tests() && form.fields.get("test").is_none() {
        return Err(Feedback::invalid("test", "Tick at least one test."));
    }
    if let Some(Err(why)) = form.fields.get("when").map(str::parse::<Condition>) {
        return Err(Feedback::invalid("when", format!("This is not a condition: {why}")));
    }
    let previewed = Previewed::new(viewing, form).await;
    previewed.map_err(|problem| Feedback::of("step", "It cannot be drafted", problem))
}

impl Previewed {
    async fn new(viewing: &Viewing, form: &DraftForm) -> Result<Self> {
        let drafted = Drafted::new(viewing, &form.fields).await?;
        let Drafted { view, topic, .. } = &drafted;
        let mut preview = None;
        if form.is_about_tests() {
            let (history, tests) =
                (viewing.app.service.recent_runs(view).await?, view.tests_of(topic));
            preview = Some(Preview::new(&view.selection, &history, &tests, topic.when.as_ref()));
        }
        Ok(Self { drafted, preview })
    }
}

/// The form is pinned to a revision, but the pages that it leads to are not.
fn current_links(Viewing { view, params, .. }: &Viewing) -> Links {
    Links::new(&view.project.name, &params.keeping(|name| name != "at"))
}

/// Renders the form. `previewed` is `None` if its tests or its condition are invalid.
fn render(
    viewing: &Viewing,
    form: &DraftForm,
    previewed: Option<&Previewed>,
    outcome: Step<Outcome>,
) -> Result<Response> {
    let Viewing { app, visitor, view, links, .. } = viewing;
    let drafted = previewed.map(|previewed| &previewed.drafted);
    let (feedback, outcome) = match outcome {
        Ok(Outcome::AlreadyLinked(scopes)) => {
            let message = format!("That issue is linked already, for {scopes}.");
            (Feedback::invalid("url", message), Outcome::AlreadyLinked(scopes))
        }
        Ok(outcome) => (Feedback::default(), outcome),
        Err(feedback) => (feedback, Outcome::Preview),
    };
    let trackers = drafted.map_or_else(|| view.all_trackers(), |drafted| drafted.trackers.clone());
    let chosen = trackers.iter().position(|tracker| tracker.name == form.fields.text("tracker"));
    let choices = trackers.iter().enumerate().map(|(position, tracker)| TrackerChoice {
        name: tracker.name.clone(),
        is_chosen: position == chosen.unwrap_or(0),
        is_filed_in: app.service.can_file(tracker),
    });
    let text = Draft::edited(form.fields.text("title"), form.fields.text("body"));
    let tracker = drafted.and_then(|drafted| steps::tracker(form, drafted).ok().flatten());
    let overlaps = drafted.map(|drafted| drafted.view.overlapping_issues(&drafted.topic));
    let overlaps = overlaps.into_iter().flatten();
    // Pinned, so that an upload between the preview and the last click changes nothing that is
    // recorded. For tests, the filter has moved into the condition.
    let address = viewing.pinned().keeping(|name| name != "where" || !form.is_about_tests());
    feedback.respond(&DraftPage {
        frame: Frame::in_project(
            visitor,
            &view.project,
            &current_links(viewing),
            "/issues",
            "Draft an issue",
        ),
        action: address.url(&links.path("/draft")),
        form,
        feedback: &feedback,
        is_unseen: matches!(outcome, Outcome::Unseen),
        is_already_linked: matches!(outcome, Outcome::AlreadyLinked(_)),
        already_filed: match &outcome {
            Outcome::AlreadyFiled(url) => Some(Link::to_issue(url)),
            _ => None,
        },
        trackers: choices.collect(),
        can_file: app.service.can_file_issues(),
        prefilled: tracker
            .map(|tracker| Link::new(&tracker.name, app.service.prefilled(&text, &tracker))),
        preview: previewed.and_then(|previewed| previewed.preview.as_ref()),
        overlaps: overlaps
            .map(|issue| (Link::to_issue(&issue.url), issue.describe_scope(), issue.is_closed))
            .collect(),
        xfail: drafted.and_then(Drafted::xfail_lines),
        guessed: drafted
            .and_then(|drafted| drafted.draft.xfail.as_ref())
            .map(|xfail| xfail.guessed.join(", "))
            .unwrap_or_default(),
    })
}
