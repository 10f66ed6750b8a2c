//! The page of one report.

use std::cmp::Reverse;

use askama::Template;
use axum::extract::Path;
use axum::response::{Redirect, Response};
use isacov_core::model::{GitRef, Header, Histogram, ReportId, Status};
use isacov_core::render::draft::describe_machine;
use isacov_core::text::plural;
use isacov_core::text::time::minute;
use itertools::Itertools;

use super::frame::{Frame, Link, html};
use super::reports::describe_contents;
use crate::service::{FullReport, UNNAMED_FILE};
use crate::web::Result;
use crate::web::links::Links;
use crate::web::params::Params;
use crate::web::viewing::Reading;

/// The limit on each of the failures, histograms and kernels listed on a report's page.
const MAX_LISTED: usize = 50;

#[derive(Template)]
#[template(path = "report.html")]
struct ReportPage {
    frame: Frame,
    id: ReportId,
    target: String,
    facts: Vec<(&'static str, String)>,
    job: Option<String>,
    warnings: Vec<String>,
    matrix: String,
    failures: Vec<(Link, Status)>,
    has_more_failures: bool,
    histograms: Vec<HistogramView>,
    more_histograms: usize,
    files: Vec<(Link, i64)>,
    withdraw: String,
    retire: String,
}

struct HistogramView {
    title: String,
    facts: Vec<(&'static str, String)>,
    /// Each feature, with its count.
    features: Vec<(String, u64)>,
    /// Each kernel, with its counts by feature as text.
    kernels: Vec<(String, String)>,
    more_kernels: usize,
}

pub async fn page(
    Reading { app, visitor, project }: Reading,
    Path((_, id)): Path<(String, ReportId)>,
) -> Result<Response> {
    let FullReport { header, histograms, files } = app.service.report(&project, id).await?;
    let envelope = &header.envelope;
    let selection = Params::default().with("commit", &envelope.commit);
    let selection = match envelope.git_ref() {
        GitRef::Unnamed => selection,
        GitRef::Branch(branch) => selection.with("branch", branch),
        GitRef::PullRequest(number) => selection.with("pr", number),
    };
    let links = Links::new(&project.name, &selection);
    let failures = app.service.failures(&project, &header, MAX_LISTED + 1).await?;
    let files = files.into_iter().enumerate().map(|(part, file)| {
        (
            Link::new(
                if file.name == UNNAMED_FILE { "Download the upload" } else { &file.name },
                format!("/api/v1/projects/{}/reports/{id}/files/{part}", project.name),
            ),
            file.size,
        )
    });
    let tab_links = Links::of_project(&project.name);
    html(&ReportPage {
        frame: Frame::in_project(
            &visitor,
            &project,
            &tab_links,
            "/reports",
            &format!("Report {id}"),
        ),
        id,
        target: envelope.labels.to_string(),
        facts: facts(&header),
        job: envelope.url.clone(),
        warnings: (header.summary.warnings.iter().cloned())
            .chain(header.expired.then(|| "Its files and results have expired.".to_owned()))
            .collect(),
        matrix: links.page("/matrix"),
        has_more_failures: failures.len() > MAX_LISTED,
        failures: failures
            .into_iter()
            .take(MAX_LISTED)
            .map(|(name, status)| (Link::new(&name, links.test(&name)), status))
            .collect(),
        histograms: histograms.iter().take(MAX_LISTED).map(HistogramView::from).collect(),
        more_histograms: histograms.len().saturating_sub(MAX_LISTED),
        files: files.collect(),
        retire: Params::default()
            .with("labels", serde_json::to_string(&envelope.labels).unwrap_or_default())
            .url(&links.path("/targets/retire")),
        withdraw: format!("{}/withdraw", links.report(id)),
    })
}

fn facts(header: &Header) -> Vec<(&'static str, String)> {
    let (envelope, machine) = (&header.envelope, &header.envelope.machine);
    let assumed = if machine.assumed { " (assumed from the CPU's name)" } else { "" };
    let features = machine
        .effective()
        .map_or_else(|| "not stated".to_owned(), |features| format!("{features}{assumed}"));
    non_empty([
        ("Holds", describe_contents(header)),
        ("Commit", format!("{} on {}", envelope.commit, envelope.git_ref())),
        ("Run", envelope.run.clone().unwrap_or_default()),
        ("Shard", envelope.shard.map(|shard| shard.to_string()).unwrap_or_default()),
        ("Started", minute(envelope.started_at)),
        ("Mode", envelope.mode.to_string()),
        ("Machine", describe_machine(envelope)),
        ("Effective features", features),
    ])
}

fn non_empty<const N: usize>(facts: [(&'static str, String); N]) -> Vec<(&'static str, String)> {
    facts.into_iter().filter(|(_, fact)| !fact.is_empty()).collect()
}

impl From<&Histogram> for HistogramView {
    fn from(histogram: &Histogram) -> Self {
        let or_all = |glob: &Option<_>| {
            glob.as_ref().map_or_else(|| "all".to_owned(), isacov_core::model::Glob::to_string)
        };
        let counted = histogram.features.iter().filter(|(_, count)| *count > 0);
        let kernels = histogram
            .kernels
            .iter()
            .sorted_by_key(|(_, counts)| Reverse(counts.executed().headline()));
        let kernels = kernels.take(MAX_LISTED).map(|(name, counts)| {
            let mut counts =
                counts.iter().map(|(feature, count)| format!("{} {count}", feature.title()));
            (name.clone(), counts.join(", "))
        });
        let binaries = if histogram.images.is_empty() {
            or_all(&histogram.binary)
        } else {
            histogram.images.join(", ")
        };
        let instructions = histogram.total.map(|total| total.to_string()).unwrap_or_default();
        let mnemonics = plural(histogram.mnemonics.len(), "mnemonic");
        let functions = plural(histogram.kernels.len(), "function");
        let lists = match histogram.emitted {
            Some(_) => plural(histogram.methods.len(), "method"),
            None => format!("{mnemonics}, {functions}"),
        };
        Self {
            title: histogram.tool.clone().unwrap_or_else(|| "an unnamed tool".to_owned()),
            facts: non_empty([
                ("Binaries", binaries),
                ("Tests", or_all(&histogram.tests)),
                ("Instructions", instructions),
                ("Lists", lists),
                ("Emitted", histogram.emitted_features().titles()),
                ("Complete in", histogram.complete.iter().join(", ")),
            ]),
            features: counted.map(|(feature, count)| (feature.title().to_owned(), count)).collect(),
            kernels: kernels.collect(),
            more_kernels: histogram.kernels.len().saturating_sub(MAX_LISTED),
        }
    }
}

pub async fn withdraw(
    Reading { app, visitor, project }: Reading,
    Path((_, id)): Path<(String, ReportId)>,
) -> Result<Redirect> {
    app.service.withdraw(&project, id, &visitor.access).await?;
    Ok(Redirect::to(&Links::of_project(&project.name).page("/reports")))
}
