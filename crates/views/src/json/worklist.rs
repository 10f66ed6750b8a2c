use isacov_core::model::Condition;
use isacov_core::summary::worklist::{Item, Kind};
use schemars::JsonSchema;
use serde::Serialize;

use super::advice::Step;

#[derive(Serialize, JsonSchema)]
pub struct WorklistItem<'a> {
    kind: Kind,
    /// How many leaks, kernels, tests, issues or targets it is about.
    count: usize,
    text: String,
    /// The condition under which its tests fail.
    when: Option<&'a Condition>,
    /// The page with the details.
    url: String,
    steps: Vec<Step>,
}

impl<'a> WorklistItem<'a> {
    pub fn new(item: &'a Item, url: String) -> Self {
        Self {
            kind: item.kind,
            count: item.count,
            text: item.to_string(),
            when: item.when.as_ref(),
            url,
            steps: item.advice.iter().map(Step::from).collect(),
        }
    }
}
