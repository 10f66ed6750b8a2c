//! The form that turns a draft into an issue. It is posted back for every step, so that no edit is ever lost.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use isacov_core::model::{KnownIssue, NameId, Role};
use isacov_core::render::draft::Draft;
use isacov_core::results::known::applies;
use isacov_core::summary::matrix::Matrix;
use isacov_core::triage::rows::split_suite;
use isacov_views::html::cell::CellView;
use itertools::Itertools;

use super::frame::{Frame, Link, html};
use crate::service::{Filing, Subject, require};
use crate::web::drafting::Drafted;
use crate::web::params::Params;
use crate::web::viewing::Viewing;
use crate::web::{Problem, Result};

/// The limit on rows in the table of covered cells.
const MAX_PREVIEW_ROWS: usize = 30;

#[derive(Template)]
#[template(path = "draft.html")]
struct DraftPage<'a> {
    frame: Frame,
    action: String,
    form: &'a Params,
    /// The parameters that name a kernel or leaks, if the draft is not about tests.
    subject: Params,
    title: String,
    body: String,
    problem: Option<String>,
    /// Each test that is offered, and whether it is ticked.
    tests: Vec<(&'a str, bool)>,
    /// Each tracker's name, and whether the server can file there.
    trackers: Vec<(String, bool)>,
    /// Whether the server has a token for GitHub.
    can_file: bool,
    prefilled: Option<Link>,
    coverage: Option<CoveredCells<'a>>,
    overlaps: Vec<(Link, String)>,
    xfail: Option<String>,
    guessed: String,
}

struct CoveredCells<'a> {
    summary: String,
    columns: Vec<String>,
    /// Each test's name and cells, with whether the issue would cover the cell.
    rows: Vec<(&'a str, Vec<(CellView, bool)>)>,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let mut form = viewing.params.clone();
    // A link names an incident by one of its tests, since all of them might not fit in it.
    if let Some(name) = viewing.params.get("incident") {
        let (test, when) = (viewing.view.test(name)?, form.value("when")?);
        let incidents = viewing.app.service.incidents(&viewing.view).await?;
        let incident = incidents.iter().find(|incident| {
            incident.tests.contains(&test)
                && incident.cause.as_ref().map(|cause| &cause.when) == when.as_ref()
        });
        let tests = incident.map_or(std::slice::from_ref(&test), |incident| &incident.tests);
        form.0.extend(
            tests.iter().map(|test| {
                ("test".to_owned(), viewing.view.selection.names.name(*test).to_owned())
            }),
        );
    }
    let drafted = Drafted::new(&viewing, &form).await?;
    render(&viewing, &form, Some(&drafted), None)
}

pub async fn submit(viewing: Viewing, body: String) -> Result<Response> {
    let mut form = Params::parse(Some(&body));
    if form.get("step") == Some("redraft") {
        form = form.keeping(|name| name != "title" && name != "body");
    }
    let drafted = Drafted::new(&viewing, &form).await;
    let outcome = match &drafted {
        Ok(drafted) => take_step(&viewing, &form, drafted).await,
        Err(problem) => Err(problem.clone()),
    };
    match outcome {
        Ok(Some(next)) => Ok(Redirect::to(&next).into_response()),
        Ok(None) => render(&viewing, &form, drafted.as_ref().ok(), None),
        Err(problem) => {
            let status = if problem.status == StatusCode::UNAUTHORIZED {
                StatusCode::FORBIDDEN
            } else {
                problem.status
            };
            Ok((status, render(&viewing, &form, drafted.as_ref().ok(), Some(problem))?)
                .into_response())
        }
    }
}

/// Performs the form's `step`. Returns the URL to redirect to, if the step leaves the form.
async fn take_step(viewing: &Viewing, form: &Params, drafted: &Drafted) -> Result<Option<String>> {
    let Viewing { app, view, visitor, links, .. } = viewing;
    let (title, body) = (form.text("title"), form.text("body").replace("\r\n", "\n"));
    let url = match form.text("step") {
        "open" => {
            return Ok(Some(
                app.service.prefilled(&Draft::edited(title, &body), drafted.tracker()?),
            ));
        }
        "file" => {
            require(&visitor.access, Role::Triage, Some(&view.project.name))?;
            let filing = Filing {
                topic: form.topic()?,
                tracker: drafted.tracker()?.clone(),
                title: title.to_owned(),
                body,
            };
            app.service.file_issue(view, filing, &visitor.access).await?.0
        }
        "link" => {
            require(&visitor.access, Role::Triage, Some(&view.project.name))?;
            app.service
                .link_issue(
                    view,
                    &drafted.topic,
                    form.text("url"),
                    form.get("any_value").is_some(),
                    &visitor.access,
                )
                .await?;
            form.text("url").trim().to_owned()
        }
        _ => return Ok(None),
    };
    Ok(Some(links.to("/issues", &[("recorded", &url)])))
}

/// Renders the form. `drafted` is `None` if the form's own values are invalid.
fn render(
    viewing: &Viewing,
    form: &Params,
    drafted: Option<&Drafted>,
    problem: Option<Problem>,
) -> Result<Response> {
    let Viewing { app, visitor, view, links, .. } = viewing;
    let generated = drafted.map(|drafted| &drafted.draft);
    let title = form
        .get("title")
        .or(generated.map(|draft| draft.title.as_str()))
        .unwrap_or_default()
        .to_owned();
    let body =
        form.get("body").map(str::to_owned).or(generated.map(Draft::body)).unwrap_or_default();
    let trackers = drafted.map_or(&view.project.settings.trackers, |drafted| &drafted.trackers);
    let ticked: std::collections::HashSet<_> = form.all("test").collect();
    let offered = form.all("offered").chain(form.all("test")).unique();
    let tests: Vec<_> = form.all("test").filter_map(|name| view.selection.test(name)).collect();
    html(&DraftPage {
        frame: Frame::in_project(visitor, &view.project, links, "/issues", "Draft an issue"),
        action: links.page("/draft"),
        form,
        subject: form
            .keeping(|name| ["kernel", "leak", "binary", "arch", "feature"].contains(&name)),
        problem: problem.map(|problem| problem.detail),
        tests: offered.map(|name| (name, ticked.contains(name))).collect(),
        trackers: trackers
            .iter()
            .map(|tracker| (tracker.name.clone(), app.service.can_file(tracker)))
            .collect(),
        can_file: app.service.can_file_issues(),
        prefilled: trackers.first().map(|tracker| {
            Link::new(&tracker.name, app.service.prefilled(&Draft::edited(&title, &body), tracker))
        }),
        coverage: drafted
            .filter(|_| !tests.is_empty())
            .map(|drafted| covered_cells(viewing, drafted, &tests)),
        overlaps: drafted.map(|drafted| overlaps(viewing, drafted, &tests)).unwrap_or_default(),
        xfail: drafted.and_then(|drafted| drafted.xfail_lines(viewing)),
        guessed: generated
            .and_then(|draft| draft.xfail.as_ref())
            .map(|xfail| xfail.guessed.join(", "))
            .unwrap_or_default(),
        title,
        body,
    })
}

fn covered_cells<'a>(
    viewing: &'a Viewing,
    drafted: &Drafted,
    tests: &[NameId],
) -> CoveredCells<'a> {
    let (selection, when) = (&viewing.view.selection, drafted.topic.when.as_ref());
    let matrix = Matrix::new(selection, &[]);
    let matched: Vec<_> = matrix
        .columns
        .iter()
        .map(|column| column.present().any(|report| applies(when, report)))
        .collect();
    let (mut covered, mut uncovered, mut passing) = (0, 0, 0);
    let mut rows = Vec::new();
    for test in tests {
        let problem_attempts = selection.problem_attempts(*test);
        let cells = matrix.columns.iter().zip(matrix.cells(*test)).zip(&matched).map(
            |((column, cell), is_matched)| {
                let has_problem = problem_attempts.iter().any(|attempt| {
                    column.reports.iter().any(|report| report.position == attempt.report.position)
                });
                covered += usize::from(has_problem && *is_matched);
                uncovered += usize::from(has_problem && !is_matched);
                passing +=
                    usize::from(!has_problem && *is_matched && cell.status.as_str() == "pass");
                (CellView::from(cell), has_problem && *is_matched)
            },
        );
        rows.push((split_suite(matrix.name(*test)).1, cells.collect()));
    }
    rows.truncate(MAX_PREVIEW_ROWS);
    let passing_note = if passing > 0 && when.is_some() {
        format!(" The condition also matches {passing} that pass.")
    } else {
        String::new()
    };
    CoveredCells {
        summary: format!(
            "It would cover {covered} of the {} cells in trouble.{passing_note}",
            covered + uncovered
        ),
        columns: matrix.columns.iter().map(|column| column.labels.values().join(" ")).collect(),
        rows,
    }
}

/// Returns the known issues about the same kernel, leaks or attempts, each with its condition.
fn overlaps(viewing: &Viewing, drafted: &Drafted, tests: &[NameId]) -> Vec<(Link, String)> {
    let (selection, when) = (&viewing.view.selection, drafted.topic.when.as_ref());
    let test_issues = tests.iter().flat_map(|test| {
        let matching_attempts: Vec<_> = selection
            .problem_attempts(*test)
            .into_iter()
            .filter(|attempt| applies(when, attempt.report))
            .collect();
        selection.known.about(*test).filter(move |issue| {
            matching_attempts.iter().any(|attempt| applies(issue.when.as_ref(), attempt.report))
        })
    });
    let is_about_kernel = |issue: &&KnownIssue| match &drafted.topic.subject {
        Subject::Kernel(selector) => {
            issue.kernel.as_ref().is_some_and(|known| known.overlaps(selector))
        }
        Subject::Tests(_) | Subject::Leaks(_) => false,
    };
    let leaks = match &drafted.topic.subject {
        Subject::Leaks(selector) => selection.find_leaks(selector),
        Subject::Tests(_) | Subject::Kernel(_) => Vec::new(),
    };
    let issues = test_issues
        .chain(selection.known.issues.iter().filter(is_about_kernel))
        .chain(leaks.into_iter().flat_map(|found| found.issues))
        .unique_by(|issue| issue.id);
    issues
        .map(|issue| {
            (
                Link::to_issue(&issue.url),
                issue.when.as_ref().map(ToString::to_string).unwrap_or_default(),
            )
        })
        .collect()
}
