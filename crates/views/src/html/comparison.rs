//! A comparison of two commits.

use askama::Template;
use isacov_core::summary::comparison::{Change, Comparison, Kind};

use super::place::Place;
use crate::site::{Link, PageRef, Site};

#[derive(Template)]
#[template(path = "comparison.html")]
pub struct ComparisonHeading<'a> {
    pub comparison: &'a Comparison,
}

#[derive(Template)]
#[template(path = "changes.html")]
pub struct ChangeTable<'a> {
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    change: &'a Change,
    tone: &'static str,
    subject: Link,
    place: Option<Place>,
}

impl<'a> ChangeTable<'a> {
    pub fn new(site: &dyn Site, changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let row = |change: &'a Change| Row {
            change,
            tone: match change.kind {
                _ if change.is_blocking() => "fail",
                Kind::Fixed | Kind::KernelGained => "pass",
                _ => "unknown",
            },
            subject: site.link(change.subject.name(), PageRef::of_change(change)),
            place: change
                .subject
                .place()
                .map(|text| Place { text, href: change.source_link.clone() }),
        };
        Self { rows: changes.into_iter().map(row).collect() }
    }
}
