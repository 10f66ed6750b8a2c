use isacov_core::coverage::{Advice, AdviceKind};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct AdviceFields {
    /// The `text` of each step.
    advice: Vec<String>,
    steps: Vec<Step>,
}

/// One way to close a gap. The cheapest comes first.
#[derive(Serialize, JsonSchema)]
pub struct Step {
    kind: AdviceKind,
    text: String,
    /// The words that go before the job's test command.
    command: Option<Vec<String>>,
    /// The words that go after it.
    arguments: Vec<String>,
    /// Both as a line for a shell, with `$TESTS` for the test command.
    shell: Option<String>,
}

impl AdviceFields {
    pub fn new(advice: &[Advice]) -> Self {
        let steps: Vec<_> = advice.iter().map(Step::from).collect();
        Self { advice: steps.iter().map(|step| step.text.clone()).collect(), steps }
    }
}

impl From<&Advice> for Step {
    fn from(advice: &Advice) -> Self {
        let command = advice.command();
        let shell = command.as_ref().map(ToString::to_string);
        let (before, after) = command.map(|command| (command.before, command.after)).unzip();
        Self {
            kind: advice.kind(),
            text: advice.to_string(),
            command: before,
            arguments: after.unwrap_or_default(),
            shell,
        }
    }
}
