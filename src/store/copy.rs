//! Copying a consistent snapshot of a whole database, from either engine to either.

use futures_util::TryStreamExt;
use itertools::Itertools;
use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row, ValueRef};

use super::{Database, Error, Result, Store};

/// Each table with the migration that created it, listed after the tables that it refers to.
const TABLES: [(&str, i64); 19] = [
    ("projects", 1),
    ("names", 1),
    ("targets", 1),
    ("reports", 1),
    ("report_blobs", 1),
    ("uploads", 1),
    ("kernel_lists", 1),
    ("rollups", 1),
    ("known_issues", 2),
    ("filings", 2),
    ("tallies", 3),
    ("tokens", 4),
    ("sessions", 4),
    ("actions", 4),
    ("commits", 6),
    ("branch_commits", 6),
    ("shared_blobs", 7),
    ("event_checks", 8),
    ("events", 8),
];

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("cannot read {0}: {1}")]
    Source(Database, Error),
    #[error("cannot write {0}: {1}")]
    Destination(Database, Error),
}

/// Copies a database, and returns the number of rows in each table. The source is only read, and
/// not migrated, since an older server may be running on it. The destination gets all of the data
/// or none.
pub async fn copy(
    from: &Database,
    to: &Database,
) -> std::result::Result<Vec<(&'static str, u64)>, CopyError> {
    let source_error = |error| CopyError::Source(from.clone(), error);
    let destination_error = |error| CopyError::Destination(to.clone(), error);

    let source = Store::connect(from, false).await.map_err(source_error)?;
    let mut snapshot = source.begin_snapshot().await.map_err(source_error)?;
    let version = schema_version(&mut snapshot).await.map_err(source_error)?;
    if !from.migrator().version_exists(version) {
        return Err(source_error(Error::TooNew));
    }
    let destination = Store::connect(to, true).await.map_err(destination_error)?;
    let counts = destination.copy_from(to, &mut snapshot, version).await;
    drop(snapshot);
    source.close().await;
    destination.close().await;
    counts.map_err(destination_error)
}

async fn schema_version(connection: &mut AnyConnection) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations");
    query.fetch_one(connection).await.map_err(|error| Error::NotIsacov(Box::new(error)))
}

impl Store {
    async fn copy_from(
        &self,
        destination: &Database,
        source: &mut AnyConnection,
        version: i64,
    ) -> Result<Vec<(&'static str, u64)>> {
        destination.migrator().run_to(version, &self.pool).await?;
        let mut write = self.begin_write().await?;
        if schema_version(&mut write).await? != version {
            return Err(Error::NotEmpty);
        }
        let tables = TABLES
            .iter()
            .filter(|(_, since)| *since <= version)
            .map(|(table, _)| *table)
            .collect_vec();
        if tables.contains(&"tokens") {
            // A server that was merely started on the destination has made a token, which guards
            // nothing yet.
            sqlx::query("DELETE FROM tokens WHERE is_first = 1").execute(&mut *write).await?;
            sqlx::query("DELETE FROM sessions").execute(&mut *write).await?;
        }
        for table in &tables {
            let first_row = sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")));
            if first_row.fetch_optional(&mut *write).await?.is_some() {
                return Err(Error::NotEmpty);
            }
        }
        let mut counts = Vec::new();
        for table in tables {
            counts.push((table, copy_table(destination, table, source, &mut write).await?));
        }
        write.commit().await?;
        destination.migrator().run(&self.pool).await?;
        Ok(counts)
    }
}

async fn copy_table(
    to: &Database,
    table: &str,
    source: &mut AnyConnection,
    write: &mut AnyConnection,
) -> Result<u64> {
    let mut rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(source);
    let (mut count, mut has_id) = (0, false);
    while let Some(row) = rows.try_next().await? {
        insert(write, table, &row).await?;
        count += 1;
        has_id = row.try_column("id").is_ok();
    }
    // SQLite continues from the greatest id by itself.
    if has_id && matches!(to, Database::Postgres(_)) {
        let sql =
            format!("SELECT setval(pg_get_serial_sequence('{table}', 'id'), MAX(id)) FROM {table}");
        sqlx::query(AssertSqlSafe(sql)).execute(write).await?;
    }
    Ok(count)
}

/// Inserts one row. NULLs are left out, since PostgreSQL needs a type even for those. No nullable
/// column has a default.
async fn insert(write: &mut AnyConnection, table: &str, row: &AnyRow) -> Result<()> {
    let kind = |index| {
        row.try_get_raw(index)
            .ok()
            .filter(|value| !value.is_null())
            .map(|value| value.type_info().kind())
    };
    let columns = (0..row.len()).filter_map(|index| Some((index, kind(index)?))).collect_vec();
    let quoted = |index: usize| format!("\"{}\"", row.column(index).name().replace('"', "\"\""));
    let names = columns.iter().map(|(index, _)| quoted(*index)).join(", ");
    let placeholders = (1..=columns.len()).map(|number| format!("${number}")).join(", ");

    let mut query = sqlx::query(AssertSqlSafe(format!(
        "INSERT INTO {table} ({names}) VALUES ({placeholders})"
    )));
    for (index, kind) in columns {
        query = match kind {
            AnyTypeInfoKind::Text => query.bind(row.try_get::<String, _>(index)?),
            AnyTypeInfoKind::Blob => query.bind(row.try_get::<Vec<u8>, _>(index)?),
            _ => query.bind(row.try_get::<i64, _>(index)?),
        };
    }
    query.execute(write).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn every_table_of_both_schemas_is_copied() {
        let table = Regex::new(r"CREATE TABLE (\w+)").unwrap();
        for database in [Database::Sqlite("".into()), Database::Postgres(String::new())] {
            let migrator = database.migrator();
            let made = migrator.iter().flat_map(|migration| {
                let found = table.captures_iter(migration.sql.as_str());
                found.map(|found| (found.extract::<1>().1[0], migration.version))
            });
            assert_eq!(made.collect_vec(), TABLES);
        }
    }

    #[tokio::test]
    async fn an_older_source_stays_as_it_is_and_its_copy_is_brought_up_to_date() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] =
            ["old.db", "new.db"].map(|name| Database::Sqlite(folder.path().join(name)));
        let source = Store::connect(&old, true).await.unwrap();
        old.migrator().run_to(1, &source.pool).await.unwrap();
        sqlx::query("INSERT INTO projects (name) VALUES ('p')")
            .execute(&source.pool)
            .await
            .unwrap();

        copy(&old, &new).await.unwrap();
        assert_eq!(schema_version(&mut source.pool.acquire().await.unwrap()).await.unwrap(), 1);
        let copied = Store::connect(&new, false).await.unwrap();
        assert_eq!(
            (copied.projects().await.unwrap().len(), copied.tokens().await.unwrap().len()),
            (1, 0)
        );
    }
}
