use sqlx::sqlite::SqliteError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}{advice}", advice = pooler_advice(.0))]
    Database(#[from] sqlx::Error),
    #[error("the database was written by a newer isacov; upgrade this one")]
    TooNew,
    #[error("it is no isacov database ({0})")]
    NotIsacov(Box<sqlx::Error>),
    #[error("it is not empty; copy to a new database")]
    NotEmpty,
    #[error("cannot migrate the database: {0}{advice}", advice = pooler_advice(.0))]
    Migration(sqlx::migrate::MigrateError),
    #[error("stored data cannot be read or written: {0}")]
    Encoding(String),
    #[error("the project was deleted meanwhile")]
    ProjectDeleted,
}

/// A state of the database that is no bug of isacov, and in which the same request may work later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    Unavailable,
    OutOfRoom,
}

impl Error {
    pub(super) fn encoding(cause: impl std::fmt::Display) -> Self {
        Self::Encoding(cause.to_string())
    }

    pub fn outage(&self) -> Option<Outage> {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls};
        match self {
            Self::Database(Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed) => {
                Some(Outage::Unavailable)
            }
            Self::Database(Database(error))
                if error.try_downcast_ref::<SqliteError>().is_some() =>
            {
                sqlite_outage(error.code()?.parse().ok()?)
            }
            Self::Database(Database(error)) => postgres_outage(&error.code()?),
            _ => None,
        }
    }
}

/// Classifies an extended result code: <https://sqlite.org/rescode.html>.
fn sqlite_outage(code: u32) -> Option<Outage> {
    match code & 0xff {
        // FULL, and IOERR, which a quota or a limit on the size of files gives.
        13 | 10 => Some(Outage::OutOfRoom),
        // BUSY, LOCKED, NOMEM, READONLY, CANTOPEN and PROTOCOL.
        5..=8 | 14 | 15 => Some(Outage::Unavailable),
        _ => None,
    }
}

/// Classifies an SQLSTATE: <https://www.postgresql.org/docs/current/errcodes-appendix.html>.
fn postgres_outage(code: &str) -> Option<Outage> {
    match (code.get(..2)?, code) {
        (_, "53100") => Some(Outage::OutOfRoom),
        // The connection, the login, a deadlock, resources, an operator's action, and I/O.
        ("08" | "28" | "40" | "53" | "57" | "58", _) => Some(Outage::Unavailable),
        // A standby that is read-only, a database that is gone or closed, and a lock's timeout.
        (_, "25006" | "3D000" | "55000" | "55P03") => Some(Outage::Unavailable),
        _ => None,
    }
}

/// Recognises what PgBouncer causes with its default settings, and with transaction pooling.
fn pooler_advice(error: &impl ToString) -> &'static str {
    let message = error.to_string();
    if ["extra_float_digits", "prepared statement"].iter().any(|sign| message.contains(sign)) {
        "; PgBouncer needs `pool_mode = session` and `ignore_startup_parameters = extra_float_digits`"
    } else {
        ""
    }
}

pub(super) type Result<T> = std::result::Result<T, Error>;
