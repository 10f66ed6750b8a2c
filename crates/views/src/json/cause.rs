use isacov_core::model::Condition;
use isacov_core::triage::explain::Cause;
use isacov_core::triage::incidents::CauseFit;
use schemars::JsonSchema;
use serde::Serialize;

/// A cause, in a divergence or an incident.
#[derive(Serialize, JsonSchema)]
pub struct CauseFields<'a> {
    when: Option<&'a Condition>,
    rivals: Vec<&'a Condition>,
    /// For each rival, the run that would decide against it.
    decided_by: Vec<DecidingRun<'a>>,
    known: Vec<&'a str>,
    /// Targets that it matches, and that it does not.
    matched: usize,
    others: usize,
    others_failing: usize,
}

#[derive(Serialize, JsonSchema)]
struct DecidingRun<'a> {
    when: &'a Condition,
    text: String,
    /// The words before the test command, if a machine of the selection can decide by a mask.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<Vec<String>>,
}

impl<'a> CauseFields<'a> {
    pub fn new(cause: Option<&'a Cause>, known: Vec<&'a str>, fit: CauseFit) -> Self {
        let rivals = || cause.into_iter().flat_map(|cause| &cause.rivals);
        Self {
            when: cause.map(|cause| &cause.when),
            rivals: rivals().map(|rival| &rival.when).collect(),
            decided_by: rivals()
                .map(|rival| DecidingRun {
                    when: &rival.decided_by,
                    text: rival.deciding_run(),
                    command: rival.by_mask.as_ref().map(|run| run.command().before),
                })
                .collect(),
            known,
            matched: fit.matched,
            others: fit.others,
            others_failing: fit.others_failing,
        }
    }
}
