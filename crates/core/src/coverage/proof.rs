//! Whether a kernel ran. The server's verdicts, a trace's summary and `--expect` all decide it here.

use std::collections::HashMap;

use crate::isa::{Feature, FeatureSet};
use crate::model::evidence::{BinaryScope, NegativeEvidence, ZeroCounts};
use crate::model::{BinaryName, Histogram, Kernel};
use crate::results::histograms::ScopedHistogram;

/// How much of a kernel executed. The fullest execution sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Execution {
    Ran,
    /// It was entered, but these proof features did not execute in it.
    Partial(FeatureSet),
    NotEntered,
}

/// What shows that a kernel ran, and what rules it out.
pub struct ProofCriteria<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) proof_features: FeatureSet,
    /// The kernel's witness mnemonics, in lower case.
    pub(super) witnesses: Vec<String>,
}

impl<'a> ProofCriteria<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let witnesses = kernel.witness.iter().map(|mnemonic| mnemonic.to_lowercase()).collect();
        let mut proof_features = kernel.proof_features();
        // A level includes scalar extensions, which any code may use.
        if kernel.uses.is_none()
            && proof_features.len() > 2
            && FeatureSet::named(["x86-64-v2"]).is_subset(&kernel.required())
        {
            proof_features = proof_features
                .filter(|feature| FeatureSet::from(feature.clone()).closure().simd().is_some());
        }
        Self { kernel, proof_features, witnesses }
    }

    /// Decides whether a kernel that was entered also ran, from the features that `executed` in it.
    pub fn judge<'f>(&self, executed: impl Iterator<Item = &'f Feature> + Clone) -> Execution {
        let did_execute = |feature: &Feature| executed.clone().any(|other| other == feature);
        // A feature that only bundles others, such as AVX10.1, is in no count of instructions.
        let mut countable = self
            .proof_features
            .iter()
            .filter(|feature| feature.has_instructions() || did_execute(feature))
            .peekable();
        let is_proven = if self.proof_features.is_empty() {
            true
        } else if countable.peek().is_none() {
            executed.clone().any(|feature| !self.kernel.secondary.contains(feature))
        } else if self.kernel.uses.is_none() {
            // The kernel may not use every feature that it requires.
            countable.any(did_execute)
        } else {
            countable.all(did_execute)
        };
        if is_proven {
            Execution::Ran
        } else {
            Execution::Partial(self.proof_features.filter(|feature| !did_execute(feature)))
        }
    }

    /// Whether one histogram shows any work of the kernel, which is in `binary`. `None` if it cannot tell.
    ///
    /// This asks for less than [`Self::judge`], because a pass is vacuous only if its kernel did nothing.
    pub(super) fn did_any_work(
        &self,
        binary: &BinaryName,
        scoped: &ScopedHistogram,
    ) -> Option<bool> {
        let ScopedHistogram { histogram, scope, negative, .. } = scoped;
        let name = &self.kernel.name;
        let by_bare_name = || {
            let mut entered = histogram.entered().take_while(|_| !histogram.functions.is_empty());
            entered.find(|(other, ..)| other == name).map(|(_, counts, _)| counts)
        };
        let did_work = match histogram.kernels.get(name).or_else(by_bare_name) {
            Some(counts) => {
                self.proof_features.is_empty()
                    || counts.executed().iter().any(|feature| self.proof_features.contains(feature))
            }
            None => {
                let is_counted = |witness| histogram.executed_mnemonics().contains(witness);
                self.witnesses.iter().any(is_counted)
                    && !self.features_ruled_out(&negative.features)
            }
        };
        if did_work && scope.may_include(self.kernel, binary) {
            return Some(true);
        }
        (scope.covers(self.kernel, binary) && self.ruled_out(negative)).then_some(false)
    }

    pub(super) fn features_ruled_out(&self, zeros: &ZeroCounts<Feature>) -> bool {
        let is_zero = |feature| zeros.rules_out(feature);
        match self.kernel.uses {
            Some(_) => self.proof_features.iter().any(is_zero),
            None => !self.proof_features.is_empty() && self.proof_features.iter().all(is_zero),
        }
    }

    pub(super) fn ruled_out(&self, negative: &NegativeEvidence) -> bool {
        let is_zero = |witness| negative.mnemonics.contains(witness);
        negative.lists_all_kernels
            || self.features_ruled_out(&negative.features)
            || (!self.witnesses.is_empty() && self.witnesses.iter().all(is_zero))
    }
}

/// Decides how much of each of `kernels` executed, from the kernels that `histograms` list.
pub fn executions<'a>(
    kernels: &'a [Kernel],
    histograms: &[Histogram],
) -> Vec<(&'a Kernel, Execution)> {
    let mut entered = HashMap::<_, Vec<_>>::new();
    for histogram in histograms {
        let scope = BinaryScope::of(histogram);
        for (name, counts, _) in histogram.entered() {
            entered.entry(name).or_default().push((scope.clone(), counts.executed()));
        }
    }
    let execution = |kernel: &Kernel| {
        let Some(hits) = entered.get(kernel.name.as_str()) else { return Execution::NotEntered };
        let binary = kernel.binary_name();
        let hits = hits.iter().filter(|(scope, _)| scope.may_include(kernel, &binary));
        match hits.clone().next() {
            Some(_) => ProofCriteria::of(kernel).judge(hits.flat_map(|(_, executed)| executed)),
            None => Execution::NotEntered,
        }
    };
    kernels.iter().map(|kernel| (kernel, execution(kernel))).collect()
}
