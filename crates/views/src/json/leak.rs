use isacov_core::isa::Feature;
use isacov_core::model::{Labels, Leak, ReportId};
use isacov_core::triage::leaks::FoundLeak;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct LeakItem<'a> {
    #[serde(flatten)]
    leak: LeakFields<'a>,
    targets: Vec<&'a Labels>,
    /// The report that the address and the line are from.
    report: ReportId,
    /// It is from an earlier run, and no whole run has checked it since.
    unchecked: bool,
    known: Vec<&'a str>,
    /// The reason of a waiver that is in force.
    waived: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub struct LeakFields<'a> {
    binary: &'a str,
    function: &'a str,
    /// In hex, as `objdump` shows it.
    address: String,
    feature: &'a Feature,
    mnemonic: &'a str,
    /// What the instruction gives on a CPU without the feature: `SIGILL`, or `a wrong result`.
    consequence: &'static str,
    file: Option<&'a str>,
    line: Option<u32>,
    /// Its source lies outside the repository.
    external: bool,
    source_link: Option<String>,
}

impl<'a> LeakFields<'a> {
    pub fn new(leak: &'a Leak, source_link: Option<String>) -> Self {
        Self {
            binary: &leak.binary,
            function: &leak.function,
            address: leak.address.to_string(),
            feature: &leak.feature,
            mnemonic: &leak.mnemonic,
            consequence: leak.consequence(),
            file: leak.file.as_deref(),
            line: leak.line,
            external: leak.is_external,
            source_link,
        }
    }
}

impl<'a> From<FoundLeak<'a>> for LeakItem<'a> {
    fn from(found: FoundLeak<'a>) -> Self {
        Self {
            leak: LeakFields::new(found.leak(), found.source_link()),
            targets: found.targets(),
            report: found.first().report.id,
            unchecked: !found.first().is_current,
            known: found.issues.iter().map(|issue| issue.url.as_str()).collect(),
            waived: found.waiver().map(|waiver| waiver.reason.as_str()),
        }
    }
}
