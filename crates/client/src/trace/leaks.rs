//! The text that tells of leaks.

use isacov_core::isa::is_realistic;
use isacov_core::model::{Leak, PartialMachine};
use isacov_core::text::plural;

use crate::table::Table;

/// One wrong choice of a dispatcher makes every function of a set of kernels leak.
const MAX_ROWS: usize = 10;

pub fn describe(leaks: &[Leak]) -> String {
    if leaks.is_empty() {
        return String::new();
    }
    let mut table =
        Table::new(["leaked in", "feature", "instruction", "where", "without the feature"]);
    for leak in leaks.iter().take(MAX_ROWS) {
        table.push([
            leak.function.clone(),
            leak.feature.title().to_owned(),
            leak.mnemonic.clone(),
            leak.source().unwrap_or_else(|| format!("{} at 0x{}", leak.binary, leak.address)),
            leak.consequence().to_owned(),
        ]);
    }
    let rest = if leaks.len() > MAX_ROWS { " Only those that ran first are listed." } else { "" };
    format!(
        "\n{table}{}: code executed a feature that the mask had hidden.{rest}\n",
        plural(leaks.len(), "leak")
    )
}

/// Warns where the mask, and not the program, may be to blame.
pub fn caveat(leaks: &[Leak], machine: &PartialMachine) -> Option<String> {
    let kept = machine.features.as_ref()?.without(machine.disabled.as_ref()?);
    let warning = "no real CPU has the features that this mask leaves, so its leaks may harm nobody; \
                   try a level or a CPU with --as";
    (!leaks.is_empty() && !is_realistic(&kept)).then(|| warning.to_owned())
}
