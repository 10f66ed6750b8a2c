//! One report's evidence, from which its rollups can be rebuilt.

use std::collections::{BTreeMap, BTreeSet};

use isacov_core::isa::Feature;
use isacov_core::model::evidence::RawEvidence;
use isacov_core::model::{BinaryName, BuildId, FeatureCounts, Function, Glob, Histogram};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::fields::{TextMap, parse};
use super::format::Blob;
use crate::store::{Error, Result};

const V1: Blob = Blob::Json { version: 1 };
/// Version 1, with the fields about a JIT. Evidence without them is still written as version 1.
const V2: Blob = Blob::Json { version: 2 };

#[derive(Serialize, Deserialize)]
struct EvidenceV1 {
    histograms: Vec<HistogramV1>,
    ran: RoaringBitmap,
    named: RoaringBitmap,
    /// The hash of each binary's kernel list.
    lists: TextMap,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct HistogramV1 {
    tool: Option<String>,
    binary: Option<String>,
    tests: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<String>,
    total: Option<u64>,
    features: CountsV1,
    mnemonics: CountsV1,
    kernels: BTreeMap<String, CountsV1>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    functions: BTreeMap<String, FunctionV1>,
    complete: Vec<String>,
    emitted: Option<CountsV1>,
    /// Each method's state by feature.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    methods: BTreeMap<String, TextMap>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    maybe_inlined: Vec<String>,
}

type CountsV1 = BTreeMap<String, u64>;

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct FunctionV1 {
    images: BTreeSet<String>,
    total: u64,
    calls: Option<u64>,
}

pub fn encode(evidence: &RawEvidence) -> Result<Vec<u8>> {
    let has_jit = evidence.histograms.iter().any(|histogram| histogram.emitted.is_some());
    let version = if has_jit { V2 } else { V1 };
    version.encode(&EvidenceV1 {
        histograms: evidence.histograms.iter().map(HistogramV1::from).collect(),
        ran: evidence.ran.clone(),
        named: evidence.named.clone(),
        lists: evidence
            .lists
            .iter()
            .map(|(binary, build)| (binary.to_string(), build.0.clone()))
            .collect(),
    })
}

pub fn decode(blob: &[u8]) -> Result<RawEvidence> {
    let version = if V1.matches(blob) { V1 } else { V2 };
    let EvidenceV1 { histograms, ran, named, lists } = version.decode(blob)?;
    Ok(RawEvidence {
        histograms: histograms.into_iter().map(Histogram::try_from).collect::<Result<_>>()?,
        ran,
        named,
        lists: lists
            .into_iter()
            .map(|(binary, build)| (BinaryName::from_stored(&binary), BuildId(build)))
            .collect(),
    })
}

impl From<&Histogram> for HistogramV1 {
    fn from(histogram: &Histogram) -> Self {
        let counts = |counts: &FeatureCounts| -> CountsV1 {
            counts.iter().map(|(feature, count)| (feature.to_string(), count)).collect()
        };
        let function = |Function { images, total, calls }| FunctionV1 { images, total, calls };
        let kernels =
            histogram.kernels.iter().map(|(name, features)| (name.clone(), counts(features)));
        let functions = histogram
            .functions
            .iter()
            .map(|(name, details)| (name.clone(), function(details.clone())));
        let methods = histogram.methods.iter().map(|(name, states)| {
            let states =
                states.iter().map(|(feature, state)| (feature.to_string(), state.to_string()));
            (name.clone(), states.collect())
        });
        Self {
            tool: histogram.tool.clone(),
            binary: histogram.binary.as_ref().map(Glob::to_string),
            tests: histogram.tests.as_ref().map(Glob::to_string),
            images: histogram.images.clone(),
            total: histogram.total,
            features: counts(&histogram.features),
            mnemonics: histogram.mnemonics.clone(),
            kernels: kernels.collect(),
            functions: functions.collect(),
            complete: histogram.complete.iter().map(ToString::to_string).collect(),
            emitted: histogram.emitted.as_ref().map(counts),
            methods: methods.collect(),
            maybe_inlined: histogram.maybe_inlined.iter().map(ToString::to_string).collect(),
        }
    }
}

impl TryFrom<HistogramV1> for Histogram {
    type Error = Error;

    fn try_from(record: HistogramV1) -> Result<Self> {
        let function = |FunctionV1 { images, total, calls }| Function { images, total, calls };
        let functions =
            record.functions.into_iter().map(|(name, details)| (name, function(details)));
        let methods = record.methods.into_iter().map(|(name, states)| {
            let states =
                states.into_iter().map(|(feature, state)| Ok((feature.into(), parse(&state)?)));
            Ok((name, states.collect::<Result<_>>()?))
        });
        Ok(Self {
            tool: record.tool,
            binary: record.binary.map(Glob::new),
            tests: record.tests.map(Glob::new),
            images: record.images,
            total: record.total,
            features: record.features.into(),
            mnemonics: record.mnemonics,
            kernels: record
                .kernels
                .into_iter()
                .map(|(name, counts)| (name, counts.into()))
                .collect(),
            functions: functions.collect(),
            blocks: None,
            emitted: record.emitted.map(Into::into),
            methods: methods.collect::<Result<_>>()?,
            maybe_inlined: record.maybe_inlined.into_iter().map(Feature::from).collect(),
            complete: record.complete.iter().map(|map| parse(map)).collect::<Result<_>>()?,
        })
    }
}
