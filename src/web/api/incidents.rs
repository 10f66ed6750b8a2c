use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::model::{CommitId, Condition, Labels};
use isacov_core::triage::flake_pattern::{FlakeCause, Kind, MachineCause, Period};
use isacov_core::triage::flakes::Flake;
use isacov_views::json::CauseFields;
use schemars::JsonSchema;
use serde::Serialize;

use crate::web::Result;
use crate::web::viewing::Viewing;

#[derive(Serialize, JsonSchema)]
pub struct IncidentItem<'a> {
    #[serde(flatten)]
    cause: CauseFields<'a>,
    tests: Vec<&'a str>,
    /// Null if the tests had passed at the commit at which they began to fail.
    first_commit: Option<&'a CommitId>,
    /// In that case, what differs between their last pass and their first failure.
    changed: &'a [String],
    stopped_early: bool,
    /// If the cause was found in a target's recent runs, what the first test did in them.
    history: Option<String>,
}

pub async fn incidents(viewing: Viewing) -> Result<Response> {
    let incidents = viewing.app.service.incidents(&viewing.view).await?;
    let search = viewing.params.search();
    let name = |test: &_| viewing.view.selection.names.name(*test);
    // An expected failure without a known issue needs no action, so it is left out.
    let actionable =
        incidents.iter().filter(|incident| !incident.is_triaged || !incident.known.is_empty());
    let page = viewing
        .page(
            actionable
                .filter(|incident| incident.tests.iter().any(|test| search.finds(name(test)))),
        )
        .map(|incident| IncidentItem {
            cause: CauseFields::new(
                incident.cause.as_ref(),
                incident.known.iter().map(String::as_str).collect(),
                incident.fit,
            ),
            tests: incident.tests.iter().map(name).collect(),
            first_commit: incident.first_commit.as_ref(),
            changed: &incident.changed,
            stopped_early: incident.stopped_early,
            history: incident.flake.as_ref().map(|flake| flake.pattern.describe()),
        });
    Ok(Json(page).into_response())
}

#[derive(Serialize, JsonSchema)]
pub struct FlakeItem<'a> {
    test: &'a str,
    target: &'a Labels,
    #[serde(flatten)]
    latest: PeriodFields<'a>,
    /// The periods with failures, oldest first. The other fields describe the last of them.
    periods: Vec<PeriodFields<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct PeriodFields<'a> {
    kind: Kind,
    when: Option<&'a Condition>,
    rivals: Vec<&'a Condition>,
    from: Option<&'a CommitId>,
    to: Option<&'a CommitId>,
    /// What else differs between those two runs.
    changed: &'a [String],
    failures: usize,
    attempts: usize,
    /// The commits of the first and the last failure.
    first_commit: &'a CommitId,
    last_commit: &'a CommitId,
    /// The commit at which what had failed began to pass.
    fixed_at: Option<&'a CommitId>,
}

impl<'a> From<&'a Flake> for FlakeItem<'a> {
    fn from(Flake { test, target, pattern }: &'a Flake) -> Self {
        let periods = pattern.periods().map(PeriodFields::from).collect();
        Self { test, target, latest: (&pattern.latest).into(), periods }
    }
}

impl<'a> From<&'a Period> for PeriodFields<'a> {
    fn from(period: &'a Period) -> Self {
        let common = Self {
            kind: period.kind(),
            when: None,
            rivals: Vec::new(),
            from: None,
            to: None,
            changed: &[],
            failures: period.failures,
            attempts: period.attempts,
            first_commit: &period.first_commit,
            last_commit: &period.last_commit,
            fixed_at: period.fixed_at.as_ref(),
        };
        match &period.cause {
            FlakeCause::Machine(MachineCause { when, rivals, .. }) => {
                let rivals = rivals.iter().map(|rival| &rival.when).collect();
                Self { when: Some(when), rivals, ..common }
            }
            FlakeCause::Change { from, to, changed, .. } => {
                Self { from: Some(from), to: Some(to), changed, ..common }
            }
            FlakeCause::Random => common,
        }
    }
}

pub async fn flakes(viewing: Viewing) -> Result<Response> {
    let flakes = viewing.app.service.flakes(&viewing.view).await?;
    Ok(Json(viewing.flakes(&flakes)?.map(FlakeItem::from)).into_response())
}
