//! The report in a terminal.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use isacov_core::coverage::blocks::BlockGap;
use isacov_core::coverage::{Advice, KernelCoverage, Verdict};
use isacov_core::isa::{FeatureSet, Setting};
use isacov_core::model::limits::shorten;
use isacov_core::model::{Labels, Side};
use isacov_core::results::divergence::Groups;
use isacov_core::summary::comparison::Comparison;
use isacov_core::summary::gaps::{KernelGap, gaps};
use isacov_core::summary::partly_run::PartlyRun;
use isacov_core::summary::standalone::Analysis;
use isacov_core::summary::worklist::{Item, Kind, Subject};
use isacov_core::text::plural;
use isacov_core::triage::rows::{Row, Standing};
use itertools::Itertools;

use super::targets::Targets;
use crate::table::Table;
use crate::terminal::printable;
use crate::trace::leaks;

const MAX_ROWS: usize = 8;
const MAX_CHANGES: usize = 20;
const MAX_CHARACTERS: usize = 300;

pub struct Tables<'a> {
    analysis: &'a Analysis<'a>,
    targets: Targets<'a>,
}

impl fmt::Display for Tables<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.targets(), self.jit())?;
        let Analysis { coverage, comparison, .. } = self.analysis;
        for table in [
            self.differences(),
            self.leaks(),
            self.kernels_left(),
            self.parts_left(),
            self.other_items(),
        ] {
            f.write_str(&table)?;
        }
        if !coverage.has_jit || !coverage.kernels.is_empty() {
            writeln!(f, "{}", printable(&self.totals()))?;
        }
        comparison.iter().try_for_each(|comparison| write!(f, "\n{}", changes(comparison)))
    }
}

impl<'a> Tables<'a> {
    pub fn new(analysis: &'a Analysis<'a>, targets: Targets<'a>) -> Self {
        Self { analysis, targets }
    }

    /// Returns the kernels that ran on a target, by index.
    fn ran_on(&self, target: &Labels) -> Vec<usize> {
        let coverage = &self.analysis.coverage;
        let setups =
            coverage.fleet.setups.iter().positions(|setup| setup.target() == target).collect_vec();
        let is_of_target = |setup| setups.contains(setup);
        coverage.kernels.iter().positions(|kernel| kernel.ran_on.iter().any(is_of_target)).collect()
    }

    fn targets(&self) -> Table<6> {
        let Targets { list, ending_title, .. } = &self.targets;
        let mut table =
            Table::new([self.targets.noun(), ending_title, "tests", "kernels", "new", "leaks"]);
        let mut seen = HashSet::new();
        for target in list {
            let ran = self.ran_on(target.labels);
            let new = ran.iter().filter(|kernel| seen.insert(**kernel)).count();
            let mut setups = self.analysis.coverage.fleet.setups.iter();
            let is_measured =
                setups.any(|setup| setup.target() == target.labels && setup.has_evidence());
            let if_measured =
                |count: usize| if is_measured { count.to_string() } else { "-".to_owned() };
            table.push([
                self.targets.name(target.labels),
                target.ending.clone(),
                if target.counts.total() == 0 { "-".to_owned() } else { target.counts.to_string() },
                if_measured(ran.len()),
                if_measured(new),
                if target.leaks > 0 { target.leaks.to_string() } else { if_measured(0) },
            ]);
        }
        table
    }

    /// Lists what each target's JIT code executed, by the features that imply the rest.
    fn jit(&self) -> Table<3> {
        let mut table = Table::new([self.targets.noun(), "JIT code executed", "and only emitted"]);
        for target in &self.targets.list {
            let setups = self.analysis.coverage.fleet.setups.iter();
            for setup in setups.filter(|setup| setup.has_jit() && setup.target() == target.labels) {
                let [executed, emitted] =
                    [&setup.evidence.executed_in_jit, &setup.evidence.emitted]
                        .map(|features| features.keys().cloned().collect::<FeatureSet>());
                let rest = emitted.difference(&executed.closure());
                table.push([
                    self.targets.name(target.labels),
                    executed.reduced().titles(),
                    rest.reduced().titles(),
                ]);
            }
        }
        table
    }

    fn differences(&self) -> String {
        let Analysis { selection, rows, explanations, .. } = self.analysis;
        let is_about_values = |row: &&Row| {
            explanations.get(&row.test).is_some_and(|explanation| explanation.is_about_values)
        };
        let rows = rows.iter().filter(|row| row.standing == Standing::Divergent);
        let rows = rows.sorted_by_key(is_about_values).collect_vec();
        let mut table =
            Table::new([&format!("differs between {}s", self.targets.noun()), "when", "how"]);
        for row in rows.iter().take(MAX_ROWS) {
            let groups = Groups::of(selection, row.test);
            let failing = groups.groups.iter().filter(|group| group.side == Side::Failing);
            let failing = failing.flat_map(|group| group.targets()).unique().collect_vec();
            let how =
                match groups.difference().filter(|_| is_about_values(row) || failing.is_empty()) {
                    Some(difference) => format!("values differ {difference}"),
                    None => format!("fails {}", self.targets.place(&failing)),
                };
            let causes =
                explanations.get(&row.test).into_iter().flat_map(|explanation| &explanation.causes);
            let when =
                Some(causes.map(|cause| &cause.when).join("; ")).filter(|when| !when.is_empty());
            table.push([
                short(selection.names.name(row.test)),
                when.unwrap_or("unexplained".to_owned()),
                how,
            ]);
        }
        with_rest(table.to_string(), rows.len().saturating_sub(MAX_ROWS), "more test")
    }

    fn leaks(&self) -> String {
        let (waived, open): (Vec<_>, Vec<_>) =
            self.analysis.selection.leaks().into_iter().partition(|found| found.is_triaged());
        let open = open.iter().map(|found| found.leak());
        let open = open
            .unique_by(|leak| (&leak.binary, &leak.function, &leak.feature))
            .cloned()
            .collect_vec();
        let waived =
            (!waived.is_empty()).then(|| format!("Waived: {}.", plural(waived.len(), "leak")));
        let parts = [leaks::describe(&open).trim().to_owned(), waived.unwrap_or_default()];
        parts.into_iter().filter(|part| !part.is_empty()).map(|part| part + "\n\n").collect()
    }

    /// Lists the kernels that are not proven to have run, with a row for each verdict and step.
    fn kernels_left(&self) -> String {
        let verdicts = [Verdict::Never, Verdict::Partial, Verdict::Unknown];
        let gaps = verdicts
            .into_iter()
            .flat_map(|verdict| gaps(&self.analysis.coverage, verdict))
            .collect_vec();
        let steps = gaps.iter().filter_map(|gap| gap.advice.first()).collect_vec();
        let row_of = |gap: &KernelGap| {
            let step = gap.advice.first().map(|step| describe_step(step, &steps));
            (gap.kernels[0].today().verdict, step.unwrap_or_default())
        };
        let gaps = gaps.iter().map(|gap| (row_of(gap), gap)).collect_vec();

        let mut table = Table::new(["left", "verdict", "such as", "next step"]);
        let mut rest = 0;
        for (index, row @ (verdict, step)) in gaps.iter().map(|(row, _)| row).unique().enumerate() {
            let gaps = gaps.iter().filter(|(other, _)| other == row);
            let kernels = gaps.flat_map(|(_, gap)| &gap.kernels).collect_vec();
            let example = kernels
                .iter()
                .min_by_key(|kernel| (Reverse(&kernel.headline), kernel.id().name.len()));
            match example {
                Some(example) if index < MAX_ROWS => table.push([
                    kernels.len().to_string(),
                    verdict.to_string(),
                    describe_kernel(example),
                    step.clone(),
                ]),
                _ => rest += kernels.len(),
            }
        }
        with_rest(table.to_string(), rest, "more kernel")
    }

    /// Lists what never ran of the kernels that did run.
    fn parts_left(&self) -> String {
        let kernels = PartlyRun::of(&self.analysis.coverage).proven;
        let mut table = Table::new(["ran", "blocks", "but these parts never did"]);
        for (kernel, blocks) in kernels.iter().take(MAX_ROWS) {
            if let Some(gap) = BlockGap::of(blocks, self.analysis.reports.block_tables()) {
                table.push([
                    kernel.title(),
                    format!("{} of {}", gap.executed, gap.total),
                    gap.place().to_owned(),
                ]);
            }
        }
        with_rest(table.to_string(), kernels.len().saturating_sub(MAX_ROWS), "more kernel")
    }

    /// Lists the items of the worklist that no other table stands for.
    fn other_items(&self) -> String {
        let is_other = |item: &&Item| match item.subject {
            Subject::Leaks { .. } | Subject::Blocks(_) | Subject::UnknownKernels => false,
            Subject::Kernels { verdict, .. } => verdict == Verdict::Emulated,
            _ => !matches!(item.kind, Kind::Divergent | Kind::BlocksUnexecuted),
        };
        let (mut table, mut rest) = (Table::new(["also", "what"]), 0);
        for (kind, items) in self.analysis.worklist.sections() {
            let mut items = items.iter().filter(is_other);
            for item in items.by_ref().take(MAX_ROWS) {
                table.push([kind.title().to_lowercase(), short(&item.to_string())]);
            }
            rest += items.count();
        }
        with_rest(table.to_string(), rest, "more line")
    }

    fn totals(&self) -> String {
        let coverage = &self.analysis.coverage;
        if coverage.kernels.is_empty() {
            return "No kernel was found, so nothing is known of which code ran.".to_owned();
        }
        let ran = coverage.kernels.iter().filter(|kernel| !kernel.ran_on.is_empty()).count();
        let kernels = plural(coverage.kernels.len(), "kernel");
        let is_all_known =
            coverage.kernels.iter().all(|kernel| kernel.today().verdict != Verdict::Unknown);
        let mut text =
            format!("Of {kernels}, {}{ran} ran", if is_all_known { "" } else { "at least " });
        if let ([first, _, ..], true) = (&self.targets.list[..], self.targets.are_levels) {
            let (alone, level) = (self.ran_on(first.labels).len(), self.targets.name(first.labels));
            text += &format!(" ({alone} at level {level})");
        }
        let left = coverage.major_kernels().filter(|kernel| kernel.ran_on.is_empty()).count();
        match coverage.kernels.len() - ran - left {
            0 => text + ".",
            unlisted => format!("{text}. Not listed: {unlisted} with little vector code."),
        }
    }
}

fn changes(comparison: &Comparison) -> String {
    let mut table = Table::new(["blocks", "change", "of", "what happened"]);
    for change in comparison.changes.iter().take(MAX_CHANGES) {
        let place = change.subject.place().map(|place| format!(" at {place}"));
        let excuse = change.excuse.as_ref().map(|excuse| format!("; {excuse}"));
        table.push([
            if change.is_blocking() { "yes" } else { "no" }.to_owned(),
            change.kind.to_string(),
            short(&(change.subject.name() + &place.unwrap_or_default())),
            short(&(change.describe() + &excuse.unwrap_or_default())),
        ]);
    }
    let rest = comparison.changes.len().saturating_sub(MAX_CHANGES);
    let warnings = comparison.warnings.iter().map(|warning| format!("warning: {warning}"));
    let lines = warnings.chain([format!("{}: {}.", comparison.headline(), comparison.sides())]);
    lines.fold(with_rest(table.to_string(), rest, "more change"), |text, line| {
        text + &printable(&line) + "\n"
    })
}

/// Describes a step for someone at a terminal, who has no jobs to copy. Those among `all` that
/// differ only in a switch's value get the same text.
fn describe_step(step: &Advice, all: &[&Advice]) -> String {
    match step {
        Advice::Mask { level, .. } => format!("Sweep with --levels {level}"),
        Advice::SetSwitch { setting: Setting { library, .. }, .. } => {
            let values = all.iter().filter_map(|other| match other {
                Advice::SetSwitch { setting, .. } if setting.library == *library => {
                    Some(setting.value)
                }
                _ => None,
            });
            format!("Run the tests with {}", library.with_value(&values.unique().join(" or ")))
        }
        Advice::ClearSwitch { library, .. } => format!("Run the tests without {}", library.switch),
        Advice::ForceBaseline { .. } => "Force the plainest kernels: no CPU picks them".to_owned(),
        Advice::AddTest { missing: Some(_) } => {
            "Try other inputs: it is called, but its ISA code never runs".to_owned()
        }
        Advice::CheckDispatch(_) => "Check why the dispatcher passes it over".to_owned(),
        Advice::AddTest { .. } | Advice::AddTestOn(_) => {
            "Add tests: none reaches this code".to_owned()
        }
        _ => step.to_string(),
    }
}

fn describe_kernel(kernel: &KernelCoverage) -> String {
    match &kernel.headline {
        Some(feature) => format!("{} ({})", kernel.title(), feature.title()),
        None => kernel.title(),
    }
}

fn short(text: &str) -> String {
    shorten(text, MAX_CHARACTERS).into_owned()
}

fn with_rest(table: String, rest: usize, noun: &str) -> String {
    match rest {
        0 => table,
        _ => format!("{}\nand {}\n\n", table.trim_end(), plural(rest, noun)),
    }
}
