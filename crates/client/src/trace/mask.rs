//! The flags that hide features of the CPU from the command.

use anyhow::{Result, ensure};
use isacov_core::isa::{Arch, FeatureSet, MaskTarget, Scalable, VectorLengths, masked_features};
use isacov_probe::scan::Cache;
use isacov_probe::trace::{CpuidMask, MaskMethod};
use isacov_probe::{host, trace};

use crate::scan::known_features;

#[derive(clap::Args)]
#[command(next_help_heading = "Masking")]
pub struct MaskFlags {
    /// Hide the features that this level or CPU lacks, such as x86-64-v3, haswell or neoverse-n1.
    #[arg(long = "as", value_name = "LEVEL|CPU", conflicts_with = "callgrind")]
    target: Option<MaskTarget>,
    /// Hide these features, and those that depend on them.
    #[arg(long, value_name = "F,…", value_parser = switched_off, conflicts_with = "callgrind")]
    disable: Vec<FeatureSet>,
    /// On AArch64, run with SVE vectors of this length.
    #[arg(long, value_name = "BITS", conflicts_with = "callgrind")]
    vector_bits: Option<u32>,
    /// The same for SME's streaming mode.
    #[arg(long, value_name = "BITS", conflicts_with = "callgrind")]
    streaming_vector_bits: Option<u32>,
    /// Do not exit with 1 when an instruction of a hidden feature executes.
    #[arg(long)]
    pub allow_leaks: bool,
    /// How to intercept CPUID [default: faulting, where the machine offers it]
    #[arg(long, env = "ISACOV_MASK_BY", value_name = "METHOD")]
    mask_by: Option<Method>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    Faulting,
    Breakpoints,
}

fn switched_off(text: &str) -> Result<FeatureSet, String> {
    known_features(text).map(|_| FeatureSet::switched_off([text]))
}

impl MaskFlags {
    /// Returns `None` if the flags hide nothing that this machine has.
    pub fn mask(&self, cache: Option<Cache>) -> Result<Option<CpuidMask>> {
        if self.target.is_none() && self.disable.is_empty() {
            return Ok(None);
        }
        let machine = host::describe();
        ensure!(
            machine.arch.as_ref().is_some_and(Arch::can_be_masked),
            "--as and --disable need an x86-64 or AArch64 machine"
        );
        let disable = self.disable.iter().flatten().cloned().collect();
        let features =
            masked_features(&machine.features.unwrap_or_default(), self.target.as_ref(), &disable)?;
        let method = match (self.mask_by, trace::has_cpuid_faulting()) {
            (Some(Method::Breakpoints), _) | (None, false) => MaskMethod::Breakpoints,
            (_, has_faulting) => {
                ensure!(
                    has_faulting,
                    "this machine has no CPUID faulting; use --mask-by breakpoints"
                );
                MaskMethod::Faulting
            }
        };
        Ok((!features.is_empty()).then_some(CpuidMask { features, method, cache }))
    }

    /// Fails if this machine, without the `masked` features, lacks a length that the flags ask for.
    pub fn vector_lengths(&self, masked: &FeatureSet) -> Result<VectorLengths> {
        let wanted = Scalable::ALL.into_iter().zip([self.vector_bits, self.streaming_vector_bits]);
        let wanted: VectorLengths = wanted.filter_map(|(kind, bits)| Some((kind, bits?))).collect();
        if !wanted.is_empty() {
            let features = host::describe().features.unwrap_or_default().difference(masked);
            host::arm::vectors::offered().check(&wanted, &features)?;
        }
        Ok(wanted)
    }
}
