use std::cmp::Ordering;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::model::{NameId, ReportRef};

/// Kernels, grouped by the newest report that saw each. Most share one report, so this stays small.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastSeen(Vec<(ReportRef, RoaringBitmap)>);

impl LastSeen {
    pub fn of(report: ReportRef, kernels: RoaringBitmap) -> Self {
        Self(Vec::from_iter((!kernels.is_empty()).then_some((report, kernels))))
    }

    pub fn get(&self, kernel: NameId) -> Option<ReportRef> {
        self.0.iter().rev().find(|(_, kernels)| kernels.contains(kernel)).map(|(report, _)| *report)
    }

    pub fn groups(&self) -> impl Iterator<Item = &RoaringBitmap> {
        self.0.iter().map(|(_, kernels)| kernels)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        for (report, mut kernels) in other.0 {
            for (known_report, known_kernels) in &mut self.0 {
                match report.compare(known_report) {
                    Ordering::Greater => *known_kernels -= &kernels,
                    Ordering::Equal => kernels |= std::mem::take(known_kernels),
                    Ordering::Less => kernels -= &*known_kernels,
                }
            }
            self.0.push((report, kernels));
            self.0.retain(|(_, kernels)| !kernels.is_empty());
        }
    }
}
