//! Merges the files of an upload into one report.

use std::collections::HashMap;

use itertools::Itertools;

use super::Part;
use crate::model::{Leak, Mode, PartialEnvelope, ScanSummary, Side, Status, limits};

/// Merges `parts`, each with its file's name. The fields of `stated` override those of the files.
pub fn merge(stated: PartialEnvelope, mut parts: Vec<(String, Part)>) -> Result<Part, String> {
    let envelopes: Vec<_> =
        parts.iter().map(|(name, part)| (name.as_str(), &part.envelope)).collect();
    let mut merged = Part { envelope: stated.merge_over(&envelopes)?, ..Part::default() };

    let is_one_file = parts.len() == 1;
    drop_repeats_from_logs(&mut parts);
    for (name, part) in parts {
        if part.envelope.mode == Some(Mode::Emulated) && merged.envelope.mode == Some(Mode::Native)
        {
            merged.warn(&format!(
                "{name} comes from an emulator, but the report is stated to be native"
            ));
        }
        let prefix = if is_one_file { String::new() } else { format!("{name}: ") };
        merged.warnings.extend(part.warnings.iter().map(|warning| format!("{prefix}{warning}")));
        merged.contents.append(part.contents);
    }
    limits::check(merged.contents.results.len(), limits::MAX_RESULTS, "results")?;
    limits::check(merged.contents.tests.len(), limits::MAX_RESULTS, "tests")?;
    limits::check(merged.contents.kernels.len(), limits::MAX_KERNELS, "kernels")?;
    limits::check(merged.contents.histograms.len(), limits::MAX_HISTOGRAMS, "histograms")?;
    merged.contents.scans = distinct_scans(merged.contents.scans);
    limits::check(merged.contents.scans.len(), limits::MAX_SCANS, "scans")?;
    merged.contents.leaks = merged.contents.leaks.into_iter().unique_by(Leak::id).collect();
    limits::check(merged.contents.leaks.len(), limits::MAX_LEAKS, "leaks")?;

    warn_of_unknown_feature(&mut merged);
    let contents = &merged.contents;
    if contents.kernels.iter().any(|kernel| kernel.binary.is_none())
        && contents.histograms.iter().any(|histogram| histogram.binary.is_some())
    {
        merged
            .warn("a histogram of one binary is no evidence against kernels that name no `binary`");
    }
    Ok(merged)
}

/// Each trace of a job scans its binaries again.
fn distinct_scans(scans: Vec<ScanSummary>) -> Vec<ScanSummary> {
    let key = |scan: &ScanSummary| {
        let first_unread = scan.unread.first().map(|unread| unread.address.0);
        let settings = (scan.rules, scan.baseline.clone());
        (scan.binary.clone(), settings, scan.is_stripped, scan.unread_count, first_unread)
    };
    scans.into_iter().unique_by(key).collect()
}

fn warn_of_unknown_feature(part: &mut Part) {
    let counted = part.contents.histograms.iter().flat_map(|histogram| histogram.features.stated());
    let emitted = part.contents.histograms.iter().flat_map(|histogram| &histogram.emitted);
    let counted = counted.chain(emitted.flat_map(|counts| counts.stated()));
    let disabled = part.envelope.machine.disabled.iter().flatten();
    if let Some(feature) = counted.chain(disabled).filter(|feature| !feature.is_known()).min() {
        part.warn(&format!(
            "`{}` is no feature that is known, so it stands for no other",
            limits::excerpt(feature.name())
        ));
    }
}

/// Removes from console logs the results that the other files already have.
///
/// A failure in a log is kept unless a file shows that test failing too. Files can hide failures: a
/// process that dies leaves its previous run's file in place, and a repeated run writes only its
/// last round.
fn drop_repeats_from_logs(parts: &mut [(String, Part)]) {
    let (logs, files): (Vec<_>, Vec<_>) =
        parts.iter_mut().map(|(_, part)| part).partition(|part| part.is_log);
    if logs.is_empty() {
        return;
    }
    let mut worst_in_files = HashMap::<&str, Status>::new();
    for result in files.iter().flat_map(|part| &part.contents.results) {
        let worst = worst_in_files.entry(&result.test).or_insert(result.status);
        *worst = result.status.min(*worst);
    }
    for log in logs {
        let mut hidden_failure = None;
        log.contents.results.retain(|result| {
            let Some(worst) = worst_in_files.get(result.test.as_str()) else { return true };
            let is_hidden = result.status <= Status::Fail && worst.side() != Some(Side::Failing);
            if is_hidden && result.status != Status::Crash {
                hidden_failure = Some(limits::excerpt(&result.test).into_owned());
            }
            is_hidden
        });
        if let Some(test) = hidden_failure {
            log.warn(&format!(
                "`{test}` fails in the log but not in the other files, so both attempts are kept"
            ));
        }
    }
}
