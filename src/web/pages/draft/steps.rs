//! What the buttons of a draft do.

use isacov_core::model::settings::{Tracker, check_repo};
use isacov_core::model::{Glob, KnownIssue, is_web_link};
use isacov_core::render::draft::Draft;
use itertools::Itertools;

use super::form::DraftForm;
use crate::service::Filing;
use crate::web::drafting::Drafted;
use crate::web::pages::feedback::Feedback;
use crate::web::viewing::Viewing;

pub type Step<T> = Result<T, Feedback>;

pub enum Outcome {
    /// The form is shown again.
    Preview,
    /// It was to be filed, opened or linked, but its author has not seen what it would cover.
    Unseen,
    /// An open issue at this URL was filed for the same problem.
    AlreadyFiled(String),
    /// The issue's URL is recorded for something else, which this describes.
    AlreadyLinked(String),
    /// The tracker's own form is at this URL.
    Open(String),
    Recorded(String),
}

pub async fn take(viewing: &Viewing, form: &DraftForm, drafted: &Drafted) -> Step<Outcome> {
    let tracker = tracker(form, drafted)?;
    let tracker = || {
        tracker
            .ok_or_else(|| Feedback::invalid("repo", "Name the repository that it should go to."))
    };
    let (title, body) = (form.fields.text("title"), form.fields.text("body"));
    match form.step() {
        "open" | "file" | "link" if form.has_new_scope => Ok(Outcome::Unseen),
        "open" => Ok(Outcome::Open(
            viewing.app.service.prefilled(&Draft::edited(title, body), &tracker()?),
        )),
        "file" if title.is_empty() => Err(Feedback::invalid("title", "The issue needs a title.")),
        "file" => {
            let filing = Filing {
                topic: drafted.topic.clone(),
                tracker: tracker()?,
                title: title.to_owned(),
                body: body.to_owned(),
            };
            let filed = viewing
                .app
                .service
                .file_issue(&drafted.view, filing, &viewing.visitor.access)
                .await;
            match filed.map_err(|error| Feedback::of("step", "It was not filed", error))? {
                (url, true) => Ok(Outcome::Recorded(url)),
                (url, false) => Ok(Outcome::AlreadyFiled(url)),
            }
        }
        "link" => link(viewing, form, drafted).await,
        _ => Ok(Outcome::Preview),
    }
}

pub fn tracker(form: &DraftForm, drafted: &Drafted) -> Step<Option<Tracker>> {
    if form.fields.get("repo").is_some_and(|repo| check_repo(repo.trim()).is_err()) {
        return Err(Feedback::invalid(
            "repo",
            "Write it as owner/name, such as llvm/llvm-project.",
        ));
    }
    let is_gone = |_| Feedback::invalid("repo", "That tracker is no longer in the settings.");
    drafted.tracker(&form.fields).map_err(is_gone)
}

async fn link(viewing: &Viewing, form: &DraftForm, drafted: &Drafted) -> Step<Outcome> {
    let Drafted { view, topic, .. } = drafted;
    let typed = form.fields.text("url").trim();
    if !is_web_link(typed) {
        return Err(Feedback::invalid("url", "Paste the issue's address, with its https://."));
    }
    let tests = form.fields.all("test").sorted().dedup().map(Glob::new).collect_vec();
    let overlapping = view.overlapping_issues(topic);
    let has_same_scope = |issue: &&KnownIssue| {
        (&issue.tests, &issue.when) == (&tests, &topic.when)
            && overlapping.iter().any(|other| other.id == issue.id)
    };
    let linked = view.issues_at(typed);
    if !linked.is_empty()
        && !linked.iter().any(has_same_scope)
        && form.fields.get("link_again") != Some(typed)
    {
        let scopes = linked.iter().map(|issue| issue.describe_scope()).join("; ");
        return Ok(Outcome::AlreadyLinked(scopes));
    }
    // The same spelling makes a repeat add its values to the record that exists.
    let url = linked.first().map_or(typed, |issue| issue.url.as_str());
    let any_value = form.fields.get("any_value").is_some();
    let linking =
        viewing.app.service.link_issue(view, topic, url, any_value, &viewing.visitor.access);
    linking.await.map_err(|error| Feedback::of("url", "It was not linked", error))?;
    Ok(Outcome::Recorded(url.to_owned()))
}
