//! Why a form was refused, shown beside the field at fault.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::frame::html;
use crate::web::{Problem, Result};

/// The default is that of a form with nothing wrong.
#[derive(Default)]
pub struct Feedback(Option<(&'static str, Problem)>);

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% if let Some(text) = text %}<p class="invalid" id="invalid" role="alert">{{ text }}</p>{% endif %}"#
)]
pub struct Message<'a> {
    text: Option<&'a str>,
}

impl Feedback {
    pub fn invalid(field: &'static str, message: impl Into<String>) -> Self {
        Self(Some((field, Problem::new(StatusCode::UNPROCESSABLE_ENTITY, message))))
    }

    /// Reports an error after `lead`, which says what came of it, such as `Nothing was saved`.
    pub fn of(field: &'static str, lead: &str, error: impl Into<Problem>) -> Self {
        let problem = error.into();
        Self(Some((field, Problem { detail: format!("{lead}: {}", problem.detail), ..problem })))
    }

    pub fn is_about(&self, field: &str) -> bool {
        self.message(field).text.is_some()
    }

    /// Returns the attributes that tie a field to its message, and move the keyboard there.
    pub fn attributes(&self, field: &str) -> &'static str {
        if self.is_about(field) {
            r#" aria-invalid="true" aria-describedby="invalid" autofocus"#
        } else {
            ""
        }
    }

    pub fn message(&self, field: &str) -> Message<'_> {
        let here = self.0.as_ref().filter(|(at_fault, _)| *at_fault == field);
        Message { text: here.map(|(_, problem)| problem.detail.as_str()) }
    }

    /// Renders the form's page, with the status of its problem.
    pub fn respond(&self, page: &impl Template) -> Result<Response> {
        let status = self.0.as_ref().map_or(StatusCode::OK, |(_, problem)| problem.status);
        Ok((status, html(page)?).into_response())
    }
}
