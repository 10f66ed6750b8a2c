//! Tokens, by the hashes of their secrets.

use isacov_core::model::{Action, Grant, ProjectId, Token};
use jiff::Timestamp;
use sqlx::{AnyConnection, FromRow};

use super::projects::raise_revision;
use super::{Error, Result, Store, actions, time};

#[derive(FromRow)]
struct TokenRow {
    id: i64,
    name: String,
    role: String,
    project: Option<String>,
    is_first: Option<i64>,
    created_by: String,
    created_at: i64,
    used_at: Option<i64>,
}

impl TryFrom<TokenRow> for Token {
    type Error = Error;

    fn try_from(row: TokenRow) -> Result<Self> {
        Ok(Self {
            id: row.id,
            name: row.name,
            grant: Grant { role: row.role.parse().map_err(Error::Encoding)?, project: row.project },
            is_first: row.is_first.is_some(),
            created_by: row.created_by,
            created_at: time(row.created_at)?,
            used_at: row.used_at.map(time).transpose()?,
        })
    }
}

impl Store {
    /// Stores a token and returns its id, or `None` if it is to be the first and there is one
    /// already.
    pub async fn add_token(
        &self,
        hash: &str,
        token: &Token,
        action: &Action,
    ) -> Result<Option<i64>> {
        let mut write = self.begin_write().await?;
        if !token.is_first {
            record_action(&mut write, token, action).await?;
        }
        let id = sqlx::query_scalar(
            "INSERT INTO tokens (hash, name, role, project, is_first, created_by, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (is_first) DO NOTHING RETURNING id",
        )
        .bind(hash)
        .bind(&token.name)
        .bind(token.grant.role.as_str())
        .bind(&token.grant.project)
        .bind(token.is_first.then_some(1_i64))
        .bind(&token.created_by)
        .bind(token.created_at.as_microsecond())
        .fetch_optional(&mut *write)
        .await?;
        write.commit().await?;
        Ok(id)
    }

    pub async fn token(&self, hash: &str) -> Result<Option<Token>> {
        let query = sqlx::query_as::<_, TokenRow>("SELECT * FROM tokens WHERE hash = $1");
        query.bind(hash).fetch_optional(&self.pool).await?.map(Token::try_from).transpose()
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let query = sqlx::query_as::<_, TokenRow>("SELECT * FROM tokens ORDER BY id");
        query.fetch_all(&self.pool).await?.into_iter().map(Token::try_from).collect()
    }

    pub async fn record_token_use(&self, id: i64, at: Timestamp) -> Result<()> {
        let query = sqlx::query("UPDATE tokens SET used_at = $2 WHERE id = $1");
        self.write_one(query.bind(id).bind(at.as_microsecond())).await
    }

    pub async fn delete_token(&self, token: &Token, action: &Action) -> Result<()> {
        let mut write = self.begin_write().await?;
        record_action(&mut write, token, action).await?;
        sqlx::query("DELETE FROM tokens WHERE id = $1").bind(token.id).execute(&mut *write).await?;
        write.commit().await
    }
}

/// Records an action in each project that the token opens. They are locked in the order of their ids.
async fn record_action(write: &mut AnyConnection, token: &Token, action: &Action) -> Result<()> {
    let projects: Vec<(i64, String)> =
        sqlx::query_as("SELECT id, name FROM projects ORDER BY id").fetch_all(&mut *write).await?;
    for (id, name) in projects {
        if token.grant.project.as_ref().is_none_or(|project| *project == name) {
            raise_revision(write, ProjectId(id)).await?;
            actions::record(write, ProjectId(id), action).await?;
        }
    }
    Ok(())
}
