//! Kernels by verdict at past commits.
//!
//! A rollup cannot be rewound, so a past commit is judged by rolling its reports up again.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::coverage::{Coverage, KernelState, ReportEvidence, VerdictCounts};
use crate::model::evidence::{Catalog, Evidence, Rollups, SetupKey};
use crate::model::{Header, Labels, Names};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelCounts {
    pub by_verdict: VerdictCounts,
    /// Those of them that have only run as older code. Early releases did not count them.
    pub older_code: Option<VerdictCounts>,
}

impl KernelCounts {
    pub fn of(coverage: &Coverage) -> Self {
        Self {
            by_verdict: coverage.verdict_counts(),
            older_code: Some(coverage.older_code_counts()),
        }
    }

    /// Counts the kernels by state, without the states that none has.
    pub fn by_state(&self) -> BTreeMap<KernelState, usize> {
        let mut counts = BTreeMap::new();
        for (verdict, count) in &self.by_verdict {
            let older = self.older_code.as_ref().and_then(|older| older.get(verdict));
            let older = older.copied().unwrap_or_default();
            *counts.entry(KernelState::OlderCode).or_default() += older;
            counts.insert((*verdict).into(), count.saturating_sub(older));
        }
        counts.retain(|_, count| *count > 0);
        counts
    }

    pub fn total(&self) -> usize {
        self.by_verdict.values().sum()
    }
}

/// Rolls reports up in memory, as the store does.
#[derive(Default)]
pub struct Replay {
    evidence: BTreeMap<SetupKey, (Header, Arc<Evidence>)>,
    catalogs: BTreeMap<Labels, (Header, Arc<Catalog>)>,
}

impl Replay {
    pub fn resume(Rollups { evidence, catalogs }: Rollups) -> Self {
        let setup = |rollup: (Header, _)| (SetupKey::of(&rollup.0.envelope), rollup);
        let target = |rollup: (Header, _)| (rollup.0.envelope.labels.clone(), rollup);
        Self {
            evidence: evidence.into_iter().map(setup).collect(),
            catalogs: catalogs.into_iter().map(target).collect(),
        }
    }

    pub fn add(&mut self, report: ReportEvidence, names: &Names) {
        let ReportEvidence { header, evidence, lists } = report;
        if header.summary.executed {
            let entry = self.evidence.entry(SetupKey::of(&header.envelope));
            add_to(entry, &header, Arc::unwrap_or_clone(evidence), Evidence::merge);
        }
        if !lists.is_empty() {
            let entry = self.catalogs.entry(header.envelope.labels.clone());
            add_to(entry, &header, Catalog::of(&header, &lists, names), Catalog::merge);
        }
    }

    pub fn rollups(&self) -> Rollups {
        Rollups {
            evidence: self.evidence.values().cloned().collect(),
            catalogs: self.catalogs.values().cloned().collect(),
        }
    }
}

/// Merges `new` into a rollup, which keeps the header of the report that started last.
fn add_to<K: Ord, R: Clone>(
    entry: Entry<K, (Header, Arc<R>)>,
    header: &Header,
    new: R,
    merge: fn(&mut R, R),
) {
    match entry {
        Entry::Vacant(entry) => _ = entry.insert((header.clone(), Arc::new(new))),
        Entry::Occupied(entry) => {
            let (latest, rollup) = entry.into_mut();
            merge(Arc::make_mut(rollup), new);
            if (header.envelope.started_at, header.id) > (latest.envelope.started_at, latest.id) {
                *latest = header.clone();
            }
        }
    }
}
