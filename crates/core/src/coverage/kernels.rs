//! The verdict of every kernel.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use itertools::Itertools;

use super::blocks::KernelBlocks;
use super::command::Trace;
use super::copies::proven_copies;
use super::diagnosis::obstacles;
use super::finder::{Code, Finder};
use super::finding::{is_entry_ruled_out, ruled_out_after};
use super::inventory::{InventoryEntry, Vanished, inventory, vanished};
use super::kernel::title;
use super::library::Libraries;
use super::shadow::shadows;
use super::{Finding, Fleet, KernelCoverage, KernelState, Reason, Setup, Verdict, VerdictDetails};
use crate::isa::{Arch, Feature, VariantName};
use crate::model::{KernelId, KernelSelector, Labels, Mode, ReportRef};
use crate::parallel;

const KERNELS_PER_BATCH: usize = 512;

pub type VerdictCounts = BTreeMap<Verdict, usize>;

/// Every kernel with its verdict, sorted by name.
pub struct Coverage {
    pub fleet: Fleet,
    pub kernels: Vec<KernelCoverage>,
    pub vanished: Vec<Vanished>,
    /// Whether a JIT was watched on any setup.
    pub has_jit: bool,
    /// The trace that advice asks for, by the arch of the kernels that it is for.
    pub(super) traces: HashMap<Option<Arch>, Trace>,
    /// The indices of [`Self::partly_run_kernels`], once they have been asked for.
    pub(super) partly_run_order: OnceLock<Vec<usize>>,
}

impl Coverage {
    pub fn judge(fleet: Fleet) -> Self {
        let entries = inventory(&fleet);
        let vanished = vanished(&fleet, &entries);
        let libraries = Libraries::of(&entries);
        let judge = |entry: InventoryEntry, finder: &mut Finder| {
            let kernel = entry.kernel();
            let is_stale = |setup: &Setup, report| {
                fleet.is_old(report) || entry.changed_since(setup.target_index, report)
            };
            let verdict = |findings: &[Finding]| {
                VerdictDetails::from_findings(&fleet, &kernel.required(), findings, is_stale)
            };
            let ever = finder.findings(&entry, Code::Any);
            let details = verdict(&ever);
            let current = (details.stale && proves_only_older_code(&fleet, &entry, &ever))
                .then(|| verdict(&finder.findings(&entry, Code::Current)));
            let mut name = VariantName::parse(&kernel.name);
            name.family = kernel.family.clone().unwrap_or(name.family);
            KernelCoverage {
                dispatch: libraries.dispatch(&entry, &name),
                family: name.family,
                unreached_on: unreached_on(&fleet, current.as_ref().unwrap_or(&details), &ever),
                obstacle: None,
                picked_on: picked_on(&fleet, &ever),
                headline: kernel.required().headline(),
                details,
                current: current.map(Box::new),
                shadow: None,
                ran_on: ever
                    .iter()
                    .positions(|finding| matches!(finding, Finding::Ran(..)))
                    .collect(),
                possible_on: ever.iter().positions(Finding::may_have_run).collect(),
                blocks: None,
                same_code_ran_in: None,
                entry,
            }
        };
        let mut kernels = parallel::map_in_batches(entries, KERNELS_PER_BATCH, |batch| {
            let mut finder = Finder::new(&fleet);
            batch.into_iter().map(|entry| judge(entry, &mut finder)).collect_vec()
        });
        for (index, copy) in proven_copies(&fleet, &kernels) {
            kernels[index].same_code_ran_in = Some(kernels[copy].id().binary.clone());
        }
        for (index, shadow) in shadows(&kernels) {
            kernels[index].shadow = Some(shadow);
        }
        for (index, obstacle) in obstacles(&fleet, &kernels) {
            kernels[index].obstacle = Some(obstacle);
        }
        let arches = kernels.iter().map(|kernel| &kernel.id().arch).dedup().unique();
        let traces =
            arches.map(|arch| (arch.clone(), Trace::of(&kernels, arch.as_ref()))).collect();
        Self {
            has_jit: fleet.setups.iter().any(Setup::has_jit),
            fleet,
            kernels,
            vanished,
            traces,
            partly_run_order: OnceLock::new(),
        }
    }

    /// Finds the kernels that `selector` names. There is one, unless the name is unknown or
    /// ambiguous.
    pub fn find(&self, selector: &KernelSelector) -> Vec<&KernelCoverage> {
        // A kernel without a binary or an arch cannot be named more exactly, so it wins a tie.
        let specificity = |kernel: &&KernelCoverage| {
            let KernelId { binary, arch, .. } = kernel.id();
            usize::from(!binary.is_unspecified()) + usize::from(arch.is_some())
        };
        let namesakes = self.named(&selector.name).iter();
        namesakes.filter(|kernel| selector.matches(kernel.id())).min_set_by_key(specificity)
    }

    /// Returns the kernels of this name, in any binary and arch.
    pub fn named(&self, name: &str) -> &[KernelCoverage] {
        let rest = &self.kernels[self.kernels.partition_point(|it| *it.id().name < *name)..];
        &rest[..rest.partition_point(|it| *it.id().name == *name)]
    }

    /// Returns each setup with its finding on a kernel.
    pub fn findings(&self, judged: &KernelCoverage) -> impl Iterator<Item = (&Setup, Finding)> {
        let findings = Finder::new(&self.fleet).findings(&judged.entry, Code::Any);
        self.fleet.setups.iter().zip(findings)
    }

    /// Like [`Self::findings`], from the evidence since the kernel's code last changed.
    pub fn current_findings(
        &self,
        judged: &KernelCoverage,
    ) -> impl Iterator<Item = (&Setup, Finding)> {
        let findings = Finder::new(&self.fleet).findings(&judged.entry, Code::Current);
        self.fleet.setups.iter().zip(findings)
    }

    /// Whether some setup has proven today's code, and has not ruled the kernel out in a later run.
    pub fn runs_now(&self, judged: &KernelCoverage) -> bool {
        self.current_findings(judged).any(|(setup, finding)| {
            matches!(finding, Finding::Ran(..))
                && Self::ruled_out_later(judged, setup, &finding).is_none()
        })
    }

    /// Returns the report in which a setup ruled a kernel out, after the proof that `finding` is.
    pub fn ruled_out_later(
        judged: &KernelCoverage,
        setup: &Setup,
        finding: &Finding,
    ) -> Option<ReportRef> {
        let Finding::Ran(proof, _) = finding else { return None };
        ruled_out_after(&judged.entry, setup, *proof)
    }

    /// Returns a vanished kernel's name, with its binary and arch if a kernel of that name remains.
    pub fn title_of_vanished(&self, Vanished { id, .. }: &Vanished) -> String {
        title(id, !self.named(&id.name).is_empty())
    }

    /// Returns the sibling that ran in place of a kernel whose verdict is `never`.
    pub fn shadow(&self, judged: &KernelCoverage) -> Option<&KernelCoverage> {
        let shadow = judged.shadow.as_ref().filter(|_| judged.today().verdict == Verdict::Never)?;
        Some(&self.kernels[shadow.ran[0]])
    }

    /// Like [`Self::shadow`], but a sibling that ran on one of `setups`.
    pub fn shadow_on(&self, judged: &KernelCoverage, setups: &[usize]) -> Option<&KernelCoverage> {
        let shadow = judged.shadow.as_ref().filter(|_| judged.today().verdict == Verdict::Never)?;
        let mut siblings = shadow.ran.iter().map(|index| &self.kernels[*index]);
        siblings.find(|sibling| sibling.picked_on.iter().any(|setup| setups.contains(setup)))
    }

    pub fn deciding_setups(&self, details: &VerdictDetails) -> impl Iterator<Item = &Setup> {
        details.setups.iter().map(|setup| &self.fleet.setups[*setup])
    }

    /// Returns the targets of the setups that decide a verdict.
    pub fn targets(&self, details: &VerdictDetails) -> Vec<&Labels> {
        self.deciding_setups(details).map(Setup::target).dedup().collect()
    }

    /// Returns the targets that may have run blocks of a kernel unseen.
    pub fn unmeasured_targets(&self, blocks: &KernelBlocks) -> Vec<&Labels> {
        blocks.unmeasured.iter().map(|setup| self.fleet.setups[*setup].target()).dedup().collect()
    }

    pub fn is_decided_by_emulators(&self, details: &VerdictDetails) -> bool {
        self.deciding_setups(details).all(|setup| setup.mode() == Mode::Emulated)
    }

    /// Whether a setup's finding proves that the kernel did not do its work there.
    pub fn rules_out(judged: &KernelCoverage, setup: &Setup, finding: &Finding) -> bool {
        match finding {
            Finding::NotReached(_)
            | Finding::NotEmitted(_)
            | Finding::Lacks(_)
            | Finding::OtherArch => true,
            Finding::Entered(_, missing) => {
                is_entry_ruled_out(&judged.entry, setup, missing, |_| true)
            }
            Finding::Ran(..) | Finding::Unmeasured => false,
        }
    }

    pub fn major_kernels(&self) -> impl Iterator<Item = &KernelCoverage> {
        self.kernels.iter().filter(|judged| judged.is_major())
    }

    /// Counts the major kernels by verdict.
    pub fn verdict_counts(&self) -> VerdictCounts {
        let mut counts: VerdictCounts = Verdict::ALL.iter().map(|verdict| (*verdict, 0)).collect();
        self.major_kernels()
            .for_each(|judged| *counts.entry(judged.details.verdict).or_default() += 1);
        counts
    }

    /// Counts those of [`Self::verdict_counts`] whose only proof is of older code.
    pub fn older_code_counts(&self) -> VerdictCounts {
        let older = self.major_kernels().filter(|judged| judged.is_older_code());
        older.map(|judged| judged.details.verdict).counts().into_iter().collect()
    }

    /// Counts the major kernels by state, without the states that none has.
    pub fn state_counts(&self) -> BTreeMap<KernelState, usize> {
        self.major_kernels().map(KernelCoverage::state).counts().into_iter().collect()
    }

    /// Returns the vector lengths at which a kernel has run, shortest first.
    pub fn vector_bits(&self, judged: &KernelCoverage) -> Vec<u32> {
        let (kernel, setups) = (judged.kernel(), &self.fleet.setups);
        let needs = |name| kernel.required().closure().contains(&Feature::named(name));
        let fact = match kernel.arch {
            _ if needs("sme") && !needs("sve") => "streaming_vector_bits",
            // Other code has the same width on any of these machines.
            Some(Arch::Aarch64 | Arch::Riscv64) if !needs("sve") && !needs("zve32x") => {
                return Vec::new();
            }
            _ => "vector_bits",
        };
        let machines = judged.ran_on.iter().map(|setup| setups[*setup].machine());
        machines
            .filter_map(|machine| machine.facts.value(fact).or(machine.vector_bits())?.parse().ok())
            .sorted()
            .dedup()
            .collect()
    }
}

fn picked_on(fleet: &Fleet, findings: &[Finding]) -> Vec<usize> {
    let was_picked = |(setup, finding): (&Setup, &Finding)| match finding {
        Finding::Ran(..) => true,
        Finding::Entered(_, missing) => setup.lacks(missing).is_empty(),
        _ => false,
    };
    fleet.setups.iter().zip(findings).positions(was_picked).collect()
}

/// See [`KernelCoverage::unreached_on`].
fn unreached_on(fleet: &Fleet, today: &VerdictDetails, findings: &[Finding]) -> Vec<usize> {
    let is_unreached_natively = |(setup, finding): (&Setup, &Finding)| {
        setup.is_live && setup.mode() == Mode::Native && matches!(finding, Finding::NotReached(_))
    };
    match (today.verdict, today.reason) {
        (Verdict::Never, Some(Reason::NotReached)) => today.setups.clone(),
        (Verdict::Emulated, _) => {
            fleet.setups.iter().zip(findings).positions(is_unreached_natively).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether a kernel has proof, and all of it is from before its code last changed.
fn proves_only_older_code(fleet: &Fleet, entry: &InventoryEntry, findings: &[Finding]) -> bool {
    let is_older = fleet.setups.iter().zip(findings).filter_map(|(setup, finding)| match finding {
        Finding::Ran(proof, _) => Some(entry.changed_since(setup.target_index, *proof)),
        _ => None,
    });
    is_older.reduce(|all, is_older| all && is_older).unwrap_or(false)
}
