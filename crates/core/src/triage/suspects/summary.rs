//! One test's suspects, as its page and its draft give them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::blocks::{self, SuspectBlocks, Watched};
use super::kernels::{Suspects, attempts_by_side};
use crate::coverage::blocks::{KernelLines, describe_blocks};
use crate::coverage::{Coverage, KernelCoverage};
use crate::model::{BlockTables, ContentHash, Kernel, NameId};
use crate::results::histograms::EvidenceByReport;
use crate::selection::Selection;
use crate::text::plural;
use crate::triage::explain::Explanation;

const MAX_LISTED: usize = 20;

/// The suspects, the likeliest first, before their lines are known.
pub struct SuspectList<'a> {
    suspects: Vec<(&'a KernelCoverage, Option<SuspectBlocks<'a>>)>,
    failing_setups: usize,
    passing_setups: usize,
    /// Whether each failing attempt has a trace of its own.
    is_per_test: bool,
}

#[derive(Default)]
pub struct SuspectSummary {
    pub listed: Vec<Suspect>,
    /// The number of suspects that are not listed.
    pub others: usize,
    /// Sentences that say how strong the evidence is.
    pub strength: String,
}

pub struct Suspect {
    pub title: String,
    pub kernel: Kernel,
    /// The suspect lines or blocks if they are known, and otherwise the kernel's place.
    pub place: Option<String>,
    pub source_link: Option<String>,
    /// Whether no passing test ran that code, even where this one fails.
    pub is_unique_to_failures: bool,
}

impl<'a> SuspectList<'a> {
    /// `coverage` must rest on the selection alone, and `evidence` be that of the test's targets.
    pub fn of(
        selection: &'a Selection,
        coverage: &'a Coverage,
        evidence: &EvidenceByReport,
        test: NameId,
        explanation: Option<&Explanation>,
    ) -> Self {
        Self::found_by(&mut Suspects::new(selection, coverage), evidence, test, explanation)
    }

    /// Like [`Self::of`], for many tests that share a `finder`.
    pub fn found_by(
        finder: &mut Suspects<'a>,
        evidence: &EvidenceByReport,
        test: NameId,
        explanation: Option<&Explanation>,
    ) -> Self {
        let Suspects { selection, coverage, .. } = *finder;
        let (kernels, sides) =
            (finder.of(test, explanation), attempts_by_side(selection, test, explanation));
        let [failing_setups, passing_setups] = finder.setups(&sides).map(|setups| setups.len());
        let failing = Watched::each(&sides[0], selection, evidence);
        let with_blocks =
            blocks::find(selection, coverage, evidence, &failing, &sides[1], &kernels);
        let (kernels, is_per_test) = blocks::narrow_to_test(&failing, &kernels);
        let with_blocks = with_blocks.into_iter().map(|blocks| (blocks.kernel, Some(blocks)));
        let suspects = with_blocks.chain(kernels.iter().map(|kernel| (*kernel, None)));
        let suspects = suspects.unique_by(|(kernel, _)| kernel.entry.name).sorted_by_key(
            |(kernel, blocks)| {
                let is_unique = blocks.as_ref().is_some_and(|it| it.is_unique_to_failures);
                (
                    kernel.kernel().location.is_external,
                    !is_unique,
                    blocks.is_none(),
                    kernel.kernel().minor,
                )
            },
        );
        Self { suspects: suspects.collect(), failing_setups, passing_setups, is_per_test }
    }

    pub fn tables_to_read(&self) -> Vec<ContentHash> {
        let with_blocks =
            self.suspects.iter().take(MAX_LISTED).filter(|(_, blocks)| blocks.is_some());
        with_blocks.flat_map(|(kernel, _)| &kernel.blocks).flat_map(|it| it.tables()).collect()
    }

    pub fn summarize(&self, tables: &BlockTables) -> SuspectSummary {
        let listed = self.suspects.iter().take(MAX_LISTED).map(|(kernel, blocks)| {
            let (place, link) = blocks.as_ref().and_then(|blocks| locate(blocks, tables)).unzip();
            Suspect {
                title: kernel.title(),
                kernel: kernel.kernel().clone(),
                place: place.or_else(|| kernel.kernel().place()),
                source_link: link.flatten().or_else(|| kernel.entry.source_link()),
                is_unique_to_failures: blocks.as_ref().is_some_and(|it| it.is_unique_to_failures),
            }
        });
        let others = self.suspects.len().saturating_sub(MAX_LISTED);
        SuspectSummary { listed: listed.collect(), others, strength: self.strength() }
    }

    fn strength(&self) -> String {
        let failing = match self.failing_setups {
            1 => "the one setup".to_owned(),
            count => format!("all {count} setups"),
        };
        let passing = match self.passing_setups {
            1 => "not in the other one".to_owned(),
            count => format!("in none of the {count} others"),
        };
        let with_blocks = self.suspects.iter().filter_map(|(_, blocks)| blocks.as_ref());
        let unique = with_blocks.filter(|blocks| blocks.is_unique_to_failures).count();
        let verdict = match unique {
            _ if !self.is_per_test => {
                "The traces cover whole jobs, so another test may have run it: that is a weak lead. \
                 Trace with --per-test to narrow it to this test's lines."
                    .to_owned()
            }
            0 => "This test ran it, but nothing sets it apart from what passing tests ran there: that is a fair lead."
                .to_owned(),
            count => format!(
                "This test ran lines in {} that no passing test ran there: that is a strong lead.",
                plural(count, "kernel")
            ),
        };
        format!("This code ran in {failing} where the test goes wrong, and {passing}. {verdict}")
    }
}

/// Describes the lines of suspect blocks, and links to the first. A line that also has code in a
/// cleared block is named only if there is no other.
fn locate(suspect: &SuspectBlocks, tables: &BlockTables) -> Option<(String, Option<String>)> {
    let summary = suspect.build.summary();
    let table = tables.get(&summary.table)?;
    let touched = summary.lines(table).filter(|(_, blocks)| suspect.blocks.contains_any(blocks));
    let touched = touched.min_set_by_key(|(_, blocks)| suspect.cleared.contains_any(blocks));
    let chosen = BTreeSet::from_iter(touched.into_iter().map(|(place, _)| place));
    let Some((file, line)) = chosen.first() else {
        return Some((describe_blocks(table, &suspect.blocks), None));
    };
    let lines = KernelLines::of(suspect.kernel.blocks.as_ref()?, tables);
    Some((lines.describe(&chosen), suspect.build.build.source_link(file, *line)))
}
