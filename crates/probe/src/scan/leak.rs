//! Says where the probes on masked features are, once a trace has hit them.

use std::collections::HashMap;

use isacov_core::model::{Address, Leak, Location};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_128;

use super::binary::with_files;
use super::image;
use super::repository::Repository;
use super::{Binary, Options, Scan, ScannedKernel};

impl Binary {
    /// Returns a leak for each of `probes`, which are indices of probes on masked features.
    pub fn leaks(&self, probes: &[usize], options: &Options) -> Vec<Leak> {
        let Scan { plan, arch, .. } = &*self.scan;
        let addresses = probes.iter().map(|probe| self.scan.address_of(plan.probes[*probe].offset));
        let addresses = addresses.map(Option::unwrap_or_default).collect_vec();
        let mut lines = self.instruction_lines(&addresses, options);
        // A kernel's own routines come last, and win.
        let kernels = self.scan.kernels.iter();
        let shared = kernels.clone().flat_map(|it| it.shared.iter().map(move |at| (*at, it)));
        let own = kernels.flat_map(|it| it.exclusive.iter().map(move |at| (*at, it)));
        let owners: HashMap<usize, &ScannedKernel> = shared.chain(own).collect();
        let describe = |(index, (probe, address)): (usize, (&usize, u64))| {
            let routine = plan.routine_of(*probe);
            let probe = &plan.probes[*probe];
            let owner = owners.get(&routine);
            let function = self.scan.function_names.get(&routine).or(owner.map(|it| &it.name));
            let location = lines.remove(&index).or_else(|| Some(owner?.location.clone()));
            let Location { file, line, is_external, .. } = location.unwrap_or_default();
            Some(Leak {
                binary: self.name.clone(),
                function: function.cloned().unwrap_or_else(|| "unnamed".to_owned()),
                address: Address(address),
                feature: (probe.features & plan.masked).features(arch).headline()?,
                mnemonic: plan.mnemonics[usize::from(probe.mnemonic?)].clone(),
                file,
                line,
                is_external,
            })
        };
        probes.iter().zip(addresses).enumerate().filter_map(describe).collect()
    }

    /// Returns the source of each address by its index, unless the file has changed or is gone.
    fn instruction_lines(&self, addresses: &[u64], options: &Options) -> HashMap<usize, Location> {
        let mut lines = HashMap::new();
        let mut repository = Repository::around(&self.path);
        // The scan has already warned of damaged DWARF.
        _ = with_files(&self.path, options, |bytes, file, debug| {
            if xxh3_128(bytes) != self.content {
                return Ok(());
            }
            image::with_lines(file, debug, addresses, |tables| {
                let Some(tables) = tables else { return Ok(()) };
                tables.source_lines(addresses, &mut |index, source| {
                    let (file, line) = (Some(source.file), source.line);
                    let mut location = Location { file, line, ..Location::default() };
                    repository.relocate(&mut location);
                    lines.insert(index, location);
                })
            })
        });
        lines
    }
}
