use askama::Template;
use isacov_core::model::Leak;
use isacov_core::selection::Selection;
use isacov_core::triage::leaks::FoundLeak;

use super::place::Place;
use crate::site::{DraftRef, Link, PageRef, Site};

#[derive(Template)]
#[template(path = "leaks.html")]
pub struct LeakTable<'a> {
    /// Whether any report was checked for leaks.
    is_checked: bool,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    leak: &'a Leak,
    place: Place,
    binary: Link,
    seen: Link,
    known: Vec<Link>,
    waiver: Option<String>,
    draft: Option<String>,
}

impl<'a> LeakTable<'a> {
    pub fn new(site: &dyn Site, selection: &Selection, leaks: &[FoundLeak<'a>]) -> Self {
        let row = |found: &FoundLeak<'a>| {
            let leak = found.leak();
            Row {
                leak,
                place: Place { text: leak.place(), href: found.source_link() },
                binary: site.link(&found.id().binary, PageRef::Leaks(Some(leak))),
                seen: site.link(found.describe_targets(), PageRef::Report(found.first().report.id)),
                known: found.issues.iter().map(|issue| Link::to_issue(&issue.url)).collect(),
                waiver: found.waiver().map(ToString::to_string),
                draft: site.draft_url(DraftRef::Leak(leak)).filter(|_| !found.is_triaged()),
            }
        };
        Self {
            is_checked: selection.present().any(|report| report.envelope().machine.is_masked()),
            rows: leaks.iter().map(row).collect(),
        }
    }
}
