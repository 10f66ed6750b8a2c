//! What one setup's evidence says of one kernel.

use std::collections::BTreeMap;
use std::fmt;

use super::Setup;
use super::inventory::Entry;
use crate::isa::{Feature, FeatureSet};
use crate::model::evidence::{Silence, Zeros};
use crate::model::{Kernel, Stamp};

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Ran(Stamp, Proof),
    /// With the telling features that did not execute.
    Entered(Stamp, FeatureSet),
    /// The setup's machine is known not to have these.
    Lacks(FeatureSet),
    OtherArch,
    /// The setup could have run it, and provably did not.
    NotReached(Stamp),
    Unmeasured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Instructions,
    Witness,
    Result,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran(_, Proof::Instructions) => {
                f.write_str("ran: a histogram shows its instructions")
            }
            Self::Ran(_, Proof::Witness) => f.write_str("ran: a histogram counts its witness"),
            Self::Ran(_, Proof::Result) => f.write_str("ran: a result names it"),
            Self::Entered(_, missing) => write!(f, "entered, but ran no {}", missing.titles()),
            Self::Lacks(features) => write!(f, "lacks {}", features.roots().titles()),
            Self::OtherArch => f.write_str("another arch"),
            Self::NotReached(_) => {
                f.write_str("did not run: histograms of all its tests rule it out")
            }
            Self::Unmeasured => f.write_str("may have run: no histogram of all its tests tells"),
        }
    }
}

/// What would show that a kernel ran.
pub(super) struct Signs<'a> {
    kernel: &'a Kernel,
    telling: FeatureSet,
    witnesses: Vec<String>,
}

impl<'a> Signs<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let witnesses = kernel.witness.iter().map(|mnemonic| mnemonic.to_lowercase()).collect();
        Self { kernel, telling: kernel.telling(), witnesses }
    }

    pub fn fit(&self, other: &Kernel) -> bool {
        let own = self.kernel;
        std::ptr::eq(own, other)
            || (&own.requires, &own.uses, &own.witness)
                == (&other.requires, &other.uses, &other.witness)
    }

    /// The report from which these features prove the kernel. Where it is not known which of its
    /// features it uses, any one will do.
    fn proven_by(&self, entered: Stamp, executed: &BTreeMap<&Feature, Stamp>) -> Option<Stamp> {
        let countable =
            self.telling.filter(|feature| feature.has_own_code() || executed.contains_key(feature));
        let stamps = countable.iter().map(|feature| executed.get(feature).copied());
        if self.telling.is_empty() {
            Some(entered)
        } else if countable.is_empty() {
            executed.values().copied().reduce(Stamp::newer)
        } else if self.kernel.uses.is_none() {
            stamps.flatten().reduce(Stamp::newer)
        } else {
            stamps.collect::<Option<Vec<_>>>()?.into_iter().min_by(Stamp::compare)
        }
    }

    fn features_ruled_out(&self, zeros: &Zeros<Feature>) -> bool {
        let mut ruled_out = self.telling.iter().map(|feature| zeros.rules_out(feature));
        match self.kernel.uses {
            Some(_) => ruled_out.any(|it| it),
            None => !self.telling.is_empty() && ruled_out.all(|it| it),
        }
    }

    fn ruled_out(&self, silence: &Silence) -> bool {
        silence.lists_all_kernels
            || self.features_ruled_out(&silence.features)
            || (!self.witnesses.is_empty()
                && self.witnesses.iter().all(|it| silence.mnemonics.contains(it)))
    }
}

/// `lacks` are the kernel's required features that the setup is known not to have.
pub(super) fn find(entry: &Entry, signs: &Signs, setup: &Setup, lacks: &FeatureSet) -> Finding {
    if setup.is_of_other_arch(signs.kernel.arch.as_ref()) {
        return Finding::OtherArch;
    }
    // Evidence beats the feature list.
    if let Some(finding) = sighting(entry, signs, setup) {
        return finding;
    }
    if !lacks.is_empty() {
        return Finding::Lacks(lacks.clone());
    }
    let against = setup.rules_out(
        |view| view.scope.watched(&entry.binary),
        |view| entry.was_held_in(setup.shelf, view) && signs.ruled_out(&view.silence),
    );
    against.map_or(Finding::Unmeasured, Finding::NotReached)
}

fn sighting(entry: &Entry, signs: &Signs, setup: &Setup) -> Option<Finding> {
    let evidence = &setup.evidence;
    let scopes = evidence.entered.iter().filter(|(scope, _)| scope.may_hold(&entry.binary));
    let mut entered: Option<Stamp> = None;
    let mut executed = BTreeMap::<&Feature, Stamp>::new();
    for trail in scopes.filter_map(|(_, trails)| trails.get(&entry.name)) {
        entered = Some(entered.map_or(trail.entered, |stamp| stamp.newer(trail.entered)));
        for (feature, stamp) in &trail.features {
            executed.entry(feature).and_modify(|it| *it = it.newer(*stamp)).or_insert(*stamp);
        }
    }
    let by_instructions = entered.and_then(|entered| signs.proven_by(entered, &executed));

    let contexts = evidence.mnemonics.iter().filter(|((scope, zeros), _)| {
        !signs.witnesses.is_empty()
            && scope.may_hold(&entry.binary)
            && !signs.features_ruled_out(zeros)
    });
    let by_witness = contexts
        .flat_map(|(_, mnemonics)| {
            signs.witnesses.iter().filter_map(|witness| mnemonics.get(witness).copied())
        })
        // A histogram that looked inside the kernel has said more of it than its witness can.
        .filter(|stamp| entered.is_none_or(|entered| entered.report != stamp.report))
        .filter(|stamp| entry.was_held(setup.shelf, *stamp))
        .reduce(Stamp::newer);

    let by_result = evidence.named.get(&entry.name).copied();
    let proofs = [
        (by_result, Proof::Result),
        (by_witness, Proof::Witness),
        (by_instructions, Proof::Instructions),
    ];
    let proof = proofs
        .into_iter()
        .filter_map(|(stamp, proof)| Some((stamp?, proof)))
        .max_by(|a, b| a.0.compare(&b.0));
    match proof {
        Some((stamp, proof)) => Some(Finding::Ran(stamp, proof)),
        None => {
            Some(Finding::Entered(entered?, signs.telling.filter(|it| !executed.contains_key(it))))
        }
    }
}
