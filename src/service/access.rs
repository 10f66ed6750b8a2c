//! Who may do what. Secrets are compared by their hashes, so timing tells nothing of them.

use jiff::{SignedDuration, Timestamp};

use super::{Error, Result, Service};
use crate::model::{Project, digest};
use crate::store::Store;

pub const SESSION_LENGTH: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Anonymous,
    Admin,
}

impl Access {
    pub fn require_admin(self) -> Result<()> {
        match self {
            Self::Admin => Ok(()),
            Self::Anonymous => Err(needs_token()),
        }
    }
}

pub(super) fn needs_token() -> Error {
    Error::Unauthenticated(
        "this needs a token: send `Authorization: Bearer …`, or sign in".to_owned(),
    )
}

/// The hash of the admin token, and the token itself if it was made just now.
pub(super) async fn admin_token(
    store: &Store,
    configured: Option<String>,
) -> Result<(String, Option<String>)> {
    if let Some(token) = configured {
        return Ok((digest(token), None));
    }
    let token = secret("isacov_")?;
    let stored = store.ensure_token("admin", &digest(&token)).await?;
    let is_new = stored == digest(&token);
    Ok((stored, is_new.then_some(token)))
}

pub(super) fn secret(prefix: &str) -> Result<String> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(format!("{prefix}{}", hex::encode(bytes)))
}

impl Service {
    pub fn authenticate(&self, token: &str) -> Result<Access> {
        if digest(token.trim()) == self.admin_token_hash {
            Ok(Access::Admin)
        } else {
            Err(Error::Unauthenticated("the token is not valid".to_owned()))
        }
    }

    /// The secret of a new browser session.
    pub async fn sign_in(&self, token: &str) -> Result<String> {
        self.authenticate(token)?;
        let (session, now) = (secret("")?, Timestamp::now());
        self.store
            .add_session(&digest(&session), &digest(token.trim()), now, now + SESSION_LENGTH)
            .await?;
        Ok(session)
    }

    pub async fn resume(&self, session: &str) -> Result<Access> {
        let token_hash = self.store.session_token(&digest(session), Timestamp::now()).await?;
        Ok(if token_hash.as_ref() == Some(&self.admin_token_hash) {
            Access::Admin
        } else {
            Access::Anonymous
        })
    }

    pub async fn sign_out(&self, session: &str) -> Result<()> {
        Ok(self.store.end_session(&digest(session)).await?)
    }

    pub fn may_read_all(&self, access: Access) -> bool {
        self.is_public || access == Access::Admin
    }

    pub(super) fn may_read(&self, access: Access, project: &Project) -> bool {
        self.may_read_all(access) || project.settings.public
    }
}
