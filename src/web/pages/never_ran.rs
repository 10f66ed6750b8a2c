use askama::Template;
use axum::response::Response;
use isacov_core::text::markdown::{self, code};
use isacov_core::text::time::age;
use isacov_core::triage::never_ran::Reason;

use super::frame::{Frame, Link, html};
use super::lists::{Pager, active_filters, chips};
use crate::web::Result;
use crate::web::viewing::{self, Viewing};

#[derive(Template)]
#[template(path = "never_ran.html")]
struct NeverRanPage {
    frame: Frame,
    reasons: Vec<(Link, bool)>,
    filters: Vec<Link>,
    /// Whether there are any, whatever the filters.
    has_tests: bool,
    rows: Vec<Row>,
    pager: Pager,
}

struct Row {
    test: Link,
    why: String,
    age: String,
    last_ran: Option<Link>,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, .. } = &viewing;
    let tests = app.service.never_ran(view).await?;
    let page = viewing.never_ran(&tests)?;
    let rows = page.items.iter().map(|never_ran| {
        let name = view.selection.names.name(never_ran.test);
        Row {
            test: Link::new(name, links.test(name)),
            why: never_ran.describe(),
            age: never_ran.since.map(|since| age(since, view.selection.now)).unwrap_or_default(),
            last_ran: never_ran.last_ran.map(|report_ref| {
                Link::new(report_ref.time().strftime("%Y-%m-%d"), links.report(report_ref.report))
            }),
        }
    });
    if viewing.wants_markdown()? {
        let rows = rows.map(|row| vec![code(&row.test.text), code(&row.why), row.age]);
        return Ok(viewing::markdown(markdown::table(
            ["test", "why", "for"].map(String::from).to_vec(),
            rows,
        )));
    }
    html(&NeverRanPage {
        frame: Frame::of_view(&viewing, "/never-ran", "/never-ran", "Ran nowhere"),
        reasons: chips(
            &viewing,
            "/never-ran",
            "reason",
            Reason::ALL.iter().map(|reason| reason.as_str()),
        ),
        filters: active_filters(&viewing, "/never-ran", &[]),
        has_tests: !tests.is_empty(),
        rows: rows.collect(),
        pager: Pager::new(&viewing, "/never-ran", &page, "Tests"),
    })
}
