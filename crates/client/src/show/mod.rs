mod marks;
mod traces;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use isacov_core::isa::{Arch, Mask};
use isacov_core::model::{Address, Glob};
use isacov_core::text::plural;
use isacov_probe::scan::{Binary, Listing, ScannedKernel, name_matches};
use itertools::Itertools;
use marks::mark;
use traces::{Coverage, Trace};

use crate::paths;
use crate::scan::Flags;
use crate::terminal::{print, printable};

/// Print where a kernel is, and its disassembly.
#[derive(clap::Args)]
pub struct Show {
    /// An ELF, PE or Mach-O file.
    #[arg(value_name = "BINARY")]
    path: PathBuf,
    /// A name as `isacov scan` lists it, a glob, or an address such as 0x1a40.
    kernel: String,
    /// Mark the lines and instructions that ran in any of these reports of `isacov trace`.
    #[arg(long = "trace", value_name = "FILE", num_args = 1.., conflicts_with = "no_blocks")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let binary = &self.flags.scan(std::slice::from_ref(&self.path))?[0];
        let kernels = find(binary, &self.kernel);
        ensure!(
            !kernels.is_empty(),
            "{} has no kernel `{}`; `isacov scan` lists its kernels, and --include adds other functions",
            binary.name,
            self.kernel
        );
        let arch = &binary.scan.arch;
        let traces: Vec<_> =
            paths::expand(&self.traces)?.iter().map(|path| Trace::read(path)).try_collect()?;
        let mut lines = Vec::new();
        for (kernel, listings) in
            kernels.iter().zip(binary.disassemble(&kernels, &self.flags.options())?)
        {
            let coverage = (!traces.is_empty()).then(|| {
                let table = binary.scan.block_table(kernel).unwrap_or_default();
                Coverage::of(&kernel.name, table, &traces)
            });
            lines.extend(heading(kernel, arch, coverage.as_ref()));
            let measured = coverage.as_ref().filter(|coverage| coverage.executed.is_some());
            lines.extend(measured.iter().flat_map(|coverage| coverage.source(&binary.sources)));
            let states = measured.zip(kernel.location.address).map(|(it, at)| it.by_address(at.0));
            let mark = |address| states.as_ref().map_or(String::new(), |of| mark(of(address)));
            lines.extend(listings.iter().flat_map(|listing| code(listing, arch, mark)));
            lines.push(String::new());
        }
        print(lines.iter().map(|line| printable(line.trim_end())).join("\n"))
    }
}

fn find<'b>(binary: &'b Binary, wanted: &str) -> Vec<&'b ScannedKernel> {
    let kernels = binary.scan.kernels.iter();
    if let Some(exact) = kernels.clone().find(|kernel| kernel.name == wanted) {
        return vec![exact];
    }
    if let Some(Address(address)) = wanted.strip_prefix("0x").and_then(|digits| digits.parse().ok())
    {
        let routine = binary.scan.offset_of(address).and_then(|at| binary.scan.plan.routine_at(at));
        return kernels.filter(|kernel| kernel.routines().any(|it| Some(it) == routine)).collect();
    }
    let matches = Glob::new(wanted).matcher();
    kernels.filter(|kernel| name_matches(&kernel.name, &matches)).collect()
}

fn feature_names(features: Mask, arch: &Arch) -> String {
    features.features(arch).iter().join(", ")
}

fn heading(kernel: &ScannedKernel, arch: &Arch, coverage: Option<&Coverage>) -> Vec<String> {
    let location = &kernel.location;
    let size = plural(location.size.unwrap_or_default() as usize, "byte");
    let rows = [
        ("source", location.source()),
        ("package", location.package.clone()),
        ("reached from", location.caller.clone()),
        ("address", location.address.map(|address| format!("0x{address}, {size}"))),
        ("uses", (!kernel.uses.is_empty()).then(|| feature_names(kernel.uses, arch))),
        ("fingerprint", Some(kernel.fingerprint.clone())),
    ];
    let rows = rows.into_iter().filter_map(|(label, value)| Some((label, value?)));
    let rows = rows.chain(coverage.into_iter().flat_map(Coverage::totals));
    let rows = rows.map(|(label, value)| format!("  {label:12} {value}"));
    std::iter::once(kernel.name.clone()).chain(rows).collect()
}

fn code(listing: &Listing, arch: &Arch, mark: impl Fn(u64) -> String) -> Vec<String> {
    let sharing = listing.is_shared.then_some("(other kernels may run this code too)");
    let label = listing.symbol.as_ref().map(|name| format!("<{name}>"));
    let title = label.as_deref().into_iter().chain(sharing).join(" ");
    let mut lines = vec![String::new()];
    lines.extend((!title.is_empty()).then_some(title));
    for line in &listing.lines {
        let text = match &line.target {
            Some(target) => format!("{} <{target}>", line.text),
            None => line.text.clone(),
        };
        lines.push(format!(
            "{}{:8x}  {text:56} {}",
            mark(line.address),
            line.address,
            feature_names(line.features, arch)
        ));
    }
    lines
}
