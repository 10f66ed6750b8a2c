//! Tokens and browser sessions, by the hashes of their secrets.

use jiff::Timestamp;

use super::{Result, Store};

impl Store {
    /// The hash of the token called `name`. If there is none yet, it becomes `hash`.
    pub async fn ensure_token(&self, name: &str, hash: &str) -> Result<String> {
        let mut write = self.begin_write().await?;
        let query = sqlx::query_scalar(
            "INSERT INTO tokens (name, hash) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING hash",
        );
        let stored = query.bind(name).bind(hash).fetch_one(&mut *write).await?;
        write.commit().await?;
        Ok(stored)
    }

    pub async fn add_session(
        &self,
        hash: &str,
        token_hash: &str,
        now: Timestamp,
        expires: Timestamp,
    ) -> Result<()> {
        let mut write = self.begin_write().await?;
        sqlx::query("DELETE FROM sessions WHERE expires_at < $1")
            .bind(now.as_microsecond())
            .execute(&mut *write)
            .await?;
        let query =
            sqlx::query("INSERT INTO sessions (hash, token_hash, expires_at) VALUES ($1, $2, $3)");
        query
            .bind(hash)
            .bind(token_hash)
            .bind(expires.as_microsecond())
            .execute(&mut *write)
            .await?;
        write.commit().await
    }

    /// The hash of the token that opened a session.
    pub async fn session_token(&self, hash: &str, now: Timestamp) -> Result<Option<String>> {
        let query = sqlx::query_scalar(
            "SELECT token_hash FROM sessions WHERE hash = $1 AND expires_at > $2",
        );
        Ok(query.bind(hash).bind(now.as_microsecond()).fetch_optional(&self.pool).await?)
    }

    pub async fn end_session(&self, hash: &str) -> Result<()> {
        let mut write = self.begin_write().await?;
        sqlx::query("DELETE FROM sessions WHERE hash = $1").bind(hash).execute(&mut *write).await?;
        write.commit().await
    }
}
