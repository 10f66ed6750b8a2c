//! One kernel, with its verdict.

use std::sync::Arc;

use itertools::Itertools;

use super::blocks::KernelBlocks;
use super::inventory::InventoryEntry;
use super::library::Dispatch;
use super::obstacle::Obstacle;
use super::{Verdict, VerdictDetails};
use crate::isa::{Arch, Feature, FeatureSet};
use crate::model::{BinaryName, Kernel, KernelId, string_enum};

pub struct KernelCoverage {
    pub entry: InventoryEntry,
    pub family: String,
    /// The feature by which people would name the kernel.
    pub headline: Option<Feature>,
    pub details: VerdictDetails,
    /// The verdict on today's code alone, if all proof is of older code.
    pub current: Option<Box<VerdictDetails>>,
    pub(super) dispatch: Dispatch,
    /// The live setups that could have run today's code, and provably did not. Empty unless the
    /// kernel is `never`, or `emulated`, for which these are native.
    pub(super) unreached_on: Vec<usize>,
    /// The siblings that ran there instead.
    pub(super) shadow: Option<Shadow>,
    /// What keeps it from being reached there.
    pub(super) obstacle: Option<Arc<Obstacle>>,
    /// The setups whose dispatcher picked it: it ran there, or was entered and had its features.
    pub(super) picked_on: Vec<usize>,
    /// The setups that ran the kernel, as indices into the fleet.
    pub ran_on: Vec<usize>,
    /// The setups that ran or entered it, or that may have.
    pub(super) possible_on: Vec<usize>,
    /// Absent unless a current build has a block table for it.
    pub blocks: Option<KernelBlocks>,
    /// Another binary in which the same name and code have better proof. The kernel is then no gap.
    pub same_code_ran_in: Option<BinaryName>,
}

string_enum! {
    /// How a kernel is counted and shown: by its verdict, unless only older code or a copy has proof. They sort
    /// from the most in need of attention to the least.
    pub enum KernelState as "state" {
        Never = "never",
        Partial = "partial",
        OlderCode = "older code",
        Unknown = "unknown",
        Copy = "copy",
        Emulated = "emulated",
        Native = "native",
    }
}

impl From<Verdict> for KernelState {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Never => Self::Never,
            Verdict::Partial => Self::Partial,
            Verdict::Unknown => Self::Unknown,
            Verdict::Emulated => Self::Emulated,
            Verdict::Native => Self::Native,
        }
    }
}

/// The siblings that ran in place of a kernel.
pub(super) struct Shadow {
    /// Their indices into the kernels, the nearest first. There is at least one.
    pub ran: Vec<usize>,
    /// Whether the nearest has the same code.
    pub is_twin: bool,
    /// For each sibling that the dispatcher prefers, the features that it needs beyond the kernel's.
    pub rivals: Vec<FeatureSet>,
    /// The setups that ran any kernel of the family.
    pub family_ran_on: Arc<[usize]>,
}

impl KernelCoverage {
    pub fn id(&self) -> &KernelId {
        &self.entry.id
    }

    pub fn kernel(&self) -> &Kernel {
        self.entry.kernel()
    }

    /// Whether all proof that the kernel ran is from before its code last changed.
    pub fn is_older_code(&self) -> bool {
        self.current.is_some()
    }

    /// Returns the verdict that causes and advice follow, which never rests on older code alone.
    pub fn today(&self) -> &VerdictDetails {
        self.current.as_deref().unwrap_or(&self.details)
    }

    pub fn state(&self) -> KernelState {
        match self.same_code_ran_in {
            Some(_) => KernelState::Copy,
            None if self.is_older_code() => KernelState::OlderCode,
            None => self.details.verdict.into(),
        }
    }

    /// Whether the kernel is counted and listed: it is not minor, and no copy stands for it.
    pub fn is_major(&self) -> bool {
        !self.kernel().minor && self.same_code_ran_in.is_none()
    }

    /// Returns the kernel's blocks if it is proven to have run, and a complete trace missed some.
    pub fn partly_run(&self) -> Option<&KernelBlocks> {
        let has_run = self.today().verdict >= Verdict::Emulated;
        self.blocks.as_ref().filter(|blocks| has_run && blocks.partly_run().is_some())
    }

    /// Returns the kernel's name, with its binary and arch if another kernel has that name too.
    pub fn title(&self) -> String {
        title(self.id(), self.entry.has_namesake)
    }

    /// Returns the features that `sibling` needs beyond this kernel's own.
    pub(super) fn extra_features_of(&self, sibling: &Self) -> FeatureSet {
        sibling.dispatch.needs.difference(&self.dispatch.needs.closure())
    }
}

pub(super) fn title(KernelId { name, binary, arch }: &KernelId, has_namesake: bool) -> String {
    let place = [binary.as_str(), arch.as_ref().map_or("", Arch::name)];
    match place.iter().filter(|part| !part.is_empty()).join(", ") {
        place if has_namesake && !place.is_empty() => format!("{name} ({place})"),
        _ => name.to_string(),
    }
}
