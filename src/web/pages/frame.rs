//! The header and navigation around every page.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use isacov_core::model::{GitRef, Project, Role};
use isacov_core::text::time::age;
pub use isacov_views::Link;

use super::assets;
use crate::service::{Error, Guide};
use crate::web::Result;
use crate::web::auth::Visitor;
use crate::web::links::{Links, SELECTION};
use crate::web::params::Params;
use crate::web::viewing::{Format, Viewing};

/// Each tab's title, its page, and the role that it needs.
const TABS: [(&str, &str, Option<Role>); 12] = [
    ("Worklist", "", None),
    ("Matrix", "/matrix", None),
    ("Kernels", "/kernels", None),
    ("Leaks", "/leaks", None),
    ("Fleet", "/fleet", None),
    ("Ran nowhere", "/never-ran", None),
    ("Flakes", "/flakes", None),
    ("Compare", "/compare", None),
    ("Issues", "/issues", None),
    ("Reports", "/reports", None),
    ("Activity", "/actions", Some(Role::Read)),
    ("Settings", "/settings", Some(Role::Admin)),
];

pub struct Frame {
    pub title: String,
    /// The name of whoever is signed in.
    pub account: Option<String>,
    pub form_token: Option<String>,
    pub may_triage: bool,
    pub manages_tokens: bool,
    pub assets: &'static str,
    pub project: Option<ProjectBar>,
    pub selection: Option<SelectionBar>,
}

pub struct ProjectBar {
    pub name: String,
    /// Present for a sample project.
    pub guide: Option<&'static Guide>,
    pub is_front_page: bool,
    /// Each tab, with whether it is the current one.
    pub tabs: Vec<(Link, bool)>,
}

pub struct SelectionBar {
    /// A short description, such as `main · 4f2a9c1`.
    pub summary: String,
    pub params: Params,
    /// The page's own parameters, which a change of selection keeps.
    pub others: Params,
    /// The parameters that a search keeps.
    pub search: Params,
    pub permalink: String,
    pub markdown: String,
    /// A link to the current revision, if this view shows an older one.
    pub current: Option<String>,
    /// Why `where` selects no report.
    pub unmatched: Option<String>,
    /// The age of the project's newest report, if all its jobs have gone silent.
    pub silence: Option<String>,
}

impl Frame {
    pub fn new(visitor: &Visitor, title: &str) -> Self {
        Self {
            title: title.to_owned(),
            account: visitor.access.name.clone(),
            form_token: visitor.form_token(),
            may_triage: false,
            manages_tokens: visitor.access.allows_somewhere(Role::Admin),
            assets: &assets::VERSION,
            project: None,
            selection: None,
        }
    }

    /// Builds the frame of a project's page. `tab` is the path of the tab to highlight.
    pub fn in_project(
        visitor: &Visitor,
        project: &Project,
        links: &Links,
        tab: &str,
        title: &str,
    ) -> Self {
        let allows = |role| visitor.access.allows(role, Some(&project.name));
        let tabs = TABS.iter().filter(|(.., role)| role.is_none_or(allows));
        let tabs = tabs.map(|(text, page, _)| (Link::new(text, links.page(page)), *page == tab));
        Self {
            may_triage: allows(Role::Triage),
            project: Some(ProjectBar {
                name: project.name.clone(),
                guide: Guide::of(project),
                is_front_page: tab.is_empty(),
                tabs: tabs.collect(),
            }),
            ..Self::new(visitor, &format!("{title} · {}", project.name))
        }
    }

    /// Builds the frame of `page`, which shows a selection.
    pub fn of_view(viewing: &Viewing, page: &str, tab: &str, title: &str) -> Self {
        let Viewing { visitor, view, params, links, .. } = viewing;
        let git_ref = match view.unfiltered.newest().map(|header| header.envelope.git_ref()) {
            Some(GitRef::PullRequest(number)) => Some(format!("pull request {number}")),
            Some(GitRef::Branch(branch)) => Some(branch),
            Some(GitRef::Unnamed) | None => view.project.default_branch().map(str::to_owned),
        };
        let commit =
            view.unfiltered.newest().map(|header| header.envelope.commit.short().to_owned());
        let filter = view.query.filter.as_ref().map(|filter| format!("where {filter}"));
        let path = links.path(page);
        let (newest, now) = (view.selection.now, view.viewed_at);
        let is_silent = view.query.revision.is_none()
            && !view.unfiltered.reports.is_empty()
            && view.project.settings.silent_days.passed(newest, now);
        let selection = SelectionBar {
            summary: git_ref
                .into_iter()
                .chain(commit)
                .chain(filter)
                .collect::<Vec<_>>()
                .join(" · "),
            params: params.clone(),
            // These two have no meaning in another selection.
            others: params
                .keeping(|name| !SELECTION.contains(&name) && !["all", "line"].contains(&name)),
            search: viewing.unpinned().keeping(|name| name != "q"),
            permalink: viewing.paging.current(viewing.pinned()).url(&path),
            markdown: viewing.pinned().with("format", Format::Markdown).url(&path),
            current: view.query.revision.map(|_| params.keeping(|name| name != "at").url(&path)),
            unmatched: viewing.unmatched_filter(),
            silence: is_silent.then(|| age(newest, now)),
        };
        Self {
            selection: Some(selection),
            ..Self::in_project(visitor, &view.project, links, tab, title)
        }
    }
}

/// A page that is all one part.
#[derive(Template)]
#[template(path = "framed.html")]
pub struct Framed<T: Template> {
    pub frame: Frame,
    pub content: T,
}

pub fn html(page: &impl Template) -> Result<Response> {
    Ok(Html(page.render().map_err(Error::internal)?).into_response())
}
