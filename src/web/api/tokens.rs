use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use isacov_core::model::{Grant, Role, Token};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::web::auth::Visitor;
use crate::web::paging::Page;
use crate::web::{App, Result};

/// A misspelt `project` must not make a token for all projects, so unknown fields are refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    name: String,
    role: Role,
    /// Absent: all projects.
    project: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TokenItem {
    id: i64,
    name: String,
    role: Role,
    project: Option<String>,
    created_by: String,
    #[schemars(with = "String")]
    created_at: Timestamp,
    /// To the minute.
    #[schemars(with = "Option<String>")]
    last_used: Option<Timestamp>,
}

#[derive(Serialize, JsonSchema)]
pub struct NewToken {
    #[serde(flatten)]
    item: TokenItem,
    /// The secret, which is shown only this once.
    token: String,
    warnings: Vec<String>,
}

impl From<Token> for TokenItem {
    fn from(Token { id, name, grant, created_by, created_at, used_at, .. }: Token) -> Self {
        Self {
            id,
            name,
            role: grant.role,
            project: grant.project,
            created_by,
            created_at,
            last_used: used_at,
        }
    }
}

pub async fn list(State(app): State<App>, visitor: Visitor) -> Result<Json<Page<TokenItem>>> {
    Ok(Json(Page::whole(app.service.tokens(&visitor.access).await?).map(TokenItem::from)))
}

pub async fn create(
    State(app): State<App>,
    visitor: Visitor,
    body: Bytes,
) -> Result<(StatusCode, Json<NewToken>)> {
    let TokenRequest { name, role, project } = super::write::parse_body(&body)?;
    let (created, secret) =
        app.service.create_token(&visitor.access, &name, Grant { role, project }).await?;
    let mut warnings = Vec::new();
    if let Some(project) = &created.grant.project
        && app.service.is_new_project(&visitor.access, project).await?
    {
        warnings.push(format!(
            "there is no project `{project}` yet; this token's first upload makes it"
        ));
    }
    Ok((StatusCode::CREATED, Json(NewToken { item: created.into(), token: secret, warnings })))
}

pub async fn revoke(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<i64>,
) -> Result<StatusCode> {
    app.service.revoke_token(&visitor.access, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
