//! The list of projects, each with its state.

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use isacov_core::model::Project;
use isacov_core::text::time::age;
use isacov_views::html::kernels::StateCounts;
use isacov_views::html::worklist::tone;
use isacov_views::{PageRef, Site};
use tokio::time::{Instant, timeout_at};

use super::frame::{Frame, Link, html};
use crate::service::{Guide, on_own_thread};
use crate::web::auth::Visitor;
use crate::web::links::Links;
use crate::web::{App, Result};

/// How long the page waits for the states of all projects together.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Template)]
#[template(path = "projects.html")]
struct ProjectsPage {
    frame: Frame,
    projects: Vec<ProjectRow>,
    /// Whether there may be private projects that this visitor cannot see.
    may_be_more: bool,
    curl: String,
}

struct ProjectRow {
    name: String,
    guide: Option<&'static Guide>,
    /// Absent if it took too long, or failed.
    state: Option<ProjectState>,
}

struct ProjectState {
    /// The age of the newest report on the default branch.
    age: Option<String>,
    kernels: StateCounts,
    /// The sections of its worklist, each with its CSS class.
    sections: Vec<(Link, &'static str)>,
}

pub async fn page(State(app): State<App>, visitor: Visitor) -> Result<Response> {
    let (mut projects, deadline) = (Vec::new(), Instant::now() + PATIENCE);
    for project in app.service.projects(&visitor.access).await? {
        let mut row =
            ProjectRow { name: project.name.clone(), guide: Guide::of(&project), state: None };
        if Instant::now() < deadline {
            // A task outlives the request, so a slow project is in the cache by the next visit.
            let task = tokio::spawn(on_own_thread(ProjectState::of(app.clone(), project)));
            let outcome = timeout_at(deadline, task).await.ok();
            row.state = outcome.and_then(|joined| joined.ok()?.ok()?.ok());
        }
        projects.push(row);
    }
    html(&ProjectsPage {
        frame: Frame::new(&visitor, "Projects"),
        projects,
        may_be_more: visitor.access.name.is_none() && !app.service.may_read_all(&visitor.access),
        curl: curl_line(&visitor, "my-project"),
    })
}

impl ProjectState {
    async fn of(app: App, project: Project) -> Result<Self> {
        let links = Links::of_project(&project.name);
        let view = app.service.default_view(&project).await?;
        let (worklist, coverage) =
            tokio::try_join!(app.service.worklist(&view), app.service.coverage(&view))?;
        let newest = view.selection.present().map(|report| report.envelope().started_at).max();
        let sections = worklist.sections().map(|(kind, _)| {
            (Link::new(kind.title(), links.url(PageRef::Section(kind))), tone(kind))
        });
        Ok(Self {
            age: newest.map(|newest| age(newest, view.viewed_at)),
            kernels: StateCounts::new(&links, &coverage),
            sections: sections.collect(),
        })
    }
}

pub fn curl_line(visitor: &Visitor, project: &str) -> String {
    format!(
        "curl --fail-with-body -H \"Authorization: Bearer $ISACOV_TOKEN\" --data-binary @results.xml \\\n  \
         \"{}/api/v1/projects/{project}/reports?commit=$(git rev-parse HEAD)&label.os=linux\"",
        visitor.origin
    )
}
