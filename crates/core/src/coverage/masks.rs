//! The steps that a machine of the fleet can take by masking its features.

use super::command::Trace;
use super::sweep::with_aes;
use super::{Advice, Coverage, KernelCoverage, Setup};
use crate::isa::{Arch, Feature, FeatureSet, HostLevel, LEVEL_LABEL, LevelRange, MaskLevel};
use crate::model::Mode;

/// Returns the steps that hide a kernel's `rivals`, unless a mask has failed to.
pub(super) fn past_rivals(
    coverage: &Coverage,
    kernel: &KernelCoverage,
    rivals: &[FeatureSet],
    trace: &Trace,
) -> Vec<Advice> {
    let needs = &kernel.dispatch.needs;
    let level = |range: &LevelRange| range.level_for(needs, rivals);
    let is_tried = |setup: &Setup| {
        let features = setup.machine().effective().unwrap_or_default();
        setup.machine().is_masked()
            && HostLevel { mask: MaskLevel::default(), features }.suits(needs, rivals)
    };
    let step = first_level(coverage, kernel, level);
    let Some((level, setup)) = step.filter(|_| !unreached_on(coverage, kernel).any(is_tried))
    else {
        return Vec::new();
    };
    let (job, trace) = (setup.target(), || trace.clone());
    let has_swept = coverage.fleet.live().any(|setup| setup.target().contains_key(LEVEL_LABEL));
    let sweep = (!has_swept).then(|| Advice::Sweep { job: job.clone(), trace: trace() });
    [Advice::Mask { level, job: job.clone(), trace: trace() }].into_iter().chain(sweep).collect()
}

/// Returns the same level with AES, if a kernel was passed over only where a mask hid that.
pub(super) fn second_chance(
    coverage: &Coverage,
    kernel: &KernelCoverage,
    passed_over_on: &[usize],
    trace: &Trace,
) -> Option<Advice> {
    let hides_aes = |setup: &usize| {
        let setup = &coverage.fleet.setups[*setup];
        setup.machine().is_masked() && setup.machine().disabled.contains(&Feature::named("aes"))
    };
    let shadow = kernel.shadow.as_ref().filter(|_| passed_over_on.iter().all(hides_aes))?;
    let needs = with_aes(&kernel.dispatch.needs)?;
    let level = |range: &LevelRange| range.named_for(&needs, &shadow.rivals).next().cloned();
    let (level, setup) = first_level(coverage, kernel, level)?;
    Some(Advice::Mask { level, job: setup.target().clone(), trace: trace.clone() })
}

/// Whether a setup has traced natively. Only Linux can, and that is all a mask needs.
pub(super) fn can_mask(setup: &Setup) -> bool {
    let mut tools = setup.evidence.histogram_sets.keys().map(|key| key.tool.as_deref());
    setup.mode() == Mode::Native
        && setup.machine().arch.as_ref().is_some_and(Arch::can_be_masked)
        && tools.any(|tool| tool == Some("trace"))
}

fn unreached_on<'a>(
    coverage: &'a Coverage,
    kernel: &'a KernelCoverage,
) -> impl Iterator<Item = &'a Setup> {
    kernel.unreached_on.iter().map(|setup| &coverage.fleet.setups[*setup])
}

/// Finds a setup on whose machine `choose` finds a level, preferring one with nothing switched off.
fn first_level<'a>(
    coverage: &'a Coverage,
    kernel: &'a KernelCoverage,
    choose: impl Fn(&LevelRange) -> Option<HostLevel>,
) -> Option<(MaskLevel, &'a Setup)> {
    let mut setups: Vec<_> =
        unreached_on(coverage, kernel).filter(|setup| can_mask(setup)).collect();
    setups.sort_by_key(|setup| setup.machine().disabled.len());
    setups.into_iter().find_map(|setup| {
        let scans = coverage.fleet.scans.iter().filter(|scan| scan.binary == kernel.id().binary);
        let scans = scans.filter(|scan| scan.target == *setup.target());
        let mut baseline = FeatureSet::default();
        scans.for_each(|scan| baseline.extend(scan.summary.likely_baseline().iter().cloned()));
        let host = setup.machine().features.as_ref()?;
        let level = choose(&LevelRange::new(host, MaskLevel::default(), &baseline))?;
        Some((level.mask, setup))
    })
}
