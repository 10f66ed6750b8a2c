//! A comparison in Markdown, for a job's log and its summary page.

use std::cmp::Reverse;

use itertools::Itertools;

use super::place;
use crate::model::limits::shorten;
use crate::model::{CommitId, TargetList};
use crate::summary::comparison::{BaseRule, Change, Comparison};
use crate::text::markdown::{self, code};
use crate::text::plural;

/// These limits keep a summary well within the mebibyte that GitHub accepts from a step.
const MAX_PER_KIND: usize = 20;
const MAX_GROUPS_PER_KIND: usize = 8;
const MAX_NAMES_PER_GROUP: usize = 3;
const MAX_CHARACTERS: usize = 300;

impl Comparison {
    /// Returns a one-line result, such as `2 blocking changes`.
    pub fn headline(&self) -> String {
        match self.is_ok() {
            None => "Nothing to compare".to_owned(),
            Some(true) if self.is_head_unmeasured => {
                "Nothing blocks this change, but its kernels were not measured".to_owned()
            }
            Some(true) => "Nothing blocks this change".to_owned(),
            Some(false) => plural(self.blocking(), "blocking change"),
        }
    }

    /// Says what was compared, such as `4f2a9c1 against 5b07e3d, on 3 targets`.
    pub fn sides(&self) -> String {
        let [base, head] = [&self.base, &self.head]
            .map(|commit| commit.as_ref().map_or("nothing", CommitId::short));
        let targets = plural(self.compared, "target");
        format!("{head} against {base}{}, on {targets}", self.base_rule.qualifier())
    }

    /// Renders the comparison as Markdown. `link` leads to the page of the whole comparison.
    pub fn markdown(&self, link: &str) -> String {
        format!("{}\n\nDetails: {}\n", self.markdown_without_link(), markdown::link(link))
    }

    pub(super) fn markdown_without_link(&self) -> String {
        let commit = |commit: &Option<CommitId>| {
            commit.as_ref().map_or("nothing".to_owned(), |commit| short_code(commit.as_str()))
        };
        let (head, base, targets) =
            (commit(&self.head), commit(&self.base), plural(self.compared, "target"));
        let mut sections = vec![
            format!("### isacov: {}", self.headline()),
            format!("{head} against {base}{}, on {targets}.", self.base_rule.qualifier()),
        ];
        sections.extend(
            self.warnings
                .iter()
                .take(MAX_PER_KIND)
                .map(|warning| format!("Warning: {}", short_code(warning))),
        );

        let mut rows = Vec::new();
        for changes in
            self.changes.chunk_by(|a, b| (a.kind, a.is_blocking()) == (b.kind, b.is_blocking()))
        {
            let kind = if changes[0].is_blocking() {
                format!("**{}**", changes[0].kind)
            } else {
                changes[0].kind.to_string()
            };
            let limit = if changes[0].is_blocking() { MAX_PER_KIND } else { MAX_GROUPS_PER_KIND };
            let is_long_list_of_kernels =
                changes.len() > limit && changes[0].subject.kernel().is_some();
            let cells =
                if is_long_list_of_kernels { grouped_rows(changes) } else { single_rows(changes) };
            rows.extend(
                cells.into_iter().map(|cells| [kind.clone()].into_iter().chain(cells).collect()),
            );
        }
        if !rows.is_empty() {
            let header = ["change", "of", "what happened", "note"].map(String::from).to_vec();
            sections.push(markdown::table(header, rows.into_iter()).trim_end().to_owned());
        }
        sections.join("\n\n")
    }
}

/// The subject, what happened, and the note.
type Cells = [String; 3];

fn single_rows(changes: &[Change]) -> Vec<Cells> {
    let rows = changes.iter().take(MAX_PER_KIND);
    let rows = rows.map(|change| [subject(change), short_code(&change.describe()), note(change)]);
    let left_out = changes.len().saturating_sub(MAX_PER_KIND);
    rows.chain((left_out > 0).then(|| remark(format!("and {left_out} more")))).collect()
}

/// Makes a row for the kernels of each group and feature, the team's own first, then the largest.
fn grouped_rows(changes: &[Change]) -> Vec<Cells> {
    let keyed = changes.iter().filter_map(|change| {
        let kernel = change.subject.kernel()?;
        Some(((kernel.group(), kernel.required().headline()), change))
    });
    let mut groups = keyed.into_group_map().into_iter().collect_vec();
    groups.sort_by_cached_key(|(key, members)| {
        (key.0.is_external, Reverse(members.len()), key.clone())
    });
    let left_out = groups.split_off(groups.len().min(MAX_GROUPS_PER_KIND));

    let rows = groups.iter().map(|((group, feature), members)| {
        let first = members[0];
        if members.len() == 1 {
            return [subject(first), short_code(&first.describe()), note(first)];
        }
        let needs = feature.as_ref().map(|feature| format!(" for {}", short_code(feature.title())));
        let shown_count = if first.is_blocking() { MAX_NAMES_PER_GROUP } else { 1 };
        let names = members.iter().take(shown_count).map(|change| subject(change));
        let more = members.len().saturating_sub(shown_count);
        let names = names.chain((more > 0).then(|| format!("and {more} more")));
        let subjects = format!(
            "{} kernels{} in {}: {}",
            members.len(),
            needs.unwrap_or_default(),
            short_code(&group.name),
            names.format("; ")
        );
        let common = |cell: fn(&Change) -> String| match cell(first) {
            text if text.is_empty() || members.iter().all(|other| cell(other) == text) => text,
            text => format!("for the first: {text}"),
        };
        [subjects, common(|change| short_code(&change.describe())), common(note)]
    });
    let left_out_count: usize = left_out.iter().map(|(_, members)| members.len()).sum();
    let rest = (left_out_count > 0).then(|| {
        remark(format!(
            "and {left_out_count} more in {}, listed in the details",
            plural(left_out.len(), "other group")
        ))
    });
    rows.chain(rest).collect()
}

fn remark(text: String) -> Cells {
    [text, String::new(), String::new()]
}

fn subject(change: &Change) -> String {
    let name = short_code(&change.subject.name());
    match change.subject.place() {
        Some(at) => format!("{name} at {}", place::linked(&at, change.source_link.as_deref())),
        None => name,
    }
}

fn note(change: &Change) -> String {
    let note = change.excuse.clone().or_else(|| change.advice.first().map(ToString::to_string));
    short_code(&note.unwrap_or_default())
}

fn short_code(text: &str) -> String {
    code(&shorten(text, MAX_CHARACTERS))
}

impl BaseRule {
    /// Returns the words that follow the base's name.
    pub fn qualifier(self) -> &'static str {
        match self {
            Self::Ancestor => ", its nearest ancestor with reports on the default branch",
            Self::Inferred => ", the nearest ancestor that its shallow clone leads to",
            Self::Stated | Self::NoAncestor | Self::Time => "",
        }
    }
}

impl Change {
    /// Describes what happened, and on which targets.
    pub fn describe(&self) -> String {
        match &self.targets.iter().collect_vec()[..] {
            [] => self.detail.clone(),
            targets => format!("{}, on {}", self.detail, TargetList::new(targets)),
        }
    }
}
