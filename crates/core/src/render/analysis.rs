//! What `isacov report` found, in Markdown for a job's summary.

use itertools::Itertools;

use super::worklist;
use crate::model::limits::shorten;
use crate::summary::comparison::Comparison;
use crate::summary::standalone::Analysis;
use crate::text::markdown::code;
use crate::text::plural;

/// These limits keep a summary well within the mebibyte that GitHub accepts from a step.
const MAX_LINES_PER_SECTION: usize = 12;
const MAX_WARNINGS: usize = 10;
const MAX_WARNING_CHARACTERS: usize = 300;

impl Analysis<'_> {
    /// Renders the comparison, if there is a base, and then the worklist.
    pub fn markdown(&self) -> String {
        let mut parts =
            Vec::from_iter(self.comparison.iter().map(Comparison::markdown_without_link));
        parts.push("### isacov: the worklist".to_owned());
        parts.push(worklist::totals(&self.worklist.totals));
        let states = self.coverage.state_counts();
        let states = states.iter().map(|(state, count)| format!("{count} {state}")).join(", ");
        if !states.is_empty() {
            parts.push(format!("Kernels: {states}."));
        } else if self.coverage.kernels.is_empty() && !self.coverage.has_jit {
            parts.push("No report lists kernels, so nothing is known of which code ran.".into());
        }

        let warnings = self.warnings();
        parts.extend(warnings.iter().take(MAX_WARNINGS).map(|warning| {
            format!("Warning: {}", code(&shorten(warning, MAX_WARNING_CHARACTERS)))
        }));
        let sections = self.worklist.sections();
        let items = sections.flat_map(|(_, items)| items.iter().take(MAX_LINES_PER_SECTION));
        let items = items.collect_vec();
        let left_out = [
            (self.worklist.items.len() - items.len(), "more line"),
            (warnings.len().saturating_sub(MAX_WARNINGS), "more warning"),
        ];
        parts.push(if items.is_empty() {
            "Nothing here needs attention.".to_owned()
        } else {
            worklist::markdown(items).trim_end().to_owned()
        });
        let left_out = left_out.into_iter().filter(|(count, _)| *count > 0);
        parts
            .extend(left_out.map(|(count, noun)| {
                format!("And {}, which `--json` lists.", plural(count, noun))
            }));
        parts.join("\n\n") + "\n"
    }
}
