//! The filters of each list, which the API and the pages read from the same query parameters.

use std::hash::Hash;

use isacov_core::coverage::methods::{MethodCoverage, methods};
use isacov_core::isa::{Feature, FeatureSet};
use isacov_core::model::{Glob, JitState, KnownIssue};
use isacov_core::results::histograms::EvidenceByReport;
use isacov_core::summary::comparison::{self, Change, Comparison};
use isacov_core::summary::worklist::{self, Item, Worklist};
use isacov_core::triage::flake_pattern;
use isacov_core::triage::flakes::Flake;
use isacov_core::triage::issue_state::State;
use isacov_core::triage::leaks::FoundLeak;
use isacov_core::triage::never_ran::{self, NeverRan};
use isacov_core::triage::rows::{Row, Standing, split_suite};
use isacov_views::KernelFilter;
use itertools::Itertools;

use super::Viewing;
use crate::web::Result;
use crate::web::paging::Page;
use crate::web::params::bad;

impl Viewing {
    fn is_in_scope(&self, member: impl Hash) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.members.contains(member))
    }

    /// Returns the lines of the worklist that `q` and `kind` ask for.
    pub fn worklist_items<'a>(&self, worklist: &'a Worklist) -> Result<Vec<&'a Item>> {
        let (search, kind) = (self.params.search(), self.params.value::<worklist::Kind>("kind")?);
        let is_wanted = |item: &&Item| {
            kind.is_none_or(|kind| kind == item.kind)
                && (self.params.get("q").is_none() || search.finds(&item.to_string()))
        };
        Ok(worklist.items.iter().filter(is_wanted).collect())
    }

    /// Returns the rows that `q`, `tests`, `suite` and `standing` ask for.
    pub async fn rows(&self) -> Result<Vec<Row>> {
        let (search, standing) = (self.params.search(), self.params.value::<Standing>("standing")?);
        let (suite, tests) = (self.params.get("suite"), self.params.get("tests").map(Glob::new));
        let is_wanted = |row: &&Row| {
            let name = self.view.selection.names.name(row.test);
            standing.is_none_or(|standing| standing == row.standing)
                && suite.is_none_or(|suite| suite == split_suite(name).0)
                && tests.as_ref().is_none_or(|tests| tests.matches(name))
                && self.is_in_scope(name)
                && search.finds(name)
        };
        Ok(self.app.service.rows(&self.view).await?.iter().filter(is_wanted).copied().collect())
    }

    /// Returns the tests that ran nowhere, and that `q` and `reason` ask for.
    pub fn never_ran<'a>(&self, tests: &'a [NeverRan]) -> Result<Page<&'a NeverRan>> {
        let (search, reason) =
            (self.params.search(), self.params.value::<never_ran::Reason>("reason")?);
        Ok(self.page(tests.iter().filter(|never_ran| {
            let name = self.view.selection.names.name(never_ran.test);
            search.finds(name)
                && self.is_in_scope(name)
                && reason.is_none_or(|reason| reason == never_ran.reason)
        })))
    }

    /// Returns the changes that `q` and `kind` ask for.
    pub fn changes<'a>(&self, comparison: &'a Comparison) -> Result<Page<&'a Change>> {
        let (search, kind) = (self.params.search(), self.params.value::<comparison::Kind>("kind")?);
        Ok(self.page(comparison.changes.iter().filter(|change| {
            search.finds(&change.subject.name()) && kind.is_none_or(|kind| kind == change.kind)
        })))
    }

    /// Reads the parameters that the list of kernels takes in the API and on its page alike.
    pub fn kernel_filter(&self) -> Result<KernelFilter> {
        let params = &self.params;
        let verdicts = params.list("verdict").iter().map(|word| word.parse()).try_collect();
        Ok(KernelFilter {
            verdicts: verdicts.map_err(|why| bad("verdict", why))?,
            reason: params.value("reason")?,
            state: params.value("kernel_state")?,
            level: params.value("level")?,
            headline: params.get("headline").map(Feature::named),
            members: self.scope.as_ref().map(|scope| scope.members.clone()),
            features: FeatureSet::named(params.list("feature")),
            stale: params.value("stale")?,
            older_code: params.value("older_code")?,
            partly_run: params.value("partly_run")?,
            group: params.value("group")?,
            is_external: params.value("external")?,
            search: params.value("q")?,
            ..KernelFilter::default()
        })
    }

    /// Returns the methods of JITs that `q`, `feature` and `state` ask for.
    pub fn methods<'a>(
        &'a self,
        evidence: &'a EvidenceByReport,
    ) -> Result<Vec<MethodCoverage<'a>>> {
        let (search, state) = (self.params.search(), self.params.value::<JitState>("state")?);
        let features = FeatureSet::named(self.params.list("feature"));
        let mut found = methods(&self.view.selection, evidence, &features);
        found.retain(|method| {
            state.is_none_or(|it| it == method.state) && search.finds(method.name)
        });
        Ok(found)
    }

    /// Returns the leaks that `q`, `binary` and `feature` ask for.
    pub fn leaks(&self) -> Page<FoundLeak<'_>> {
        let search = self.params.search();
        let leaks = self.view.selection.find_leaks(&self.params.leaks("*"));
        self.page(
            leaks
                .into_iter()
                .filter(|found| search.finds(&found.id().function) && self.is_in_scope(found.id())),
        )
    }

    /// Returns the flakes that `q` and `kind` ask for.
    pub fn flakes<'a>(&self, flakes: &'a [Flake]) -> Result<Page<&'a Flake>> {
        let (search, kind) =
            (self.params.search(), self.params.value::<flake_pattern::Kind>("kind")?);
        Ok(self.page(flakes.iter().filter(|flake| {
            search.finds(&flake.test) && kind.is_none_or(|kind| kind == flake.pattern.kind())
        })))
    }

    /// Returns the known issues that `q` asks for, oldest first.
    pub async fn known_issues(&self) -> Result<Vec<(&KnownIssue, State)>> {
        let mut issues = self.app.service.issue_states(&self.view).await?;
        let search = self.params.search();
        issues.retain(|(issue, _)| {
            issue
                .tests
                .iter()
                .map(Glob::as_str)
                .chain(issue.kernel.as_ref().map(|kernel| kernel.name.as_str()))
                .chain(issue.leaks.iter().map(|leak| leak.function.as_str()))
                .chain(issue.error.as_deref())
                .any(|subject| search.finds(subject))
        });
        Ok(issues)
    }
}
