//! The server's own binary, as it was measured on this machine.

use serde_json::Value;

use super::sample::{Guide, Sample, upload};

pub static GUIDE: Guide = Guide {
    project: "sample-isacov",
    story: "isacov measured its own binary as it read one compressed result file. Where this machine allows it, \
            that was a sweep at two ISA levels; otherwise a trace, or only a scan. Most kernels belong to its \
            dependencies, and one small command reaches few of them.",
    data: "The data is real, from the machine that runs this server.",
    tour: &[
        ("See the kernels that the scan found, and which of them ran", "/kernels"),
        ("See this machine's features, at each level that ran", "/fleet"),
        ("Open the reports behind the verdicts", "/reports"),
    ],
};

pub fn sample(reports: Vec<Value>) -> Sample {
    let envelope = [("commit", env!("CARGO_PKG_VERSION")), ("label.job", "this-machine")];
    Sample::new(&GUIDE, reports.into_iter().map(|report| upload(&envelope, Some(report))).collect())
}
