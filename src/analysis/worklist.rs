//! What needs someone's attention, with things that share a cause together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;

use super::kernels::{Coverage, Judged, Reason, Verdict, advice};
use super::selection::{Presence, Selected, Selection};
use crate::isa::Feature;
use crate::model::{Outcome, Settings};

/// Kernels with one verdict for one cause.
pub struct Gap<'a> {
    pub feature: Option<Feature>,
    pub cause: String,
    pub kernels: Vec<&'a Judged>,
}

/// The kernels with a verdict, less minor ones. Those that no machine can run come first.
pub fn gaps(coverage: &Coverage, verdict: Verdict) -> Vec<Gap<'_>> {
    let mut gaps = BTreeMap::<_, Vec<_>>::new();
    for judged in coverage
        .kernels
        .iter()
        .filter(|judged| !judged.kernel().minor && judged.ruling.verdict == verdict)
    {
        let ruling = &judged.ruling;
        let lacked =
            ruling.missing.headline().filter(|_| ruling.reason == Some(Reason::NoCapableMachine));
        let feature = lacked.or_else(|| judged.headline.clone());
        gaps.entry((ruling.reason, feature, advice::cause(coverage, judged)))
            .or_default()
            .push(judged);
    }
    let gaps =
        gaps.into_iter().sorted_by_key(|((reason, ..), kernels)| (*reason, Reverse(kernels.len())));
    gaps.map(|((_, feature, cause), kernels)| Gap { feature, cause, kernels }).collect()
}

/// How one target stands.
pub struct Roll<'a> {
    /// Its latest report; for an absent target, that is from elsewhere.
    pub latest: &'a Selected,
    /// It reported at the selection's newest commit.
    pub is_current: bool,
    pub is_silent: bool,
    /// The last of its shards and retries that ended early.
    pub outcome: Option<(Outcome, &'a Selected)>,
}

pub fn roll_call<'a>(selection: &'a Selection, settings: &Settings) -> Vec<Roll<'a>> {
    let newest = selection.newest().map(|header| header.envelope.commit.as_str());
    let started = |report: &&Selected| -> Timestamp { report.envelope().started_at };
    let by_target =
        selection.reports.chunk_by(|a, b| a.header.envelope.labels == b.header.envelope.labels);
    let rolls = by_target.filter_map(|reports| {
        let reports = reports.iter().map(AsRef::as_ref);
        let latest: &Selected = reports.clone().max_by_key(started)?;
        let is_present = latest.presence != Presence::Absent;
        let early = reports
            .filter(|it| is_present && it.envelope().outcome != Outcome::Complete)
            .max_by_key(started);
        Some(Roll {
            is_current: is_present && Some(latest.envelope().commit.as_str()) == newest,
            is_silent: settings.silent_days.passed(started(&latest), selection.now)
                && (selection.is_latest || !is_present),
            outcome: early.map(|report| (report.envelope().outcome, report)),
            latest,
        })
    });
    rolls.collect()
}
