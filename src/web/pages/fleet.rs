//! The fleet page: a grid of targets against features, and what each job contributes.

use askama::Template;
use axum::Form;
use axum::response::{Redirect, Response};
use isacov_core::model::{Mode, NameId, TargetList};
use isacov_core::render::draft::describe_machine;
use isacov_core::summary::fleet::{
    FeatureAvailability, FeatureGap, FeatureSupport, FleetSummary, GapKind, Job,
};
use isacov_core::summary::worklist::Kind;
use isacov_core::text::markdown::{self, code};
use isacov_core::text::plural;
use isacov_core::text::time::age;
use itertools::Itertools;
use serde::Deserialize;

use super::frame::{Frame, Link, html};
use crate::web::Result;
use crate::web::links::Links;
use crate::web::params::bad;
use crate::web::viewing::{self, Reading, Viewing};

const MAX_NAMES: usize = 2;
const MAX_ACTIONS: usize = 20;

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage<'a> {
    frame: Frame,
    fleet_summary: &'a FleetSummary,
    gaps: Vec<(&'static str, Vec<&'a FeatureGap>)>,
    rows: Vec<JobRow<'a>>,
    has_redundant: bool,
    legend: [FeatureMark; 7],
    retire: String,
    never_executed: String,
}

struct JobRow<'a> {
    job: &'a Job,
    target: Link,
    marks: Vec<FeatureMark>,
    machines: Vec<String>,
    age: String,
    contributions: Vec<String>,
    /// The job's labels in JSON, for the form that retires it.
    labels_json: String,
}

/// One cell of the grid of targets against features.
struct FeatureMark {
    class: &'static str,
    sign: String,
    meaning: &'static str,
}

impl From<FeatureSupport> for FeatureMark {
    fn from(support: FeatureSupport) -> Self {
        let (class, sign, meaning) = match support {
            FeatureSupport::Always => ("always", "●", "has it"),
            FeatureSupport::Sometimes { .. } => ("sometimes", "◐", "has it in some runs"),
            FeatureSupport::Emulated => ("emulated", "e", "emulated"),
            FeatureSupport::Compiled => ("compiled", "c", "only compiled for"),
            FeatureSupport::SwitchedOff => ("off", "off", "switched off"),
            FeatureSupport::Unknown => ("unknown", "?", "not stated"),
            FeatureSupport::Absent => ("absent", "·", "lacks it"),
        };
        let sign = match support {
            FeatureSupport::Sometimes { count, total: total @ 1.. } => {
                format!("{}%", 100 * count / total)
            }
            _ => sign.to_owned(),
        };
        Self { class, sign, meaning }
    }
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, .. } = &viewing;
    let fleet_summary = app.service.fleet_summary(view).await?;
    let rows = fleet_summary.jobs.iter().map(|job| JobRow {
        job,
        target: Link::new(&job.labels, links.report(job.last_report)),
        marks: fleet_summary
            .features
            .iter()
            .map(|availability| job.support_for(&availability.feature).into())
            .collect(),
        machines: machines(job),
        age: format!(
            "{}, {}",
            job.last_seen.strftime("%Y-%m-%d"),
            age(job.last_seen, view.viewed_at)
        ),
        contributions: contributions(job, &fleet_summary),
        labels_json: serde_json::to_string(&job.labels).unwrap_or_default(),
    });
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(as_markdown(&fleet_summary, rows)));
    }
    let gaps = fleet_summary
        .gaps
        .chunk_by(|left, right| left.kind == right.kind)
        .map(|gaps| (gap_title(gaps[0].kind), gaps.iter().collect()));
    let sometimes = FeatureSupport::Sometimes { count: 1, total: 2 };
    html(&FleetPage {
        frame: Frame::of_view(&viewing, "/fleet", "/fleet", "Fleet"),
        fleet_summary: &fleet_summary,
        gaps: gaps.collect(),
        rows: rows.collect(),
        has_redundant: fleet_summary.jobs.iter().any(|job| job.contribution.redundant.is_some()),
        legend: [
            FeatureSupport::Always,
            sometimes,
            FeatureSupport::Emulated,
            FeatureSupport::Compiled,
            FeatureSupport::SwitchedOff,
            FeatureSupport::Unknown,
            FeatureSupport::Absent,
        ]
        .map(FeatureMark::from),
        never_executed: links.to("", &[("kind", Kind::NeverExecuted.as_str())]),
        retire: links.path("/targets/retire"),
    })
}

fn gap_title(kind: GapKind) -> &'static str {
    match kind {
        GapKind::NoMachine => "On no machine",
        GapKind::OneMachine => "On one machine",
        GapKind::NeverOff => "Never switched off",
    }
}

fn machines(job: &Job) -> Vec<String> {
    let total: usize = job.cpus.iter().map(|(_, count)| count).sum();
    if job.cpus.len() > 1 {
        return job
            .cpus
            .iter()
            .map(|(cpu, count)| format!("{cpu}: {count} of {total} runs"))
            .collect();
    }
    let described =
        job.setups.iter().map(|(envelope, _)| match (describe_machine(envelope), envelope.mode) {
            (machine, Mode::Emulated) => format!("emulated: {machine}"),
            (machine, _) if machine.is_empty() => "not stated".to_owned(),
            (machine, _) => machine,
        });
    let idle = if job.compiles.is_some() { "only compiles" } else { "executes nothing" };
    described.unique().pad_using(1, |_| idle.to_owned()).collect()
}

/// Describes what a job alone contributes, or why it is redundant.
fn contributions(
    Job { contribution, setups, .. }: &Job,
    fleet_summary: &FleetSummary,
) -> Vec<String> {
    if let Some(redundant) = &contribution.redundant {
        let others = TargetList::new(&redundant.covered_by.iter().collect_vec());
        let differs = (!redundant.differs_in.is_empty())
            .then(|| format!("It differs in {}.", redundant.differs_in));
        return [format!("Redundant: its tests, kernels and features are those of {others}.")]
            .into_iter()
            .chain(differs)
            .collect();
    }
    let summarise = |ids: &[NameId], noun| {
        let names = ids.iter().take(MAX_NAMES).map(|id| fleet_summary.names.name(*id));
        let more = if ids.len() > MAX_NAMES { ", …" } else { "" };
        (!ids.is_empty())
            .then(|| format!("{}: {}{more}", plural(ids.len(), noun), names.format(", ")))
    };
    let features =
        (!contribution.features.is_empty()).then(|| contribution.features.reduced().titles());
    let nothing = if setups.is_empty() {
        "Nothing, since it executes no test."
    } else if setups.iter().any(|(envelope, _)| envelope.machine.features.is_none()) {
        "Not known, since it does not state its features."
    } else {
        "No test, kernel or feature of its own, but no other job runs them on the same features."
    };
    [features, summarise(&contribution.kernels, "kernel"), summarise(&contribution.tests, "test")]
        .into_iter()
        .flatten()
        .pad_using(1, |_| nothing.to_owned())
        .collect()
}

fn as_markdown<'a>(fleet_summary: &FleetSummary, rows: impl Iterator<Item = JobRow<'a>>) -> String {
    let features = fleet_summary
        .features
        .iter()
        .map(|availability: &FeatureAvailability| code(availability.feature.title()));
    let rows = rows.map(|row| {
        [code(&row.target.text)]
            .into_iter()
            .chain(row.marks.into_iter().map(|mark| mark.sign))
            .collect()
    });
    let gaps = fleet_summary.gaps.iter().map(|gap| format!("- {}\n", code(&gap.text)));
    let table = markdown::table(["target".to_owned()].into_iter().chain(features).collect(), rows);
    format!("{table}\n{}", gaps.format(""))
}

#[derive(Deserialize)]
pub struct RetireForm {
    labels: String,
}

pub async fn retire(
    Reading { app, visitor, project }: Reading,
    Form(RetireForm { labels }): Form<RetireForm>,
) -> Result<Redirect> {
    app.service
        .retire(
            &project,
            &serde_json::from_str(&labels).map_err(|why| bad("labels", why))?,
            &visitor.access,
        )
        .await?;
    Ok(Redirect::to(&Links::of_project(&project.name).page("/fleet")))
}
