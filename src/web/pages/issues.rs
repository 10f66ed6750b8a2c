//! The lists of known issues and of flakes.

use askama::Template;
use axum::extract::Path;
use axum::response::{Redirect, Response};
use isacov_core::model::LeakId;
use isacov_core::render::xfail::Xfail;
use isacov_core::text::markdown::{self, code};
use isacov_core::triage::flake_pattern::{FlakeCause, Kind};
use isacov_core::triage::flakes::Flake;
use isacov_core::triage::issue_state::State;
use itertools::Itertools;

use super::frame::{Frame, Link, html};
use super::lists::{Pager, chips};
use crate::web::Result;
use crate::web::links::Links;
use crate::web::viewing::{self, Reading, Viewing};

const MAX_NAMES: usize = 5;

#[derive(Template)]
#[template(path = "issues.html")]
struct IssuesPage {
    frame: Frame,
    /// The issue that was just filed or linked, with its XFAIL lines.
    recorded: Option<(Link, Option<String>)>,
    rows: Vec<IssueRow>,
    pager: Pager,
}

struct IssueRow {
    link: Link,
    state: State,
    subjects: Vec<Link>,
    others: usize,
    /// The list of all that it covers.
    all: String,
    when: String,
    values: &'static str,
    forget: String,
}

pub async fn known(viewing: Viewing) -> Result<Response> {
    let Viewing { view, links, params, .. } = &viewing;
    let mut issues = viewing.known_issues().await?;
    issues.reverse();
    let recorded = issues
        .iter()
        .find(|(issue, _)| Some(issue.url.as_str()) == params.get("recorded"))
        .map(|(issue, _)| {
            let xfail = Xfail::new(issue.when.as_ref(), &view.project.settings.lit_names);
            (
                Link::to_issue(&issue.url),
                (!issue.tests.is_empty()).then(|| xfail.lines(Some(&issue.url))),
            )
        });
    let page = viewing.page(issues);
    let rows = page.items.iter().map(|(issue, state)| {
        let id = issue.id.to_string();
        let tests = issue
            .tests
            .iter()
            .map(|test| Link::new(test, links.to("/matrix", &[("tests", test.as_str())])));
        let kernel = issue.kernel.iter().map(|kernel| {
            let binary = kernel.binary_name().filter(|binary| !binary.is_unspecified());
            let binary = binary.map(|binary| format!(" in {binary}")).unwrap_or_default();
            let arch = kernel.arch.as_ref().map(|arch| format!(" ({arch})")).unwrap_or_default();
            let href = links.to("/kernels", &[("covered_by", &id)]);
            Link::new(format!("{}{binary}{arch}", kernel.name), href)
        });
        let leaks = issue.leaks.iter().map(|LeakId { binary, function, feature }| {
            let text = format!("{} leaking in {function} in {binary}", feature.title());
            Link::new(text, links.to("/leaks", &[("covered_by", &id), ("q", function)]))
        });
        IssueRow {
            link: match &issue.error {
                Some(error) => Link::new(format!("unreadable: {error}"), links.path("/issues")),
                None => Link::to_issue(&issue.url),
            },
            state: *state,
            subjects: tests.chain(kernel).chain(leaks).take(MAX_NAMES).collect(),
            others: (issue.tests.len() + issue.leaks.len()).saturating_sub(MAX_NAMES),
            all: links.to(
                if issue.leaks.is_empty() { "/matrix" } else { "/leaks" },
                &[("covered_by", &id)],
            ),
            when: issue.when.as_ref().map_or_else(|| "anywhere".to_owned(), ToString::to_string),
            values: if issue.any_value || issue.seen.is_empty() { "any" } else { "those seen" },
            forget: links.path(&format!("/issues/{}/forget", issue.id)),
        }
    });
    if viewing.wants_markdown()? {
        let subjects = |row: &IssueRow| {
            let others = (row.others > 0).then(|| format!("and {} more", row.others));
            row.subjects.iter().map(|subject| code(&subject.text)).chain(others).join(", ")
        };
        let rows = rows.map(|row| {
            vec![
                markdown::link(&row.link.href),
                row.state.to_string(),
                subjects(&row),
                code(&row.when),
            ]
        });
        return Ok(viewing::markdown(markdown::table(
            ["issue", "state", "covers", "where"].map(String::from).to_vec(),
            rows,
        )));
    }
    let frame = Frame::of_view(&viewing, "/issues", "/issues", "Known issues");
    html(&IssuesPage {
        frame,
        recorded,
        rows: rows.collect(),
        pager: Pager::new(&viewing, "/issues", &page, "Issues"),
    })
}

pub async fn forget(
    Reading { app, visitor, project }: Reading,
    Path((_, id)): Path<(String, i64)>,
) -> Result<Redirect> {
    app.service.forget_issue(&project, id, &visitor.access).await?;
    Ok(Redirect::to(&Links::of_project(&project.name).page("/issues")))
}

#[derive(Template)]
#[template(path = "flakes.html")]
struct FlakesPage {
    frame: Frame,
    kinds: Vec<(Link, bool)>,
    rows: Vec<FlakeRow>,
    pager: Pager,
}

struct FlakeRow {
    test: Link,
    /// Its target, its kind of flake and a description of the pattern.
    cells: [String; 3],
    draft: Option<String>,
}

impl FlakeRow {
    fn new(links: &Links, Flake { test, target, pattern }: &Flake) -> Self {
        let (mut history, mut draft) = (pattern.describe(), None);
        if let FlakeCause::Machine(cause) = &pattern.latest.cause {
            if !cause.rivals.is_empty() {
                let rivals = cause.rivals.iter().map(|rival| &rival.when).join(", or ");
                history = format!("{history}. Also fits: {rivals}");
            }
            draft = pattern.latest.fixed_at.is_none().then(|| links.draft(test, Some(&cause.when)));
        }
        Self {
            test: Link::new(test, links.test(test)),
            cells: [target.to_string(), pattern.kind().to_string(), history],
            draft,
        }
    }
}

pub async fn flakes(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, .. } = &viewing;
    let flakes = app.service.flakes(view).await?;
    let page = viewing.flakes(&flakes)?;
    let rows = page.items.iter().map(|flake| FlakeRow::new(links, flake));
    if viewing.wants_markdown()? {
        let rows = rows.map(|FlakeRow { test, cells, .. }| {
            [&test.text].into_iter().chain(&cells).map(|cell| code(cell)).collect()
        });
        return Ok(viewing::markdown(markdown::table(
            ["test", "target", "kind", "history"].map(String::from).to_vec(),
            rows,
        )));
    }
    html(&FlakesPage {
        frame: Frame::of_view(&viewing, "/flakes", "/flakes", "Flakes"),
        kinds: chips(&viewing, "/flakes", "kind", Kind::ALL.iter().map(|kind| kind.as_str())),
        rows: rows.collect(),
        pager: Pager::new(&viewing, "/flakes", &page, "Flakes"),
    })
}
