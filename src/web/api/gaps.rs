//! Passes that prove nothing, tests that ran nowhere, and the kernels that one test ran.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::model::{FeatureCounts, Glob, Labels, Mode, ReportId};
use isacov_core::results::histograms::reached;
use isacov_core::triage::never_ran::Reason;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::web::Result;
use crate::web::paging::Page;
use crate::web::viewing::Viewing;

#[derive(Serialize, JsonSchema)]
pub struct VacuousAnswer<'a> {
    #[serde(flatten)]
    page: Page<VacuousItem<'a>>,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct VacuousItem<'a> {
    target: &'a Labels,
    why: String,
    tests: Vec<&'a str>,
}

pub async fn vacuous(viewing: Viewing) -> Result<Response> {
    let (selection, search) = (&viewing.view.selection, viewing.params.search());
    let items = selection.vacuous_groups().into_iter().map(|group| VacuousItem {
        target: group.target,
        why: format!("passed, but {}", group.reason),
        tests: group
            .tests
            .iter()
            .map(|test| selection.names.name(*test))
            .filter(|name| search.finds(name))
            .collect(),
    });
    let page = viewing.page(items.filter(|item| !item.tests.is_empty()));
    Ok(Json(VacuousAnswer { page, warnings: viewing.warnings() }).into_response())
}

#[derive(Serialize, JsonSchema)]
pub struct NeverRanItem<'a> {
    test: &'a str,
    reason: Reason,
    missing: &'a [String],
    /// Why one of its jobs skipped it, unless `missing` tells.
    message: Option<&'a str>,
    /// When it last ran or, if it never has, when it first appeared.
    #[schemars(with = "Option<String>")]
    since: Option<Timestamp>,
    /// The report in which it last ran.
    last_ran: Option<ReportId>,
}

pub async fn never_ran(viewing: Viewing) -> Result<Response> {
    let tests = viewing.app.service.never_ran(&viewing.view).await?;
    let page = viewing.never_ran(&tests)?.map(|never_ran| NeverRanItem {
        test: viewing.view.selection.names.name(never_ran.test),
        reason: never_ran.reason,
        missing: &never_ran.missing,
        message: never_ran.message.as_deref(),
        since: never_ran.since,
        last_ran: never_ran.last_ran.map(|report_ref| report_ref.report),
    });
    Ok(Json(page).into_response())
}

#[derive(Serialize, JsonSchema)]
pub struct ReachedItem<'a> {
    target: &'a Labels,
    mode: Mode,
    /// The kernels that the result names.
    named: &'a [String],
    histograms: Vec<Watched<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Watched<'a> {
    report: ReportId,
    tests: Option<&'a Glob>,
    kernels: &'a BTreeMap<String, FeatureCounts>,
}

pub async fn test_kernels(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, params, .. } = &viewing;
    let test = view.test(params.require("test")?)?;
    let evidence = app.service.histograms_for(view, test).await?;
    let page = viewing.page(reached(&view.selection, test, &evidence)).map(|attempt_kernels| {
        ReachedItem {
            target: &attempt_kernels.attempt.report.target,
            mode: attempt_kernels.attempt.report.envelope().mode,
            named: attempt_kernels.named,
            histograms: (attempt_kernels.histograms.into_iter())
                .map(|(report, histogram)| Watched {
                    report,
                    tests: histogram.tests.as_ref(),
                    kernels: &histogram.kernels,
                })
                .collect(),
        }
    });
    Ok(Json(page).into_response())
}
