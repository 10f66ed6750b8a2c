use axum::Json;
use axum::response::{IntoResponse, Response};
use isacov_core::isa::{Arch, Feature, FeatureSet};
use isacov_core::model::{Labels, Mode, NameId, Names};
use isacov_core::summary::fleet::{GapKind, Job, Stage};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::web::Result;
use crate::web::paging::Page;
use crate::web::viewing::Viewing;

/// The limit on the names that are listed of a job's unique tests, and of its unique kernels.
const MAX_NAMES: usize = 100;

#[derive(Serialize, JsonSchema)]
pub struct FleetAnswer<'a> {
    #[serde(flatten)]
    page: Page<JobItem<'a>>,
    gaps: Vec<GapItem<'a>>,
    features: Vec<ReachItem<'a>>,
    actions: Vec<StepItem<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct JobItem<'a> {
    labels: &'a Labels,
    setups: Vec<SetupItem<'a>>,
    /// How often its recent reports ran on each CPU.
    cpus: Vec<Draws<'a>>,
    #[schemars(with = "String")]
    last_seen: Timestamp,
    silent: bool,
    unique: Unique<'a>,
    redundant: bool,
    /// If it is redundant: the jobs that do its work, and the labels and facts that none of them shares.
    covered_by: &'a [Labels],
    differs_in: Option<&'a Labels>,
}

#[derive(Serialize, JsonSchema)]
struct SetupItem<'a> {
    mode: Mode,
    arch: Option<&'a Arch>,
    cpu: Option<&'a str>,
    features: Option<FeatureSet>,
    vector_bits: Option<&'a str>,
    #[schemars(with = "String")]
    last_seen: Timestamp,
    draws: usize,
}

#[derive(Serialize, JsonSchema)]
struct Draws<'a> {
    cpu: &'a str,
    draws: usize,
}

/// What no other job runs or has. Empty parts are left out.
#[derive(Serialize, JsonSchema)]
struct Unique<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    features: Vec<&'a Feature>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kernels: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel_count: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tests: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    test_count: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct GapItem<'a> {
    feature: &'a Feature,
    kind: GapKind,
    text: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct ReachItem<'a> {
    feature: &'a Feature,
    stage: Stage,
    machines: usize,
    of_machines: usize,
}

#[derive(Serialize, JsonSchema)]
struct StepItem<'a> {
    text: String,
    features: &'a [Feature],
    kernels: usize,
}

impl<'a> JobItem<'a> {
    fn new(job: &'a Job, names: &'a Names) -> Self {
        let (contribution, redundant) = (&job.contribution, job.contribution.redundant.as_ref());
        let first_names =
            |ids: &[NameId]| ids.iter().take(MAX_NAMES).map(|id| names.name(*id)).collect();
        let count = |ids: &[NameId]| Some(ids.len()).filter(|count| *count > 0);
        let setups = job.setups.iter().map(|(envelope, report_count)| SetupItem {
            mode: envelope.mode,
            arch: envelope.machine.arch.as_ref(),
            cpu: envelope.machine.cpu.as_deref(),
            features: envelope.machine.effective(),
            vector_bits: envelope.machine.vector_bits(),
            last_seen: envelope.started_at,
            draws: *report_count,
        });
        Self {
            labels: &job.labels,
            setups: setups.collect(),
            cpus: job.cpus.iter().map(|(cpu, count)| Draws { cpu, draws: *count }).collect(),
            last_seen: job.last_seen,
            silent: job.is_silent,
            unique: Unique {
                features: contribution.features.iter().collect(),
                kernels: first_names(&contribution.kernels),
                kernel_count: count(&contribution.kernels),
                tests: first_names(&contribution.tests),
                test_count: count(&contribution.tests),
            },
            redundant: redundant.is_some(),
            covered_by: redundant.map_or(&[], |redundancy| &redundancy.covered_by),
            differs_in: redundant.map(|redundancy| &redundancy.differs_in),
        }
    }
}

pub async fn fleet(viewing: Viewing) -> Result<Response> {
    let fleet_summary = viewing.app.service.fleet_summary(&viewing.view).await?;
    let search = viewing.params.search();
    let jobs = fleet_summary.jobs.iter().filter(|job| search.finds(&job.labels.to_string()));
    let answer = FleetAnswer {
        page: viewing.page(jobs).map(|job| JobItem::new(job, &fleet_summary.names)),
        gaps: fleet_summary
            .gaps
            .iter()
            .map(|gap| GapItem { feature: &gap.feature, kind: gap.kind, text: &gap.text })
            .collect(),
        features: (fleet_summary.features.iter())
            .map(|availability| ReachItem {
                feature: &availability.feature,
                stage: availability.stage,
                machines: availability.machines.0,
                of_machines: availability.machines.1,
            })
            .collect(),
        actions: (fleet_summary.actions.iter())
            .map(|action| StepItem {
                text: action.step.to_string(),
                features: &action.features,
                kernels: action.kernels,
            })
            .collect(),
    };
    Ok(Json(answer).into_response())
}
