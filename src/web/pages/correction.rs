//! The form in which a visitor corrects the parameters that a page refused.

use askama::Template;
use axum::http::{StatusCode, Uri};

use crate::web::Problem;
use crate::web::params::Params;

#[derive(Template)]
#[template(path = "correction.html")]
pub struct Correction {
    fields: Vec<Field>,
    /// The page without any parameter.
    path: String,
}

struct Field {
    name: String,
    value: String,
    is_at_fault: bool,
}

impl Correction {
    /// Returns `None` unless other parameters might give a project's page.
    pub fn of(problem: &Problem, uri: &Uri) -> Option<Self> {
        let statuses =
            [StatusCode::BAD_REQUEST, StatusCode::NOT_FOUND, StatusCode::UNPROCESSABLE_ENTITY];
        let field = |(name, value): (String, String)| Field {
            is_at_fault: problem.detail.starts_with(&format!("parameter `{name}`")),
            name,
            value,
        };
        let params = Params::parse(uri.query()).keeping(|name| name != "cursor");
        let fields: Vec<_> = params.0.into_iter().map(field).collect();
        (uri.path().starts_with("/p/") && statuses.contains(&problem.status) && !fields.is_empty())
            .then(|| Self { fields, path: uri.path().to_owned() })
    }
}

impl Field {
    fn label(&self) -> &str {
        match self.name.as_str() {
            "pr" => "pull request",
            "q" => "search",
            name => name,
        }
    }
}
