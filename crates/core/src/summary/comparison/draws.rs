//! The jobs that drew another CPU from a mixed pool than they did at the base.

use std::collections::{BTreeSet, HashSet};

use super::sides::{Sides, cpu_features};
use crate::coverage::{Finding, KernelCoverage, Setup};
use crate::isa::FeatureSet;
use crate::model::BinaryName;

/// For each setup of the head, its draw if that differs from the base's.
pub(super) struct Draws<'a>(Vec<Option<Draw<'a>>>);

struct Draw<'a> {
    before: BTreeSet<&'a FeatureSet>,
    after: BTreeSet<&'a FeatureSet>,
    /// The binaries in which the setup ran a kernel that the base's CPUs cannot run.
    upgraded: HashSet<&'a BinaryName>,
}

impl<'a> Draws<'a> {
    pub fn of(sides: &Sides<'a>) -> Self {
        let draw = |setup: &Setup| {
            let [before, after] = sides.shared.get(setup.target())?.each_ref().map(cpu_features);
            let differs = before != after && !before.is_empty() && !after.is_empty();
            differs.then(|| Draw { before, after, upgraded: HashSet::new() })
        };
        let head = sides.head.coverage;
        let mut draws: Vec<_> = head.fleet.setups.iter().map(draw).collect();
        for kernel in &head.kernels {
            for setup in &kernel.ran_on {
                if let Some(draw) = &mut draws[*setup]
                    && !can_run(&draw.before, kernel)
                {
                    draw.upgraded.insert(&kernel.id().binary);
                }
            }
        }
        Self(draws)
    }

    /// Whether the setup at this index drew a CPU that cannot run the kernel, or one that ran a
    /// better kernel instead.
    pub fn explain(&self, kernel: &KernelCoverage, setup: usize, finding: &Finding) -> bool {
        self.0[setup].as_ref().is_some_and(|draw| match finding {
            Finding::Lacks(_) | Finding::OtherArch => !can_run(&draw.after, kernel),
            _ => draw.upgraded.contains(&kernel.id().binary),
        })
    }
}

fn can_run(cpus: &BTreeSet<&FeatureSet>, kernel: &KernelCoverage) -> bool {
    let required = kernel.kernel().required();
    cpus.iter().any(|features| required.is_subset(features))
}
