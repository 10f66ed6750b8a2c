use crate::{store, tracker};

/// An error of a use case. Each message is for the user, except those of `Store` and `Internal`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request itself cannot be understood.
    #[error("{0}")]
    Malformed(String),
    /// The request is well-formed, but its content cannot be accepted.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    #[error(transparent)]
    Tracker(#[from] tracker::Error),
    #[error(transparent)]
    Store(store::Error),
    #[error("{0}")]
    Internal(String),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::ProjectDeleted => Self::Conflict(error.to_string()),
            _ => Self::Store(error),
        }
    }
}

impl Error {
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::Internal(cause.to_string())
    }

    /// Returns whether the database is unreachable or full, so that the same request may work
    /// later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Store(error) if error.outage().is_some())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
