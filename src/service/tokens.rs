//! Making, listing and revoking tokens. An admin of one project manages only that project's.

use isacov_core::model::{Access, Grant, Project, Role, Token, digest};
use jiff::Timestamp;

use super::access::{action, secret};
use super::{Error, Result, Service};

const MAX_NAME_CHARACTERS: usize = 100;

impl Service {
    /// Creates an admin token, unless one is configured or was created before. Returns its secret.
    pub async fn create_first_token(&self) -> Result<Option<String>> {
        if self.admin_token_hash.is_some() {
            return Ok(None);
        }
        let token = new_token("admin", Grant { role: Role::Admin, project: None }, "the server");
        Ok(self.add_token(Token { is_first: true, ..token }).await?.map(|(_, secret)| secret))
    }

    /// Creates a token, and returns it with its secret, which is not stored.
    pub async fn create_token(
        &self,
        by: &Access,
        name: &str,
        mut grant: Grant,
    ) -> Result<(Token, String)> {
        grant.project = grant.project.filter(|project| !project.is_empty());
        if !by.allows(Role::Admin, grant.project.as_deref()) {
            return Err(Error::Forbidden(format!(
                "`{}` may make tokens only for its own project",
                by.who()
            )));
        }
        grant.project.as_deref().map(Project::check_name).transpose().map_err(Error::Invalid)?;
        let name = name.trim();
        if !(1..=MAX_NAME_CHARACTERS).contains(&name.chars().count())
            || name.contains(char::is_control)
        {
            return Err(Error::Invalid(format!(
                "a token's `name` is one line of 1 to {MAX_NAME_CHARACTERS} characters"
            )));
        }
        let added = self.add_token(new_token(name, grant, by.who())).await?;
        added.ok_or_else(|| Error::internal("a token was taken for the first one"))
    }

    pub async fn tokens(&self, access: &Access) -> Result<Vec<Token>> {
        let mut tokens = self.store.tokens().await?;
        tokens.retain(|token| {
            self.accepts_token(token) && access.allows(Role::Admin, token.grant.project.as_deref())
        });
        Ok(tokens)
    }

    /// Returns a token that `access` manages.
    pub async fn token(&self, access: &Access, id: i64) -> Result<Token> {
        let token = self.tokens(access).await?.into_iter().find(|token| token.id == id);
        token.ok_or_else(|| Error::NotFound(format!("there is no token {id}")))
    }

    /// Revokes a token, which also ends the sessions that it opened.
    pub async fn revoke_token(&self, by: &Access, id: i64) -> Result<()> {
        let token = self.token(by, id).await?;
        let action = action(by.who(), format!("revoked {}", describe(&token)));
        Ok(self.store.delete_token(&token, &action).await?)
    }

    /// Whether no other token is an admin of all projects.
    pub async fn is_only_admin_token(&self, token: &Token) -> Result<bool> {
        let admin = Grant { role: Role::Admin, project: None };
        let is_other_admin = |other: &Token| other.id != token.id && other.grant == admin;
        Ok(token.grant == admin
            && self.admin_token_hash.is_none()
            && !self.store.tokens().await?.iter().any(is_other_admin))
    }

    /// Whether `access` manages the tokens of a project that does not exist, perhaps by a typing error.
    pub async fn is_new_project(&self, access: &Access, name: &str) -> Result<bool> {
        Ok(access.allows(Role::Admin, Some(name))
            && Project::check_name(name).is_ok()
            && self.store.project(name).await?.is_none())
    }

    /// Returns whether a token is valid. A configured admin token replaces the one that the server
    /// made.
    pub(super) fn accepts_token(&self, token: &Token) -> bool {
        !token.is_first || self.admin_token_hash.is_none()
    }

    async fn add_token(&self, token: Token) -> Result<Option<(Token, String)>> {
        let secret = secret("isacov_")?;
        let action = action(&token.created_by, format!("made {}", describe(&token)));
        let id = self.store.add_token(&digest(&secret), &token, &action).await?;
        Ok(id.map(|id| (Token { id, ..token }, secret)))
    }
}

fn describe(Token { name, grant, .. }: &Token) -> String {
    let scope = if grant.project.is_some() { "" } else { " for all projects" };
    format!("the {} token \"{name}\"{scope}", grant.role)
}

fn new_token(name: &str, grant: Grant, by: &str) -> Token {
    Token {
        id: 0,
        name: name.to_owned(),
        grant,
        is_first: false,
        created_by: by.to_owned(),
        created_at: Timestamp::now(),
        used_at: None,
    }
}
