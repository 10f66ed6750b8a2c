//! Kernels and features, with their verdicts.

use isacov_core::coverage::blocks::KernelBlocks;
use isacov_core::coverage::features::FeatureCoverage;
use isacov_core::coverage::{Coverage, KernelCoverage, Reason, Verdict, VerdictDetails, advise};
use isacov_core::isa::{Arch, Feature, FeatureSet};
use isacov_core::model::{BinaryName, JitState, KernelId, Labels, ReportId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::advice::AdviceFields;
use super::location::LocationFields;

#[derive(Serialize, JsonSchema)]
pub struct KernelItem<'a> {
    name: &'a str,
    binary: Option<&'a str>,
    arch: Option<&'a Arch>,
    family: &'a str,
    minor: bool,
    /// It is named after an ISA, yet has no vector code and calls nothing.
    empty: bool,
    #[serde(flatten)]
    location: LocationFields<'a>,
    requires: FeatureSet,
    uses: Option<&'a FeatureSet>,
    /// Those of `uses` that are no part of the proof that it ran.
    secondary: &'a FeatureSet,
    #[serde(flatten)]
    details: VerdictFields<'a>,
    /// All proof that it ran is from before its code last changed.
    older_code: bool,
    /// The verdict on today's code alone, where `older_code` is true. `shadowed_by` and the advice
    /// then follow it.
    current: Option<CurrentVerdict<'a>>,
    shadowed_by: Option<&'a str>,
    /// Another binary in which the same name and code have better proof. This copy is then no gap.
    same_code_ran_in: Option<&'a str>,
    /// The basic blocks of its best covered build. Null if they are not measured.
    blocks: Option<BlockCounts>,
    /// The targets that may have run its other blocks unseen.
    blocks_unmeasured: Vec<&'a Labels>,
    /// The vector lengths at which it has run.
    vector_bits: Vec<u32>,
    #[serde(flatten)]
    advice: AdviceFields,
}

#[derive(Serialize, JsonSchema)]
struct BlockCounts {
    total: usize,
    executed: usize,
}

#[derive(Serialize, JsonSchema)]
struct CurrentVerdict<'a> {
    verdict: Verdict,
    reason: Option<Reason>,
    missing: &'a FeatureSet,
}

#[derive(Serialize, JsonSchema)]
pub struct FeatureItem<'a> {
    feature: &'a Feature,
    #[serde(flatten)]
    details: VerdictFields<'a>,
    compiled: bool,
    /// Whether a JIT emitted it. Null where no JIT was watched, or its evidence does not tell.
    emitted: Option<bool>,
    /// Null where no JIT was watched.
    jit: Option<JitFields<'a>>,
    #[serde(flatten)]
    advice: AdviceFields,
}

#[derive(Serialize, JsonSchema)]
struct JitFields<'a> {
    /// The feature's state in the code of all JITs.
    state: JitState,
    setups: Vec<JitSetup<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct JitSetup<'a> {
    labels: &'a Labels,
    state: JitState,
    /// The report that the state is based on.
    report: Option<ReportId>,
}

impl<'a> JitFields<'a> {
    fn new(coverage: &'a Coverage, judged: &FeatureCoverage) -> Option<Self> {
        let setups = judged.jit.iter().map(|(setup, finding)| JitSetup {
            labels: coverage.fleet.setups[*setup].target(),
            state: finding.state,
            report: finding.report.map(|report_ref| report_ref.report),
        });
        Some(Self { state: judged.jit_state?, setups: setups.collect() })
    }
}

#[derive(Serialize, JsonSchema)]
struct VerdictFields<'a> {
    verdict: Verdict,
    reason: Option<Reason>,
    missing: &'a FeatureSet,
    unmeasured: Vec<&'a Labels>,
    stale: bool,
    #[schemars(with = "Option<String>")]
    last_seen: Option<Timestamp>,
    /// The report of `last_seen`.
    report: Option<ReportId>,
}

impl<'a> VerdictFields<'a> {
    fn new(coverage: &'a Coverage, details: &'a VerdictDetails) -> Self {
        Self {
            verdict: details.verdict,
            reason: details.reason,
            missing: &details.missing,
            unmeasured: if details.verdict == Verdict::Unknown {
                coverage.targets(details)
            } else {
                Vec::new()
            },
            stale: details.stale,
            last_seen: details.last_seen.map(|report_ref| report_ref.time()),
            report: details.last_seen.map(|report_ref| report_ref.report),
        }
    }
}

impl<'a> KernelItem<'a> {
    /// Returns the key by which lists of kernels are sorted.
    pub fn key(kernel: &KernelCoverage) -> String {
        let KernelId { name, binary, arch } = kernel.id();
        format!("{name}\0{binary}\0{}", arch.as_ref().map_or("", Arch::name))
    }

    pub fn new(coverage: &'a Coverage, kernel_coverage: &'a KernelCoverage) -> Self {
        let (kernel, blocks) = (kernel_coverage.kernel(), kernel_coverage.blocks.as_ref());
        Self {
            name: &kernel.name,
            binary: kernel.binary.as_deref(),
            arch: kernel.arch.as_ref(),
            family: &kernel_coverage.family,
            minor: kernel.minor,
            empty: kernel.empty,
            location: LocationFields::new(kernel, kernel_coverage.entry.source_link()),
            requires: kernel.required(),
            uses: kernel.uses.as_ref(),
            secondary: &kernel.secondary,
            details: VerdictFields::new(coverage, &kernel_coverage.details),
            older_code: kernel_coverage.is_older_code(),
            current: kernel_coverage.current.as_ref().map(|current| CurrentVerdict {
                verdict: current.verdict,
                reason: current.reason,
                missing: &current.missing,
            }),
            shadowed_by: coverage
                .shadow(kernel_coverage)
                .map(|sibling| sibling.kernel().name.as_str()),
            same_code_ran_in: kernel_coverage.same_code_ran_in.as_ref().map(BinaryName::as_str),
            blocks: blocks
                .and_then(KernelBlocks::counted)
                .map(|best| BlockCounts { total: best.total(), executed: best.executed.len() }),
            blocks_unmeasured: blocks.map(|it| coverage.unmeasured_targets(it)).unwrap_or_default(),
            vector_bits: coverage.vector_bits(kernel_coverage),
            advice: AdviceFields::new(&advise::for_kernel(coverage, kernel_coverage)),
        }
    }
}

impl<'a> FeatureItem<'a> {
    pub fn new(coverage: &'a Coverage, judged: &'a FeatureCoverage) -> Self {
        Self {
            feature: &judged.feature,
            details: VerdictFields::new(coverage, &judged.details),
            compiled: judged.compiled,
            emitted: judged.emitted,
            jit: JitFields::new(coverage, judged),
            advice: AdviceFields::new(&advise::for_feature(coverage, judged)),
        }
    }
}
