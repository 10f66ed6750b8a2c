//! All SQL, written once for SQLite and PostgreSQL.
//!
//! Queries go through sqlx's `Any` driver, so nothing is checked at compile time, and every test
//! runs on both engines. Bind integers as `i64` only: PostgreSQL keeps a statement's first types.

mod actions;
mod branches;
mod commits;
mod contents;
mod copy;
mod engine;
mod error;
mod events;
mod filings;
mod headers;
mod issues;
mod name_cache;
mod names;
mod projects;
mod records;
mod reports;
mod retention;
mod rollups;
mod runs;
mod sessions;
mod settings;
mod shared_blobs;
mod tokens;
mod trend_points;

pub use branches::PlacedCommit;
pub use contents::{CompressedFile, UploadedFile};
pub use copy::copy;
pub use engine::Database;
use error::Result;
pub use error::{Error, Outage};
pub use events::EventCheck;
pub use filings::{Claim, ClaimOutcome};
pub use headers::{HeadFilter, Version};
use jiff::Timestamp;
pub use reports::{Inserted, NewReport, UploadIdentity};
pub use rollups::StoredRollup;
use sqlx::AnyPool;
pub use trend_points::TrendRow;

pub struct Store {
    pool: AnyPool,
    /// SQLite takes one writer at a time. Queueing here is fair, and has no time limit. The pool has one
    /// connection, which keeps its page cache since no other writes.
    sqlite_writer: Option<tokio::sync::Mutex<AnyPool>>,
    names: name_cache::NameCache,
}

type Query<'q> = sqlx::query::Query<'q, sqlx::Any, sqlx::any::AnyArguments>;

fn time(microseconds: i64) -> Result<Timestamp> {
    Timestamp::from_microsecond(microseconds).map_err(Error::encoding)
}
