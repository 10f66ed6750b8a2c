//! The worklist, a section for each kind of item.

use askama::Template;
use isacov_core::coverage::Advice;
use isacov_core::model::limits::{shorten, shorten_start};
use isacov_core::render;
use isacov_core::summary::worklist::{Item, Kind, Subject, Worklist};

use super::place::Place;
use crate::site::{DraftRef, Link, PageRef, Site};

const MAX_NAME_CHARACTERS: usize = 40;

#[derive(Template)]
#[template(path = "worklist.html")]
pub struct WorklistView<'a> {
    totals: String,
    warnings: Vec<String>,
    sections: Vec<Section<'a>>,
    has_targets: bool,
    /// Whether the worklist has lines, although it may show none of them.
    has_lines: bool,
    has_kernels: bool,
    is_offline: bool,
}

struct Section<'a> {
    title: &'static str,
    tone: &'static str,
    lines: Vec<ItemLine<'a>>,
    left_out: usize,
    /// The page that lists all.
    href: String,
}

struct ItemLine<'a> {
    count: String,
    /// The page with just what is counted.
    href: String,
    subjects: Vec<Link>,
    place: Option<Place>,
    /// How many subjects are not listed.
    others: usize,
    condition: String,
    reason: &'a str,
    advice: &'a [Advice],
    is_closed_by_previous: bool,
    draft: Option<String>,
}

impl<'a> WorklistView<'a> {
    /// Shows `items` of the worklist, up to `max_lines` in each section.
    pub fn new(
        site: &dyn Site,
        worklist: &'a Worklist,
        items: &[&'a Item],
        warnings: Vec<String>,
        max_lines: usize,
    ) -> Self {
        let sections = items.chunk_by(|left, right| left.kind == right.kind);
        Self {
            totals: render::worklist::totals(&worklist.totals),
            warnings,
            sections: sections.map(|items| Section::new(site, items, max_lines)).collect(),
            has_targets: worklist.totals.targets > 0,
            has_lines: !worklist.items.is_empty(),
            has_kernels: worklist.totals.kernels > 0 || worklist.totals.has_jit,
            is_offline: site.is_offline(),
        }
    }
}

/// Returns the CSS class of a section.
pub fn tone(kind: Kind) -> &'static str {
    match kind {
        Kind::Leak | Kind::NeverExecuted | Kind::Divergent | Kind::Failing => "never",
        Kind::IgnoredSwitch
        | Kind::Partial
        | Kind::Vacuous
        | Kind::BlocksUnexecuted
        | Kind::NeverRan
        | Kind::Flaky
        | Kind::KnownIssue
        | Kind::Job => "partial",
        Kind::Emulated => "emulated",
        Kind::Unknown => "unknown",
    }
}

impl<'a> Section<'a> {
    fn new(site: &dyn Site, items: &[&'a Item], max_lines: usize) -> Self {
        let kind = items[0].kind;
        Self {
            title: kind.title(),
            tone: tone(kind),
            lines: items.iter().take(max_lines).map(|item| ItemLine::new(site, item)).collect(),
            left_out: items.len().saturating_sub(max_lines),
            href: site.url(PageRef::Section(kind)),
        }
    }
}

impl<'a> ItemLine<'a> {
    fn new(site: &dyn Site, item: &'a Item) -> Self {
        let test_link =
            |test: &str| site.link(shorten_start(test, MAX_NAME_CHARACTERS), PageRef::Test(test));
        let link = |name: &str| site.link(name, PageRef::of_item(item));
        let subjects = match &item.subject {
            Subject::Tests(tests) => tests.iter().map(|test| test_link(test)).collect(),
            Subject::Leaks { first, .. } => {
                vec![link(&shorten(&first.function, 2 * MAX_NAME_CHARACTERS))]
            }
            Subject::Kernels { only: Some(kernel), .. } => {
                vec![link(&shorten(&kernel.name, 2 * MAX_NAME_CHARACTERS))]
            }
            _ => item.names().iter().map(|name| link(name)).collect(),
        };
        let draft = match (&item.subject, item.kind) {
            (Subject::Tests(tests), Kind::Divergent | Kind::Failing) => {
                tests.first().map(|test| DraftRef::Incident(test, item.when.as_ref()))
            }
            (Subject::Tests(tests), Kind::Flaky) if item.when.is_some() => {
                tests.first().map(|test| DraftRef::Incident(test, item.when.as_ref()))
            }
            (Subject::Leaks { first, .. }, _) if item.count == 1 => Some(DraftRef::Leak(first)),
            (Subject::Leaks { first, .. }, _) => Some(DraftRef::Leaks(&first.binary)),
            _ => None,
        };
        let place = match &item.subject {
            Subject::Leaks { first, source_link } => {
                Some(Place { text: first.place(), href: source_link.clone() })
            }
            // Its feature goes below its name.
            Subject::Kernels { only: Some(_), .. } => {
                item.names().pop().map(|text| Place { text, href: None })
            }
            _ => None,
        };
        Self {
            count: item.quantity(),
            href: site.url(PageRef::of_item(item)),
            subjects,
            place,
            others: item.unnamed(),
            condition: item.when.as_ref().map(ToString::to_string).unwrap_or_default(),
            reason: &item.reason,
            advice: &item.advice,
            is_closed_by_previous: item.is_closed_by_previous,
            draft: draft.and_then(|draft| site.draft_url(draft)),
        }
    }
}
