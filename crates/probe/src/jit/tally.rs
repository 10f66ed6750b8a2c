//! Adds up one runtime's methods into a histogram.

use std::collections::{BTreeMap, BTreeSet};

use isacov_core::isa::jit::Runtime;
use isacov_core::isa::{Arch, Mask};
use isacov_core::model::{Completeness, FeatureCounts, Glob, Histogram, JitState, MethodFeatures};

use super::dump::{Code, Records};
use super::names;
use crate::scan::generated::{Discovery, GeneratedCode};

pub struct Tally {
    pub runtime: Runtime,
    arch: Arch,
    methods: BTreeMap<String, Features>,
    /// Why code may have been emitted or executed without being seen.
    gaps: BTreeSet<String>,
    /// The methods that could not be decoded in full.
    undecoded: BTreeSet<String>,
    /// The features of removed methods that may have inlined the others.
    maybe_inlined: Mask,
}

/// What a trace has learnt about the features of a method.
#[derive(Clone, Copy, Default)]
pub struct Observed {
    pub executed: Mask,
    /// The features that may have executed unseen.
    pub unwatched: Mask,
}

#[derive(Default)]
struct Features {
    emitted: Mask,
    observed: Observed,
    /// What its optimised tiers emitted, if the JIT compiled any.
    optimised: Option<Mask>,
    /// What its precompiled code has, if it has any.
    precompiled: Option<Mask>,
    is_of_framework: bool,
}

/// Returns how a runtime's instructions are found.
pub fn discovery(runtime: Runtime, arch: &Arch) -> Discovery {
    // .NET keeps its jump tables, with its other data, outside the method.
    if (runtime, arch) == (Runtime::Dotnet, &Arch::X86_64) {
        Discovery::Sweep
    } else {
        Discovery::Descent
    }
}

impl Tally {
    pub fn new(runtime: Runtime, arch: Arch) -> Self {
        Self {
            runtime,
            arch,
            methods: BTreeMap::new(),
            gaps: BTreeSet::new(),
            undecoded: BTreeSet::new(),
            maybe_inlined: Mask::NONE,
        }
    }

    pub fn add(&mut self, record: &str, code: &GeneratedCode, observed: Observed) {
        let mut name = names::method(self.runtime, record);
        if self.runtime == Runtime::Onednn {
            // One generator makes a kernel for each shape and type, all under its own name.
            name += &format!(" #{:06x}", code.fingerprint >> 40);
        }
        if !code.is_whole {
            self.undecoded.insert(name.clone());
        }
        let features = self.methods.entry(name).or_default();
        features.emitted |= code.features;
        features.observed.executed |= observed.executed;
        features.observed.unwatched |= observed.unwatched;
        features.is_of_framework = names::is_of_framework(record);
        if names::is_precompiled(record) {
            *features.precompiled.get_or_insert_default() |= code.features;
        } else if names::may_inline(self.runtime, record) {
            *features.optimised.get_or_insert_default() |= code.features;
        }
    }

    /// Adds code that only a dump tells of.
    pub fn add_unwatched(&mut self, record: &Code) {
        if !names::is_stub(self.runtime, &record.name) {
            let how = discovery(self.runtime, &self.arch);
            let code =
                GeneratedCode::decode(&self.arch, record.address, record.bytes, how, Mask::NONE);
            self.add(
                &record.name,
                &code,
                Observed { executed: Mask::NONE, unwatched: code.features },
            );
        }
    }

    /// Checks the end of a dump whose records have all been read.
    pub fn check_end(&mut self, dump: &[u8], records: &Records) {
        if !records.rest.is_empty() {
            let offset = dump.len() - records.rest.len();
            self.mark_incomplete(format!("a dump is cut short or damaged at byte {offset}"));
        }
    }

    pub fn mark_incomplete(&mut self, reason: impl Into<String>) {
        self.gaps.insert(reason.into());
    }

    /// Removes the other methods. Those may have inlined the kept ones, so their features stay in doubt.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        let had_methods = !self.methods.is_empty();
        // .NET's own precompiled code holds nothing of the program, unless that is precompiled too.
        let counts_precompiled = self.methods.iter().any(|(name, method)| {
            if method.is_of_framework { keep(name) } else { method.precompiled.is_some() }
        });
        for (name, removed) in self.methods.extract_if(.., |name, _| !keep(name)) {
            let precompiled = removed.precompiled.filter(|_| counts_precompiled);
            match removed.optimised.into_iter().chain(precompiled).reduce(|all, it| all | it) {
                Some(features) => self.maybe_inlined |= features,
                None => _ = self.undecoded.remove(&name),
            }
        }
        if had_methods && self.methods.is_empty() {
            self.mark_incomplete("--only and --exclude leave none of its methods");
        }
    }

    pub fn method_count(&self) -> usize {
        self.methods.len()
    }

    /// Returns a warning for each reason why the evidence is incomplete.
    pub fn warnings(&self) -> Vec<String> {
        let undecoded = self.undecoded.first().map(|name| match self.undecoded.len() - 1 {
            0 => format!("{name} could not be decoded in full"),
            rest => format!("{name} and {rest} more could not be decoded in full"),
        });
        let is_silent = self.methods.is_empty() && self.gaps.is_empty();
        let empty = is_silent.then(|| "its dump holds no method".to_owned());
        let reasons = self.gaps.iter().cloned().chain(undecoded).chain(empty);
        let title = self.runtime.title();
        reasons.map(|reason| format!("the evidence on {title} is not complete: {reason}")).collect()
    }

    /// `may_be_complete` is false if the whole run has a gap.
    pub fn histogram(&self, tool: &str, may_be_complete: bool) -> Histogram {
        let is_complete = may_be_complete && self.warnings().is_empty();
        let states = |Features { emitted, observed, .. }: &Features| -> MethodFeatures {
            let unwatched = if is_complete { observed.unwatched } else { *emitted };
            // The later state wins.
            let masks = [
                (*emitted, JitState::NotExecuted),
                (unwatched, JitState::Emitted),
                (observed.executed, JitState::Executed),
            ];
            let mut states = MethodFeatures::new();
            for (mask, state) in masks {
                states.extend(
                    (mask & *emitted).features(&self.arch).iter().map(|it| (it.clone(), state)),
                );
            }
            states
        };
        let methods = self.methods.iter().filter(|(_, features)| !features.emitted.is_empty());
        let methods: BTreeMap<_, _> =
            methods.map(|(name, it)| (name.clone(), states(it))).collect();

        let (mut emitted, mut overall) = (FeatureCounts::default(), MethodFeatures::new());
        for (feature, state) in methods.values().flatten() {
            emitted.add(feature.clone(), 1);
            overall.entry(feature.clone()).and_modify(|it| *it = it.join(*state)).or_insert(*state);
        }
        let maybe_inlined = self.maybe_inlined.features(&self.arch);
        let known = overall.into_iter().filter(|(feature, state)| match state {
            JitState::NotExecuted => !maybe_inlined.contains(feature),
            _ => *state == JitState::Executed,
        });
        let counts = known.map(|(feature, state)| (feature, (state == JitState::Executed).into()));
        Histogram {
            tool: Some(tool.to_owned()),
            binary: Some(Glob::new(self.runtime.binary())),
            features: counts.collect(),
            emitted: Some(emitted),
            methods,
            maybe_inlined,
            complete: BTreeSet::from_iter(is_complete.then_some(Completeness::Emitted)),
            ..Histogram::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the zeros and the doubts that remain of a kept method with idle FMA, and of `others`.
    fn narrowed(others: &[&str], is_whole: bool) -> String {
        let arch = Arch::X86_64;
        let mut tally = Tally::new(Runtime::Dotnet, arch.clone());
        let code = |names, is_whole| GeneratedCode {
            features: Mask::named(&arch, names),
            is_whole,
            ..GeneratedCode::default()
        };
        tally.add("void [app] Lib::Kept()[QuickJitted]", &code("fma", true), Observed::default());
        for name in others {
            tally.add(name, &code("fma avx2", is_whole), Observed::default());
        }
        tally.retain(|name| name.ends_with("::Kept"));
        let Histogram { features, maybe_inlined, complete, .. } = tally.histogram("trace", true);
        let gap = if complete.is_empty() { "?" } else { "" };
        format!("{} zero [{maybe_inlined}]{gap}", features.stated().count())
    }

    #[test]
    fn a_removed_method_leaves_its_features_in_doubt_if_it_may_have_inlined_a_kept_one() {
        let (certain, doubtful) = ("1 zero []", "0 zero [fma, avx2]");
        let of_framework = "void [System.Private.CoreLib] System.Span::Fill()[PreJIT]";
        for (others, expected) in [
            (&["void [app] App::Main()[QuickJitted]"][..], certain),
            (&["void [app] App::Main()[InstrumentedTier]"], certain),
            (&["void [app] App::Main()[Optimized]"], doubtful),
            (&["void [app] App::Main()[OptimizedTier1OSR]"], doubtful),
            (&["void [app] App::Main()[PreJIT]"], doubtful),
            (&["void [System.Linq] System.Linq.Enumerable::Sum()[OptimizedTier1]"], doubtful),
            (&[names::UNNAMED], doubtful),
            (&[of_framework], certain),
        ] {
            assert_eq!(narrowed(others, true), expected, "{others:?}");
            assert_eq!(narrowed(others, false).ends_with('?'), expected == doubtful, "{others:?}");
        }
        let kept = "void [System.Private.CoreLib] System.Span::Kept()[QuickJitted]";
        assert!(narrowed(&[of_framework, kept], true).ends_with("[fma, avx2]"));
    }
}
