//! The blocks that one test ran in every failing attempt, and in no passing one.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use crate::coverage::blocks::BuildBlocks;
use crate::coverage::{Coverage, KernelCoverage};
use crate::model::{BlockHits, BlockSet, ContentHash, Histogram, Side};
use crate::results::histograms::{EvidenceByReport, ReportHistograms};
use crate::selection::{Attempt, Selection};

pub(super) struct SuspectBlocks<'a> {
    pub kernel: &'a KernelCoverage,
    pub build: &'a BuildBlocks,
    pub blocks: BlockSet,
    /// What the failing test ran of the kernel besides.
    pub cleared: BlockSet,
    /// Whether the failing jobs have passing tests, and none of those ran these blocks either.
    pub is_unique_to_failures: bool,
}

/// Hits by kernel name and fingerprint.
type Hits<'a> = BTreeMap<(&'a str, ContentHash), BlockSet>;

/// Returns those of `kernels` that no failing attempt's own histograms rule out, and whether each
/// attempt has such histograms.
pub(super) fn narrow_to_test<'a>(
    failing: &[Watched],
    kernels: &[&'a KernelCoverage],
) -> (Vec<&'a KernelCoverage>, bool) {
    let kept = kernels.iter().filter(|kernel| !failing.iter().any(|it| it.rules_out(kernel)));
    (kept.copied().collect(), failing.iter().all(|it| it.own().next().is_some()))
}

/// Finds nothing unless each failing attempt has a histogram of its own. `ruled_out` are the kernels
/// that are known not to have run in any passing setup.
pub(super) fn find<'a>(
    selection: &Selection,
    coverage: &'a Coverage,
    evidence: &EvidenceByReport,
    failing: &[Watched],
    passing: &[Attempt],
    ruled_out: &[&KernelCoverage],
) -> Vec<SuspectBlocks<'a>> {
    let Some(common) = failing.iter().map(|it| united(it.own())).reduce(intersection) else {
        return Vec::new();
    };
    if common.is_empty() || passing.is_empty() {
        return Vec::new();
    }
    let passing = Watched::each(passing, selection, evidence);
    let in_passing = united(passing.iter().flat_map(Watched::narrowest));
    let passing_tests = failing.iter().flat_map(|it| it.of_passing_tests(selection)).collect_vec();
    let in_passing_tests = united(passing_tests.iter().copied());

    let ruled_out: HashSet<_> = ruled_out.iter().map(|kernel| kernel.entry.name).collect();
    let suspect = |(code @ (name, fingerprint), ran): (_, BlockSet)| {
        let (kernel, build) = with_code(coverage, name, fingerprint)?;
        // The blocks of another build say nothing of these.
        let from_name = in_passing.range((name, ContentHash(0))..).map(|(other, _)| *other);
        let has_other_build = from_name.take_while(|other| other.0 == name).any(|it| it != code);
        let is_ruled_out = ruled_out.contains(&kernel.entry.name);
        if !is_ruled_out && (has_other_build || !passing.iter().all(|it| it.lists_all_of(kernel))) {
            return None;
        }
        let without = |set: &BlockSet, other: Option<&BlockSet>| {
            let mut rest = set.clone();
            other.inspect(|other| rest.remove_all(other));
            rest
        };
        let blocks = without(&ran, in_passing.get(&code));
        let unique = without(&blocks, in_passing_tests.get(&code));
        let is_unique_to_failures = !passing_tests.is_empty() && !unique.is_empty();
        let blocks = if is_unique_to_failures { unique } else { blocks };
        let mut cleared = without(&ran, Some(&blocks));
        cleared.add_all(in_passing.get(&code).unwrap_or(&BlockSet::default()));
        (!blocks.is_empty()).then_some(SuspectBlocks {
            kernel,
            build,
            blocks,
            cleared,
            is_unique_to_failures,
        })
    };
    common.into_iter().filter_map(suspect).collect()
}

/// The histograms that watched one attempt.
pub(super) struct Watched<'a> {
    attempt: Attempt<'a>,
    all: ReportHistograms<'a>,
    specific: Vec<usize>,
}

impl<'a> Watched<'a> {
    pub fn each(
        attempts: &[Attempt<'a>],
        selection: &'a Selection,
        evidence: &'a EvidenceByReport,
    ) -> Vec<Self> {
        let watch = |&attempt: &Attempt<'a>| {
            let all = ReportHistograms::of(attempt.report, selection, evidence);
            let specific = all.specific_to(selection.names.name(attempt.stored_test()));
            Self { attempt, all, specific }
        };
        attempts.iter().map(watch).collect()
    }

    /// Returns the histograms of this test alone.
    fn own(&self) -> impl Iterator<Item = &'a Histogram> {
        let histograms = self.all.with_job_wide(&self.specific).into_iter();
        histograms.map(|scoped| scoped.histogram).filter(|it| it.single_test().is_some())
    }

    /// Returns the histograms of this test, or else those of its whole job.
    fn narrowest(&self) -> Vec<&'a Histogram> {
        let all = self.all.with_job_wide(&self.specific);
        let count = if self.specific.is_empty() { all.len() } else { self.specific.len() };
        all.into_iter().take(count).map(|scoped| scoped.histogram).collect()
    }

    fn rules_out(&self, kernel: &KernelCoverage) -> bool {
        let own = self.all.with_job_wide(&self.specific).into_iter();
        let own = own.filter(|it| it.histogram.single_test().is_some());
        let mut of_binary =
            own.filter(|it| it.scope.covers(kernel.kernel(), &kernel.id().binary)).peekable();
        let name = &*kernel.id().name;
        of_binary.peek().is_some()
            && of_binary.all(|it| it.negative.lists_all_kernels)
            && self.own().all(|histogram| !histogram.kernels.contains_key(name))
    }

    fn lists_all_of(&self, kernel: &KernelCoverage) -> bool {
        let all = self.all.with_job_wide(&self.specific).into_iter();
        let mut of_binary =
            all.filter(|it| it.scope.covers(kernel.kernel(), &kernel.id().binary)).peekable();
        of_binary.peek().is_some() && of_binary.all(|scoped| scoped.negative.lists_all_blocks)
    }

    /// Returns the histograms of the tests that only passed in the same report.
    fn of_passing_tests(&self, selection: &Selection) -> Vec<&'a Histogram> {
        let attempts = || self.attempt.report.stored().iter();
        let failed = attempts().filter(|(_, status)| status.side() == Some(Side::Failing));
        let failed: HashSet<_> =
            failed.map(|(test, _)| test).chain([self.attempt.stored_test()]).collect();
        let passed = attempts().filter(|(test, status)| {
            status.side() == Some(Side::Passing) && !failed.contains(test)
        });
        let indices = passed.flat_map(|(test, _)| self.all.specific_to(selection.names.name(test)));
        let histograms = self.all.with_job_wide(&indices.collect_vec()).into_iter();
        histograms.map(|scoped| scoped.histogram).filter(|it| it.single_test().is_some()).collect()
    }
}

fn united<'a>(histograms: impl Iterator<Item = &'a Histogram>) -> Hits<'a> {
    let mut hits = Hits::new();
    for (name, BlockHits { fingerprint, executed }) in
        histograms.flat_map(|it| it.blocks.iter().flatten())
    {
        hits.entry((name, *fingerprint)).or_default().add_all(executed);
    }
    hits
}

fn intersection<'a>(mut hits: Hits<'a>, other: Hits<'a>) -> Hits<'a> {
    hits.retain(|code, blocks| other.get(code).inspect(|other| blocks.keep_only(other)).is_some());
    hits
}

fn with_code<'a>(
    coverage: &'a Coverage,
    name: &str,
    fingerprint: ContentHash,
) -> Option<(&'a KernelCoverage, &'a BuildBlocks)> {
    let namesakes = coverage.named(name).iter();
    namesakes.filter(|kernel| kernel.today().last_seen.is_some()).find_map(|kernel| {
        let mut builds = kernel.blocks.iter().flat_map(|blocks| &blocks.builds);
        Some((kernel, builds.find(|build| build.summary().fingerprint == fingerprint)?))
    })
}
