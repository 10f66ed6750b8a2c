//! The setups and their evidence, prepared for judging.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use roaring::{MultiOps, RoaringBitmap};

use crate::isa::{Arch, Feature, FeatureSet};
use crate::model::evidence::{Catalog, Evidence, HistogramSummary, LastSeen, SetupKey};
use crate::model::{
    BinaryName, BuildId, Glob, Header, Kernel, KernelId, KernelList, Labels, Machine, Mode, Names,
    ReportRef, Settings, TargetScan,
};

pub struct Fleet {
    pub setups: Vec<Setup>,
    /// Sorted by the targets' labels.
    pub target_kernels: Vec<TargetKernels>,
    pub lists: HashMap<BuildId, Arc<KernelList>>,
    /// The newest scans of each binary on each target, once they have been added.
    pub scans: Vec<TargetScan>,
    pub names: Arc<Names>,
    pub settings: Settings,
    pub now: Timestamp,
    /// The files that the lists name for each binary. Only kernel rules need them.
    files: HashMap<BinaryName, BTreeSet<Option<String>>>,
}

pub struct Setup {
    /// The header of the setup's latest report.
    pub header: Header,
    pub evidence: Arc<Evidence>,
    pub is_live: bool,
    /// The index of its target in [`Fleet::target_kernels`], if the target declares kernels.
    pub(super) target_index: Option<usize>,
    /// The tests that it has run.
    pub tests: RoaringBitmap,
    /// For each summary of each histogram set, those of `tests` that the summary does not cover.
    uncovered_tests: Vec<Vec<RoaringBitmap>>,
    /// By binary, the kernels that all its histograms' reports declare, and that no evidence names.
    pub(super) unseen_kernels: BTreeMap<BinaryName, RoaringBitmap>,
}

/// The kernels that one target declares.
pub struct TargetKernels {
    pub header: Header,
    pub catalog: Arc<Catalog>,
}

impl Fleet {
    /// Merges the evidence of equal setups. The caller must add the kernel lists.
    pub(super) fn new(
        evidence: Vec<(Header, Arc<Evidence>)>,
        target_kernels: Vec<TargetKernels>,
        names: Arc<Names>,
        settings: Settings,
        now: Timestamp,
    ) -> Self {
        let mut merged = BTreeMap::<_, (Header, Arc<Evidence>)>::new();
        for (header, evidence) in evidence {
            let key = SetupKey::of(&header.envelope);
            let Some((latest, combined)) = merged.get_mut(&key) else {
                merged.insert(key, (header, evidence));
                continue;
            };
            Arc::make_mut(combined).merge(Arc::unwrap_or_clone(evidence));
            if combined.latest.report == header.id {
                *latest = header;
            }
        }
        let mut fleet = Self {
            setups: Vec::new(),
            target_kernels,
            lists: HashMap::new(),
            scans: Vec::new(),
            names,
            settings,
            now,
            files: HashMap::new(),
        };
        fleet.setups =
            merged.into_values().map(|(header, evidence)| fleet.setup(header, evidence)).collect();
        fleet
    }

    /// Returns the builds that the targets currently declare, and whose lists have not been added.
    pub fn missing_builds(&self) -> BTreeSet<BuildId> {
        let binaries =
            self.target_kernels.iter().flat_map(|target| target.catalog.binaries.values());
        let builds = binaries.flat_map(|binary| binary.builds.keys());
        builds.filter(|build| !self.lists.contains_key(build)).cloned().collect()
    }

    /// Adds a kernel list, corrected by the kernel rules of the settings.
    pub fn add_list(&mut self, id: BuildId, mut list: Arc<KernelList>) {
        let rules = &self.settings.kernel_rules;
        if !rules.is_empty() {
            for kernel in list.0.iter().unique_by(|kernel| &kernel.binary) {
                self.files.entry(kernel.binary_name()).or_default().insert(kernel.binary.clone());
            }
            let correct = |kernel: &Kernel| {
                rules.iter().try_fold(kernel.clone(), |kernel, rule| rule.apply(kernel))
            };
            list = Arc::new(KernelList(list.0.iter().filter_map(correct).collect()));
        }
        self.lists.insert(id, list);
    }

    /// Whether the settings ignore a kernel, which need not be in any current list.
    pub(super) fn ignores(&self, id: &KernelId) -> bool {
        let files = self.files.get(&id.binary).into_iter().flatten().cloned();
        // An empty list names no file.
        files.chain([Some(id.binary.to_string())]).any(|binary| {
            let (name, arch) = (id.name.to_string(), id.arch.clone());
            let kernel = Kernel { name, binary, arch, ..Kernel::default() };
            self.settings.kernel_rules.iter().any(|rule| rule.ignores(&kernel))
        })
    }

    fn setup(&self, header: Header, evidence: Arc<Evidence>) -> Setup {
        let is_recent = |report: &ReportRef| {
            !self.settings.live_days.passed(report.time(), evidence.latest.time())
        };
        let runs: Vec<_> = evidence.ran.iter().filter(|(report, _)| is_recent(report)).collect();
        let tests_of_runs = |keep: &dyn Fn(&ReportRef) -> bool| {
            runs.iter()
                .filter(|(report, _)| keep(report))
                .fold(RoaringBitmap::new(), |all, (_, tests)| all | tests)
        };
        let tests = tests_of_runs(&|_| true);
        let uncovered_tests = evidence.histogram_sets.iter().map(|(key, set)| {
            // A later histogram need not cover a test that the setup has stopped running.
            let dropped = tests_of_runs(&|report| report.position.compare(set.position).is_lt());
            let matches = key.tests.as_ref().filter(|glob| glob.as_str() != "*").map(Glob::matcher);
            let not_covered_by = |summary: &HistogramSummary| {
                let covers_all = summary.tests.is_empty() || tests.is_subset(&summary.tests);
                let mut uncovered = if covers_all {
                    RoaringBitmap::new()
                } else {
                    &tests - &dropped - &summary.tests
                };
                if let Some(matches) = &matches {
                    uncovered.extend(tests.iter().filter(|test| !matches(self.names.name(*test))));
                }
                uncovered
            };
            set.summaries.iter().map(not_covered_by).collect()
        });
        Setup {
            is_live: self.is_live(&header),
            target_index: self.target_index(&header.envelope.labels),
            uncovered_tests: uncovered_tests.collect(),
            unseen_kernels: unseen_kernels(&evidence),
            tests,
            header,
            evidence,
        }
    }

    pub fn target_index(&self, target: &Labels) -> Option<usize> {
        self.target_kernels.binary_search_by_key(&target, |it| &it.header.envelope.labels).ok()
    }

    pub(super) fn is_live(&self, latest: &Header) -> bool {
        !latest.retired
            && (latest.position.ahead
                || !self.settings.live_days.passed(latest.envelope.started_at, self.now))
    }

    pub fn is_old(&self, report: ReportRef) -> bool {
        self.settings.stale_days.passed(report.time(), self.now)
    }

    pub fn live(&self) -> impl Iterator<Item = &Setup> {
        self.setups.iter().filter(|setup| setup.is_live)
    }
}

fn unseen_kernels(evidence: &Evidence) -> BTreeMap<BinaryName, RoaringBitmap> {
    let summaries = evidence.histogram_sets.values().flat_map(|set| &set.summaries);
    let mut declared = summaries.map(|summary| &summary.declared);
    let mut unseen = declared.next().cloned().unwrap_or_default();
    for other in declared {
        unseen.retain(|binary, kernels| other.get(binary).map(|it| *kernels &= it).is_some());
    }
    let seen = evidence.entered.values().map(|hits| &hits.entered).chain([&evidence.named]);
    let seen = seen.flat_map(LastSeen::groups).union();
    unseen.values_mut().for_each(|kernels| *kernels -= &seen);
    unseen
}

impl Setup {
    pub fn target(&self) -> &Labels {
        &self.header.envelope.labels
    }

    pub fn machine(&self) -> &Machine {
        &self.header.envelope.machine
    }

    pub fn mode(&self) -> Mode {
        self.header.envelope.mode
    }

    pub fn is_of_other_arch(&self, arch: Option<&Arch>) -> bool {
        self.machine().is_of_other_arch(arch)
    }

    /// Returns those of `features` that the setup is known not to have.
    pub fn lacks(&self, features: &FeatureSet) -> FeatureSet {
        features.filter(|feature| self.machine().has(feature) == Some(false))
    }

    /// Whether the setup is known to run its tests without `feature`, because it lacks the feature
    /// or switches it off.
    pub fn runs_without(&self, feature: &Feature) -> bool {
        self.machine().has(feature) == Some(false)
            || self
                .rules_out(|_| true, |summary| summary.negative.features.rules_out(feature))
                .is_some()
    }

    pub fn has_evidence(&self) -> bool {
        !self.evidence.histogram_sets.is_empty() || !self.evidence.named.is_empty()
    }

    /// Finds histograms that together rule something out for every test of this setup, and returns
    /// the report of the oldest.
    ///
    /// A histogram set counts only if `agrees` holds for every summary for which `applies` holds.
    /// Each summary is one process or shard of a run, and the code may have run in any of them.
    pub(super) fn rules_out(
        &self,
        applies: impl Fn(&HistogramSummary) -> bool,
        agrees: impl Fn(&HistogramSummary) -> bool,
    ) -> Option<ReportRef> {
        let mut candidates = Vec::new();
        for ((key, set), uncovered) in
            self.evidence.histogram_sets.iter().zip(&self.uncovered_tests)
        {
            let summaries =
                set.summaries.iter().zip(uncovered).filter(|(summary, _)| applies(summary));
            // With no tests to count, a histogram of some tests cannot be shown to cover them all.
            if (key.tests.is_none() || !self.tests.is_empty())
                && summaries.clone().all(|(summary, _)| agrees(summary))
            {
                candidates.extend(summaries);
            }
        }
        candidates.sort_by(|(left, _), (right, _)| right.report_ref.compare(&left.report_ref));
        let mut still_uncovered = None;
        let oldest_needed = candidates.into_iter().find(|(_, uncovered)| {
            uncovered.is_empty() || {
                let remaining = still_uncovered.get_or_insert_with(|| (*uncovered).clone());
                *remaining &= *uncovered;
                remaining.is_empty()
            }
        });
        oldest_needed.map(|(summary, _)| summary.report_ref)
    }
}
