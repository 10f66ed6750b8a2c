//! Several files, and what the uploader states beside them, as one report.

use super::Part;
use crate::model::{Mode, Stated, limits};

/// Joins named `parts`. What `stated` says overrides them.
pub fn merge(stated: Stated, parts: Vec<(String, Part)>) -> Result<Part, String> {
    let statements: Vec<_> =
        parts.iter().map(|(name, part)| (name.as_str(), &part.stated)).collect();
    let mut merged = Part { stated: stated.over(&statements)?, ..Part::default() };

    let is_one_file = parts.len() == 1;
    for (name, part) in parts {
        if part.stated.mode == Some(Mode::Emulated) && merged.stated.mode == Some(Mode::Native) {
            merged.warn(&format!(
                "{name} comes from an emulator, but the report is stated to be native"
            ));
        }
        let prefix = if is_one_file { String::new() } else { format!("{name}: ") };
        merged.warnings.extend(part.warnings.iter().map(|warning| format!("{prefix}{warning}")));
        merged.contents.append(part.contents);
    }
    limits::check(merged.contents.results.len(), limits::RESULTS, "results")?;

    let contents = &merged.contents;
    if contents.kernels.iter().any(|kernel| kernel.binary.is_none())
        && contents.histograms.iter().any(|histogram| histogram.binary.is_some())
    {
        merged
            .warn("a histogram of one binary is no evidence against kernels that name no `binary`");
    }
    Ok(merged)
}
