//! isacov's own report, in JSON.

mod blocks;
mod histogram;
mod kernel;
mod leak;
mod result;
mod scan;
mod value;
mod write;

use std::collections::BTreeMap;

use blocks::TableSizes;
pub use histogram::Histogram;
use kernel::Kernel;
use result::Results;
use scan::Scan;
use serde::Deserialize;
pub use write::write;

use super::json::{self, Scalar};
use super::{Part, ReadError, check_name};
use crate::isa::FeatureSet;
use crate::model;
use crate::model::{Labels, PartialEnvelope, SourceFile, limits};

/// The top-level fields that identify a report. An object with any of these is read as one.
pub const FIELDS: [&str; 9] = [
    "commit",
    "labels",
    "machine",
    "outcome",
    "results",
    "tests",
    "kernels",
    "histograms",
    "leaks",
];

#[derive(Deserialize)]
struct Document {
    commit: Option<Scalar>,
    ancestors: Option<Vec<Scalar>>,
    branch: Option<Scalar>,
    pr: Option<Scalar>,
    run: Option<Scalar>,
    shard: Option<Scalar>,
    key: Option<Scalar>,
    url: Option<Scalar>,
    source_url: Option<Scalar>,
    started_at: Option<Scalar>,
    mode: Option<Scalar>,
    emulator: Option<Scalar>,
    outcome: Option<Scalar>,
    labels: Option<BTreeMap<String, Scalar>>,
    machine: Option<MachineFields>,
    results: Option<Results>,
    tests: Option<Vec<String>>,
    kernels: Option<Vec<Kernel>>,
    scans: Option<Vec<Scan>>,
    sources: Option<BTreeMap<String, SourceFile>>,
    histograms: Option<Vec<Histogram<'static>>>,
    leaks: Option<Vec<leak::Leak>>,
    hides_xfail: Option<bool>,
    /// What the uploader noticed as it read the tools' files.
    warnings: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct MachineFields {
    arch: Option<Scalar>,
    cpu: Option<Scalar>,
    features: Option<FeatureSet>,
    detected: Option<bool>,
    disabled: Option<Vec<String>>,
    facts: Option<BTreeMap<String, Scalar>>,
}

pub fn read(text: &str) -> Result<Part, ReadError> {
    let (mut document, mut unknown) = json::parse_noting_unknown::<Document>(text)?;
    let envelope = document.take_envelope()?;
    let results = document.results.map(|Results(results)| results).transpose()?;
    let mut part = Part { envelope, ..results.unwrap_or_default() };

    if let (Some(Scalar(shard)), None) = (&document.shard, part.envelope.shard)
        && !shard.trim().is_empty()
    {
        unknown.insert("shard".to_owned());
    }
    // This replaces any warning about truncated values: the report's author stated `truncated`.
    part.warnings =
        unknown.iter().map(|field| format!("unknown field `{field}` was ignored")).collect();
    part.warnings.extend(
        document
            .warnings
            .iter()
            .flatten()
            .map(|warning| limits::shorten(warning, 500).into_owned()),
    );
    let contents = &mut part.contents;
    contents.hides_xfail = document.hides_xfail == Some(true);
    contents.tests = document.tests.unwrap_or_default();
    contents.kernels = document.kernels.into_iter().flatten().map(Into::into).collect();
    contents.scans = document.scans.into_iter().flatten().map(Into::into).collect();
    contents.histograms = document.histograms.into_iter().flatten().map(Into::into).collect();
    contents.leaks = document.leaks.into_iter().flatten().map(Into::into).collect();
    check_each("leaks", &contents.leaks, check_leak)?;
    check_each("tests", &contents.tests, |test| check_name(test))?;
    check_each("kernels", &contents.kernels, check_kernel)?;
    check_each("scans", &contents.scans, check_scan)?;
    let table_sizes = TableSizes::of(&contents.kernels);
    check_each("histograms", &contents.histograms, |histogram| {
        histogram.kernels.keys().try_for_each(|name| check_name(name))?;
        check_jit(histogram)?;
        table_sizes.check(histogram)
    })?;
    contents.sources = document.sources.unwrap_or_default();
    for (path, source) in &contents.sources {
        check_length("path", Some(path), limits::MAX_PATH_BYTES)
            .and_then(|()| check_length("text", source.text.as_deref(), limits::MAX_SOURCE_BYTES))
            .map_err(|why| ReadError::at(format_args!("sources.{}", limits::excerpt(path)), why))?;
    }
    Ok(part)
}

fn check_each<T>(
    field: &str,
    items: &[T],
    check: impl Fn(&T) -> Result<(), String>,
) -> Result<(), ReadError> {
    items.iter().enumerate().try_for_each(|(index, item)| {
        check(item).map_err(|why| ReadError::at(format_args!("{field}[{index}]"), why))
    })
}

fn check_kernel(kernel: &model::Kernel) -> Result<(), String> {
    check_name(&kernel.name)?;
    if !kernel.secondary.is_subset(kernel.uses.as_ref().unwrap_or(&FeatureSet::default())) {
        let name = limits::excerpt(&kernel.name);
        return Err(format!("`{name}` has a feature in `secondary` that is not in `uses`"));
    }
    if kernel.requires.is_none() && kernel.uses.is_none() {
        return Err(format!("`{}` needs `requires` or `uses`", limits::excerpt(&kernel.name)));
    }
    if let Some(Err(why)) = kernel.blocks.as_ref().map(|table| table.check()) {
        return Err(format!("the blocks of `{}`: {why}", limits::excerpt(&kernel.name)));
    }
    let location = &kernel.location;
    check_length("file", location.file.as_deref(), limits::MAX_PATH_BYTES)?;
    check_length("package", location.package.as_deref(), limits::MAX_PATH_BYTES)?;
    check_length("caller", location.caller.as_deref(), limits::MAX_NAME_BYTES)?;
    limits::check(kernel.required().len(), limits::MAX_FEATURES, "features")
}

fn check_jit(histogram: &model::Histogram) -> Result<(), String> {
    let emitted = histogram.emitted_features();
    limits::check(histogram.possibly_emitted_features().len(), limits::MAX_FEATURES, "features")?;
    limits::check(histogram.methods.len(), limits::MAX_METHODS, "methods")?;
    histogram.methods.iter().try_for_each(|(name, features)| {
        check_name(name)?;
        let mut features = features.iter();
        match features.find(|(it, state)| state.was_emitted() != Some(true) || !emitted.contains(it)) {
            Some((feature, _)) => Err(format!(
                "`{}` of the method `{}` must be in `emitted`, and be executed, not-executed or emitted",
                limits::excerpt(feature.name()),
                limits::excerpt(name)
            )),
            None => Ok(()),
        }
    })
}

fn check_scan(scan: &model::ScanSummary) -> Result<(), String> {
    check_length("binary", Some(&scan.binary), limits::MAX_PATH_BYTES)?;
    let suggested = scan.suggested_baseline.as_deref();
    check_length("suggested_baseline", suggested, limits::MAX_LABEL_BYTES)?;
    limits::check(scan.baseline.len(), limits::MAX_FEATURES, "features")?;
    limits::check(scan.unread.len(), limits::MAX_UNREAD, "places in `unread`")?;
    let mut functions = scan.unread.iter().map(|unread| unread.function.as_deref());
    functions.try_for_each(|function| check_length("function", function, limits::MAX_NAME_BYTES))
}

fn check_leak(leak: &model::Leak) -> Result<(), String> {
    check_name(&leak.function)?;
    for (field, text) in
        [("binary", &*leak.binary), ("feature", leak.feature.name()), ("mnemonic", &leak.mnemonic)]
    {
        if text.trim().is_empty() {
            return Err(format!("`{field}` is empty"));
        }
        check_length(field, Some(text), limits::MAX_PATH_BYTES)?;
    }
    check_length("file", leak.file.as_deref(), limits::MAX_PATH_BYTES)
}

fn check_length(field: &str, text: Option<&str>, limit: usize) -> Result<(), String> {
    limits::check(text.map_or(0, str::len), limit, "bytes")
        .map_err(|why| format!("`{field}` is {why}"))
}

impl Document {
    fn take_envelope(&mut self) -> Result<PartialEnvelope, ReadError> {
        let machine = self.machine.take().unwrap_or_default();
        let mut envelope = PartialEnvelope::default();
        for (name, value) in [
            ("commit", &self.commit),
            ("branch", &self.branch),
            ("pr", &self.pr),
            ("run", &self.run),
            ("shard", &self.shard),
            ("key", &self.key),
            ("url", &self.url),
            ("source_url", &self.source_url),
            ("started_at", &self.started_at),
            ("mode", &self.mode),
            ("emulator", &self.emulator),
            ("outcome", &self.outcome),
            ("arch", &machine.arch),
            ("cpu", &machine.cpu),
        ] {
            if let Some(Scalar(value)) = value {
                envelope.set(name, value).map_err(|why| ReadError::at(name, why))?;
            }
        }
        let labels = |map: Option<BTreeMap<String, Scalar>>| -> Labels {
            map.into_iter().flatten().map(|(key, Scalar(value))| (key, value)).collect()
        };
        let ancestors = self.ancestors.take().into_iter().flatten();
        envelope.ancestors = ancestors.map(|Scalar(commit)| commit).collect();
        envelope.labels = labels(self.labels.take());
        envelope.machine.facts = labels(machine.facts);
        envelope.machine.features = machine.features;
        envelope.machine.detected = machine.detected == Some(true);
        envelope.machine.disabled = machine.disabled.map(FeatureSet::switched_off);
        Ok(envelope)
    }
}
