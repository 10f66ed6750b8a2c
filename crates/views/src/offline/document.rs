//! The lists of the API's routes, uncut, in one document.

use isacov_core::coverage::features;
use isacov_core::model::{Labels, ReportId};
use isacov_core::render::worklist::totals;
use isacov_core::summary::standalone::Analysis;
use isacov_core::triage::rows::Standing;
use isacov_core::triage::suspects::Suspects;
use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::anchors::Tab;
use crate::json::{
    ChangeItem, DivergenceItem, FeatureItem, KernelItem, LeakItem, MethodItem, ScanItem,
    WorklistItem,
};

#[derive(Serialize)]
struct Document<'a> {
    worklist: Vec<WorklistItem<'a>>,
    summary: String,
    warnings: Vec<String>,
    #[serde(flatten)]
    gate: Option<Gate<'a>>,
    reports: Vec<ReportItem<'a>>,
    leaks: Vec<LeakItem<'a>>,
    divergences: Vec<DivergenceItem<'a>>,
    features: Vec<FeatureItem<'a>>,
    kernels: Vec<KernelItem<'a>>,
    scans: Vec<ScanItem<'a>>,
    methods: Vec<MethodItem<'a>>,
}

#[derive(Serialize)]
struct Gate<'a> {
    ok: bool,
    compared: usize,
    compare_warnings: &'a [String],
    compare: Vec<ChangeItem<'a>>,
}

/// The file behind a `report` of the other items.
#[derive(Serialize)]
struct ReportItem<'a> {
    id: ReportId,
    file: &'a str,
    labels: &'a Labels,
    base: bool,
}

pub fn json<S: Serializer>(analysis: &Analysis, serializer: S) -> Result<S::Ok, S::Error> {
    let Analysis { selection, coverage, worklist, explanations, .. } = analysis;
    let url = format!("#{}", Tab::Worklist);
    let gate = analysis.comparison.as_ref().map(|comparison| Gate {
        ok: comparison.blocking() == 0,
        compared: comparison.compared,
        compare_warnings: &comparison.warnings,
        compare: comparison.changes.iter().map(ChangeItem::from).collect(),
    });
    let reports = analysis.reports.files().map(|(file, header, base)| ReportItem {
        id: header.id,
        file,
        labels: &header.envelope.labels,
        base,
    });
    let mut suspects =
        Suspects::have_evidence(selection).then(|| Suspects::new(selection, coverage));
    let divergent = analysis.rows.iter().filter(|row| row.standing == Standing::Divergent);
    let divergences = divergent
        .map(|row| DivergenceItem::new(selection, explanations, suspects.as_mut(), row.test));
    let features = features::verdicts(coverage, selection);
    let kernels = coverage.kernels.iter().sorted_by_cached_key(|kernel| KernelItem::key(kernel));
    let document = Document {
        worklist: worklist.items.iter().map(|item| WorklistItem::new(item, url.clone())).collect(),
        summary: totals(&worklist.totals),
        warnings: analysis.warnings(),
        gate,
        reports: reports.collect(),
        leaks: selection.leaks().into_iter().map(LeakItem::from).collect(),
        divergences: divergences.collect(),
        features: features.iter().map(|feature| FeatureItem::new(coverage, feature)).collect(),
        kernels: kernels.map(|kernel| KernelItem::new(coverage, kernel)).collect(),
        scans: coverage.alike_scans().into_iter().map(ScanItem::from).collect(),
        methods: analysis.methods().into_iter().map(MethodItem::from).collect(),
    };
    document.serialize(serializer)
}
