//! Adding and withdrawing a report, each in one transaction.

use std::collections::HashSet;
use std::sync::Arc;

use isacov_core::model::evidence::{Catalog, Evidence, Lists, RawEvidence, SetupKey};
use isacov_core::model::limits::excerpt;
use isacov_core::model::{
    Action, Attempts, BlockData, CommitId, ContentHash, Envelope, GitRef, Header, KernelList,
    Layout, Names, PartialEnvelope, ProjectId, Report, ReportId, Summary,
};
use sqlx::AnyConnection;

use super::branches::Branch;
use super::contents::{CompressedFile, Encoded, insert_lists};
use super::projects::{count_side_upload, raise_revision, read_project};
use super::records::keys;
use super::rollups::{NO_SETUP, RollupKey};
use super::shared_blobs::NewBlobs;
use super::{Result, Store, actions, commits, records, runs};

/// The key and the content hash by which a repeated upload is recognised.
pub struct UploadIdentity {
    pub key: Option<String>,
    content_hash: String,
}

impl UploadIdentity {
    /// Computes the identity of an upload. `file_hashes` must be sorted.
    pub fn new(file_hashes: &[String], envelope: &PartialEnvelope) -> Self {
        Self { key: envelope.key.clone(), content_hash: keys::upload(file_hashes, envelope) }
    }

    fn upload_key(&self) -> String {
        match &self.key {
            Some(key) => format!("key:{key}"),
            None => format!("content:{}", self.content_hash),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inserted {
    New(ReportId),
    Duplicate(ReportId),
    /// This report has the same key, but different content.
    KeyTaken(ReportId),
}

/// A report that is ready to be written.
pub struct NewReport {
    envelope: Envelope,
    summary: Summary,
    raw: RawEvidence,
    lists: Lists,
    names: Arc<Names>,
    encoded: Encoded,
    pub blocks: BlockData,
    new_blobs: NewBlobs,
}

impl NewReport {
    /// Encodes `report`, all of whose names are in `names`. This is slow, and does no I/O.
    pub fn encode(
        report: Report,
        summary: Summary,
        files: Vec<CompressedFile>,
        names: Arc<Names>,
    ) -> Result<Self> {
        let Report { envelope, mut contents } = report;
        let lists = KernelList::of_report(
            &contents.kernels,
            &contents.scans,
            envelope.machine.arch.as_ref(),
        );
        let lists = lists.into_iter().map(|(binary, list)| {
            (binary, (records::kernel_list::build_id(&list), Arc::new(list)))
        });
        let lists = lists.collect();
        let raw = RawEvidence::take(&mut contents, &lists, &names);
        let blocks = BlockData::take(&mut contents, &lists, &names, envelope.machine.arch.as_ref());
        let (scans, layout) = (std::mem::take(&mut contents.scans), Layout::of(&lists, &names));
        let leaks = std::mem::take(&mut contents.leaks);
        let (attempts, notes) = Attempts::split(contents, &names);
        let encoded = Encoded::new(attempts, notes, &raw, files)?
            .with_scans(&scans, &layout)?
            .with_blocks(&blocks.manifest)?
            .with_leaks(leaks)?;
        let new_blobs = NewBlobs::default();
        Ok(Self { envelope, summary, raw, lists, names, encoded, blocks, new_blobs })
    }

    /// Encodes the parts of `blocks` that [`Store::missing_blobs`] names, and frees the rest.
    pub fn with_missing_blobs(self, missing: &HashSet<ContentHash>) -> Result<Self> {
        let new_blobs = NewBlobs::encode(&self.blocks, missing)?;
        Ok(Self { new_blobs, blocks: BlockData::default(), ..self })
    }
}

impl Store {
    /// Returns the result that this upload would get, if it has been uploaded before.
    pub async fn find_upload(
        &self,
        project: ProjectId,
        identity: &UploadIdentity,
    ) -> Result<Option<Inserted>> {
        find_upload(&mut *self.pool.acquire().await?, project, identity).await
    }

    /// Stores a report. Its summary comes back with any warning about `ancestors`.
    pub async fn insert_report(
        &self,
        project: ProjectId,
        identity: &UploadIdentity,
        ancestors: &[CommitId],
        new: NewReport,
    ) -> Result<(Inserted, Summary)> {
        let NewReport { envelope, mut summary, raw, lists, names, encoded, new_blobs, .. } = new;
        let mut write = self.begin_write().await?;
        let revision = raise_revision(&mut write, project).await?;
        if let Some(earlier) = find_upload(&mut write, project, identity).await? {
            return Ok((earlier, summary));
        }
        let target = ensure_target(&mut write, project, &envelope).await?;
        let (mut position, has_moved_others) =
            runs::position(&mut write, project, &envelope, revision).await?;
        let git_ref = envelope.git_ref();
        if let Some(branch) = git_ref.as_default_branch() {
            let query = sqlx::query(
                "UPDATE projects SET first_branch = $2 WHERE id = $1 AND first_branch IS NULL",
            );
            query.bind(project.0).bind(branch).execute(&mut *write).await?;
        }
        let stored = read_project(&mut write, project).await?;
        let branch = Branch::of(&stored, &git_ref);
        let mut numbers = commits::intern(&mut write, project, &envelope.commit, ancestors).await?;
        if let Some(descendant) = branch.contradiction(&mut write, &git_ref, &numbers).await? {
            numbers.ancestors.clear();
            summary.warnings.push(format!(
                "`ancestors` was ignored: earlier reports say that `{}` descends from this commit",
                excerpt(descendant.as_str())
            ));
        }
        let setup = summary.executed.then(|| keys::setup(&SetupKey::of(&envelope)));
        let id = sqlx::query_scalar(
            "INSERT INTO reports (project_id, target_id, revision, upload_key, content_hash, line, commit_name,
                 run_name, started_at, commit_at, commit_revision, run_at, run_revision, setup, is_test_job,
                 declares_kernels, envelope, summary, ancestors)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)
             RETURNING id",
        )
        .bind(project.0)
        .bind(target)
        .bind(revision.0)
        .bind(identity.upload_key())
        .bind(&identity.content_hash)
        .bind(keys::git_ref(&git_ref))
        .bind(envelope.commit.as_str())
        .bind(envelope.run.as_deref().unwrap_or_default())
        .bind(envelope.started_at.as_microsecond())
        .bind(position.commit.at)
        .bind(position.commit.id.0)
        .bind(position.run.at)
        .bind(position.run.id.0)
        .bind(&setup)
        .bind(i64::from(summary.is_test_job))
        .bind(i64::from(!lists.is_empty()))
        .bind(records::envelope::encode(&envelope)?)
        .bind(records::summary::encode(&summary)?)
        .bind(records::ancestors::encode(&numbers.ancestors)?)
        .fetch_one(&mut *write)
        .await
        .map(ReportId)?;
        encoded.insert(&mut write, id).await?;
        insert_lists(&mut write, project, &lists).await?;
        new_blobs.insert(&mut write, project).await?;
        let commit = &envelope.commit;
        let placed_at =
            branch.update(&mut write, &git_ref, commit, numbers.commit, numbers.is_new).await?;
        position.commit.at = placed_at.unwrap_or(position.commit.at);
        let outdated_lines = runs::outdate_reruns(&mut write, project, commit).await?;
        let is_confined =
            !has_moved_others && outdated_lines.iter().all(|line| *line == keys::git_ref(&git_ref));
        if is_confined && !stored.default_refs().contains(&git_ref) {
            count_side_upload(&mut write, project).await?;
        }

        let header = Header { id, envelope, summary, position, retired: false, expired: false };
        // Any branch may become the default one, but no pull request can.
        if !matches!(git_ref, GitRef::PullRequest(_)) {
            let rollup_key =
                |setup| RollupKey { project, target, git_ref: keys::git_ref(&git_ref), setup };
            if let Some(setup) = setup {
                let evidence = Evidence::of(&header, &raw, &lists, &names);
                self.add_to_rollup(&mut write, &rollup_key(setup), evidence).await?;
            }
            if !lists.is_empty() {
                let catalog = Catalog::of(&header, &lists, &names);
                self.add_to_rollup(&mut write, &rollup_key(NO_SETUP.to_owned()), catalog).await?;
            }
        }
        write.commit().await?;
        Ok((Inserted::New(id), header.summary))
    }

    /// Removes a report and its evidence from every view. Returns `false` if there is no such
    /// report.
    pub async fn withdraw_report(
        &self,
        project: ProjectId,
        id: ReportId,
        action: &Action,
    ) -> Result<bool> {
        let mut write = self.begin_write().await?;
        let revision = raise_revision(&mut write, project).await?;
        let row: Option<(i64, String, Option<String>, i64, String)> = sqlx::query_as(
            "UPDATE reports SET withdrawn_revision = $3, upload_key = NULL
             WHERE project_id = $1 AND id = $2 AND withdrawn_revision IS NULL
             RETURNING target_id, line, setup, declares_kernels, commit_name",
        )
        .bind(project.0)
        .bind(id.0)
        .bind(revision.0)
        .fetch_optional(&mut *write)
        .await?;
        let Some((target, git_ref, setup, declares_kernels, commit)) = row else {
            return Ok(false);
        };

        actions::record(&mut write, project, action).await?;
        let (commit, parsed_ref) = (CommitId::from(commit), keys::parse_git_ref(&git_ref)?);
        let number = commits::intern(&mut write, project, &commit, &[]).await?.commit;
        let branch = Branch::of(&read_project(&mut write, project).await?, &parsed_ref);
        branch.update(&mut write, &parsed_ref, &commit, number, false).await?;
        runs::update_times(&mut write, project, &commit).await?;
        runs::outdate_reruns(&mut write, project, &commit).await?;
        // The default branch never moves by itself, but a project without any branch has none.
        let query = sqlx::query(
            "UPDATE projects SET first_branch = NULL WHERE id = $1 AND NOT EXISTS (
                 SELECT 1 FROM branch_commits WHERE project_id = $1 AND line LIKE 'branch:%')",
        );
        query.bind(project.0).execute(&mut *write).await?;
        if !matches!(parsed_ref, GitRef::PullRequest(_)) {
            let rollup_key = |setup| RollupKey { project, target, git_ref: git_ref.clone(), setup };
            if let Some(setup) = setup {
                self.rebuild_rollup(&mut write, &rollup_key(setup)).await?;
            }
            if declares_kernels != 0 {
                self.rebuild_rollup(&mut write, &rollup_key(NO_SETUP.to_owned())).await?;
            }
        }
        write.commit().await?;
        Ok(true)
    }
}

async fn find_upload(
    connection: &mut AnyConnection,
    project: ProjectId,
    identity: &UploadIdentity,
) -> Result<Option<Inserted>> {
    let query = sqlx::query_as(
        "SELECT id, content_hash FROM reports WHERE project_id = $1 AND upload_key = $2",
    );
    let row: Option<(i64, String)> =
        query.bind(project.0).bind(identity.upload_key()).fetch_optional(connection).await?;
    Ok(row.map(|(id, hash)| {
        if hash == identity.content_hash {
            Inserted::Duplicate(ReportId(id))
        } else {
            Inserted::KeyTaken(ReportId(id))
        }
    }))
}

async fn ensure_target(
    write: &mut AnyConnection,
    project: ProjectId,
    envelope: &Envelope,
) -> Result<i64> {
    let query = sqlx::query_scalar(
        "INSERT INTO targets (project_id, hash) VALUES ($1, $2)
         ON CONFLICT (project_id, hash) DO UPDATE SET hash = excluded.hash RETURNING id",
    );
    Ok(query.bind(project.0).bind(keys::target(&envelope.labels)).fetch_one(write).await?)
}
