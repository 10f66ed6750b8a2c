//! Interning of names. Every process keeps the names of the projects in use in memory, and fetches
//! only new batches.

use std::sync::Arc;

use isacov_core::model::{Names, ProjectId};
use itertools::Itertools;
use jiff::Timestamp;
use sqlx::AnyConnection;

use super::projects::{lock_project, raise_revision};
use super::{Result, Store, records, time};

impl Store {
    /// Returns all of a project's names, including those of every report read before this call.
    pub async fn names(&self, project: ProjectId) -> Result<Arc<Names>> {
        self.refresh_names(&mut *self.pool.acquire().await?, project).await
    }

    /// Adds any of `wanted` that are new, and returns all of the project's names.
    pub async fn intern(
        &self,
        project: ProjectId,
        wanted: Vec<&str>,
        seen_at: Timestamp,
    ) -> Result<Arc<Names>> {
        let cached = self.names.entry(project).lock().names.clone();
        let (mut new, mut id_of) = (wanted, cached.finder());
        new.retain(move |name| id_of(name).is_none());
        if new.is_empty() {
            return Ok(cached);
        }
        drop(cached);

        let mut write = self.begin_write().await?;
        // A name changes no answer by itself, unless a glob is spelt like it and now means only it.
        if new.iter().any(|name| name.contains(['*', '?'])) {
            raise_revision(&mut write, project).await?;
        } else {
            lock_project(&mut write, project).await?;
        }
        let current = self.refresh_names(&mut write, project).await?;
        let batch: Vec<_> =
            new.into_iter().filter(|name| current.id(name).is_none()).unique().collect();
        if batch.is_empty() {
            return Ok(current);
        }
        sqlx::query(
            "INSERT INTO names (project_id, first_id, seen_at, batch) VALUES ($1, $2, $3, $4)",
        )
        .bind(project.0)
        .bind(current.len() as i64)
        .bind(seen_at.as_microsecond())
        .bind(records::names::encode(&batch)?)
        .execute(&mut *write)
        .await?;
        drop(current);
        write.commit().await?;
        self.names(project).await
    }

    pub(super) async fn refresh_names(
        &self,
        connection: &mut AnyConnection,
        project: ProjectId,
    ) -> Result<Arc<Names>> {
        let entry = self.names.entry(project);
        let cached_count = entry.lock().names.len();
        let batches: Vec<(i64, i64, Vec<u8>)> = sqlx::query_as(
            "SELECT first_id, seen_at, batch FROM names WHERE project_id = $1 AND first_id >= $2 ORDER BY first_id",
        )
        .bind(project.0)
        .bind(cached_count as i64)
        .fetch_all(connection)
        .await?;

        let mut loaded = entry.lock();
        for (first_id, seen_at, batch) in batches {
            // Another task may have added this batch meanwhile.
            if first_id == loaded.names.len() as i64 {
                let (batch, seen_at) = (records::names::decode(&batch)?, time(seen_at)?);
                loaded.add_batch(batch, seen_at);
            }
        }
        let names = loaded.names.clone();
        drop(loaded);
        self.names.weigh_again(project, &entry);
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Database;
    use crate::store::name_cache::NameCache;

    #[tokio::test]
    async fn names_are_evicted_and_come_back_with_their_ids() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&Database::Sqlite(folder.path().join("db"))).await.unwrap();
        store.names = NameCache::new(20_000);
        let names = (0..40).map(|number| format!("test {number}")).collect_vec();
        let mut projects = Vec::new();
        for number in 0..20 {
            let project = store.ensure_project(&format!("p{number}")).await.unwrap().id;
            let wanted = names.iter().map(String::as_str).collect();
            store.intern(project, wanted, Timestamp::UNIX_EPOCH).await.unwrap();
            projects.push(project);
        }
        let is_held = |project: &&ProjectId| store.names.entry(**project).lock().names.len() == 40;
        assert!((1..=6).contains(&projects.iter().filter(is_held).count()));

        for project in projects {
            let names = store.intern(project, vec!["new", "test 7"], Timestamp::UNIX_EPOCH).await;
            let names = names.unwrap();
            assert_eq!((names.id("test 7"), names.id("new"), names.len()), (Some(7), Some(40), 41));
        }
    }
}
