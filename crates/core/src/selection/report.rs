//! One report of a selection, and its attempts.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::isa::FeatureSet;
use crate::model::{
    Attempts, Counts, Dimensions, Envelope, Header, Labels, Mode, NameId, Side, Status, Tags,
    Value, Values,
};

pub struct SelectedReport {
    pub header: Header,
    /// The report's labels, and those taken from its tests' names.
    pub target: Labels,
    pub dimensions: Dimensions,
    pub attempts: Arc<Attempts>,
    /// Tests that exist, whether or not they ran, without the files of those that did. Sorted.
    pub listed: Vec<NameId>,
    pub counts: Counts,
    pub presence: Presence,
    /// The report's place in the selection, before any filter.
    pub position: usize,
    /// By attempt, the values in which a comparison with other targets told observed from expected.
    pub(super) resolved_values: BTreeMap<usize, Values>,
    /// If this is only a part of a stored report, that report's attempts and the index there of
    /// each attempt here.
    pub(super) part_of: Option<(Arc<Attempts>, Vec<usize>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Presence {
    TestJob,
    /// A scan or the like, which gets no column.
    OtherJob,
    /// The target did not report here. The header is that of its newest report elsewhere.
    Absent,
}

impl SelectedReport {
    pub fn new(header: Header, attempts: Arc<Attempts>, presence: Presence) -> Self {
        Self {
            target: header.envelope.labels.clone(),
            dimensions: header.envelope.dimensions(),
            counts: if presence == Presence::Absent {
                Counts::default()
            } else {
                header.summary.counts
            },
            header,
            listed: attempts.listed.clone(),
            attempts,
            presence,
            position: 0,
            resolved_values: BTreeMap::new(),
            part_of: None,
        }
    }

    pub fn envelope(&self) -> &Envelope {
        &self.header.envelope
    }

    pub fn is_compile_only(&self) -> bool {
        self.envelope().mode == Mode::CompileOnly
    }

    /// Returns the features that a compile-only job targets.
    pub fn compiled_features(&self) -> FeatureSet {
        let mut features = FeatureSet::named(self.target.value("isa"));
        features.extend(self.envelope().machine.effective().iter().flatten().cloned());
        features
    }

    /// Returns the attempts under the names that they were uploaded with.
    pub fn stored(&self) -> &Attempts {
        self.part_of.as_ref().map_or(&self.attempts, |(stored, _)| stored)
    }

    pub fn all_attempts(&self) -> impl Iterator<Item = Attempt<'_>> {
        (0..self.attempts.tests.len()).map(|index| Attempt { report: self, index })
    }

    pub fn attempts_at(&self, test: NameId) -> impl Iterator<Item = Attempt<'_>> {
        self.attempts.of(test).map(|index| Attempt { report: self, index })
    }
}

/// One result of a selected report.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub report: &'a SelectedReport,
    pub(crate) index: usize,
}

impl<'a> Attempt<'a> {
    pub fn status(self) -> Status {
        self.report.attempts.statuses[self.index]
    }

    /// Returns whether the attempt failed or passed. A result that was only compiled did neither.
    pub fn side(self) -> Option<Side> {
        self.status().side().filter(|_| !self.report.is_compile_only())
    }

    pub fn values(self) -> Option<&'a Values> {
        self.report
            .resolved_values
            .get(&self.index)
            .or_else(|| self.report.attempts.values.get(&self.index))
    }

    /// Returns the other operand, if it is not known which of the two was observed.
    pub fn other_operand(self) -> Option<&'a Value> {
        self.values().filter(|values| values.unsided)?.expected.as_ref()
    }

    /// Returns the attempt's index in the stored report, and so among that report's notes.
    pub fn stored_index(self) -> usize {
        self.report.part_of.as_ref().map_or(self.index, |(_, indices)| indices[self.index])
    }

    pub fn test(self) -> NameId {
        self.report.attempts.tests[self.index]
    }

    /// Returns the test as the job named it, which is the name that histograms use.
    pub fn stored_test(self) -> NameId {
        self.report.stored().tests[self.stored_index()]
    }

    pub fn tags(self) -> Option<&'a Tags> {
        self.report.stored().tags.get(self.stored_index())
    }

    pub fn observed(self) -> Option<&'a Value> {
        self.values()?.observed.as_ref()
    }
}
