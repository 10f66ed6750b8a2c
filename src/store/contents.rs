//! A report's contents apart from its header: its blobs, its kernel lists and its files.

use std::collections::BTreeMap;

use isacov_core::model::evidence::{Lists, RawEvidence};
use isacov_core::model::{
    Attempts, BlockManifest, BuildId, KernelList, Layout, Leak, Note, ProjectId, ReportId,
    ScanSummary, Statuses,
};
use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::records::compression::{compress, decompress};
use super::{Result, Store, records};

const STATUSES: &str = "statuses";
const VALUES: &str = "values";
const TAGS: &str = "tags";
const LISTED: &str = "listed";
const LAYOUT: &str = "layout";
pub(super) const EVIDENCE: &str = "evidence";
pub(super) const BLOCK_HITS: &str = "block hits";
pub(super) const BLOCK_MANIFEST: &str = "block manifest";
pub(super) const LEAKS: &str = "leaks";
pub(super) const SCANS: &str = "scans";

/// Each size of statement is prepared once, so there should be few.
const BLOBS_PER_STATEMENT: usize = 8;

fn notes_kind(chunk: usize) -> String {
    format!("notes {chunk}")
}

pub struct UploadedFile {
    pub name: String,
    pub size: i64,
}

/// A file of an upload, in its stored form.
pub struct CompressedFile {
    file: UploadedFile,
    body: Vec<u8>,
}

impl CompressedFile {
    pub fn new(name: &str, content: &[u8]) -> Result<Self> {
        let file = UploadedFile { name: name.replace('\0', ""), size: content.len() as i64 };
        Ok(Self { file, body: compress(content)? })
    }
}

/// A report's contents, encoded before its transaction begins so that the lock is held briefly.
pub(super) struct Encoded {
    blobs: Vec<(String, Vec<u8>)>,
    files: Vec<CompressedFile>,
}

impl Encoded {
    pub fn new(
        attempts: Attempts,
        notes: Vec<Note>,
        evidence: &RawEvidence,
        files: Vec<CompressedFile>,
    ) -> Result<Self> {
        let mut blobs = Vec::new();
        for (number, chunk) in
            notes.into_iter().chunks(records::notes::CHUNK).into_iter().enumerate()
        {
            blobs.push((notes_kind(number), records::notes::encode_chunk(chunk)?));
        }
        let mut add = |kind: &str, body| blobs.push((kind.to_owned(), body));
        add(STATUSES, records::statuses::encode(Statuses::new(attempts.iter()))?);
        add(EVIDENCE, records::evidence::encode(evidence)?);
        if evidence.histograms.iter().any(|histogram| histogram.blocks.is_some()) {
            add(BLOCK_HITS, records::block_hits::encode(&evidence.histograms)?);
        }
        if !attempts.values.is_empty() {
            add(VALUES, records::values::encode(attempts.values)?);
        }
        if !attempts.tags.distinct.is_empty() {
            add(TAGS, records::tags::encode(attempts.tags)?);
        }
        if !attempts.listed.is_empty() {
            add(LISTED, records::listed::encode(&attempts.listed)?);
        }
        Ok(Self { blobs, files })
    }

    pub fn with_scans(mut self, scans: &[ScanSummary], layout: &Layout) -> Result<Self> {
        if !scans.is_empty() {
            self.blobs.push((SCANS.to_owned(), records::scans::encode(scans)?));
        }
        if !layout.0.is_empty() {
            self.blobs.push((LAYOUT.to_owned(), records::layout::encode(layout)?));
        }
        Ok(self)
    }

    pub fn with_blocks(mut self, manifest: &BlockManifest) -> Result<Self> {
        if !manifest.indexes.is_empty() {
            self.blobs.push((
                BLOCK_MANIFEST.to_owned(),
                records::block_tables::encode_manifest(manifest)?,
            ));
        }
        Ok(self)
    }

    pub fn with_leaks(mut self, leaks: Vec<Leak>) -> Result<Self> {
        if !leaks.is_empty() {
            self.blobs.push((LEAKS.to_owned(), records::leaks::encode(leaks)?));
        }
        Ok(self)
    }

    pub async fn insert(self, write: &mut AnyConnection, report: ReportId) -> Result<()> {
        for batch in self.blobs.chunks(BLOBS_PER_STATEMENT) {
            let rows = (1..=batch.len()).map(|row| format!("($1, ${}, ${})", 2 * row, 2 * row + 1));
            let sql = format!(
                "INSERT INTO report_blobs (report_id, kind, body) VALUES {}",
                rows.format(", ")
            );
            let query = sqlx::query(AssertSqlSafe(sql)).bind(report.0);
            let query = batch.iter().fold(query, |query, (kind, body)| query.bind(kind).bind(body));
            query.execute(&mut *write).await?;
        }
        for (part, CompressedFile { file, body }) in (0_i64..).zip(self.files) {
            sqlx::query("INSERT INTO uploads (report_id, part, name, size, body) VALUES ($1, $2, $3, $4, $5)")
                .bind(report.0)
                .bind(part)
                .bind(file.name)
                .bind(file.size)
                .bind(body)
                .execute(&mut *write)
                .await?;
        }
        Ok(())
    }
}

impl Store {
    pub async fn attempts(&self, report: ReportId) -> Result<Attempts> {
        let query = sqlx::query_as(
            "SELECT kind, body FROM report_blobs WHERE report_id = $1 AND kind IN ($2, $3, $4, $5)",
        );
        let query = query.bind(report.0).bind(STATUSES).bind(VALUES).bind(TAGS).bind(LISTED);
        let blobs: BTreeMap<String, Vec<u8>> =
            query.fetch_all(&self.pool).await?.into_iter().collect();
        let blob = |kind| blobs.get(kind).map(Vec::as_slice);
        let (tests, statuses) =
            decode_or_default(blob(STATUSES), records::statuses::decode)?.columns();
        Ok(Attempts {
            tests: tests.into(),
            statuses,
            values: decode_or_default(blob(VALUES), records::values::decode)?,
            tags: decode_or_default(blob(TAGS), records::tags::decode)?,
            listed: decode_or_default(blob(LISTED), records::listed::decode)?,
        })
    }

    pub async fn note(&self, report: ReportId, attempt: usize) -> Result<Note> {
        let kind = notes_kind(attempt / records::notes::CHUNK);
        let chunk = read_blob(&mut *self.pool.acquire().await?, report, &kind).await?;
        decode_or_default(chunk.as_deref(), |chunk| {
            records::notes::decode(chunk, attempt % records::notes::CHUNK)
        })
    }

    /// Passes each message of these attempts to `take`, with the attempt's position in the list.
    /// Each chunk is read once.
    pub async fn messages(
        &self,
        attempts: &[Option<(ReportId, usize)>],
        mut take: impl FnMut(usize, &str),
    ) -> Result<()> {
        let mut chunks = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (position, attempt) in attempts.iter().enumerate() {
            if let Some((report, attempt)) = attempt {
                let chunk = chunks.entry((*report, attempt / records::notes::CHUNK));
                chunk.or_default().insert(attempt % records::notes::CHUNK, position);
            }
        }
        for ((report, chunk), positions) in chunks {
            let blob =
                read_blob(&mut *self.pool.acquire().await?, report, &notes_kind(chunk)).await?;
            for (index, message) in
                decode_or_default(blob.as_deref(), records::notes::decode_messages)?
            {
                positions.get(&index).into_iter().for_each(|position| take(*position, &message));
            }
        }
        Ok(())
    }

    /// Returns the statuses of those `reports` that have not expired.
    pub async fn statuses(&self, reports: &[ReportId]) -> Result<BTreeMap<ReportId, Statuses>> {
        Ok(self
            .decode_blobs(reports, STATUSES, records::statuses::decode)
            .await?
            .into_iter()
            .collect())
    }

    /// Returns the scans of those `reports` that have any.
    pub async fn scans(&self, reports: &[ReportId]) -> Result<Vec<(ReportId, Vec<ScanSummary>)>> {
        self.decode_blobs(reports, SCANS, records::scans::decode).await
    }

    /// Returns the leaks of those `reports` that have any.
    pub async fn leaks(&self, reports: &[ReportId]) -> Result<Vec<(ReportId, Vec<Leak>)>> {
        self.decode_blobs(reports, LEAKS, records::leaks::decode).await
    }

    /// Returns the manifests of those `reports` that have block tables.
    pub async fn block_manifests(
        &self,
        reports: &[ReportId],
    ) -> Result<Vec<(ReportId, BlockManifest)>> {
        self.decode_blobs(reports, BLOCK_MANIFEST, records::block_tables::decode_manifest).await
    }

    pub async fn layout(&self, report: ReportId) -> Result<Layout> {
        let blob = read_blob(&mut *self.pool.acquire().await?, report, LAYOUT).await?;
        decode_or_default(blob.as_deref(), records::layout::decode)
    }

    async fn decode_blobs<T>(
        &self,
        reports: &[ReportId],
        kind: &str,
        decode: fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<(ReportId, T)>> {
        if reports.is_empty() {
            return Ok(Vec::new());
        }
        let ids = reports.iter().map(|report| report.0).join(", ");
        let sql = format!(
            "SELECT report_id, body FROM report_blobs WHERE kind = $1 AND report_id IN ({ids})
             ORDER BY report_id"
        );
        let query = sqlx::query_as::<_, (i64, Vec<u8>)>(AssertSqlSafe(sql)).persistent(false);
        let rows = query.bind(kind).fetch_all(&self.pool).await?;
        rows.iter().map(|(report, body)| Ok((ReportId(*report), decode(body)?))).collect()
    }

    pub async fn evidence(&self, report: ReportId) -> Result<RawEvidence> {
        read_evidence(&mut *self.pool.acquire().await?, report).await
    }

    pub async fn kernel_list(&self, project: ProjectId, id: &BuildId) -> Result<KernelList> {
        read_list(&mut *self.pool.acquire().await?, project, id).await
    }

    pub async fn uploaded_files(&self, report: ReportId) -> Result<Vec<UploadedFile>> {
        let query =
            sqlx::query_as("SELECT name, size FROM uploads WHERE report_id = $1 ORDER BY part");
        let rows = query.bind(report.0).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(name, size)| UploadedFile { name, size }).collect())
    }

    /// Returns the name and the content of one file of an upload.
    pub async fn uploaded_file(
        &self,
        report: ReportId,
        part: i64,
    ) -> Result<Option<(String, Vec<u8>)>> {
        let query =
            sqlx::query_as("SELECT name, body FROM uploads WHERE report_id = $1 AND part = $2");
        let row: Option<(String, Vec<u8>)> =
            query.bind(report.0).bind(part).fetch_optional(&self.pool).await?;
        row.map(|(name, body)| Ok((name, decompress(&body)?))).transpose()
    }
}

pub(super) async fn insert_lists(
    write: &mut AnyConnection,
    project: ProjectId,
    lists: &Lists,
) -> Result<()> {
    for (id, list) in lists.values() {
        let stored = sqlx::query("SELECT 1 FROM kernel_lists WHERE project_id = $1 AND hash = $2");
        if stored.bind(project.0).bind(&id.0).fetch_optional(&mut *write).await?.is_none() {
            let query = sqlx::query(
                "INSERT INTO kernel_lists (project_id, hash, body) VALUES ($1, $2, $3)",
            );
            query
                .bind(project.0)
                .bind(&id.0)
                .bind(records::kernel_list::encode(list)?)
                .execute(&mut *write)
                .await?;
        }
    }
    Ok(())
}

pub(super) async fn read_evidence(
    connection: &mut AnyConnection,
    report: ReportId,
) -> Result<RawEvidence> {
    let blob = read_blob(connection, report, EVIDENCE).await?;
    let mut evidence = decode_or_default(blob.as_deref(), records::evidence::decode)?;
    if !evidence.histograms.is_empty()
        && let Some(hits) = read_blob(connection, report, BLOCK_HITS).await?
    {
        records::block_hits::decode_into(&hits, &mut evidence.histograms)?;
    }
    Ok(evidence)
}

pub(super) async fn read_list(
    connection: &mut AnyConnection,
    project: ProjectId,
    id: &BuildId,
) -> Result<KernelList> {
    let query = sqlx::query_scalar::<_, Vec<u8>>(
        "SELECT body FROM kernel_lists WHERE project_id = $1 AND hash = $2",
    );
    records::kernel_list::decode(&query.bind(project.0).bind(&id.0).fetch_one(connection).await?)
}

async fn read_blob(
    connection: &mut AnyConnection,
    report: ReportId,
    kind: &str,
) -> Result<Option<Vec<u8>>> {
    let query =
        sqlx::query_scalar("SELECT body FROM report_blobs WHERE report_id = $1 AND kind = $2");
    Ok(query.bind(report.0).bind(kind).fetch_optional(connection).await?)
}

/// Decodes a blob, or returns the default. A blob is absent if it would be empty, or if its report
/// has expired.
fn decode_or_default<T: Default>(
    blob: Option<&[u8]>,
    decode: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<T> {
    blob.map_or_else(|| Ok(T::default()), decode)
}
