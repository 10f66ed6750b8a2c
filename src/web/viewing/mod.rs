//! The extractors that every read of a project starts from, in the API and the pages alike.

mod export;
mod filters;
mod format;
mod history;
mod scope;
mod warnings;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
pub use format::{Format, markdown};
use isacov_core::model::Project;
use isacov_core::summary::matrix::Matrix;
use scope::Scope;
use serde::Deserialize;

use super::auth::Visitor;
use super::links::Links;
use super::paging::{Page, Paging};
use super::params::Params;
use super::{App, Problem, Result};
use crate::service::View;

#[derive(Deserialize)]
pub struct ProjectPath {
    pub project: String,
}

/// Extracts the project in the path, and checks that the visitor may read it.
pub struct Reading {
    pub app: App,
    pub visitor: Visitor,
    pub project: Project,
}

impl FromRequestParts<App> for Reading {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let visitor = Visitor::from_request_parts(parts, app).await?;
        let path = Path::<ProjectPath>::from_request_parts(parts, app).await;
        let name = path.map_err(|rejection| Problem::bad_request(rejection.body_text()))?.0.project;
        Ok(Self {
            project: app.service.project(&name, &visitor.access).await?,
            app: app.clone(),
            visitor,
        })
    }
}

/// Extracts the selection of reports that the query string asks for.
pub struct Viewing {
    pub app: App,
    pub visitor: Visitor,
    pub view: View,
    pub params: Params,
    pub paging: Paging,
    pub links: Links,
    pub scope: Option<Scope>,
}

impl FromRequestParts<App> for Viewing {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Reading { app, visitor, project } = Reading::from_request_parts(parts, app).await?;
        let mut params = Params::parse(parts.uri.query());
        let mut paging = Paging::take(&mut params)?;
        // A page's export has the whole list. Only the list of all reports has no bound.
        let is_export = parts.uri.path().starts_with("/p/") && params.text("format") == "markdown";
        if is_export && params.get("limit").is_none() && !params.is_on("all") {
            paging.limit = u32::MAX as usize;
        }
        // A comparison calls the commit of its selection `head`.
        if let Some(head) = params.get("head").map(str::to_owned) {
            params = params.keeping(|name| name != "head").with("commit", head);
        }
        let view = app.service.view(project, params.query()?).await?;
        // Only a view of an older revision passes `at` on, so that other links stay current.
        let link_params = params.keeping(|name| name != "at" || view.query.revision.is_some());
        Ok(Self {
            links: Links::new(&view.project.name, &link_params),
            scope: Scope::of(&app.service, &view, &params).await?,
            app,
            visitor,
            view,
            params,
            paging,
        })
    }
}

impl Viewing {
    /// Returns the request's parameters, with `at` set to the revision that it saw.
    pub fn pinned(&self) -> Params {
        self.params.clone().with("at", self.view.revision)
    }

    /// Returns the request's parameters for a link to a variant of its page, which stays current
    /// unless the request is for an older revision.
    pub fn unpinned(&self) -> Params {
        self.params.keeping(|name| name != "at" || self.view.query.revision.is_some())
    }

    pub fn page<T>(&self, items: impl IntoIterator<Item = T>) -> Page<T> {
        self.paging.page(&self.pinned(), items)
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix::new(&self.view.selection, &self.params.list("cols"))
    }

    /// Returns an absolute link to a page, pinned to this revision.
    pub fn permalink(&self, link: impl FnOnce(&Links) -> String) -> String {
        let pinned_links = Links::new(&self.view.project.name, &self.pinned());
        format!("{}{}", self.visitor.origin, link(&pinned_links))
    }
}
