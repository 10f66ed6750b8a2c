//! Rolled-up evidence and catalogs, kept up to date as reports are added and withdrawn.

use std::sync::Arc;

use isacov_core::model::evidence::{Catalog, Evidence, Lists, RawEvidence};
use isacov_core::model::{CommitId, ContentHash, GitRef, Header, Names, ProjectId, ReportId};
use sqlx::{AnyConnection, FromRow};

use super::contents::{read_evidence, read_list};
use super::headers::{HeaderRow, select_headers};
use super::projects::lock_project;
use super::records::keys;
use super::records::rollup::{Derived, decode, encode, is_current};
use super::{Result, Store};

/// The `setup` of a catalog's row. A catalog belongs to a whole target.
pub(super) const NO_SETUP: &str = "";

/// The key of a row of `rollups`.
pub(super) struct RollupKey {
    pub project: ProjectId,
    pub target: i64,
    pub git_ref: String,
    pub setup: String,
}

pub(super) trait Rollup: Derived {
    fn of(header: &Header, raw: &RawEvidence, lists: &Lists, names: &Names) -> Self;
    fn merge(&mut self, other: Self);
    /// Returns the report whose header describes the rollup.
    fn latest(&self) -> Option<ReportId>;
}

impl Rollup for Evidence {
    fn of(header: &Header, raw: &RawEvidence, lists: &Lists, names: &Names) -> Self {
        Self::of(header, raw, lists, names)
    }

    fn merge(&mut self, other: Self) {
        self.merge(other);
    }

    fn latest(&self) -> Option<ReportId> {
        Some(self.latest.report)
    }
}

impl Rollup for Catalog {
    fn of(header: &Header, _: &RawEvidence, lists: &Lists, names: &Names) -> Self {
        Self::of(header, lists, names)
    }

    fn merge(&mut self, other: Self) {
        self.merge(other);
    }

    fn latest(&self) -> Option<ReportId> {
        let reports = self.binaries.values().map(|binary| binary.newest);
        reports.max_by_key(|newest| newest.time()).map(|newest| newest.report)
    }
}

#[derive(FromRow)]
struct RollupRow {
    #[sqlx(flatten)]
    header: HeaderRow,
    setup: String,
    body: Vec<u8>,
}

/// A rollup as it was read, before it is decoded.
pub struct StoredRollup {
    /// The header of its latest report.
    pub header: Header,
    pub is_catalog: bool,
    body: Vec<u8>,
}

impl StoredRollup {
    pub fn hash(&self) -> ContentHash {
        ContentHash::of(&self.body)
    }

    /// Returns its size when compressed.
    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    pub fn catalog(&self) -> Result<Catalog> {
        decode(&self.body)
    }

    pub fn evidence(&self) -> Result<Evidence> {
        decode(&self.body)
    }
}

impl Store {
    pub async fn rollups(
        &self,
        project: ProjectId,
        refs: &[GitRef],
        with_evidence: bool,
    ) -> Result<Vec<StoredRollup>> {
        let mut rollups = Vec::new();
        for git_ref in refs {
            let mut rows = self.rollup_rows(project, git_ref, with_evidence).await?;
            // A loop, since an upload that reorders commits may outdate them again meanwhile.
            while rows.iter().any(|row| is_outdated(&row.setup, &row.body)) {
                self.rebuild_outdated_rollups(project, git_ref).await?;
                rows = self.rollup_rows(project, git_ref, with_evidence).await?;
            }
            for RollupRow { header, setup, body } in rows {
                let (header, is_catalog) = (header.try_into()?, setup == NO_SETUP);
                rollups.push(StoredRollup { header, is_catalog, body });
            }
        }
        Ok(rollups)
    }

    async fn rollup_rows(
        &self,
        project: ProjectId,
        git_ref: &GitRef,
        with_evidence: bool,
    ) -> Result<Vec<RollupRow>> {
        let query = sqlx::query_as(select_headers!(
            ", u.setup, u.body",
            "targets t JOIN rollups u ON u.target_id = t.id JOIN reports r ON r.id = u.report_id
             WHERE t.project_id = $1 AND u.line = $2 AND (u.setup = '' OR $3 = 1)"
        ));
        let query =
            query.bind(project.0).bind(keys::git_ref(git_ref)).bind(i64::from(with_evidence));
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Rebuilds the rollups of a branch that another version of isacov wrote, each in a transaction of
    /// its own. Returns how many there were.
    pub async fn rebuild_outdated_rollups(
        &self,
        project: ProjectId,
        git_ref: &GitRef,
    ) -> Result<usize> {
        let git_ref = keys::git_ref(git_ref);
        let query = sqlx::query_as(
            "SELECT u.target_id, u.setup, substr(u.body, 1, 1) FROM targets t JOIN rollups u ON u.target_id = t.id
             WHERE t.project_id = $1 AND u.line = $2",
        );
        let mut rows: Vec<(i64, String, Vec<u8>)> =
            query.bind(project.0).bind(&git_ref).fetch_all(&self.pool).await?;
        rows.retain(|(_, setup, header_byte)| is_outdated(setup, header_byte));
        let count = rows.len();
        for (target, setup, _) in rows {
            let key = RollupKey { project, target, git_ref: git_ref.clone(), setup };
            let mut write = self.begin_write().await?;
            lock_project(&mut write, project).await?;
            // Another request or replica may have held the lock for the same purpose.
            if read(&mut write, &key).await?.is_some_and(|body| is_outdated(&key.setup, &body)) {
                self.rebuild_rollup(&mut write, &key).await?;
            }
            write.commit().await?;
        }
        Ok(count)
    }

    /// Merges in the rollup of a report that this transaction has inserted.
    pub(super) async fn add_to_rollup<R: Rollup>(
        &self,
        write: &mut AnyConnection,
        key: &RollupKey,
        new: R,
    ) -> Result<()> {
        let stored = match read(write, key).await? {
            Some(body) if !is_current::<R>(&body) => return self.rebuild_rollup(write, key).await,
            body => body.as_deref().map(decode).transpose()?,
        };
        save(write, key, Some(merged(stored, new))).await
    }

    /// Rebuilds a rollup from the evidence of its reports, which is the only way to undo a merge.
    pub(super) async fn rebuild_rollup(
        &self,
        write: &mut AnyConnection,
        key: &RollupKey,
    ) -> Result<()> {
        let names = self.refresh_names(write, key.project).await?;
        if key.setup == NO_SETUP {
            rebuild::<Catalog>(write, key, &names).await
        } else {
            rebuild::<Evidence>(write, key, &names).await
        }
    }
}

/// A body that is of no version, so that the rollup is rebuilt when it is next needed.
const OUTDATED: &[u8] = &[0];

/// Outdates a target's rollups on one ref.
pub(super) async fn outdate(write: &mut AnyConnection, target: i64, line: &str) -> Result<()> {
    let query = sqlx::query("UPDATE rollups SET body = $3 WHERE target_id = $1 AND line = $2");
    query.bind(target).bind(line).bind(OUTDATED).execute(write).await?;
    Ok(())
}

/// Outdates the rollups of the targets that reported at a commit.
pub(super) async fn outdate_at(
    write: &mut AnyConnection,
    project: ProjectId,
    git_ref: &GitRef,
    commit: &CommitId,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE rollups SET body = $4 WHERE line = $3
         AND target_id IN (SELECT target_id FROM reports WHERE project_id = $1 AND commit_name = $2)",
    );
    let query = query.bind(project.0).bind(commit.as_str()).bind(keys::git_ref(git_ref));
    query.bind(OUTDATED).execute(write).await?;
    Ok(())
}

fn is_outdated(setup: &str, body: &[u8]) -> bool {
    if setup == NO_SETUP { !is_current::<Catalog>(body) } else { !is_current::<Evidence>(body) }
}

async fn rebuild<R: Rollup>(
    write: &mut AnyConnection,
    key: &RollupKey,
    names: &Names,
) -> Result<()> {
    let query = sqlx::query_as::<_, HeaderRow>(select_headers!(
        "",
        "reports r JOIN targets t ON t.id = r.target_id
         WHERE r.target_id = $1 AND r.line = $2 AND r.withdrawn_revision IS NULL
         AND (r.setup = $3 OR ($3 = '' AND r.declares_kernels = 1))
         ORDER BY r.commit_at, r.run_at, r.id"
    ));
    let rows =
        query.bind(key.target).bind(&key.git_ref).bind(&key.setup).fetch_all(&mut *write).await?;
    let mut rollup = None;
    let mut lists = Lists::new();
    for row in rows {
        let header = Header::try_from(row)?;
        let raw = read_evidence(write, header.id).await?;
        // Most reports declare the same kernels as the one before.
        lists.retain(|binary, (id, _)| raw.lists.get(binary) == Some(id));
        for (binary, id) in &raw.lists {
            if !lists.contains_key(binary) {
                let list = read_list(write, key.project, id).await?;
                lists.insert(binary.clone(), (id.clone(), Arc::new(list)));
            }
        }
        rollup = Some(merged(rollup, R::of(&header, &raw, &lists, names)));
    }
    save(write, key, rollup).await
}

fn merged<R: Rollup>(stored: Option<R>, new: R) -> R {
    let Some(mut rollup) = stored else { return new };
    rollup.merge(new);
    rollup
}

async fn read(connection: &mut AnyConnection, key: &RollupKey) -> Result<Option<Vec<u8>>> {
    let query = sqlx::query_scalar(
        "SELECT body FROM rollups WHERE target_id = $1 AND line = $2 AND setup = $3",
    );
    Ok(query
        .bind(key.target)
        .bind(&key.git_ref)
        .bind(&key.setup)
        .fetch_optional(connection)
        .await?)
}

async fn save<R: Rollup>(
    write: &mut AnyConnection,
    key: &RollupKey,
    rollup: Option<R>,
) -> Result<()> {
    let keyed_query =
        |sql: &'static str| sqlx::query(sql).bind(key.target).bind(&key.git_ref).bind(&key.setup);
    let query = match rollup.and_then(|rollup| Some((rollup.latest()?, rollup))) {
        Some((latest, rollup)) => keyed_query(
            "INSERT INTO rollups (target_id, line, setup, report_id, body) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (target_id, line, setup) DO UPDATE SET report_id = excluded.report_id, body = excluded.body",
        )
        .bind(latest.0)
        .bind(encode(&rollup)?),
        None => keyed_query("DELETE FROM rollups WHERE target_id = $1 AND line = $2 AND setup = $3"),
    };
    query.execute(write).await?;
    Ok(())
}
