//! Where kernels are, and what scans could not see.

use isacov_core::coverage::AlikeScans;
use isacov_core::isa::FeatureSet;
use isacov_core::model::{Kernel, Labels, ReportId, UnreadReason};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct LocationFields<'a> {
    /// In hex, as `objdump` shows it.
    address: Option<String>,
    size: Option<u64>,
    file: Option<&'a str>,
    line: Option<u32>,
    /// The crate or Go package.
    package: Option<&'a str>,
    /// Its source lies outside the repository.
    external: bool,
    /// For a kernel without a symbol, the nearest named function that leads to it.
    caller: Option<&'a str>,
    /// Its package, or else the folder of its file, or else its binary.
    group: String,
    /// A link to its source, at the commit that declared it.
    source_link: Option<String>,
}

impl<'a> LocationFields<'a> {
    pub fn new(kernel: &'a Kernel, source_link: Option<String>) -> Self {
        let location = &kernel.location;
        Self {
            address: location.address.map(|address| address.to_string()),
            size: location.size,
            file: location.file.as_deref(),
            line: location.line,
            package: location.package.as_deref(),
            external: location.is_external,
            caller: location.caller.as_deref(),
            group: kernel.group().name,
            source_link,
        }
    }
}

/// The newest scans of a binary, on the targets where they came out alike.
#[derive(Serialize, JsonSchema)]
pub struct ScanItem<'a> {
    binary: &'a str,
    targets: Vec<&'a Labels>,
    /// The newest of their reports, which the addresses are from.
    report: ReportId,
    /// The version of the scanner's rules.
    rules: u32,
    stripped: bool,
    baseline: &'a FeatureSet,
    suggested_baseline: Option<&'a str>,
    /// The first of the places that could not be read.
    unread: Vec<UnreadItem<'a>>,
    unread_count: u64,
}

#[derive(Serialize, JsonSchema)]
struct UnreadItem<'a> {
    function: Option<&'a str>,
    address: String,
    size: u64,
    reason: UnreadReason,
}

impl<'a> From<AlikeScans<'a>> for ScanItem<'a> {
    fn from(AlikeScans { newest, targets }: AlikeScans<'a>) -> Self {
        let scan = &newest.summary;
        let unread = scan.unread.iter().map(|unread| UnreadItem {
            function: unread.function.as_deref(),
            address: unread.address.to_string(),
            size: unread.size,
            reason: unread.reason,
        });
        Self {
            binary: &scan.binary,
            targets,
            report: newest.report.report,
            rules: scan.rules,
            stripped: scan.is_stripped,
            baseline: &scan.baseline,
            suggested_baseline: scan.suggested_baseline.as_deref(),
            unread: unread.collect(),
            unread_count: scan.unread_count,
        }
    }
}
