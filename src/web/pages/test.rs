use axum::response::Response;
use isacov_core::results::divergence::Groups;
use isacov_core::triage::rows::split_suite;
use isacov_views::html::test::{TestInputs, TestView, shown_attempts};

use super::frame::{Frame, Framed, Link, html};
use crate::service::{Subject, Topic};
use crate::web::Result;
use crate::web::viewing::{self, Viewing};

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, params, .. } = &viewing;
    let name = params.require("name")?;
    let (selection, test) = (&view.selection, view.test(name)?);
    if viewing.wants_markdown()? {
        let link = viewing.permalink(|links| links.test(name));
        let topic = Topic { subject: Subject::Tests(vec![name.to_owned()]), when: None };
        let draft = app.service.draft(view, &topic, &link).await?;
        return Ok(viewing::markdown(draft.body()));
    }

    let groups = Groups::of(selection, test);
    let explanations = app.service.explanations(view).await?;
    let history = app.service.recent_runs(view).await?;
    let histograms = app.service.histograms_for(view, test).await?;
    let suspects = if groups.diverges() {
        app.service.suspects(view, test).await?
    } else {
        Default::default()
    };
    let mut attempts = Vec::new();
    for attempt in shown_attempts(selection, test) {
        attempts.push((attempt, app.service.note(attempt).await?));
    }
    let in_hex = params.get("radix") == Some("hex");
    let radix =
        |text, radix| Link::new(text, links.to("/test", &[("name", name), ("radix", radix)]));
    let inputs = TestInputs {
        selection,
        test,
        groups: &groups,
        explanation: explanations.get(&test).map(AsRef::as_ref),
        suspects: &suspects,
        history: &history,
        histograms: &histograms,
        attempts,
        in_hex,
        radixes: vec![(radix("decimal", ""), !in_hex), (radix("hex", "hex"), in_hex)],
    };
    html(&Framed {
        frame: Frame::of_view(&viewing, "/test", "/matrix", split_suite(name).1),
        content: TestView::new(links, inputs),
    })
}
