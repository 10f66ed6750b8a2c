//! The problems that a project has announced.

use isacov_core::isa::{Arch, Feature};
use isacov_core::model::{BinaryName, KernelId, Labels, LeakId};
use isacov_core::summary::events::OpenProblems;
use serde::{Deserialize, Serialize};

use super::fields::TextMap;
use super::format::Blob;
use crate::store::Result;

const V1: Blob = Blob::Json { version: 1 };

#[derive(Serialize, Deserialize)]
struct OpenProblemsV1 {
    /// A target, and its tests.
    tests: Vec<(TextMap, Vec<String>)>,
    /// The name, the binary and the arch.
    kernels: Vec<(String, String, Option<String>)>,
    /// The function, the binary and the feature.
    leaks: Vec<(String, String, String)>,
    silent_targets: Vec<TextMap>,
}

pub fn encode(open: OpenProblems) -> Result<Vec<u8>> {
    let tests = open.tests.into_iter();
    let kernel = |KernelId { name, binary, arch }| {
        (String::from(&*name), binary.to_string(), arch.map(|arch| arch.name().to_owned()))
    };
    let leak = |LeakId { function, binary, feature }| {
        (function, binary.to_string(), feature.name().to_owned())
    };
    V1.encode(&OpenProblemsV1 {
        tests: tests.map(|(target, tests)| (target.into(), Vec::from_iter(tests))).collect(),
        kernels: open.kernels.into_iter().map(kernel).collect(),
        leaks: open.leaks.into_iter().map(leak).collect(),
        silent_targets: open.silent_targets.into_iter().map(Labels::into).collect(),
    })
}

pub fn decode(blob: &[u8]) -> Result<OpenProblems> {
    let record: OpenProblemsV1 = V1.decode(blob)?;
    let tests = record.tests.into_iter();
    let kernel = |(name, binary, arch): (String, String, Option<String>)| KernelId {
        name: name.into(),
        binary: BinaryName::from_stored(&binary),
        arch: arch.as_deref().map(Arch::named),
    };
    let leak = |(function, binary, feature): (String, String, String)| LeakId {
        function,
        binary: BinaryName::from_stored(&binary),
        feature: Feature::named(&feature),
    };
    Ok(OpenProblems {
        tests: tests.map(|(target, tests)| (target.into(), tests.into_iter().collect())).collect(),
        kernels: record.kernels.into_iter().map(kernel).collect(),
        leaks: record.leaks.into_iter().map(leak).collect(),
        silent_targets: record.silent_targets.into_iter().map(Labels::from).collect(),
    })
}
