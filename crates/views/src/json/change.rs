use isacov_core::isa::Arch;
use isacov_core::model::Labels;
use isacov_core::summary::comparison::{Change, Kind, Subject};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::advice::AdviceFields;
use super::leak::LeakFields;
use super::location::LocationFields;

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct ChangeItem<'a> {
    kind: Kind,
    blocking: bool,
    test: Option<&'a str>,
    kernel: Option<&'a str>,
    binary: Option<&'a str>,
    arch: Option<&'a Arch>,
    #[serde(flatten)]
    location: Option<LocationFields<'a>>,
    leak: Option<LeakFields<'a>>,
    target: Option<&'a Labels>,
    detail: &'a str,
    targets: &'a [Labels],
    /// Why it does not block, although its kind would.
    excuse: Option<&'a str>,
    #[serde(flatten)]
    advice: AdviceFields,
}

impl<'a> From<&'a Change> for ChangeItem<'a> {
    fn from(change: &'a Change) -> Self {
        let (mut test, mut kernel, mut leak, mut target) = (None, None, None, None);
        match &change.subject {
            Subject::Test(name) => test = Some(name.as_str()),
            Subject::Kernel(changed) => kernel = Some(changed),
            Subject::Leak(new) => leak = Some(LeakFields::new(new, change.source_link.clone())),
            Subject::Target(labels) => target = Some(labels),
        }
        Self {
            kind: change.kind,
            blocking: change.is_blocking(),
            test,
            kernel: kernel.map(|kernel| kernel.name.as_str()),
            binary: kernel.and_then(|kernel| kernel.binary.as_deref()),
            arch: kernel.and_then(|kernel| kernel.arch.as_ref()),
            location: kernel.map(|kernel| LocationFields::new(kernel, change.source_link.clone())),
            leak,
            target,
            detail: &change.detail,
            targets: &change.targets,
            excuse: change.excuse.as_deref(),
            advice: AdviceFields::new(&change.advice),
        }
    }
}
