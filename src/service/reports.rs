//! Single reports: reading and withdrawing them.

use isacov_core::model::{
    Access, Header, Histogram, Note, Project, ReportId, Revision, Side, Status,
};
use isacov_core::selection::Attempt;

use super::access::action;
use super::cache::Key;
use super::{Error, Result, Service};
use crate::store::UploadedFile;

/// The stored name of a file that was sent as the whole body of a request.
pub const UNNAMED_FILE: &str = "the body";
/// A search reads each report's envelope, and so covers only this many of the newest.
pub const MAX_SEARCHED_REPORTS: usize = 10_000;

pub struct FullReport {
    pub header: Header,
    pub histograms: Vec<Histogram>,
    pub files: Vec<UploadedFile>,
}

impl Service {
    pub async fn report(&self, project: &Project, id: ReportId) -> Result<FullReport> {
        let header = self.header(project, id).await?;
        let raw = self.store.evidence(id).await?;
        Ok(FullReport {
            header,
            histograms: raw.histograms,
            files: self.store.uploaded_files(id).await?,
        })
    }

    /// Returns the first `limit` of a report's failing tests.
    pub async fn failures(
        &self,
        project: &Project,
        header: &Header,
        limit: usize,
    ) -> Result<Vec<(String, Status)>> {
        let attempts = self.attempts(header, None).await?;
        let names = self.store.names(project.id).await?;
        let failing = attempts.iter().filter(|(_, status)| status.side() == Some(Side::Failing));
        let display_name = |test| {
            let mut name = names.name(test).to_owned();
            project
                .settings
                .name_patterns
                .iter()
                .for_each(|pattern| pattern.apply(&mut name, &mut Default::default()));
            name
        };
        Ok(failing.take(limit).map(|(test, status)| (display_name(test), status)).collect())
    }

    /// Returns a page of all the project's reports, newest first, and their total number.
    pub async fn history(
        &self,
        project: &Project,
        revision: Revision,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<Header>, usize)> {
        let count = async { Ok((self.store.report_count(project.id, revision).await?, 0)) };
        let total = self.cache.get(Key::ReportCount(project.id, revision), count).await?;
        Ok((self.store.history(project.id, revision, offset, limit).await?, *total))
    }

    /// Returns the name and content of a file as it was uploaded.
    pub async fn uploaded_file(
        &self,
        project: &Project,
        id: ReportId,
        part: i64,
    ) -> Result<(String, Vec<u8>)> {
        if self.header(project, id).await?.expired {
            return Err(Error::NotFound(format!("the files of report {id} have expired")));
        }
        let file = self.store.uploaded_file(id, part).await?;
        let (name, content) =
            file.ok_or_else(|| Error::NotFound(format!("report {id} has no file {part}")))?;
        if name != UNNAMED_FILE {
            return Ok((name, content));
        }
        Ok((format!("{}-report-{id}.{}", project.name, extension(&content)), content))
    }

    pub async fn withdraw(&self, project: &Project, id: ReportId, by: &Access) -> Result<()> {
        let Header { envelope, .. } = self.header(project, id).await?;
        let target = if envelope.labels.is_empty() {
            String::new()
        } else {
            format!(" of {}", envelope.labels)
        };
        let action = action(
            by.who(),
            format!("withdrew report {id}{target} at {}", envelope.commit.short()),
        );
        self.store
            .withdraw_report(project.id, id, &action)
            .await?
            .then_some(())
            .ok_or_else(|| no_report(id))
    }

    pub async fn note(&self, attempt: Attempt<'_>) -> Result<Note> {
        Ok(self.store.note(attempt.report.header.id, attempt.stored_index()).await?)
    }

    pub async fn header(&self, project: &Project, id: ReportId) -> Result<Header> {
        self.store.header(project.id, project.revision, id).await?.ok_or_else(|| no_report(id))
    }
}

fn extension(content: &[u8]) -> &'static str {
    match content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content).trim_ascii_start() {
        [b'<', ..] => "xml",
        [b'{', ..] => "json",
        text if text.iter().take(100).all(|byte| *byte != 0) => "txt",
        _ => "bin",
    }
}

fn no_report(id: ReportId) -> Error {
    Error::NotFound(format!("there is no report {id}, or it was withdrawn"))
}
