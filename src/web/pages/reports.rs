use std::cmp::Reverse;

use askama::Template;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use isacov_core::model::{GitRef, Header, Histogram, Outcome, ReportId, Search, Status};
use isacov_core::render::draft::describe_machine;
use isacov_core::text::markdown::{self, code};
use isacov_core::text::plural;
use isacov_core::text::time::minute;
use itertools::Itertools;

use super::frame::{Frame, Link, Pager, html};
use crate::service::{FullReport, MAX_SEARCHED_REPORTS, UNNAMED_FILE, View};
use crate::web::Result;
use crate::web::links::Links;
use crate::web::paging::Page;
use crate::web::params::Params;
use crate::web::viewing::{self, Reading, Viewing};

/// The limit on each of the failures, histograms and kernels listed on a report's page.
const MAX_LISTED: usize = 50;

#[derive(Template)]
#[template(path = "reports.html")]
struct ReportsPage {
    frame: Frame,
    /// The links to the two lists, each with whether it is the current one.
    lists: [(Link, bool); 2],
    rows: Vec<ReportRow>,
    is_search: bool,
    /// The number of older reports that a search left out.
    unsearched: usize,
    pager: Pager,
}

struct ReportRow {
    link: Link,
    /// The cells, in the order of `COLUMNS`.
    cells: [String; 5],
}

const COLUMNS: [&str; 5] = ["target", "commit", "started", "machine", "holds"];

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

pub async fn list(viewing: Viewing) -> Result<Response> {
    let Viewing { params, links, .. } = &viewing;
    let is_all = params.value("all")? == Some(true);
    if is_all && ["commit", "branch", "pr", "where"].iter().any(|name| params.get(name).is_some()) {
        let selected = params.keeping(|name| name != "all").url(&links.path("/reports"));
        return Ok(Redirect::to(&selected).into_response());
    }
    let (page, unsearched) = find(&viewing, is_all).await?;
    let rows = page.items.iter().map(|header| {
        let envelope = &header.envelope;
        let commit = match envelope.git_ref() {
            GitRef::Unnamed => envelope.commit.short().to_owned(),
            git_ref => format!("{} on {git_ref}", envelope.commit.short()),
        };
        let cells = [
            envelope.labels.to_string(),
            commit,
            minute(envelope.started_at),
            describe_machine(envelope),
            describe_contents(header),
        ];
        ReportRow { link: Link::new(header.id, links.report(header.id)), cells }
    });
    if viewing.wants_markdown()? {
        let rows = rows.map(|row| row.cells.iter().map(|cell| code(cell)).collect());
        return Ok(viewing::markdown(markdown::table(COLUMNS.map(String::from).to_vec(), rows)));
    }
    let search = params.text("q");
    let all = Params::default().with("all", true).with("q", search).url(&links.path("/reports"));
    html(&ReportsPage {
        frame: Frame::of_view(&viewing, "/reports", "/reports", "Reports"),
        lists: [
            (Link::new("In this selection", links.to("/reports", &[("q", search)])), !is_all),
            (Link::new("All, newest first", all), is_all),
        ],
        rows: rows.collect(),
        is_search: !search.is_empty(),
        unsearched,
        pager: Pager::new(&viewing, "/reports", &page, "Reports"),
    })
}

/// Returns a page of the reports that `q` finds, and the number that were too old to be searched.
async fn find(viewing: &Viewing, is_all: bool) -> Result<(Page<Header>, usize)> {
    let Some(query) = viewing.params.get("q").map(str::trim) else {
        return Ok((viewing.reports().await?, 0));
    };
    let View { project, revision, selection, .. } = &viewing.view;
    let (headers, unsearched) = if is_all {
        let (newest, total) =
            viewing.app.service.history(project, *revision, 0, MAX_SEARCHED_REPORTS).await?;
        (newest, total.saturating_sub(MAX_SEARCHED_REPORTS))
    } else {
        (selection.headers().into_iter().cloned().collect(), 0)
    };
    let search = Search::new(query);
    let is_found = |Header { id, envelope, .. }: &Header| {
        let texts = [&envelope.branch, &envelope.run, &envelope.machine.cpu];
        id.to_string() == query
            || envelope.commit.as_str().starts_with(query)
            || search.finds(&envelope.labels.to_string())
            || texts.into_iter().flatten().any(|text| search.finds(text))
    };
    Ok((viewing.page(headers.into_iter().filter(is_found)), unsearched))
}

pub fn describe_contents(Header { envelope, summary, .. }: &Header) -> String {
    let outcome = (envelope.outcome != Outcome::Complete).then(|| envelope.outcome.to_string());
    let results = summary.is_test_job.then(|| summary.counts.to_string());
    let others = [
        (summary.retries, "retried attempt"),
        (summary.kernels, "kernel"),
        (summary.histograms, "histogram"),
        (summary.leaks, "leak"),
    ];
    let others = others
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| plural(count as usize, noun));
    outcome.into_iter().chain(results).chain(others).join("; ")
}

pub async fn one(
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
    let tab_links = Links::new(&project.name, &Params::default());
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
        let counted = histogram.features.0.iter().filter(|(_, count)| **count > 0);
        let kernels = histogram
            .kernels
            .iter()
            .sorted_by_key(|(_, counts)| Reverse(counts.executed().headline()));
        let kernels = kernels.take(MAX_LISTED).map(|(name, counts)| {
            let mut counts =
                counts.0.iter().map(|(feature, count)| format!("{} {count}", feature.title()));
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
            features: counted
                .map(|(feature, count)| (feature.title().to_owned(), *count))
                .collect(),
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
    Ok(Redirect::to(&Links::new(&project.name, &Params::default()).page("/reports")))
}
