use isacov_core::coverage::methods::MethodCoverage;
use isacov_core::isa::Feature;
use isacov_core::model::{JitState, Labels};
use schemars::JsonSchema;
use serde::Serialize;

/// One feature of a method that a JIT compiled.
#[derive(Serialize, JsonSchema)]
pub struct MethodItem<'a> {
    name: &'a str,
    binary: Option<&'a str>,
    feature: &'a Feature,
    state: JitState,
    /// The targets on which it has that state.
    targets: Vec<&'a Labels>,
}

impl<'a> From<MethodCoverage<'a>> for MethodItem<'a> {
    fn from(MethodCoverage { name, binary, feature, state, targets }: MethodCoverage<'a>) -> Self {
        Self { name, binary, feature, state, targets: targets.into_iter().collect() }
    }
}
