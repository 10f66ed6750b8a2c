//! Choosing the reports that a view shows.

use std::sync::Arc;

use isacov_core::model::limits::excerpt;
use isacov_core::model::settings::Days;
use isacov_core::model::{CommitId, GitRef, Header, Project, Revision};
use isacov_core::selection::{self, Heads, Presence};
use itertools::Itertools;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::cache::Key;
use super::view::{Cutoff, QueryKey, ReportKey, SelectionKey};
use super::{Error, Result, SelectionQuery, Service};
use crate::store::HeadFilter;

/// The reports that a query selects, before their results are read.
pub struct Plan {
    pub key: Arc<SelectionKey>,
    pub reports: Vec<(Header, Presence)>,
    /// The revision whose reports they are, and the start of its newest.
    pub revision: Revision,
    pub now: Timestamp,
    pub is_latest: bool,
}

impl Service {
    /// Finds the reports of `query`, whatever its filter.
    pub(super) async fn plan(
        &self,
        project: &Project,
        query: &SelectionQuery,
    ) -> Result<Arc<Plan>> {
        let query = SelectionQuery { filter: None, ..query.clone() };
        let key = Key::Plan(QueryKey::new(project, query.clone()));
        let make = async {
            self.cache.drop_outdated(project);
            let plan = self.make_plan(project, query).await?;
            let bytes = 2048 * plan.reports.len();
            Ok((plan, bytes))
        };
        self.cache.get(key, make).await
    }

    async fn make_plan(&self, project: &Project, query: SelectionQuery) -> Result<Plan> {
        let revision = query.revision.unwrap_or(project.revision);
        let default_refs = project.default_refs();
        let other_ref = query.git_ref.clone().filter(|git_ref| !default_refs.contains(git_ref));
        let is_latest =
            other_ref.is_none() && query.commit.is_none() && query.cutoff == Cutoff::default();
        let cutoff = &query.cutoff;
        let expected = self.live_heads(project, revision, &default_refs, cutoff).await?;
        let headers = match (&query.commit, other_ref) {
            (Some(prefix), git_ref) => {
                let refs = git_ref.map_or(default_refs.clone(), |git_ref| vec![git_ref]);
                self.at_commit(project, revision, prefix, &refs, query.git_ref.is_some()).await?
            }
            (None, None) => {
                self.newest_runs(project, revision, &expected, &default_refs, cutoff).await?
            }
            (None, Some(git_ref)) => {
                let refs = [git_ref];
                let heads = self.live_heads(project, revision, &refs, cutoff).await?;
                if heads.is_empty() {
                    return Err(Error::NotFound(format!("no report belongs to {}", refs[0])));
                }
                self.newest_runs(project, revision, &heads, &refs, cutoff).await?
            }
        };

        let without_results = headers.into_iter().map(|header| (header, Arc::default())).collect();
        let reports = expected.with_reports(without_results, &default_refs).into_iter();
        let reports = reports.map(|report| (report.header, report.presence));
        let reports = reports.sorted_by_key(|(header, _)| header.id).collect_vec();

        let now = self.store.newest_start(project.id, revision).await?.unwrap_or_default();
        let key = Arc::new(self.selection_key(project, query, &reports, now).await?);
        Ok(Plan { key, reports, revision, now, is_latest })
    }

    async fn selection_key(
        &self,
        project: &Project,
        query: SelectionQuery,
        reports: &[(Header, Presence)],
        now: Timestamp,
    ) -> Result<SelectionKey> {
        let settings = &project.settings;
        let ahead = reports.iter().filter(|(header, _)| header.position.ahead);
        let mut last_uploads = Vec::new();
        for git_ref in ahead.map(|(header, _)| header.envelope.git_ref()).unique().collect_vec() {
            // Not at the query's revision, since a later upload can reorder earlier commits.
            last_uploads
                .push(self.store.last_upload(project.id, project.revision, &git_ref).await?);
        }
        let report_key = |(header, presence): &(Header, Presence)| ReportKey {
            id: header.id,
            position: header.position,
            presence: *presence,
            is_retired: header.retired,
            is_expired: header.expired,
            has_aged: [settings.silent_days, settings.stale_days, settings.live_days]
                .map(|days| days.passed(header.envelope.started_at, now)),
        };
        let reports = reports.iter().map(report_key).collect();
        let may_have_waivers = !settings.kernel_rules.is_empty() || !settings.leak_rules.is_empty();
        Ok(SelectionKey {
            project: project.id,
            default_version: project.default_version,
            query,
            reports,
            last_uploads,
            aged_up_to: [
                self.aged_up_to(project, settings.stale_days, now).await?,
                self.aged_up_to(project, settings.live_days, now).await?,
            ],
            day: may_have_waivers.then(|| TimeZone::UTC.to_datetime(now).date()),
        })
    }

    async fn aged_up_to(
        &self,
        project: &Project,
        days: Days,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        match now.checked_sub(SignedDuration::from_hours(24 * i64::from(days.0))) {
            Ok(limit) => Ok(self.store.last_start_before(project, limit).await?),
            Err(_) => Ok(None),
        }
    }

    /// Returns the default branch's newest runs up to `cutoff`.
    pub(super) async fn latest_headers(
        &self,
        project: &Project,
        cutoff: &Cutoff,
    ) -> Result<Vec<Header>> {
        let refs = project.default_refs();
        let heads = self.live_heads(project, project.revision, &refs, cutoff).await?;
        self.newest_runs(project, project.revision, &heads, &refs, cutoff).await
    }

    async fn live_heads(
        &self,
        project: &Project,
        revision: Revision,
        refs: &[GitRef],
        cutoff: &Cutoff,
    ) -> Result<Heads> {
        self.live_heads_among(project, revision, refs, cutoff, HeadFilter::default()).await
    }

    async fn live_heads_among(
        &self,
        project: &Project,
        revision: Revision,
        refs: &[GitRef],
        cutoff: &Cutoff,
        filter: HeadFilter,
    ) -> Result<Heads> {
        let mut heads = Vec::new();
        for (up_to, git_ref) in cutoff.distinct().cartesian_product(refs).collect_vec() {
            let found = self
                .store
                .heads(project.id, revision, git_ref, HeadFilter { up_to, ..filter })
                .await?;
            heads.extend(
                found.into_iter().filter(|head| cutoff.of(&head.header.envelope.labels) == up_to),
            );
        }
        Ok(Heads::live(heads, project.settings.live_days))
    }

    /// Returns the runs of `heads`. A target whose run is only a scan also gets its last test run,
    /// so that a scan at a newer commit does not hide test results.
    async fn newest_runs(
        &self,
        project: &Project,
        revision: Revision,
        heads: &Heads,
        refs: &[GitRef],
        cutoff: &Cutoff,
    ) -> Result<Vec<Header>> {
        let mut headers = self.runs_of(project, revision, heads, refs).await?;
        let untested = heads.untested_in(&headers);
        if !untested.is_empty() {
            let test_jobs = HeadFilter { only_test_jobs: true, ..HeadFilter::default() };
            let mut earlier =
                self.live_heads_among(project, revision, refs, cutoff, test_jobs).await?;
            earlier.keep_targets(&untested);
            headers.extend(self.runs_of(project, revision, &earlier, refs).await?);
        }
        Ok(headers)
    }

    /// Returns all shards and retries of the runs of `heads`.
    async fn runs_of(
        &self,
        project: &Project,
        revision: Revision,
        heads: &Heads,
        refs: &[GitRef],
    ) -> Result<Vec<Header>> {
        let mut headers = Vec::new();
        for commit in heads.commits() {
            headers.extend(self.store.headers_at(project.id, revision, commit).await?);
        }
        headers.retain(|header| heads.includes(header, refs));
        Ok(headers)
    }

    /// Returns each target's newest run at a commit. Reports on `refs` are preferred, or required
    /// if `require_refs` is set.
    async fn at_commit(
        &self,
        project: &Project,
        revision: Revision,
        prefix: &str,
        refs: &[GitRef],
        require_refs: bool,
    ) -> Result<Vec<Header>> {
        let commit = self.resolve_commit(project, revision, prefix).await?;
        let mut headers = self.store.headers_at(project.id, revision, &commit).await?;
        let is_on_refs = |header: &Header| refs.contains(&header.envelope.git_ref());
        if headers.iter().any(is_on_refs) {
            headers.retain(is_on_refs);
        } else if require_refs {
            let git_ref = refs.last().unwrap_or(&GitRef::Unnamed);
            return Err(Error::NotFound(format!(
                "no report at `{}` belongs to {git_ref}",
                excerpt(commit.as_str())
            )));
        }
        Ok(selection::newest_runs(headers))
    }

    async fn resolve_commit(
        &self,
        project: &Project,
        revision: Revision,
        prefix: &str,
    ) -> Result<CommitId> {
        let shown = excerpt(prefix);
        match &self.store.commits_like(project.id, revision, prefix).await?[..] {
            [] => Err(Error::NotFound(format!("no report has the commit `{shown}`"))),
            [only] => Ok(only.clone()),
            [first, ..] if first.as_str() == prefix => Ok(first.clone()),
            several => Err(Error::Invalid(format!(
                "the commit `{shown}` is ambiguous: it begins {}",
                several.iter().join(", ")
            ))),
        }
    }
}
