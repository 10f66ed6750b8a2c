//! The few things that differ between the engines: connecting, migrating, and starting to write.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{Any, AnyConnection, AnyPool, Connection, Executor, Transaction};
use tokio::sync::{Mutex, MutexGuard};

use super::{Error, Query, Result, Store};

#[derive(Clone, Debug)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

impl std::str::FromStr for Database {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(text.to_owned())),
            Some(("sqlite", path)) => Ok(Self::Sqlite(path.into())),
            None if !text.is_empty() => Ok(Self::Sqlite(text.into())),
            _ => Err("expected a file's path or a postgres:// URL".to_owned()),
        }
    }
}

/// Never shows a URL, which may contain a password.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(_) => f.write_str("PostgreSQL"),
        }
    }
}

impl Database {
    pub(super) fn migrator(&self) -> Migrator {
        match self {
            Self::Sqlite(_) => sqlx::migrate!("migrations/sqlite"),
            Self::Postgres(_) => sqlx::migrate!("migrations/postgres"),
        }
    }
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(_) => Self::TooNew,
            other => Self::Migration(other),
        }
    }
}

/// The settings of each SQLite connection. `FULL` puts each commit on disk before it is
/// acknowledged. The size limit shrinks the log again after a large upload.
const SQLITE_PRAGMAS: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608";

impl Store {
    /// Connects, and migrates the schema. Replicas that start together migrate one at a time.
    pub async fn open(database: &Database) -> Result<Self> {
        let store = Self::connect(database, true).await?;
        database.migrator().run(&store.pool).await?;
        Ok(store)
    }

    pub(super) async fn connect(database: &Database, may_create: bool) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options =
            AnyPoolOptions::new().max_connections(10).acquire_timeout(Duration::from_secs(5));
        let (url, options, sqlite_writer) = match database {
            Database::Sqlite(path) => {
                // The `./` prefix makes `:memory:` and `file:…` plain file names.
                let path = PathBuf::from(".").join(path);
                let path =
                    utf8_percent_encode(&path.to_string_lossy(), NON_ALPHANUMERIC).to_string();
                let options = options.test_before_acquire(false).after_connect(|connection, _| {
                    Box::pin(async move { connection.execute(SQLITE_PRAGMAS).await.map(drop) })
                });
                let mode = if may_create { "rwc" } else { "rw" };
                let url = format!("sqlite:{path}?mode={mode}");
                let writer = options.clone().max_connections(1).connect_lazy(&url)?;
                (url, options, Some(Mutex::new(writer)))
            }
            Database::Postgres(url) => (url.clone(), options, None),
        };
        // A pool would retry until it timed out, and hide the reason.
        AnyConnection::connect(&url).await?.close().await?;
        Ok(Self { pool: options.connect(&url).await?, sqlite_writer, names: Default::default() })
    }

    pub async fn close(&self) {
        if let Some(writer) = &self.sqlite_writer {
            writer.lock().await.close().await;
        }
        self.pool.close().await;
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT 1 FROM projects LIMIT 1").execute(&self.pool).await?;
        Ok(())
    }

    /// Commits a transaction that adds a row and deletes it again.
    pub async fn check_writing(&self) -> Result<()> {
        let mut write = self.begin_write().await?;
        for sql in [
            "INSERT INTO sessions (hash, holder, expires_at) VALUES ('', '', 0)",
            "DELETE FROM sessions WHERE hash = ''",
        ] {
            sqlx::query(sql).execute(&mut *write).await?;
        }
        write.commit().await
    }

    /// Begins a transaction that sees the database as it was at its first read, whatever is written
    /// meanwhile.
    pub(super) async fn begin_snapshot(&self) -> Result<Transaction<'static, Any>> {
        let begin = if self.sqlite_writer.is_some() {
            "BEGIN"
        } else {
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        };
        Ok(self.pool.begin_with(begin).await?)
    }

    pub(super) async fn write_one(&self, query: Query<'_>) -> Result<()> {
        let mut write = self.begin_write().await?;
        query.execute(&mut *write).await?;
        write.commit().await
    }

    pub(super) async fn begin_write(&self) -> Result<Write<'_>> {
        Ok(match &self.sqlite_writer {
            Some(writer) => {
                let writer = writer.lock().await;
                // A plain `BEGIN` that reads and then writes fails at once if another process wrote.
                Write {
                    transaction: writer.begin_with("BEGIN IMMEDIATE").await?,
                    _writer_guard: Some(writer),
                }
            }
            None => Write { transaction: self.pool.begin().await?, _writer_guard: None },
        })
    }
}

/// A transaction that may write. Dropping it rolls it back.
pub(super) struct Write<'a> {
    transaction: Transaction<'static, Any>,
    _writer_guard: Option<MutexGuard<'a, AnyPool>>,
}

impl Write<'_> {
    pub async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}

impl Deref for Write<'_> {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.transaction
    }
}

impl DerefMut for Write<'_> {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }
}
