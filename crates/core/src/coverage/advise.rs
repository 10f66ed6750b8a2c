//! Chooses the advice for a verdict, cheapest step first. No step asks for a run that was made.

use std::collections::HashMap;

use itertools::Itertools;

use super::advice::{MachineChoice, Measurement};
use super::command::Trace;
use super::features::FeatureCoverage;
use super::measure::{self, need_for_feature, need_for_kernel};
use super::obstacle::{Obstacle, Ranking};
use super::{Advice, Coverage, Finding, KernelCoverage, Reason, Setup, Verdict, VerdictDetails};
use super::{jit_steps, masks};
use crate::isa::{Arch, Cpu, EmulatorCommand, Feature, FeatureSet, Library, NUMPY_SWITCH};
use crate::model::{Condition, Mode, TargetList};

const MAX_MACHINE_CHOICES: usize = 2;

pub fn for_kernel(coverage: &Coverage, kernel: &KernelCoverage) -> Vec<Advice> {
    let details = kernel.today();
    let wanted = Wanted::new(coverage, &kernel.dispatch.needs, kernel.id().arch.as_ref());
    match (details.verdict, kernel.obstacle.as_deref()) {
        _ if kernel.same_code_ran_in.is_some() => Vec::new(),
        // A newer trace has left it out, so another would too.
        (Verdict::Native, _) if details.stale && !coverage.runs_now(kernel) => {
            vec![Advice::AddTest { missing: None }]
        }
        (Verdict::Unknown, _) if !details.setups.is_empty() => for_unknown(coverage, &[kernel]),
        (Verdict::Emulated, obstacle) => wanted.on_hardware(kernel, obstacle),
        (Verdict::Never, Some(obstacle)) => wanted.past(kernel, obstacle),
        _ => wanted.for_verdict(details),
    }
}

/// Like [`for_kernel`] for each of `kernels`, but much faster for thousands that are alike.
pub fn for_kernels<'a>(
    coverage: &'a Coverage,
    kernels: impl Iterator<Item = &'a KernelCoverage>,
) -> Vec<(Vec<Advice>, Vec<&'a KernelCoverage>)> {
    let alike = |kernel: &'a KernelCoverage| {
        let VerdictDetails { verdict, reason, missing, setups, .. } = kernel.today();
        let id = kernel.id();
        let is_twin = kernel.shadow.as_ref().is_some_and(|shadow| shadow.is_twin);
        let verdict = (verdict, reason, missing, setups, &kernel.unreached_on);
        (&id.binary, &id.arch, &kernel.dispatch, &kernel.obstacle, is_twin, verdict)
    };
    let mut groups = Vec::<(Vec<Advice>, Vec<_>)>::new();
    let mut index_of = HashMap::new();
    for kernel in kernels {
        let index = *index_of.entry(alike(kernel)).or_insert_with(|| {
            groups.push((for_kernel(coverage, kernel), Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(kernel);
    }
    groups
}

/// Returns the measurements that would settle `kernels`, whose verdict is `unknown`.
pub fn for_unknown(coverage: &Coverage, kernels: &[&KernelCoverage]) -> Vec<Advice> {
    let distinct = kernels.iter().unique_by(|kernel| (&kernel.id().binary, &kernel.today().setups));
    let needs = distinct.flat_map(|kernel| {
        let setups = kernel.today().setups.iter();
        setups.map(|setup| (*setup, need_for_kernel(&coverage.fleet.setups[*setup], kernel)))
    });
    let needs = needs.sorted().dedup().map(|(setup, need)| (&coverage.fleet.setups[setup], need));
    let arch = kernels.first().and_then(|kernel| kernel.id().arch.as_ref());
    measure::steps(needs, &trace_for(coverage, arch))
}

pub fn for_feature(
    coverage: &Coverage,
    FeatureCoverage { feature, details, .. }: &FeatureCoverage,
) -> Vec<Advice> {
    let needs = feature.clone().into();
    let wanted = Wanted::new(coverage, &needs, feature.arch());
    match details.verdict {
        Verdict::Unknown if !details.setups.is_empty() => {
            let to_watch = |setup| jit_steps::to_watch(setup, feature, &wanted.trace);
            let need = |setup| {
                jit_steps::need_of_filtered(setup, feature)
                    .unwrap_or_else(|| need_for_feature(setup))
            };
            let (steps, others): (Vec<_>, Vec<_>) = coverage
                .deciding_setups(details)
                .map(|setup| to_watch(setup).ok_or((setup, need(setup))))
                .partition_result();
            let measurements = measure::steps(others.into_iter(), &wanted.trace);
            steps.into_iter().take(1).chain(measurements).collect()
        }
        Verdict::Never if details.reason == Some(Reason::NotEmitted) => {
            // A setup that sets no switch tells more than one that is meant to do without the feature.
            let setups = coverage.deciding_setups(details);
            let setup = setups.min_by_key(|setup| setup.switch_against(feature).is_some());
            setup.map(|setup| jit_steps::to_emit(setup, feature, &wanted.trace)).unwrap_or_default()
        }
        Verdict::Emulated => {
            let capable = coverage.fleet.live().filter(|setup| wanted.runs_natively_on(setup));
            let unmeasured = capable.filter(|setup| !setup.runs_without(feature));
            let steps = wanted
                .measure_on_hardware(unmeasured.map(|setup| (setup, need_for_feature(setup))));
            if steps.is_empty() { Vec::from_iter(wanted.machines(&[])) } else { steps }
        }
        _ => wanted.for_verdict(details),
    }
}

/// Returns the step for failures that a feature explains, if a machine that has it can mask it.
/// Other features may split the fleet alike.
pub fn for_failures(coverage: &Coverage, when: &Condition) -> Option<Advice> {
    let features = FeatureSet::named(when.atoms().into_iter().filter_map(|atom| match atom {
        Condition::Has(name) => Some(name),
        Condition::Not(inner) if let Condition::Has(name) = &**inner => Some(name),
        _ => None,
    }));
    let others = when.atoms().into_iter().filter(|atom| !atom.keys().is_empty());
    let others = Condition::All(others.cloned().collect());
    let can_bisect = |setup: &&Setup| {
        masks::can_mask(setup)
            && features.iter().all(|feature| setup.machine().has(feature) == Some(true))
            && others.matches(&setup.header.envelope.dimensions())
    };
    let setup = coverage.fleet.live().filter(|_| !features.is_empty()).find(can_bisect)?;
    let trace = trace_for(coverage, setup.machine().arch.as_ref());
    Some(Advice::Bisect { job: setup.target().clone(), trace })
}

fn trace_for(coverage: &Coverage, arch: Option<&Arch>) -> Trace {
    let trace = coverage.traces.get(&arch.cloned()).cloned().unwrap_or_default();
    // A job that left the JIT out would make its features `unknown`.
    trace.with_jit(arch.is_none_or(|arch| *arch == Arch::X86_64) && coverage.has_jit)
}

/// A run that would execute a kernel or a feature.
struct Wanted<'a> {
    coverage: &'a Coverage,
    needs: &'a FeatureSet,
    arch: Option<&'a Arch>,
    trace: Trace,
}

impl<'a> Wanted<'a> {
    fn new(coverage: &'a Coverage, needs: &'a FeatureSet, arch: Option<&'a Arch>) -> Self {
        Self { coverage, needs, arch, trace: trace_for(coverage, arch) }
    }

    /// Returns the steps that are the same for a kernel and for a feature.
    fn for_verdict(&self, details: &VerdictDetails) -> Vec<Advice> {
        let deciding = || self.coverage.deciding_setups(details);
        let has_missing = |setup: &Setup| {
            !setup.is_of_other_arch(self.arch) && setup.lacks(&details.missing).is_empty()
        };
        match (details.verdict, details.reason) {
            (Verdict::Native, _) if details.stale => {
                measure::steps(deciding().map(|setup| (setup, Measurement::Again)), &self.trace)
            }
            (Verdict::Native | Verdict::Emulated, _) => Vec::new(),
            (Verdict::Unknown, _) => vec![Advice::UploadResults],
            // One function may hold paths for several CPUs.
            (Verdict::Partial, _) if !self.coverage.fleet.live().any(has_missing) => {
                self.for_missing_features()
            }
            (Verdict::Partial, _) => {
                vec![Advice::AddTest { missing: Some(details.missing.clone()) }]
            }
            (Verdict::Never, Some(Reason::NotReached)) => self.for_missing_test(details),
            (Verdict::Never, _) => self.for_missing_features(),
        }
    }

    fn past(&self, kernel: &KernelCoverage, obstacle: &Obstacle) -> Vec<Advice> {
        let setups = &self.coverage.fleet.setups;
        let targets = |indices: &[usize]| {
            TargetList::new(
                &indices.iter().map(|index| setups[*index].target()).dedup().collect_vec(),
            )
        };
        let is_twin = kernel.shadow.as_ref().is_some_and(|shadow| shadow.is_twin);
        match obstacle {
            Obstacle::PassedOver(_) | Obstacle::NoMachine | Obstacle::NoTest if is_twin => {
                vec![Advice::IgnoreTwin]
            }
            Obstacle::NoTest if kernel.today().verdict == Verdict::Emulated => {
                vec![Advice::AddTestOn(targets(&kernel.unreached_on))]
            }
            Obstacle::NoTest => self.for_missing_test(kernel.today()),
            Obstacle::NoMachine => self.for_missing_features(),
            Obstacle::SwitchedOff { library, setup } => vec![self.clear(library, &setups[*setup])],
            Obstacle::Untested(on) => vec![Advice::AddTestOn(targets(on))],
            Obstacle::PassedOver(on) => {
                let retry = masks::second_chance(self.coverage, kernel, on, &self.trace);
                retry.into_iter().chain([Advice::CheckDispatch(targets(on))]).collect()
            }
            Obstacle::Outranked(ranking) => self.for_outranked(kernel, ranking),
        }
    }

    fn for_outranked(&self, kernel: &KernelCoverage, ranking: &Ranking) -> Vec<Advice> {
        let Ranking { rivals, setup, setting } = ranking;
        let job = self.coverage.fleet.setups[*setup].target();
        let set_switch =
            |setting| Advice::SetSwitch { setting, job: job.clone(), trace: self.trace.clone() };
        let mut steps = Vec::from_iter(setting.map(set_switch));
        // Without rivals, the library goes by the CPU's model, which no list of features tells.
        if let Some(feature) = self.feature_to_disable(rivals) {
            if FeatureSet::baseline().contains(&feature) {
                return vec![Advice::ForceBaseline { job: job.clone() }];
            }
            steps.splice(..0, masks::past_rivals(self.coverage, kernel, rivals, &self.trace));
            steps.extend(self.emulators(rivals));
            let mut setups =
                kernel.unreached_on.iter().map(|setup| &self.coverage.fleet.setups[*setup]);
            let was_tried = setups.any(|setup| setup.machine().disabled.contains(&feature));
            if kernel.dispatch.library.is_none() && !was_tried {
                steps.push(Advice::DisableFeature { feature, job: job.clone() });
            }
            steps.extend(self.machines(rivals));
        }
        if steps.is_empty() {
            steps.push(Advice::CheckDispatch(TargetList::new(&[job])));
        }
        steps
    }

    fn for_missing_test(&self, details: &VerdictDetails) -> Vec<Advice> {
        if !self.coverage.is_decided_by_emulators(details) {
            return vec![Advice::AddTest { missing: None }];
        }
        let mut setups = self.coverage.deciding_setups(details);
        let emulator = setups.find_map(|setup| setup.header.envelope.emulator.clone());
        [Advice::EmulateMoreTests { emulator }].into_iter().chain(self.machines(&[])).collect()
    }

    fn for_missing_features(&self) -> Vec<Advice> {
        let switched_off =
            self.coverage.fleet.live().find(|setup| self.is_supported_by_cpu_of(setup));
        let enable = switched_off.map(|setup| {
            let numpy = Library::all().iter().find(|library| library.switch == NUMPY_SWITCH);
            match numpy.filter(|_| setup.machine().facts.contains_key(NUMPY_SWITCH)) {
                Some(numpy) => self.clear(numpy, setup),
                None => Advice::EnableFeatures {
                    features: setup.lacks(self.needs).reduced(),
                    job: setup.target().clone(),
                },
            }
        });
        enable.into_iter().chain(self.emulators(&[])).chain(self.machines(&[])).collect()
    }

    /// Returns the steps for a kernel that has run only under an emulator.
    fn on_hardware(&self, kernel: &KernelCoverage, obstacle: Option<&Obstacle>) -> Vec<Advice> {
        let unmeasured = self.coverage.current_findings(kernel).filter(|(setup, finding)| {
            setup.is_live && self.runs_natively_on(setup) && *finding == Finding::Unmeasured
        });
        let mut steps = self.measure_on_hardware(
            unmeasured.map(|(setup, _)| (setup, need_for_kernel(setup, kernel))),
        );
        if steps.is_empty() {
            steps = obstacle.map_or_else(
                || self.for_missing_features(),
                |obstacle| self.past(kernel, obstacle),
            );
            steps.retain(|step| !matches!(step, Advice::Emulate { .. }));
        }
        steps
    }

    fn measure_on_hardware(
        &self,
        needs: impl Iterator<Item = (&'a Setup, Measurement)>,
    ) -> Vec<Advice> {
        let on_hardware =
            |need| if need == Measurement::First { Measurement::OnHardware } else { need };
        measure::steps(needs.map(|(setup, need)| (setup, on_hardware(need))), &self.trace)
    }

    fn clear(&self, library: &'static Library, setup: &Setup) -> Advice {
        Advice::ClearSwitch { library, job: setup.target().clone(), trace: self.trace.clone() }
    }

    fn runs_natively_on(&self, setup: &Setup) -> bool {
        setup.mode() == Mode::Native
            && !setup.is_of_other_arch(self.arch)
            && setup.lacks(self.needs).is_empty()
    }

    /// Whether a setup's CPU would do, but has some of the features switched off.
    fn is_supported_by_cpu_of(&self, setup: &Setup) -> bool {
        let features = setup.machine().features.as_ref();
        features.is_some_and(|features| self.needs.is_subset(features))
            && !setup.is_of_other_arch(self.arch)
            && !setup.lacks(self.needs).is_empty()
    }

    /// Picks the feature to switch off so that the nearest rival cannot run and the kernel still can.
    /// A whole vector family is preferred, because libraries have switches for those.
    fn feature_to_disable(&self, rivals: &[FeatureSet]) -> Option<Feature> {
        let nearest = rivals.iter().min_by_key(|rival| rival.iter().next_back())?;
        let candidates = nearest.closure().difference(&self.needs.closure());
        let families = ["avx", "avx2", "avx512f", "sve", "sve2", "sme"].map(Feature::named);
        let family = families.into_iter().find(|family| candidates.contains(family));
        family.or_else(|| nearest.roots().headline())
    }

    fn emulators(&self, rivals: &[FeatureSet]) -> impl Iterator<Item = Advice> {
        let is_untried = |command: &EmulatorCommand| {
            !self.coverage.fleet.live().any(|setup| {
                let line = setup.header.envelope.emulator.as_deref();
                let qemu = setup.machine().facts.value("qemu");
                let major = qemu.and_then(|version| version.split('.').next()?.parse().ok());
                line.is_some_and(|line| command.is_run_by(line))
                    && major >= command.min_qemu_version
            })
        };
        let commands = EmulatorCommand::for_features(self.needs, rivals, self.arch).into_iter();
        commands
            .filter(is_untried)
            .map(|emulator| Advice::Emulate { emulator, trace: self.trace.clone() })
    }

    fn machines(&self, rivals: &[FeatureSet]) -> Option<Advice> {
        let mut cpus = Cpu::with_features(self.needs, self.arch);
        cpus.retain(|cpu| !rivals.iter().any(|rival| rival.is_subset(&cpu.features)));
        // CPUs that can be rented in a cloud come first.
        cpus.sort_by_key(|cpu| cpu.cloud.is_empty());
        let choices =
            cpus.into_iter().map(|cpu| MachineChoice { cpu: cpu.title, instances: &cpu.cloud });
        let choices = choices.take(MAX_MACHINE_CHOICES).collect_vec();
        (!choices.is_empty()).then_some(Advice::AddMachine(choices))
    }
}
