//! From the files of an upload to a stored report.

use std::sync::Arc;

use bytes::Bytes;
use isacov_core::formats::{self, DecompressError, Part, budget};
use isacov_core::model::evidence::names_in;
use isacov_core::model::limits::{self, excerpt};
use isacov_core::model::{
    Access, CommitId, Outcome, PartialEnvelope, Project, Report, ReportId, Summary, digest,
};
use itertools::Itertools;
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::allocator::held_by_thread;
use super::{Error, Result, Service, compute};
use crate::store::{CompressedFile, Inserted, NewReport, Outage, UploadIdentity};

const MAX_WARNINGS: usize = 50;

pub struct Upload {
    /// The query string's pairs, which fill in or override the envelope.
    pub parameters: Vec<(String, String)>,
    /// Each file's name, for messages, and its content.
    pub files: Vec<(String, Bytes)>,
}

/// The memory that reading an upload may take. Beyond it, the upload is [`Error::TooLarge`].
#[derive(Clone, Copy)]
pub struct Allowance {
    /// For its files, once they are decompressed.
    pub text_bytes: usize,
    /// For what is read from them.
    pub reading_bytes: usize,
}

impl Allowance {
    /// Enough for nearly every upload.
    pub const USUAL: Self = Self { text_bytes: 32 << 20, reading_bytes: 96 << 20 };
    pub const MAX: Self =
        Self { text_bytes: limits::MAX_UPLOAD_BYTES, reading_bytes: limits::MAX_READING_BYTES };
}

pub struct Receipt {
    pub id: ReportId,
    /// Whether the report was not stored before.
    pub is_new: bool,
    pub summary: Summary,
}

struct Parsed {
    report: Report,
    ancestors: Vec<CommitId>,
    summary: Summary,
    identity: UploadIdentity,
    files: Vec<CompressedFile>,
}

impl Service {
    pub async fn can_store_uploads(&self) -> bool {
        self.readiness.check(&self.store).await
    }

    /// Records what an upload's outcome says about the database's room.
    pub fn note_upload(&self, outcome: &Result<Receipt>) {
        match outcome {
            Ok(Receipt { is_new: true, .. }) => self.readiness.note_room(true),
            Err(Error::Store(error)) if error.outage() == Some(Outage::OutOfRoom) => {
                self.readiness.note_room(false);
            }
            _ => {}
        }
    }

    /// Stores an upload as a report. Nothing is stored, not even the project, unless the whole
    /// upload is valid. This computes between its awaits, so it needs a thread of its own.
    pub async fn ingest(
        self: &Arc<Self>,
        allowance: Allowance,
        name: &str,
        upload: Upload,
        by: &Access,
    ) -> Result<Receipt> {
        Project::check_name(name).map_err(Error::Invalid)?;
        let Parsed { report, ancestors, summary, identity, files } =
            parse(upload, allowance, Timestamp::now()).await?;
        let stored = self.project_for(name, by).await?;
        let (project, expires) = (stored.id, stored.settings.keep_days.is_some());

        let (inserted, summary) = match self.store.find_upload(project, &identity).await? {
            Some(earlier) => (earlier, summary),
            None => {
                if stored.default_refs().contains(&report.envelope.git_ref())
                    && !self.store.is_on_default_branch(&stored, &report.envelope.commit).await?
                {
                    self.queue_baselines(&stored).await?;
                    self.queue_trend_point(stored, &report.envelope).await?;
                }
                let names = names_in(&report.contents).collect();
                let names = self.store.intern(project, names, report.envelope.started_at).await?;
                let new = NewReport::encode(report, summary, files, names)?;
                let missing = self.store.missing_blobs(project, &new.blocks).await?;
                let new = new.with_missing_blobs(&missing)?;
                self.store.insert_report(project, &identity, &ancestors, new).await?
            }
        };
        if expires {
            self.expire_old_reports(name).await;
        }
        match inserted {
            Inserted::New(id) => Ok(Receipt { id, is_new: true, summary }),
            Inserted::Duplicate(id) => Ok(Receipt { id, is_new: false, summary }),
            Inserted::KeyTaken(id) => Err(Error::Conflict(format!(
                "the key `{}` belongs to report {id}, whose content differs",
                excerpt(&identity.key.unwrap_or_default())
            ))),
        }
    }
}

async fn parse(upload: Upload, allowance: Allowance, now: Timestamp) -> Result<Parsed> {
    let (envelope, mut warnings) = read_parameters(&upload.parameters)?;
    let mut files = decompress(upload.files, allowance.text_bytes)?;
    // A job that did not finish may have nothing to send, or a file that it only began.
    if envelope.outcome.is_some_and(|outcome| outcome != Outcome::Complete) {
        files.retain(|(_, content)| !matches!(content.trim_ascii(), b"" | b"{}"));
    } else if files.is_empty() {
        return Err(Error::Invalid(
            "the upload is empty; if the job did not finish, state its `outcome`".into(),
        ));
    }
    let to_store = files.clone();
    let read = || read_and_merge(envelope, files);
    let (compressed, merged) = tokio::join!(
        spawn_blocking(move || hash_and_compress(&to_store)),
        compute(move || budget::within(allowance.reading_bytes, held_by_thread, read)),
    );
    let merged = merged?.map_err(|error| {
        Error::TooLarge(format!("the upload is too large: {error}; send it in shards"))
    })??;
    let (hashes, files) = compressed.map_err(Error::internal)??;
    warnings.extend(merged.warnings);

    let envelope = merged.envelope;
    let identity = UploadIdentity::new(&hashes, &envelope);
    let ancestors = envelope.distinct_ancestors(&mut warnings);
    let report = Report {
        envelope: envelope.complete(now, &mut warnings).map_err(Error::Invalid)?,
        contents: merged.contents,
    };
    if report.is_test_job()
        && report.contents.results.is_empty()
        && report.envelope.outcome == Outcome::Complete
    {
        warnings.push("the upload holds no results".to_owned());
    }
    warnings.truncate(MAX_WARNINGS);
    Ok(Parsed { summary: report.summary(warnings), report, ancestors, identity, files })
}

fn read_and_merge(envelope: PartialEnvelope, files: Vec<(String, Bytes)>) -> Result<Part> {
    let parts = files.into_iter().map(|(name, content)| {
        match isacov_probe::jit::read_any_bytes(&content) {
            Ok(part) => Ok((name, part)),
            Err(error) => Err(Error::Invalid(format!("{name}: {error}"))),
        }
    });
    formats::merge(envelope, parts.try_collect()?).map_err(Error::Invalid)
}

/// Returns the files' hashes, sorted, and the files in their stored form.
fn hash_and_compress(files: &[(String, Bytes)]) -> Result<(Vec<String>, Vec<CompressedFile>)> {
    let hashes = files.iter().map(|(_, content)| digest(content)).sorted().collect();
    let compressed = files.iter().map(|(name, content)| CompressedFile::new(name, content));
    Ok((hashes, compressed.try_collect()?))
}

fn read_parameters(parameters: &[(String, String)]) -> Result<(PartialEnvelope, Vec<String>)> {
    let (mut envelope, mut warnings) = (PartialEnvelope::default(), Vec::new());
    let values_by_name = parameters.iter().map(|(name, value)| (name, value)).into_group_map();
    for (name, values) in values_by_name.into_iter().sorted() {
        let invalid =
            |reason: &str| Error::Invalid(format!("parameter `{}`: {reason}", excerpt(name)));
        let is_list = name == "features" || name == "disabled";
        if !is_list && !values.iter().all_equal() {
            return Err(invalid("it is given twice, with different values"));
        }
        if !envelope
            .set(name, &values.into_iter().unique().join(","))
            .map_err(|reason| invalid(&reason))?
        {
            warnings.push(format!("unknown parameter `{}` was ignored", excerpt(name)));
        }
    }
    Ok((envelope, warnings))
}

/// Decompresses the files that are compressed individually, such as `results.xml.gz`.
fn decompress(files: Vec<(String, Bytes)>, mut budget: usize) -> Result<Vec<(String, Bytes)>> {
    let unpacked = files.into_iter().map(|(name, content)| {
        let content = formats::decompress(content, budget)
            .map_err(|error| Error::decompressing(&name, &error))?;
        budget -= content.len();
        Ok((name, content))
    });
    unpacked.collect()
}

impl Error {
    pub fn decompressing(name: &str, error: &DecompressError) -> Self {
        match error {
            DecompressError::TooLarge => Self::TooLarge(format!("{error}, once decompressed")),
            DecompressError::Damaged(..) => Self::Malformed(format!("{name}: {error}")),
        }
    }
}
