//! A project's front page.

use askama::Template;
use axum::response::Response;
use isacov_core::render;
use isacov_core::summary::fleet::{FeatureAvailability, Stage};
use isacov_views::html::worklist::WorklistView;

use super::frame::{Frame, Link, html};
use super::lists::{Pager, active_filters};
use super::projects::curl_line;
use crate::web::Result;
use crate::web::viewing::{self, Viewing};

/// The limit on lines in a section, which links to a page with the rest.
const MAX_LINES: usize = 12;

#[derive(Template)]
#[template(path = "worklist.html")]
struct WorklistPage<'a> {
    frame: Frame,
    filters: Vec<Link>,
    worklist: WorklistView<'a>,
    /// Present if the list is filtered, and so is paged and not cut.
    pager: Option<Pager>,
    /// Each feature, with the CSS class of its stage.
    features: Vec<(&'a FeatureAvailability, &'static str)>,
    fleet: String,
    /// An example upload command, set while there is nothing to show.
    curl: Option<String>,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, .. } = &viewing;
    let (worklist, fleet) =
        tokio::try_join!(app.service.worklist(view), app.service.fleet_summary(view))?;
    let items = viewing.worklist_items(&worklist)?;
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(render::worklist::markdown(items)));
    }
    let filters = active_filters(&viewing, "", &["kind", "q"]);
    let (items, max_lines, pager) = if filters.is_empty() {
        (items, MAX_LINES, None)
    } else {
        let page = viewing.page(items);
        let pager = Pager::new(&viewing, "", &page, "Lines");
        (page.items, usize::MAX, Some(pager))
    };
    let features = fleet.features.iter().filter(|feature| feature.is_relevant);
    html(&WorklistPage {
        frame: Frame::of_view(&viewing, "", "", "Worklist"),
        worklist: WorklistView::new(links, &worklist, &items, viewing.warnings(), max_lines),
        filters,
        pager,
        features: features.map(|feature| (feature, stage_tone(feature.stage))).collect(),
        fleet: links.page("/fleet"),
        curl: view
            .unfiltered
            .reports
            .is_empty()
            .then(|| curl_line(&viewing.visitor, &view.project.name)),
    })
}

fn stage_tone(stage: Stage) -> &'static str {
    match stage {
        Stage::Nowhere => "never",
        Stage::Compiled | Stage::Emulated => "emulated",
        Stage::Unknown => "unknown",
        Stage::Some | Stage::All => "native",
    }
}
