//! The order of each branch's commits, kept up to date as reports come and go.
//!
//! A commit's place is copied into its reports, so that a view costs the same with any amount of ancestry.
//! Rollups hold copies too. Those are rebuilt only if an outdated copy could sort differently.
//!
//! Queries for one commit's reports say `line || ''`, so that the index of a whole branch is not used.

use std::collections::BTreeMap;

use isacov_core::model::{CommitId, GitRef, OrderKey, Project, ProjectId, Revision};
use isacov_core::selection::ancestry::{self, BranchCommit, MAX_ORDERED_COMMITS, Placement};
use itertools::Itertools;
use roaring::RoaringBitmap;
use sqlx::{AnyConnection, AssertSqlSafe, FromRow};

use super::commits::Numbered;
use super::records::{self, keys};
use super::{Error, Result, Store, rollups};

/// The refs whose commits share one order: the two of the default branch, or any other alone.
pub(super) struct Branch {
    project: ProjectId,
    /// The revision of the write in progress.
    revision: Revision,
    lines: Vec<String>,
}

/// A commit that has reports on one ref.
pub struct PlacedCommit {
    pub name: CommitId,
    pub git_ref: GitRef,
    pub commit: BranchCommit,
    placement: Placement,
    /// The lowest and highest values of its time that rollups may hold.
    copies: [i64; 2],
}

impl PlacedCommit {
    pub fn key(&self) -> OrderKey {
        OrderKey { at: self.placement.at, id: self.commit.first_revision }
    }
}

#[derive(FromRow)]
struct Row {
    line: String,
    number: i64,
    commit_name: String,
    started_at: i64,
    ancestors: Option<Vec<u8>>,
    commit_at: i64,
    commit_revision: i64,
    is_abandoned: i64,
    lowest_at: i64,
    highest_at: i64,
}

impl TryFrom<Row> for PlacedCommit {
    type Error = Error;

    fn try_from(row: Row) -> Result<Self> {
        Ok(Self {
            name: row.commit_name.into(),
            git_ref: keys::parse_git_ref(&row.line)?,
            commit: BranchCommit {
                number: row.number.try_into().map_err(Error::encoding)?,
                started_at: row.started_at,
                first_revision: Revision(row.commit_revision),
                ancestors: records::ancestors::decode(row.ancestors.as_deref())?,
            },
            placement: Placement { at: row.commit_at, is_abandoned: row.is_abandoned != 0 },
            copies: [row.lowest_at, row.highest_at],
        })
    }
}

impl Store {
    /// Returns those of the commits with these numbers that have reports, once for each of their refs.
    pub async fn reported_commits(
        &self,
        project: ProjectId,
        numbers: &RoaringBitmap,
    ) -> Result<Vec<PlacedCommit>> {
        // No commit has the number 0, which keeps an empty list valid.
        let numbers = numbers.iter().chain([0]).join(", ");
        let sql =
            format!("SELECT * FROM branch_commits WHERE project_id = $1 AND number IN ({numbers})");
        let query = sqlx::query_as::<_, Row>(AssertSqlSafe(sql)).persistent(false);
        query
            .bind(project.0)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(TryInto::try_into)
            .collect()
    }

    /// Returns the default branch's newest commits, oldest first.
    pub async fn default_commits(
        &self,
        project: &Project,
        limit: usize,
    ) -> Result<Vec<PlacedCommit>> {
        Branch::of(project, &GitRef::Unnamed).newest(&mut *self.pool.acquire().await?, limit).await
    }
}

impl Branch {
    pub fn of(project: &Project, git_ref: &GitRef) -> Self {
        let refs = Some(project.default_refs()).filter(|refs| refs.contains(git_ref));
        let lines =
            refs.unwrap_or_else(|| vec![git_ref.clone()]).iter().map(keys::git_ref).collect();
        Self { project: project.id, revision: project.revision, lines }
    }

    /// Returns a stated ancestor that earlier reports show to be a descendant.
    pub async fn contradiction(
        &self,
        write: &mut AnyConnection,
        git_ref: &GitRef,
        new: &Numbered,
    ) -> Result<Option<CommitId>> {
        let known =
            self.commit(write, git_ref, new.commit).await?.map(|placed| placed.commit.ancestors);
        if new.is_new || new.ancestors.is_subset(&known.unwrap_or_default()) {
            return Ok(None);
        }
        let placed = self.newest(write, MAX_ORDERED_COMMITS).await?;
        let commits = placed.iter().map(|placed| placed.commit.clone()).collect_vec();
        let found = ancestry::contradiction(&commits, new.commit, &new.ancestors);
        Ok(placed
            .into_iter()
            .find(|placed| Some(placed.commit.number) == found)
            .map(|placed| placed.name))
    }

    /// Updates the order after a report at a commit was inserted or withdrawn, and returns the commit's
    /// time if it still has reports. `is_new` is as in [`Numbered`].
    pub async fn update(
        &self,
        write: &mut AnyConnection,
        git_ref: &GitRef,
        name: &CommitId,
        number: u32,
        is_new: bool,
    ) -> Result<Option<i64>> {
        let before = self.commit(write, git_ref, number).await?;
        let from_reports = self.read_reports(write, git_ref, name, number).await?;
        let has_changed = before.as_ref().map(|before| &before.commit) != from_reports.as_ref();
        let before_at = before.as_ref().map(|placed| placed.placement.at);
        let mut after = before;
        if has_changed {
            let is_appended = match &from_reports {
                Some(commit) if is_new => self.follows_tip(write, commit).await?,
                _ => false,
            };
            self.save_commit(write, git_ref, name, number, from_reports).await?;
            if !is_appended {
                self.reorder(write, before_at.is_none().then_some((git_ref, number))).await?;
            }
            after = self.commit(write, git_ref, number).await?;
        }
        if let Some(after) = &after {
            self.copy_to_reports(write, after).await?;
        }
        let after_at = after.map(|placed| placed.placement.at);
        self.mark_changed(write, before_at.into_iter().chain(after_at).min()).await?;
        Ok(after_at)
    }

    /// Whether a commit that nobody has named before goes last, and changes no other's place.
    async fn follows_tip(&self, write: &mut AnyConnection, new: &BranchCommit) -> Result<bool> {
        Ok(self.newest(write, 1).await?.iter().all(|tip| {
            tip.copies[1] < new.started_at
                && (new.ancestors.is_empty() || new.ancestors.contains(tip.commit.number))
        }))
    }

    /// Places the newest commits again. `added` is a commit that no rollup holds yet.
    pub async fn reorder(
        &self,
        write: &mut AnyConnection,
        added: Option<(&GitRef, u32)>,
    ) -> Result<()> {
        let mut commits = self.newest(write, MAX_ORDERED_COMMITS).await?;
        let placements = ancestry::place(&united(&commits));
        let before = commits.iter().map(|placed| (placed.placement, placed.copies)).collect_vec();
        for placed in &mut commits {
            placed.placement = placements[&placed.commit.number];
            let ([lowest, highest], at) = (placed.copies, placed.placement.at);
            let is_added = added == Some((&placed.git_ref, placed.commit.number));
            placed.copies = if is_added { [at; 2] } else { [lowest.min(at), highest.max(at)] };
        }
        let ambiguous =
            commits.iter().positions(|placed| is_ambiguous(placed, &commits)).collect_vec();
        for index in ambiguous {
            let placed = &mut commits[index];
            rollups::outdate_at(write, self.project, &placed.git_ref, &placed.name).await?;
            placed.copies = [placed.placement.at; 2];
        }

        let mut moved_times = Vec::new();
        for (placed, (placement, copies)) in commits.iter().zip(before) {
            if (placed.placement, placed.copies) != (placement, copies) {
                self.save_placement(write, placed).await?;
                self.copy_to_reports(write, placed).await?;
            }
            if placed.placement.at != placement.at {
                moved_times.extend([placed.placement.at, placement.at]);
            }
        }
        self.mark_changed(write, moved_times.into_iter().min()).await
    }

    /// Returns the newest commits, oldest first.
    async fn newest(
        &self,
        connection: &mut AnyConnection,
        limit: usize,
    ) -> Result<Vec<PlacedCommit>> {
        let mut rows = Vec::<Row>::new();
        for line in &self.lines {
            let query = sqlx::query_as(
                "SELECT * FROM branch_commits WHERE project_id = $1 AND line = $2
                 ORDER BY commit_at DESC, commit_revision DESC LIMIT $3",
            );
            let query = query
                .bind(self.project.0)
                .bind(line)
                .bind(i64::try_from(limit).unwrap_or(i64::MAX));
            rows.extend(query.fetch_all(&mut *connection).await?);
        }
        rows.sort_by_key(|row| (row.commit_at, row.commit_revision));
        rows.drain(rows.len().saturating_sub(limit)..).map(TryInto::try_into).collect()
    }

    async fn commit(
        &self,
        write: &mut AnyConnection,
        git_ref: &GitRef,
        number: u32,
    ) -> Result<Option<PlacedCommit>> {
        let query = sqlx::query_as::<_, Row>(
            "SELECT * FROM branch_commits WHERE project_id = $1 AND line = $2 AND number = $3",
        );
        let query = query.bind(self.project.0).bind(keys::git_ref(git_ref)).bind(i64::from(number));
        query.fetch_optional(write).await?.map(TryInto::try_into).transpose()
    }

    /// Returns what the reports at a commit say of it, if there are any.
    async fn read_reports(
        &self,
        write: &mut AnyConnection,
        git_ref: &GitRef,
        name: &CommitId,
        number: u32,
    ) -> Result<Option<BranchCommit>> {
        let query = sqlx::query_as(
            "SELECT MIN(started_at), MIN(commit_revision), ancestors FROM reports
             WHERE project_id = $1 AND commit_name = $2 AND line || '' = $3 AND withdrawn_revision IS NULL
             GROUP BY ancestors",
        );
        let query = query.bind(self.project.0).bind(name.as_str()).bind(keys::git_ref(git_ref));
        let rows: Vec<(i64, i64, Option<Vec<u8>>)> = query.fetch_all(write).await?;
        let commits = rows.into_iter().map(|(started_at, revision, ancestors)| {
            let ancestors = records::ancestors::decode(ancestors.as_deref())?;
            Ok(BranchCommit { number, started_at, first_revision: Revision(revision), ancestors })
        });
        commits.process_results(|commits| commits.reduce(BranchCommit::unite))
    }

    async fn save_commit(
        &self,
        write: &mut AnyConnection,
        git_ref: &GitRef,
        name: &CommitId,
        number: u32,
        commit: Option<BranchCommit>,
    ) -> Result<()> {
        let keyed = |sql: &'static str| {
            sqlx::query(sql)
                .bind(self.project.0)
                .bind(keys::git_ref(git_ref))
                .bind(i64::from(number))
        };
        let query = match commit {
            Some(commit) => keyed(
                "INSERT INTO branch_commits (project_id, line, number, commit_name, started_at, commit_revision,
                     ancestors, commit_at, lowest_at, highest_at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $5, $5, $5)
                 ON CONFLICT (project_id, number, line)
                 DO UPDATE SET started_at = excluded.started_at, ancestors = excluded.ancestors",
            )
            .bind(name.as_str())
            .bind(commit.started_at)
            .bind(commit.first_revision.0)
            .bind(records::ancestors::encode(&commit.ancestors)?),
            None => keyed("DELETE FROM branch_commits WHERE project_id = $1 AND line = $2 AND number = $3"),
        };
        query.execute(write).await?;
        Ok(())
    }

    async fn save_placement(&self, write: &mut AnyConnection, placed: &PlacedCommit) -> Result<()> {
        sqlx::query(
            "UPDATE branch_commits SET commit_at = $4, is_abandoned = $5, lowest_at = $6, highest_at = $7
             WHERE project_id = $1 AND line = $2 AND number = $3",
        )
        .bind(self.project.0)
        .bind(keys::git_ref(&placed.git_ref))
        .bind(i64::from(placed.commit.number))
        .bind(placed.placement.at)
        .bind(i64::from(placed.placement.is_abandoned))
        .bind(placed.copies[0])
        .bind(placed.copies[1])
        .execute(write)
        .await?;
        Ok(())
    }

    async fn copy_to_reports(
        &self,
        write: &mut AnyConnection,
        placed: &PlacedCommit,
    ) -> Result<()> {
        sqlx::query(
            "UPDATE reports SET commit_at = $4, is_abandoned = $5
             WHERE project_id = $1 AND commit_name = $2 AND line || '' = $3 AND (commit_at <> $4 OR is_abandoned <> $5)",
        )
        .bind(self.project.0)
        .bind(placed.name.as_str())
        .bind(keys::git_ref(&placed.git_ref))
        .bind(placed.placement.at)
        .bind(i64::from(placed.placement.is_abandoned))
        .execute(write)
        .await?;
        Ok(())
    }

    /// Outdates the trend from the time `since` on.
    async fn mark_changed(&self, write: &mut AnyConnection, since: Option<i64>) -> Result<()> {
        for (line, since) in self.lines.iter().cartesian_product(since) {
            let query = sqlx::query(
                "UPDATE branch_commits SET changed_revision = $4 WHERE project_id = $1 AND line = $2 AND commit_at >= $3",
            );
            query
                .bind(self.project.0)
                .bind(line)
                .bind(since)
                .bind(self.revision.0)
                .execute(&mut *write)
                .await?;
        }
        Ok(())
    }
}

/// Returns each commit once, although it may have reports on both refs of the default branch.
fn united(commits: &[PlacedCommit]) -> Vec<BranchCommit> {
    let mut by_number = BTreeMap::new();
    for PlacedCommit { commit, .. } in commits {
        let earlier = by_number.remove(&commit.number);
        by_number
            .insert(commit.number, earlier.into_iter().fold(commit.clone(), BranchCommit::unite));
    }
    by_number.into_values().collect()
}

/// Whether the copies of a commit's time could fall on both sides of another commit's.
fn is_ambiguous(placed: &PlacedCommit, all: &[PlacedCommit]) -> bool {
    let [lowest, highest] = placed.copies;
    lowest < highest
        && all.iter().any(|other| {
            other.commit.number != placed.commit.number
                && other.copies[0] <= highest
                && lowest <= other.copies[1]
        })
}
