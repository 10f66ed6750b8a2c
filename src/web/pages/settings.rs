//! Editing a project's settings, and deleting the project.

use askama::Template;
use axum::Form;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use isacov_core::model::{Settings, digest, digest_json};
use serde::Deserialize;

use super::feedback::Feedback;
use super::frame::Frame;
use crate::service::Error;
use crate::web::Result;
use crate::web::links::Links;
use crate::web::viewing::Reading;

#[derive(Template)]
#[template(path = "settings.html")]
struct SettingsPage<'a> {
    frame: Frame,
    links: Links,
    editor: &'a Editor,
    /// The settings in force.
    saved: &'a str,
    based_on: String,
    is_public: bool,
    name: &'a str,
    contents: String,
}

#[derive(Default)]
struct Editor {
    text: String,
    feedback: Feedback,
    /// The warnings of a save that has succeeded.
    saved_with: Option<Vec<String>>,
    /// What the text would do, if that must be confirmed.
    effects: Vec<String>,
    /// Whether the settings changed after the form was loaded.
    has_conflict: bool,
    /// What was typed to confirm a deletion.
    typed_name: String,
}

impl Editor {
    fn of(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// Identifies the effects, so that a confirmation holds only for those that were shown.
    fn confirmation(&self) -> String {
        digest_json(&self.effects)
    }
}

#[derive(Deserialize)]
pub struct SettingsForm {
    text: String,
    /// The hash of the settings that the form was loaded with.
    based_on: Option<String>,
    confirmed: Option<String>,
}

#[derive(Deserialize)]
pub struct DeleteForm {
    name: String,
}

pub async fn page(reading: Reading) -> Result<Response> {
    render(&reading, &Editor::of(&reading.project.settings_text)).await
}

pub async fn save(mut reading: Reading, Form(form): Form<SettingsForm>) -> Result<Response> {
    let editor = try_to_save(&reading, form).await?;
    if editor.saved_with.is_some() || editor.has_conflict {
        let Reading { app, visitor, project } = &mut reading;
        *project = app.service.project(&project.name, &visitor.access).await?;
    }
    render(&reading, &editor).await
}

async fn try_to_save(
    Reading { app, visitor, project }: &Reading,
    SettingsForm { text, based_on, confirmed }: SettingsForm,
) -> Result<Editor> {
    let mut editor = Editor::of(&text.replace("\r\n", "\n"));
    let saved = &project.settings_text;
    if based_on.is_some_and(|hash| hash != digest(saved)) && editor.text != *saved {
        return Ok(Editor { has_conflict: true, ..editor });
    }
    // Text that cannot be read is refused below.
    if let Ok(settings) = editor.text.parse::<Settings>() {
        editor.effects = app.service.settings_effects(project, &settings).await?;
    }
    if !editor.effects.is_empty() && confirmed != Some(editor.confirmation()) {
        return Ok(editor);
    }
    let confirmed_effects = std::mem::take(&mut editor.effects);
    let (file, by) = (editor.text.as_bytes(), &visitor.access);
    match app.service.put_settings(&project.name, file, Some(saved), by).await {
        Ok(mut warnings) => {
            warnings.retain(|warning| !confirmed_effects.contains(warning));
            editor.saved_with = Some(warnings);
        }
        Err(Error::Conflict(_)) => editor.has_conflict = true,
        Err(error @ Error::Invalid(_)) => {
            editor.feedback = Feedback::of("text", "Nothing was saved", error);
        }
        Err(other) => return Err(other.into()),
    }
    Ok(editor)
}

pub async fn delete(
    reading: Reading,
    Form(DeleteForm { name }): Form<DeleteForm>,
) -> Result<Response> {
    let Reading { app, visitor, project } = &reading;
    if name.trim() != project.name {
        let message = format!("Nothing was deleted. To confirm, type {}.", project.name);
        let editor = Editor {
            feedback: Feedback::invalid("name", message),
            typed_name: name,
            ..Editor::of(&project.settings_text)
        };
        return render(&reading, &editor).await;
    }
    app.service.delete_project(project, &visitor.access).await?;
    Ok(Redirect::to("/").into_response())
}

async fn render(Reading { app, visitor, project }: &Reading, editor: &Editor) -> Result<Response> {
    let links = Links::of_project(&project.name);
    let mut response = editor.feedback.respond(&SettingsPage {
        frame: Frame::in_project(visitor, project, &links, "/settings", "Settings"),
        links,
        editor,
        saved: &project.settings_text,
        based_on: digest(&project.settings_text),
        is_public: project.settings.public,
        name: &project.name,
        contents: app.service.describe_contents(project).await?,
    })?;
    if editor.has_conflict || !editor.effects.is_empty() {
        *response.status_mut() = StatusCode::CONFLICT;
    }
    Ok(response)
}
