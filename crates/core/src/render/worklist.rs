//! The worklist as text.

use itertools::Itertools;

use super::place;
use crate::coverage::Advice;
use crate::model::limits::shorten;
use crate::summary::worklist::{Item, Subject, Totals};
use crate::text::markdown::{self, code};
use crate::text::plural;

const MAX_NAME_CHARACTERS: usize = 300;

/// Formats the totals, such as
/// `3 of 4 targets reported (1 silent) · 2 with evidence of what ran · 9 tests · results: 27 pass`.
pub fn totals(totals: &Totals) -> String {
    let silent = match totals.silent {
        0 => String::new(),
        count => format!(" ({count} silent)"),
    };
    let mut parts = vec![
        format!("{} of {} reported{silent}", totals.reported, plural(totals.targets, "target")),
        format!("{} with evidence of what ran", totals.measured),
        match totals.tests {
            0 => "no test results".to_owned(),
            tests => format!("{} · results: {}", plural(tests, "test"), totals.results),
        },
    ];
    if totals.triaged_incidents > 0 {
        parts.push(format!("{} known or expected", plural(totals.triaged_incidents, "incident")));
    }
    if totals.triaged_kernels > 0 {
        parts.push(format!("{} known or waived", plural(totals.triaged_kernels, "kernel")));
    }
    if totals.triaged_leaks > 0 {
        parts.push(format!("{} known or waived", plural(totals.triaged_leaks, "leak")));
    }
    parts.join(" · ")
}

/// Stands for the advice of an item whose first step is that of the item above it.
pub const SAME_STEP: &str = "The same step closes this too";

pub fn markdown<'a>(items: impl IntoIterator<Item = &'a Item>) -> String {
    let row = |item: &Item| {
        let reason = match &item.when {
            Some(when) => format!("{when} {}", item.reason),
            None => item.reason.clone(),
        };
        let (steps, command) = if item.is_closed_by_previous {
            (SAME_STEP.to_owned(), None)
        } else {
            (item.advice.iter().join("; "), item.advice.first().and_then(Advice::command))
        };
        let name = |name: &String| code(&shorten(name, MAX_NAME_CHARACTERS));
        let mut names = item.names().iter().map(name).join(", ");
        if let Subject::Leaks { first, source_link } = &item.subject {
            names = format!("{names} at {}", place::linked(&first.place(), source_link.as_deref()));
        }
        vec![
            item.kind.title().to_owned(),
            item.quantity(),
            names,
            code(&reason),
            code(&steps),
            code(&command.map(|command| command.to_string()).unwrap_or_default()),
        ]
    };
    let header = ["list", "count", "what", "why", "next", "command"].map(String::from).to_vec();
    markdown::table(header, items.into_iter().map(row))
}
