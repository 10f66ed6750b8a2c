//! The pages that say what a deletion would do, and ask first. Each posts to its own address.

use askama::Template;
use axum::extract::{Path, RawQuery, State};
use axum::response::Response;
use isacov_core::model::{Labels, ReportId};
use isacov_core::text::time::minute;

use super::frame::{Frame, html};
use super::reports::describe_contents;
use crate::web::auth::Visitor;
use crate::web::links::Links;
use crate::web::params::{Params, bad};
use crate::web::viewing::Reading;
use crate::web::{App, Result};

#[derive(Template)]
#[template(path = "confirm.html")]
struct ConfirmPage {
    frame: Frame,
    question: String,
    effects: Vec<String>,
    fields: Params,
    button: &'static str,
    back: String,
}

impl ConfirmPage {
    /// `tab` is the page that the question belongs to, and that "Cancel" leads to.
    fn in_project(
        Reading { visitor, project, .. }: &Reading,
        tab: &str,
        button: &'static str,
        question: String,
        effects: Vec<String>,
    ) -> Self {
        let links = Links::of_project(&project.name);
        Self {
            frame: Frame::in_project(visitor, project, &links, tab, button),
            question,
            effects,
            fields: Params::default(),
            button,
            back: links.path(tab),
        }
    }
}

pub async fn forget(reading: Reading, Path((_, id)): Path<(String, i64)>) -> Result<Response> {
    let issue = reading.app.service.known_issue(&reading.project, id).await?;
    let effects = match &issue.error {
        Some(error) => vec![format!("It cannot be read, and so covers nothing: {error}")],
        None => vec![
            format!("{} covers {}.", issue.url, issue.describe_scope()),
            "Whatever of that is not fixed returns to the worklist, and can block pull requests."
                .to_owned(),
            "The values recorded with it are deleted. The issue in the tracker stays as it is."
                .to_owned(),
        ],
    };
    let question = "Forget this issue?".to_owned();
    html(&ConfirmPage::in_project(&reading, "/issues", "Forget it", question, effects))
}

pub async fn withdraw(
    reading: Reading,
    Path((_, id)): Path<(String, ReportId)>,
) -> Result<Response> {
    let header = reading.app.service.header(&reading.project, id).await?;
    let envelope = &header.envelope;
    let contents = Some(describe_contents(&header)).filter(|contents| !contents.is_empty());
    let effects = vec![
        format!("It is the report of {} at {}.", envelope.labels, envelope.commit.short()),
        format!("What it holds leaves every page: {}.", contents.as_deref().unwrap_or("nothing")),
        "Only uploading it again brings it back.".to_owned(),
    ];
    let question = format!("Withdraw report {id}?");
    html(&ConfirmPage::in_project(&reading, "/reports", "Withdraw it", question, effects))
}

pub async fn retire(reading: Reading, RawQuery(query): RawQuery) -> Result<Response> {
    let fields = Params::parse(query.as_deref()).keeping(|name| name == "labels");
    let labels: Labels =
        serde_json::from_str(fields.require("labels")?).map_err(|why| bad("labels", why))?;
    let effects = [
        "Its column leaves the matrix, and its machines no longer count as part of the fleet.",
        "Its reports stay, and so does their proof of which kernels ran.",
        "It comes back with its next upload.",
    ];
    let (question, effects) = (format!("Retire {labels}?"), effects.map(String::from).to_vec());
    html(&ConfirmPage {
        fields,
        ..ConfirmPage::in_project(&reading, "/fleet", "Retire it", question, effects)
    })
}

pub async fn revoke(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<i64>,
) -> Result<Response> {
    let token = app.service.token(&visitor.access, id).await?;
    let scope = token.grant.project.as_deref().unwrap_or("all projects");
    let last_use = token.used_at.map_or_else(
        || "It has never been used.".to_owned(),
        |time| format!("It was last used at {}.", minute(time)),
    );
    let mut effects = vec![
        format!("It has the role {} in {scope}. {last_use}", token.grant.role),
        "Jobs that use it will be refused, and whoever signed in with it is signed out.".to_owned(),
    ];
    if app.service.is_only_admin_token(&token).await? {
        effects.push(
            "It is the only admin token for all projects. Make another one first, or you will have \
             to restart the server to get one."
                .to_owned(),
        );
    }
    html(&ConfirmPage {
        frame: Frame::new(&visitor, "Revoke a token"),
        question: format!("Revoke the token {}?", token.name),
        effects,
        fields: Params::default(),
        button: "Revoke it",
        back: "/tokens".to_owned(),
    })
}
