//! Which histograms watched which attempts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use crate::model::evidence::{BinaryScope, NegativeEvidence, RawEvidence, SetupKey};
use crate::model::{Header, Histogram, NameId, Outcome, ReportId};
use crate::selection::{Attempt, Presence, SelectedReport, Selection};

/// The evidence of some of a selection's reports.
pub type EvidenceByReport = HashMap<ReportId, Arc<RawEvidence>>;

/// A predicate on test names.
type Matcher = Box<dyn Fn(&str) -> bool>;

/// The histograms that apply to one report's tests: its own, and those of its run that came without
/// results.
#[derive(Default)]
pub struct ReportHistograms<'a> {
    histograms: Vec<ScopedHistogram<'a>>,
    /// The indices of the histograms that watched all tests.
    job_wide: Vec<usize>,
    by_name: HashMap<&'a str, Vec<usize>>,
    by_glob: Vec<(Matcher, usize)>,
}

pub struct ScopedHistogram<'a> {
    pub histogram: &'a Histogram,
    pub report: ReportId,
    pub scope: BinaryScope,
    pub negative: NegativeEvidence,
}

impl<'a> ReportHistograms<'a> {
    pub fn of(
        report: &SelectedReport,
        selection: &Selection,
        evidence: &'a EvidenceByReport,
    ) -> Self {
        let own_header = &report.header;
        let applies = |header: &Header, raw: &RawEvidence| {
            header.id == own_header.id
                || (raw.ran.is_empty()
                    && header.position.compare(own_header.position).is_eq()
                    && SetupKey::of(&header.envelope) == SetupKey::of(&own_header.envelope))
        };
        let mut found = Self::default();
        // The reports are sorted by job, and only those of its own can apply.
        let (reports, job) = (&selection.reports, &own_header.envelope.labels);
        let from_job = &reports[reports.partition_point(|other| other.envelope().labels < *job)..];
        let of_job = from_job.iter().take_while(|other| other.envelope().labels == *job);
        let present = of_job.filter(|other| other.presence != Presence::Absent);
        for header in present.map(|other| &other.header).unique_by(|header| header.id) {
            if let Some(raw) = evidence.get(&header.id).filter(|raw| applies(header, raw)) {
                raw.histograms.iter().for_each(|histogram| found.add(header, histogram));
            }
        }
        found
    }

    fn add(&mut self, header: &Header, histogram: &'a Histogram) {
        let index = self.histograms.len();
        match histogram.test_filter() {
            None => self.job_wide.push(index),
            Some(name) if name.is_literal() => {
                self.by_name.entry(name.as_str()).or_default().push(index)
            }
            Some(glob) => self.by_glob.push((Box::new(glob.matcher()), index)),
        }
        let finished = header.envelope.outcome == Outcome::Complete;
        let negative = if finished {
            NegativeEvidence::of(histogram)
        } else {
            NegativeEvidence::for_unfinished_job()
        };
        self.histograms.push(ScopedHistogram {
            histogram,
            report: header.id,
            scope: BinaryScope::of(histogram),
            negative,
        });
    }

    pub fn all_cover_every_test(&self) -> bool {
        self.job_wide.len() == self.histograms.len()
    }

    /// Returns the indices of the histograms that watched `test`, but not all tests.
    pub fn specific_to(&self, test: &str) -> Vec<usize> {
        let by_glob =
            self.by_glob.iter().filter(|(matches, _)| matches(test)).map(|(_, index)| index);
        self.by_name.get(test).into_iter().flatten().chain(by_glob).copied().collect()
    }

    /// Returns the histograms at the indices in `specific`, and those that watched all tests.
    pub fn with_job_wide(&self, specific: &[usize]) -> Vec<&ScopedHistogram<'a>> {
        specific.iter().chain(&self.job_wide).map(|index| &self.histograms[*index]).collect()
    }
}

/// Whether something ran during a test, or `None` if `histograms` cannot tell. `ran_in` answers
/// that for one histogram.
///
/// Histograms with the same tool and tests are separate processes, and must all agree that it did
/// not run. They then override a wider histogram of the same binaries, in which another test may
/// have run it.
pub fn ran(
    histograms: &[&ScopedHistogram],
    ran_in: impl Fn(&ScopedHistogram) -> Option<bool>,
) -> Option<bool> {
    let mut by_binary = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for scoped in histograms {
        let Histogram { tool, binary, .. } = scoped.histogram;
        let kind = (tool, scoped.histogram.test_filter());
        by_binary.entry(binary).or_default().entry(kind).or_default().push(ran_in(scoped));
    }
    let ran_in_binary = |kinds: BTreeMap<_, Vec<Option<bool>>>| {
        let is_ruled_out =
            kinds.values().any(|answers| answers.iter().all(|answer| *answer == Some(false)));
        if is_ruled_out {
            Some(false)
        } else {
            kinds.values().flatten().copied().max()?.filter(|ran| *ran)
        }
    };
    by_binary.into_values().filter_map(ran_in_binary).max()
}

/// The kernels that one attempt is known to have run.
pub struct AttemptKernels<'a> {
    pub attempt: Attempt<'a>,
    /// The kernels that the attempt's result names.
    pub named: &'a [String],
    /// The histograms of this test, or of a few tests with it.
    pub histograms: Vec<(ReportId, &'a Histogram)>,
    /// Reports whose histograms watched the whole job, and so say nothing of one test.
    pub whole_job: BTreeSet<ReportId>,
}

/// Collects the evidence of which kernels ran, for each attempt at `test` that passed or failed.
pub fn reached<'a>(
    selection: &'a Selection,
    test: NameId,
    evidence: &'a EvidenceByReport,
) -> Vec<AttemptKernels<'a>> {
    let kernels_of = |attempt: Attempt<'a>| {
        let applicable = ReportHistograms::of(attempt.report, selection, evidence);
        let specific = applicable.specific_to(selection.names.name(attempt.stored_test()));
        let specific = specific.into_iter().map(|index| &applicable.histograms[index]);
        AttemptKernels {
            attempt,
            named: attempt
                .tags()
                .filter(|_| attempt.status().reached_checks())
                .map_or(&[], |tags| &tags.kernels),
            histograms: specific.map(|scoped| (scoped.report, scoped.histogram)).collect(),
            whole_job: applicable.with_job_wide(&[]).iter().map(|scoped| scoped.report).collect(),
        }
    };
    let ran = selection.attempts_at(test).filter(|attempt| attempt.side().is_some());
    ran.map(kernels_of).collect()
}
