use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::coverage::{KernelCoverage, VerdictCounts, features};
use isacov_core::isa::Arch;
use isacov_core::model::{CommitId, ReportId};
use isacov_views::json::{FeatureItem, KernelItem, ScanItem};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::service::Wait;
use crate::web::Result;
use crate::web::paging::Page;
use crate::web::viewing::Viewing;

#[derive(Serialize, JsonSchema)]
pub struct KernelsAnswer<'a> {
    #[serde(flatten)]
    page: Page<KernelItem<'a>>,
    vanished: Vec<Vanished<'a>>,
    scans: Vec<ScanItem<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Vanished<'a> {
    name: &'a str,
    binary: &'a str,
    arch: Option<&'a Arch>,
    /// The last one that declared it.
    report: ReportId,
}

pub async fn kernels(viewing: Viewing) -> Result<Response> {
    let coverage = viewing.app.service.coverage(&viewing.view).await?;
    // Verdicts follow the newest evidence, so a cursor keeps its position by name.
    let key = |kernel: &&KernelCoverage| KernelItem::key(kernel);
    let mut kernels = viewing.kernel_filter()?.apply(&coverage);
    kernels.sort_by_cached_key(key);
    let page = viewing.paging.page_by_key(&viewing.pinned(), kernels, key);
    let page = page.map(|kernel| KernelItem::new(&coverage, kernel));
    let vanished = coverage.vanished.iter().map(|vanished| Vanished {
        name: &vanished.id.name,
        binary: vanished.id.binary.as_str(),
        arch: vanished.id.arch.as_ref(),
        report: vanished.last.report,
    });
    let scans = coverage.alike_scans().into_iter().map(ScanItem::from).collect();
    Ok(Json(KernelsAnswer { page, vanished: vanished.collect(), scans }).into_response())
}

pub async fn features(viewing: Viewing) -> Result<Response> {
    let coverage = viewing.app.service.coverage(&viewing.view).await?;
    let features = features::verdicts(&coverage, &viewing.view.selection);
    let search = viewing.params.search();
    let found =
        features.iter().filter(|feature_coverage| search.finds(feature_coverage.feature.name()));
    let page = viewing.page(found).map(|feature| FeatureItem::new(&coverage, feature));
    Ok(Json(page).into_response())
}

#[derive(Serialize, JsonSchema)]
pub struct PointItem {
    commit: CommitId,
    #[schemars(with = "String")]
    at: Timestamp,
    /// The kernels that are not minor, by verdict.
    counts: VerdictCounts,
    /// How many of the `native` and `emulated` kernels ran only as older code. Null for a point that an
    /// early release recorded.
    older_code: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct TrendAnswer {
    #[serde(flatten)]
    page: Page<PointItem>,
    /// A late or withdrawn report has outdated some points, which are still being computed again.
    updating: bool,
}

pub async fn trend(viewing: Viewing) -> Result<Json<TrendAnswer>> {
    let trend = viewing.app.service.trend(&viewing.view, Wait::Long).await?;
    let page = viewing.page(trend.points).map(|point| PointItem {
        commit: point.commit,
        at: point.at,
        counts: point.counts.by_verdict,
        older_code: point.counts.older_code.map(|counts| counts.values().sum()),
    });
    Ok(Json(TrendAnswer { page, updating: trend.is_updating }))
}
