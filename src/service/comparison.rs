//! Comparing a view with its base.

use std::collections::HashSet;
use std::sync::Arc;

use isacov_core::coverage::{Basis, Coverage};
use isacov_core::model::Header;
use isacov_core::summary::comparison::{BaseRule, Comparison, Side, compare, tables_to_read};
use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::cache::{Answer, Key};
use super::view::{Cutoff, QueryKey};
use super::{Error, Result, SelectionQuery, Service, View, compute};

/// The two selections that a request compares.
struct Sides {
    base: SelectionQuery,
    head: SelectionQuery,
    rule: BaseRule,
}

impl Service {
    /// Compares the newest commit of `head` with the commit `base`, or else with its nearest ancestor
    /// on the default branch.
    pub async fn compare(&self, head: &View, base: Option<&str>) -> Result<Arc<Comparison>> {
        let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        let sides = self.sides(head, base).await?;
        let base = self.view(head.project.clone(), sides.base.clone()).await?;
        let head = self.view(head.project.clone(), sides.head.clone()).await?;
        let make = async {
            let comparison = self.compare_views(&base, &head, sides.rule, today).await?;
            let bytes = 1024 * comparison.changes.len();
            Ok((comparison, bytes))
        };
        let answer = Answer::Comparison(base.key(), sides.rule, today);
        self.cache.get(Key::View(head.key(), answer), make).await
    }

    /// A report on any ref can add to the ancestry that leads to the base, so this is found again
    /// after each write.
    async fn sides(&self, head: &View, base: Option<&str>) -> Result<Arc<Sides>> {
        let key =
            Key::Sides(QueryKey::new(&head.project, head.query.clone()), base.map(str::to_owned));
        let make = async {
            let head = self.newest_commit_of(head).await?;
            let (cutoff, rule) = match base {
                Some(_) => (Cutoff::default(), BaseRule::Stated),
                None => self.find_base(&head, newest(&head)?).await?,
            };
            let commit = base.map(str::to_owned);
            let query = SelectionQuery { commit, git_ref: None, cutoff, ..head.query.clone() };
            let base = self.view_of_base(&head.project, query).await?;
            Ok((Sides { base: base.query, head: head.query, rule }, 1024))
        };
        self.cache.get(key, make).await
    }

    /// Leaves out the targets that are behind, whose results say nothing of the newest commit.
    async fn newest_commit_of(&self, view: &View) -> Result<View> {
        if view.unfiltered.present().map(|report| &report.envelope().commit).all_equal() {
            return Ok(view.clone());
        }
        let commit = Some(newest(view)?.envelope.commit.to_string());
        self.view(view.project.clone(), SelectionQuery { commit, ..view.query.clone() }).await
    }

    async fn compare_views(
        &self,
        base: &View,
        head: &View,
        rule: BaseRule,
        today: Date,
    ) -> Result<Comparison> {
        let is_ahead = newest(head)?.position.ahead;
        let mut reports = base.selection.present().chain(head.selection.present());
        if let Some(report) = reports.find(|report| report.header.expired) {
            let commit = report.envelope().commit.short();
            return Err(Error::Invalid(format!(
                "the results at `{commit}` have expired, and cannot be compared"
            )));
        }
        // Verdicts are large. Only those of a base that other pull requests may share are kept.
        let coverage = |view, is_shared: bool| async move {
            if is_shared {
                self.coverage_of_selection(view).await
            } else {
                self.compute_coverage(view, Basis::Selection).await.map(Arc::new)
            }
        };
        let coverages: [Arc<Coverage>; 2] =
            tokio::try_join!(coverage(base, is_ahead), coverage(head, false))?.into();
        let tables = tables_to_read(&coverages[0], &coverages[1]);
        let tables = Arc::new(self.block_tables(head.project.id, tables).await?);
        let compare_without = |stale: HashSet<i64>| {
            let excusing = head
                .selection
                .keeping_issues(|issue| !issue.is_closed && !stale.contains(&issue.id));
            let (base, coverages, tables) =
                (base.selection.clone(), coverages.clone(), tables.clone());
            compute(move || {
                let base = Side { selection: &base, coverage: &coverages[0] };
                let head = Side { selection: &excusing, coverage: &coverages[1] };
                compare(base, head, &tables, rule, today)
            })
        };
        // Finding the stale issues takes history, so it is done only if one of them could matter.
        let comparison = compare_without(HashSet::new()).await?;
        if comparison.changes.iter().all(|change| change.excuse.is_none()) {
            return Ok(comparison);
        }
        match self.stale_issues(base, coverages[0].clone()).await? {
            stale if stale.is_empty() => Ok(comparison),
            stale => compare_without(stale).await,
        }
    }
}

fn newest(view: &View) -> Result<&Header> {
    view.unfiltered
        .newest()
        .ok_or_else(|| Error::NotFound("there is no report to compare".to_owned()))
}
