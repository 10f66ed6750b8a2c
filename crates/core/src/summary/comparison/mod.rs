//! The comparison of two commits. Each side is judged on its own reports, and each target is
//! compared only with itself.

mod blocks;
mod builds;
mod change;
mod draws;
mod emptied;
mod kernels;
mod leaks;
mod pending;
mod results;
mod scanners;
mod sides;

use std::collections::BTreeMap;

pub use blocks::tables_to_read;
pub use change::{Change, Kind, Subject};
use jiff::civil::Date;
pub use sides::Side;
use sides::{Run, Sides};

use crate::model::{BlockTables, CommitId, Labels, string_enum};
use crate::text::plural;
use crate::triage::Annotated;

string_enum! {
    /// How the base was chosen.
    pub enum BaseRule as "rule" {
        /// The request named it.
        Stated = "stated",
        /// It is the nearest ancestor of the tested tree that has reports on the default branch.
        Ancestor = "ancestor",
        /// It is an ancestor that only earlier reports state, so a nearer one may have been missed.
        Inferred = "inferred",
        /// The head states ancestors, but none of them has reports on the default branch.
        NoAncestor = "no-ancestor",
        /// The head states no ancestors.
        Time = "time",
    }
}

pub struct Comparison {
    /// The commit of each side's newest report.
    pub base: Option<CommitId>,
    pub head: Option<CommitId>,
    pub base_rule: BaseRule,
    /// The changes, blocking ones first.
    pub changes: Vec<Change>,
    /// The number of targets that reported at both commits.
    pub compared: usize,
    /// The targets that may still report: those that are missing but not silent, and those whose run
    /// is not whole.
    pub awaited: Vec<Labels>,
    /// Whether the base has kernels or evidence of what ran, and the head has neither.
    pub is_head_unmeasured: bool,
    pub warnings: Vec<String>,
}

/// `tables` must hold those that [`tables_to_read`] names.
pub fn compare(
    base: Side,
    head: Side,
    tables: &BlockTables,
    base_rule: BaseRule,
    today: Date,
) -> Comparison {
    let (base_runs, mut head_runs) =
        (runs_by_target(base.selection), runs_by_target(head.selection));
    let (mut shared, mut changes, mut awaited) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (target, base_run) in base_runs {
        if let Some(head_run) = head_runs.remove(target) {
            shared.insert(target, [base_run, head_run]);
            continue;
        }
        let silent_days = base.selection.settings.silent_days;
        if base_run
            .iter()
            .any(|report| !silent_days.passed(report.envelope().started_at, base.selection.now))
        {
            awaited.push(target.clone());
        }
        let detail = "reported at the base, and not at the head";
        changes.push(Change::new(Kind::TargetMissing, Subject::Target(target.clone()), detail));
    }

    let commit = |side: &Side| side.selection.newest().map(|newest| newest.envelope.commit.clone());
    let mut warnings = head.selection.vacuous.warnings.clone();
    if shared.is_empty() {
        warnings.push("no target reported at both commits, so nothing was compared".to_owned());
    } else if !head_runs.is_empty() {
        warnings.push(format!(
            "{} did not report at the base, so their results were not compared",
            plural(head_runs.len(), "target")
        ));
    }
    let sides = Sides { base, head, shared, tables, today };
    warnings.extend(warnings_about_base(&sides, base_rule));
    changes.extend(leaks::changes(&sides));
    changes.extend(results::changes(&sides));
    changes.extend(kernels::changes(&sides, &mut warnings));

    let unsettled = sides.head.selection.unsettled_runs();
    let unsettled_at_base = sides.base.selection.unsettled_runs();
    for change in &mut changes {
        pending::excuse(change, &unsettled);
        pending::excuse_for_base(change, &unsettled_at_base);
    }
    awaited.extend(pending::partial_targets(&sides, &unsettled));
    warnings.extend(
        unsettled.iter().map(|run| format!("{}: {}", run.header.envelope.labels, run.describe())),
    );
    changes.sort_by_cached_key(|change| {
        // Leaks stay in the order in which they executed.
        let name = (change.kind != Kind::NewLeak).then(|| change.subject.name());
        (!change.is_blocking(), change.kind, name)
    });
    let (base, head) = (commit(&sides.base), commit(&sides.head));
    let compared = sides.shared.len();
    let is_head_unmeasured =
        is_measured(sides.base.selection) && !is_measured(sides.head.selection);
    Comparison { base, head, base_rule, changes, compared, awaited, is_head_unmeasured, warnings }
}

fn is_measured(selection: &Annotated) -> bool {
    let mut summaries = selection.present().map(|report| &report.header.summary);
    summaries.any(|summary| summary.kernels > 0 || summary.histograms > 0)
}

/// Says where the base is less than the whole run of the head's nearest ancestor.
fn warnings_about_base(sides: &Sides, rule: BaseRule) -> Vec<String> {
    let base = sides.base.selection;
    let unsettled = base.unsettled_runs().into_iter();
    let mut warnings: Vec<_> = unsettled
        .map(|run| format!("{}: at the base, {}", run.header.envelope.labels, run.describe()))
        .collect();
    let newest = base.newest().map(|newest| &newest.envelope.commit);
    let is_earlier =
        |[run, _]: &&[Run; 2]| run.iter().all(|report| Some(&report.envelope().commit) != newest);
    let earlier = sides.shared.values().filter(is_earlier).count();
    match rule {
        BaseRule::Ancestor | BaseRule::Inferred if earlier > 0 => warnings.push(format!(
            "for {}, the base is an earlier commit",
            plural(earlier, "target")
        )),
        BaseRule::NoAncestor => warnings.push(
            "none of the stated ancestors has reports on the default branch; rebase, or clone more history"
                .to_owned(),
        ),
        _ => {}
    }
    warnings
}

fn runs_by_target(selection: &Annotated) -> BTreeMap<&Labels, Run<'_>> {
    let mut runs = BTreeMap::<_, Run>::new();
    selection
        .present()
        .for_each(|report| runs.entry(&report.envelope().labels).or_default().push(report));
    runs
}

impl Comparison {
    /// Returns whether nothing blocks, or `None` if that is only because nothing was compared.
    pub fn is_ok(&self) -> Option<bool> {
        let is_ok = self.blocking() == 0;
        (!is_ok || self.compared > 0).then_some(is_ok)
    }

    pub fn blocking(&self) -> usize {
        self.changes.iter().filter(|change| change.is_blocking()).count()
    }
}
