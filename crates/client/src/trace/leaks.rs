//! The text that tells of leaks.

use isacov_core::isa::{Library, is_realistic};
use isacov_core::model::{BinaryName, Leak, PartialMachine};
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
pub fn caveats(leaks: &[Leak], machine: &PartialMachine) -> impl Iterator<Item = String> {
    let by_model = leaks.iter().find_map(|leak| picked_by_model(&leak.binary, &leak.function));
    unrealistic_mask(leaks, machine).into_iter().chain(by_model)
}

fn picked_by_model(binary: &str, function: &str) -> Option<String> {
    let library = Library::of_binary(BinaryName::of(binary).as_str(), [function].into_iter())?;
    library.variant_of(function).filter(|_| std::env::var_os(library.switch).is_none())?;
    Some(format!(
        "{binary} picks kernels by the CPU's model, which a mask leaves alone, so a real older CPU \
         may not have these leaks; pick its kernels with {}, or give --allow-leaks",
        library.switch
    ))
}

fn unrealistic_mask(leaks: &[Leak], machine: &PartialMachine) -> Option<String> {
    let kept = machine.features.as_ref()?.without(machine.disabled.as_ref()?);
    let warning = "no real CPU has the features that this mask leaves, so its leaks may harm nobody; \
                   try a level or a CPU with --as";
    (!leaks.is_empty() && !is_realistic(&kept)).then(|| warning.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_in_a_kernel_that_is_picked_by_the_model_gets_a_warning() {
        let openblas = "libopenblasp-r0.3.21.so";
        assert!(
            picked_by_model(openblas, "dgemm_kernel_ZEN").unwrap().contains("OPENBLAS_CORETYPE")
        );
        assert_eq!(picked_by_model(openblas, "cblas_dgemm"), None);
        assert_eq!(picked_by_model("libmine.so", "sum_avx2"), None);
    }
}
