//! A report in the forms that the rules read. Making them is slow, and can be done in parallel.

use std::hash::Hash;
use std::mem::take;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use crate::model::evidence::{Lists, RawEvidence};
use crate::model::{
    Attempts, BlockData, BuildId, Envelope, Kernel, KernelList, Layout, Leak, Location, Names,
    Note, Report, ScanSummary, Summary,
};

pub struct PreparedReport {
    pub(super) envelope: Envelope,
    pub(super) summary: Summary,
    pub(super) blocks: BlockData,
    pub(super) parts: Parts,
}

pub(super) struct Parts {
    pub file: String,
    pub attempts: Arc<Attempts>,
    pub notes: Vec<Note>,
    pub evidence: Arc<RawEvidence>,
    /// The kernels, without what `layout` tells.
    pub lists: Lists,
    pub layout: Layout,
    pub scans: Vec<ScanSummary>,
    pub leaks: Vec<Leak>,
}

impl PreparedReport {
    /// `names` must hold all of the report's names.
    pub(super) fn new(file: String, report: Report, warnings: Vec<String>, names: &Names) -> Self {
        let summary = report.summary(warnings);
        let Report { envelope, mut contents } = report;
        let arch = envelope.machine.arch.as_ref();
        let lists = KernelList::of_report(&contents.kernels, &contents.scans, arch).into_iter();
        let lists = lists.map(|(binary, list)| (binary, (build_id(&list), Arc::new(list))));
        let mut lists: Lists = lists.collect();
        let layout = Layout::of(&lists, names);
        let unshared = lists.values_mut().filter_map(|(_, list)| Arc::get_mut(list));
        for Kernel { location, .. } in unshared.flat_map(|list| &mut list.0) {
            (location.address, location.size, location.line) = (None, None, None);
        }

        let evidence = Arc::new(RawEvidence::take(&mut contents, &lists, names));
        let blocks = BlockData::take(&mut contents, &lists, names, arch);
        let (scans, leaks) = (take(&mut contents.scans), take(&mut contents.leaks));
        let (attempts, notes) = Attempts::split(contents, names);
        let attempts = Arc::new(attempts);
        let parts = Parts { file, attempts, notes, evidence, lists, layout, scans, leaks };
        Self { envelope, summary, blocks, parts }
    }
}

/// As in the database, code that only moves is the same build.
fn build_id(list: &KernelList) -> BuildId {
    let mut hasher = Xxh3::new();
    for kernel in &list.0 {
        let Kernel { name, binary, arch, fingerprint, family, minor, empty, .. } = kernel;
        let Kernel { requires, uses, secondary, witness, .. } = kernel;
        let Location { file, package, is_external, caller, .. } = &kernel.location;
        (name, binary, arch, fingerprint, family, minor, empty).hash(&mut hasher);
        (requires, uses, secondary, witness, file, package, is_external, caller).hash(&mut hasher);
    }
    BuildId(format!("{:032x}", hasher.digest128()))
}
