//! The HTML file: its tabs, and as many of the pages that they lead to as there is room for.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use askama::{Result, Template};
use isacov_core::summary::standalone::Analysis;

use super::anchors::{Anchors, Tab, linked_details, without_dead_links};
use super::details::Details;
use crate::html::{ICON, STYLESHEET};

const OWN_STYLES: &str = include_str!("../../static/offline.css");
/// With the frame and the stylesheet, the file stays under 5 MB.
const MAX_PAGES_BYTES: usize = 4_800_000;
/// What the frame adds to each page.
const SECTION_BYTES: usize = 50;
/// After this many pages that did not fit, the file counts as full.
const MAX_MISFITS: usize = 10;

#[derive(Template)]
#[template(path = "offline/file.html")]
struct File {
    title: String,
    tabs: Vec<Tab>,
    pages: Vec<Page>,
    is_full: bool,
}

struct Page {
    id: String,
    html: String,
}

pub fn html(analysis: &Analysis) -> Result<String> {
    let anchors = Anchors::new(analysis);
    let (mut tabs, mut pages) = (Vec::new(), Vec::new());
    // The details wait by rank: first all that the gate and the worklist link to, and then those
    // that are the fewest rows and clicks away.
    let mut waiting = BinaryHeap::new();
    for tab in Tab::ALL.iter().copied() {
        let Some(html) = tab.render(&anchors, analysis)? else { continue };
        let ranks = (1..).map(|rank| if tab <= Tab::Worklist { 0 } else { rank });
        waiting.extend(ranks.zip(linked_details(&html)).map(Reverse));
        tabs.push(tab);
        pages.push(Page { id: tab.to_string(), html });
    }

    let mut room = MAX_PAGES_BYTES.saturating_sub(pages.iter().map(|page| page.html.len()).sum());
    let (mut details, mut tried, mut misfits) =
        (Details::new(&anchors, analysis), HashSet::new(), 0);
    while let Some(Reverse((rank, index))) = waiting.pop().filter(|_| misfits < MAX_MISFITS) {
        if !tried.insert(index) {
            continue;
        }
        let html = details.render(&anchors.detail(index))?;
        let Some(left) = room.checked_sub(html.len() + SECTION_BYTES) else {
            misfits += 1;
            continue;
        };
        room = left;
        waiting.extend((rank + 1_usize..).zip(linked_details(&html)).map(Reverse));
        pages.push(Page { id: index.to_string(), html });
    }

    let ids = pages.iter().map(|page| page.id.clone()).collect();
    pages.iter_mut().for_each(|page| page.html = without_dead_links(&page.html, &ids));
    let title = analysis.comparison.as_ref().map_or("Report".to_owned(), |gate| gate.headline());
    File { title, tabs, pages, is_full: misfits > 0 }.render()
}
