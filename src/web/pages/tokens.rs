use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use isacov_core::model::{Grant, Project, Role, Token};
use isacov_core::text::time::minute;
use serde::Deserialize;

use super::feedback::Feedback;
use super::frame::Frame;
use crate::service::Error;
use crate::web::auth::Visitor;
use crate::web::{App, Result};

#[derive(Template)]
#[template(path = "tokens.html")]
struct TokensPage<'a> {
    frame: Frame,
    /// Each token, with when it was created and when it was last used.
    tokens: Vec<(Token, String, String)>,
    projects: Vec<String>,
    /// The token that was just made, with its secret.
    new_token: Option<(Token, String)>,
    form: &'a TokenForm,
    feedback: &'a Feedback,
}

#[derive(Deserialize)]
pub struct TokenForm {
    name: String,
    role: Role,
    /// Empty for all projects.
    #[serde(default)]
    project: String,
    /// A project that does not exist yet, and whose name has been confirmed.
    #[serde(default)]
    new_project: String,
}

impl Default for TokenForm {
    fn default() -> Self {
        Self {
            name: String::new(),
            role: Role::Upload,
            project: String::new(),
            new_project: String::new(),
        }
    }
}

pub async fn page(State(app): State<App>, visitor: Visitor) -> Result<Response> {
    render(&app, &visitor, None, &TokenForm::default(), &Feedback::default()).await
}

pub async fn create(
    State(app): State<App>,
    visitor: Visitor,
    Form(mut form): Form<TokenForm>,
) -> Result<Response> {
    let (service, access) = (&app.service, &visitor.access);
    let project = Some(form.project.trim().to_owned()).filter(|project| !project.is_empty());
    let grant = Grant { role: form.role, project: project.clone() };
    let is_same = |token: &Token| token.name == form.name.trim() && token.grant == grant;
    // This is also what a reload of the page that shows a secret sends.
    let feedback = if service.tokens(access).await?.iter().any(is_same) {
        let message = "That token exists already, so no second one was made. If its secret is lost, \
                       revoke it first. To have two, choose another name.";
        Feedback::invalid("name", message)
    } else if let Some(Err(why)) = project.as_deref().map(Project::check_name) {
        Feedback::invalid("project", why)
    } else if let Some(project) = project.filter(|project| *project != form.new_project)
        && service.is_new_project(access, &project).await?
    {
        let message = format!(
            "There is no project called {project}. Correct the name, or press \"Make it\" again, and \
             the token's first upload will create that project."
        );
        form.new_project = project;
        Feedback::invalid("project", message)
    } else {
        match service.create_token(access, &form.name, grant).await {
            Ok(token) => {
                let (form, feedback) = (TokenForm::default(), Feedback::default());
                let page = render(&app, &visitor, Some(token), &form, &feedback).await?;
                return Ok(([(header::CACHE_CONTROL, "no-store")], page).into_response());
            }
            Err(error @ Error::Forbidden(_)) => Feedback::of("project", "No token was made", error),
            Err(error) => Feedback::of("name", "No token was made", error),
        }
    };
    render(&app, &visitor, None, &form, &feedback).await
}

pub async fn revoke(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<i64>,
) -> Result<Redirect> {
    app.service.revoke_token(&visitor.access, id).await?;
    Ok(Redirect::to("/tokens"))
}

async fn render(
    app: &App,
    visitor: &Visitor,
    new_token: Option<(Token, String)>,
    form: &TokenForm,
    feedback: &Feedback,
) -> Result<Response> {
    let tokens = app.service.tokens(&visitor.access).await?.into_iter().map(|token| {
        let (created, used) =
            (minute(token.created_at), token.used_at.map_or("never".to_owned(), minute));
        (token, created, used)
    });
    let projects =
        app.service.projects(&visitor.access).await?.into_iter().map(|project| project.name);
    feedback.respond(&TokensPage {
        form,
        feedback,
        frame: Frame::new(visitor, "Tokens"),
        tokens: tokens.collect(),
        projects: projects.filter(|name| visitor.access.allows(Role::Admin, Some(name))).collect(),
        new_token,
    })
}
