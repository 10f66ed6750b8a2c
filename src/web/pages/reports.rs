//! The list of reports.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use isacov_core::model::{GitRef, Header, Outcome, Search};
use isacov_core::render::draft::describe_machine;
use isacov_core::text::markdown::{self, code};
use isacov_core::text::plural;
use isacov_core::text::time::minute;
use itertools::Itertools;

use super::frame::{Frame, Link, html};
use super::lists::Pager;
use crate::service::{MAX_SEARCHED_REPORTS, View};
use crate::web::Result;
use crate::web::paging::Page;
use crate::web::params::Params;
use crate::web::viewing::{self, Viewing};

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
