//! The page that holds a form which could not be taken, and sends it again.

use askama::Template;
use axum::response::Response;

use super::frame::{Frame, html};
use crate::web::Result;
use crate::web::params::Params;

pub struct Unsent {
    /// The address that it was posted to.
    pub action: String,
    /// Its fields, without the session's form token.
    pub fields: Params,
}

#[derive(Template)]
#[template(path = "resend.html")]
struct ResendPage<'a> {
    frame: Frame,
    message: &'a str,
    unsent: &'a Unsent,
}

impl Unsent {
    pub fn new(action: &str, form: &str) -> Self {
        let mut fields = Params::parse(Some(form));
        fields.0.retain(|(name, _)| name != "csrf");
        Self { action: action.to_owned(), fields }
    }

    /// Returns the fields as one value, which the sign-in form carries.
    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.fields.0).finish()
    }

    /// Returns the fields that are worth copying elsewhere, such as an issue's body.
    pub fn texts(&self) -> Vec<&str> {
        ["title", "body", "text", "reason"]
            .iter()
            .filter_map(|name| self.fields.get(name))
            .collect()
    }

    pub fn page(&self, frame: Frame, message: &str) -> Result<Response> {
        html(&ResendPage { frame, message, unsent: self })
    }
}
