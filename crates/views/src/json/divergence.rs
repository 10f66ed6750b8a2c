use std::collections::BTreeSet;

use isacov_core::model::{Labels, NameId, Status};
use isacov_core::results::difference::Kind;
use isacov_core::results::divergence::{self, Groups, targets};
use isacov_core::triage::Annotated;
use isacov_core::triage::explain::Explanations;
use isacov_core::triage::incidents::CauseAttempts;
use isacov_core::triage::suspects::Suspects;
use schemars::JsonSchema;
use serde::Serialize;

use super::cause::CauseFields;
use super::value::{FormattedValue, Observed, Room};

#[derive(Serialize, JsonSchema)]
pub struct DivergenceItem<'a> {
    test: &'a str,
    max_ulp: Option<u64>,
    differences: BTreeSet<Kind>,
    expected: Option<FormattedValue<'a>>,
    /// The page had no room for all of `expected`. `/values` has it whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    expected_shortened: Option<bool>,
    groups: Vec<Group<'a>>,
    /// Targets with an attempt that printed no value, where that could be any of several.
    ungrouped: Vec<&'a Labels>,
    /// Empty where nothing separates the groups.
    causes: Vec<CauseFields<'a>>,
    stopped_early: bool,
    /// The kernels that ran in every failing setup, and provably in no passing one.
    suspects: Vec<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct Group<'a> {
    status: Status,
    #[serde(flatten)]
    observed: Observed<'a>,
    targets: Vec<&'a Labels>,
    attempts: usize,
}

impl<'a> From<&divergence::Group<'a>> for Group<'a> {
    fn from(group: &divergence::Group<'a>) -> Self {
        Self {
            status: group.status(),
            observed: Observed::new(group.observed, group.other_operand()),
            targets: group.targets(),
            attempts: group.attempts.len(),
        }
    }
}

impl<'a> DivergenceItem<'a> {
    /// `suspects` is `None` if no report could prove that a kernel ran.
    pub fn new(
        selection: &'a Annotated,
        explanations: &'a Explanations,
        suspects: Option<&mut Suspects<'a>>,
        test: NameId,
    ) -> Self {
        let groups = Groups::of(selection, test);
        let difference = groups.difference().unwrap_or_default();
        let explanation = explanations.get(&test).map(AsRef::as_ref);
        let causes =
            explanation.into_iter().flat_map(|explanation| &explanation.causes).map(|cause| {
                let cause_attempts = CauseAttempts::of(selection, test, cause);
                CauseFields::new(
                    Some(cause),
                    selection.issues_covering_all(test, &cause_attempts.attempts),
                    cause_attempts.fit(selection, test),
                )
            });
        let suspects = suspects.map(|all| all.of(test, explanation)).unwrap_or_default();
        Self {
            suspects: suspects.iter().map(|kernel| &*kernel.id().name).collect(),
            causes: causes.collect(),
            stopped_early: explanation.is_some_and(|explanation| explanation.stopped_early),
            test: selection.names.name(test),
            max_ulp: difference.max_ulp,
            differences: difference.kinds,
            expected: groups.expected.map(FormattedValue::from),
            expected_shortened: None,
            groups: groups.groups.iter().map(Group::from).collect(),
            ungrouped: targets(groups.ungrouped.iter().copied()),
        }
    }

    /// Shortens the values for which there is no room.
    pub fn fit(&mut self, room: &mut Room) {
        self.groups.iter_mut().for_each(|group| group.observed.fit(room));
        self.expected_shortened =
            self.expected.as_mut().is_some_and(|value| value.fit(room)).then_some(true);
    }
}
