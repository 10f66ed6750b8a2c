use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use itertools::Itertools;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::raw::by_binary;
use super::{
    BinaryScope, ExecutedBlocks, LastSeen, Lists, NegativeEvidence, RawEvidence, ZeroCounts,
};
use crate::isa::Feature;
use crate::model::{
    BinaryGlob, BinaryName, Completeness, Glob, Header, Histogram, Kernel, Names, Outcome,
    Position, ReportRef,
};

/// How many of the latest summaries are searched for one that a histogram of one test can join.
const MAX_SEARCHED_SUMMARIES: usize = 256;

/// Everything that is known to have executed on one setup, each item with the newest report that
/// saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The report that started last.
    pub latest: ReportRef,
    /// Every test that ever ran, grouped by the newest run that ran it.
    pub ran: Vec<(ReportRef, RoaringBitmap)>,
    /// Features executed anywhere in the process.
    pub features: BTreeMap<Feature, ReportRef>,
    pub entered: BTreeMap<BinaryScope, KernelHits>,
    pub blocks: ExecutedBlocks,
    /// Kernels that a result says it ran.
    pub named: LastSeen,
    /// Mnemonics executed, keyed by the scope and the zero-count features of their histogram.
    /// `vpdpbusd` belongs to two extensions, and is no witness of one whose count was zero.
    pub mnemonics: BTreeMap<(BinaryScope, ZeroCounts<Feature>), BTreeMap<String, ReportRef>>,
    pub histogram_sets: BTreeMap<HistogramKey, HistogramSet>,
    /// Features that a JIT emitted.
    pub emitted: BTreeMap<Feature, ReportRef>,
    /// Those of `emitted` that executed in the JIT's code.
    pub executed_in_jit: BTreeMap<Feature, ReportRef>,
}

/// The kernels that were entered, and those in which each feature executed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelHits {
    pub entered: LastSeen,
    pub features: BTreeMap<Feature, LastSeen>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HistogramKey {
    pub tool: Option<String>,
    pub binary: Option<BinaryGlob>,
    pub tests: Option<Glob>,
}

/// The histograms of one kind from the newest run that has any: one for each process and shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistogramSet {
    pub position: Position,
    pub summaries: Vec<HistogramSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistogramSummary {
    pub report_ref: ReportRef,
    pub scope: BinaryScope,
    pub negative: NegativeEvidence,
    /// Whether the histogram watched a JIT.
    pub is_jit: bool,
    /// The tests of the histogram's own report, or the single tests that it watched. If empty, the
    /// histogram covers its whole run.
    pub tests: RoaringBitmap,
    /// The kernels that the histogram's own report declared in the files that it watched, by binary.
    pub declared: BTreeMap<BinaryName, RoaringBitmap>,
}

impl Evidence {
    pub fn of(header: &Header, raw: &RawEvidence, lists: &Lists, names: &Names) -> Self {
        let report_ref = header.report_ref();
        let mut evidence = Self {
            latest: report_ref,
            ran: Vec::from_iter((!raw.ran.is_empty()).then(|| (report_ref, raw.ran.clone()))),
            features: BTreeMap::new(),
            entered: kernel_hits(&raw.histograms, report_ref, names),
            blocks: ExecutedBlocks::of(&raw.histograms, report_ref.position, names),
            named: LastSeen::of(report_ref, raw.named.clone()),
            mnemonics: BTreeMap::new(),
            histogram_sets: BTreeMap::new(),
            emitted: BTreeMap::new(),
            executed_in_jit: BTreeMap::new(),
        };
        let declared = by_binary(lists).into_iter().map(|(binary, lists)| {
            let kernels = lists.iter().flat_map(|(_, list)| &list.0).collect_vec();
            let unwatched = unwatched_files(&binary, &kernels, &raw.histograms);
            let kernels =
                kernels.into_iter().filter(|kernel| !unwatched.contains(&kernel.binary.as_deref()));
            let mut find_name = names.finder();
            (binary, kernels.filter_map(|kernel| find_name(&kernel.name)).collect())
        });
        let declared: BTreeMap<_, _> = declared.collect();
        let finished = header.envelope.outcome == Outcome::Complete;
        let is_per_test = raw.histograms.iter().filter_map(Histogram::single_test).nth(1).is_some();
        for histogram in &raw.histograms {
            evidence.add_counts(histogram, report_ref);
            let test =
                histogram.single_test().filter(|_| is_per_test).and_then(|name| names.id(name));
            let key = HistogramKey {
                tool: histogram.tool.clone(),
                binary: histogram.binary.as_ref().map(|binary| BinaryGlob::of(binary.as_str())),
                tests: test.map(|_| Glob::new("*")).or_else(|| histogram.test_filter().cloned()),
            };
            let scope = BinaryScope::of(histogram);
            let negative = if finished {
                NegativeEvidence::of(histogram)
            } else {
                NegativeEvidence::for_unfinished_job()
            };
            let empty = HistogramSet { position: report_ref.position, summaries: Vec::new() };
            let summaries = &mut evidence.histogram_sets.entry(key).or_insert(empty).summaries;

            // Thousands of per-test histograms are merged into the few summaries that differ.
            let is_jit = histogram.emitted.is_some();
            let is_alike = |summary: &&mut HistogramSummary| {
                summary.scope == scope && summary.negative == negative && summary.is_jit == is_jit
            };
            let alike = test.and_then(|_| {
                summaries.iter_mut().rev().take(MAX_SEARCHED_SUMMARIES).find(is_alike)
            });
            match test.zip(alike) {
                Some((test, summary)) => _ = summary.tests.insert(test),
                None => {
                    let tests = test.map_or_else(|| raw.ran.clone(), |test| [test].into());
                    summaries.push(HistogramSummary {
                        report_ref,
                        scope,
                        negative,
                        is_jit,
                        tests,
                        declared: declared.clone(),
                    });
                }
            }
        }
        evidence
    }

    fn add_counts(&mut self, histogram: &Histogram, report_ref: ReportRef) {
        let executed = histogram.executed_features();
        self.features.extend(executed.iter().map(|feature| (feature.clone(), report_ref)));
        for feature in &histogram.emitted_features() {
            self.emitted.insert(feature.clone(), report_ref);
            if executed.contains(feature) {
                self.executed_in_jit.insert(feature.clone(), report_ref);
            }
        }

        // A complete list of kernels is better evidence than any witness.
        let mnemonics = histogram.executed_mnemonics();
        if !mnemonics.is_empty() && !histogram.is_complete(Completeness::Kernels) {
            let context = (BinaryScope::of(histogram), ZeroCounts::of_features(histogram));
            let seen = mnemonics.into_iter().map(|mnemonic| (mnemonic, report_ref));
            self.mnemonics.entry(context).or_default().extend(seen);
        }
    }

    /// Adds `other`. The order in which reports are added makes no difference.
    pub fn merge(&mut self, other: Self) {
        self.latest = std::cmp::max_by_key(self.latest, other.latest, |latest| {
            (latest.time(), latest.report)
        });
        other.ran.into_iter().for_each(|(report_ref, tests)| self.add_ran(report_ref, tests));
        merge_newest(&mut self.features, other.features);
        merge_newest(&mut self.emitted, other.emitted);
        merge_newest(&mut self.executed_in_jit, other.executed_in_jit);
        self.named.merge(other.named);
        self.blocks.merge(other.blocks);
        merge_maps(&mut self.mnemonics, other.mnemonics, merge_newest);
        merge_maps(&mut self.entered, other.entered, |kernel_hits, other| {
            kernel_hits.entered.merge(other.entered);
            merge_maps(&mut kernel_hits.features, other.features, LastSeen::merge);
        });
        merge_maps(&mut self.histogram_sets, other.histogram_sets, |set, other| {
            match other.position.compare(set.position) {
                Ordering::Greater => *set = other,
                Ordering::Equal => set.summaries.extend(other.summaries),
                Ordering::Less => {}
            }
        });
    }

    fn add_ran(&mut self, mut report_ref: ReportRef, mut tests: RoaringBitmap) {
        for (known_report, known_tests) in &mut self.ran {
            match report_ref.position.compare(known_report.position) {
                Ordering::Greater => {}
                Ordering::Equal => {
                    report_ref = report_ref.newer(*known_report);
                    tests |= std::mem::take(known_tests);
                }
                Ordering::Less => tests -= &*known_tests,
            }
        }
        self.ran.iter_mut().for_each(|(_, known_tests)| *known_tests -= &tests);
        self.ran.push((report_ref, tests));
        self.ran.retain(|(_, tests)| !tests.is_empty());
    }
}

/// Returns the files of one binary that nothing watched, because the histograms name its other files.
/// Cargo's tests of a library and of its program are such files.
fn unwatched_files<'a>(
    binary: &BinaryName,
    kernels: &[&'a Kernel],
    histograms: &[Histogram],
) -> Vec<Option<&'a str>> {
    let mut files =
        kernels.iter().map(|kernel| kernel.binary.as_deref()).dedup().unique().collect_vec();
    if files.len() < 2 {
        return Vec::new();
    }
    let file_name = |path: Option<&str>| Some(path?.rsplit(['/', '\\']).next()?.to_lowercase());
    let distinct = histograms.iter().unique_by(|histogram| &histogram.binary);
    let watched: Vec<_> = distinct
        .filter(|histogram| BinaryScope::of(histogram).covers(kernels[0], binary))
        .map(|histogram| file_name(histogram.binary.as_ref().map(Glob::as_str)))
        .collect();
    let names_files = watched.iter().all(|name| files.iter().any(|file| file_name(*file) == *name));
    files.retain(|file| !watched.is_empty() && names_files && !watched.contains(&file_name(*file)));
    files
}

fn kernel_hits(
    histograms: &[Histogram],
    report_ref: ReportRef,
    names: &Names,
) -> BTreeMap<BinaryScope, KernelHits> {
    let mut scopes = BTreeMap::<_, (RoaringBitmap, BTreeMap<_, RoaringBitmap>)>::new();
    let mut scope_of_image = BTreeMap::new();
    for histogram in histograms {
        let histogram_scope = BinaryScope::of(histogram);
        for (name, counts, function) in histogram.entered() {
            let Some(kernel) = names.id(name) else { continue };
            let images = function.iter().flat_map(|function| &function.images);
            let image_scopes = images.map(|image| {
                scope_of_image.entry(image).or_insert_with(|| BinaryScope::binary(image)).clone()
            });
            for scope in image_scopes.pad_using(1, |_| histogram_scope.clone()) {
                let (entered, features) = scopes.entry(scope).or_default();
                entered.insert(kernel);
                for feature in counts.executed().iter() {
                    features.entry(feature.clone()).or_default().insert(kernel);
                }
            }
        }
    }
    let seen = |kernels| LastSeen::of(report_ref, kernels);
    let kernel_hits = scopes.into_iter().map(|(scope, (entered, features))| {
        let features = features.into_iter().map(|(feature, kernels)| (feature, seen(kernels)));
        (scope, KernelHits { entered: seen(entered), features: features.collect() })
    });
    kernel_hits.collect()
}

fn merge_newest<K: Ord>(map: &mut BTreeMap<K, ReportRef>, other: BTreeMap<K, ReportRef>) {
    merge_maps(map, other, |newest, report_ref| *newest = newest.newer(report_ref));
}

pub(super) fn merge_maps<K: Ord, V>(
    map: &mut BTreeMap<K, V>,
    other: BTreeMap<K, V>,
    merge: impl Fn(&mut V, V),
) {
    for (key, value) in other {
        match map.entry(key) {
            Entry::Occupied(entry) => merge(entry.into_mut(), value),
            Entry::Vacant(entry) => _ = entry.insert(value),
        }
    }
}
