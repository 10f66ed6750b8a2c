mod code;
mod flags;
mod report;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use code::CodeFlags;
pub use flags::{Flags, known_features};
use isacov_core::formats;
use isacov_core::isa::Mask;
use isacov_core::text::plural;
pub use isacov_probe::scan::name_matches;
use isacov_probe::scan::{Binary, Options};
use itertools::Itertools;
pub use report::report;

use crate::paths;
use crate::table::Table;
use crate::terminal::{print, printable, warn};

/// List the kernels in programs and libraries, with the features that each uses.
#[derive(clap::Args)]
pub struct Scan {
    /// ELF, PE or Mach-O files, or globs.
    #[arg(value_name = "BINARY", required = true)]
    paths: Vec<PathBuf>,
    /// Write a report for `isacov upload`, and print only the totals.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print how many instructions there are of each mnemonic, in place of the kernels.
    #[arg(long)]
    mnemonics: bool,
    #[command(flatten)]
    code_flags: CodeFlags,
    #[command(flatten)]
    flags: Flags,
}

pub fn create(path: &Path) -> Result<File> {
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}

impl Scan {
    pub fn run(self) -> Result<()> {
        let binaries = self.flags.scan(&paths::expand(&self.paths)?)?;
        let mut report = report(&binaries, &self.flags.options());
        report.warnings.iter().for_each(|warning| warn(warning));
        if let Some(path) = &self.output {
            self.code_flags.add_code(&mut report, &binaries, &self.flags.options());
            formats::write(&report, create(path)?)?;
        }
        let mut text = String::new();
        for binary in &binaries {
            if self.mnemonics {
                text += &mnemonics(binary, &self.flags.options())?.to_string();
            } else if self.output.is_none() {
                text += &format!("{}{}", kernels(binary), unread(binary));
            }
            text += &totals(binary);
            text.extend(hints(binary).map(|hint| hint + "\n"));
        }
        print(&text)
    }
}

fn kernels(binary: &Binary) -> Table<6> {
    let mut table = Table::new(["address", "fingerprint", "uses", "", "kernel (family)", "source"]);
    for kernel in binary.kernels() {
        let uses = kernel.uses.unwrap_or_default().reduced();
        let family = kernel.family.filter(|family| *family != kernel.name);
        let caller = kernel.location.caller.as_ref().map(|caller| format!("reached from {caller}"));
        let note =
            [(kernel.empty, "empty"), (kernel.minor, "minor")].into_iter().find(|(is, _)| *is);
        table.push([
            kernel.location.address.map(|address| format!("0x{address}")).unwrap_or_default(),
            kernel.fingerprint.unwrap_or_default(),
            if uses.is_empty() { "-".to_owned() } else { uses.iter().join(",") },
            note.map_or("", |(_, note)| note).to_owned(),
            family.map_or(kernel.name.clone(), |family| format!("{} ({family})", kernel.name)),
            kernel.location.source().or(caller).unwrap_or_default(),
        ]);
    }
    table
}

fn unread(binary: &Binary) -> Table<4> {
    let mut table = Table::new(["not read", "bytes", "function", "why"]);
    for code in &binary.scan.unread {
        table.push([
            format!("0x{}", code.address),
            code.size.to_string(),
            code.function.clone().unwrap_or_default(),
            code.reason.explanation().to_owned(),
        ]);
    }
    table
}

/// Returns what limits a scan, and what the user can do about it.
pub fn hints(Binary { name, scan, .. }: &Binary) -> impl Iterator<Item = String> {
    let name = printable(name);
    let unread = (!scan.unread.is_empty()).then(|| {
        let places = plural(scan.unread.len(), "place");
        format!("{name} may have more kernels in {places} that could not be read. `isacov scan` lists where.")
    });
    let stripped = scan.is_stripped.then(|| {
        format!("{name} is stripped. For names, scan an unstripped build or give --debug-dir.")
    });
    let baseline = scan.suggested_baseline.as_ref().map(|level| {
        format!("{name} seems to be compiled for {level}. If so, give --baseline {level}.")
    });
    [unread, stripped, baseline].into_iter().flatten()
}

fn mnemonics(binary: &Binary, options: &Options) -> Result<Table<3>> {
    let mut table = Table::new(["mnemonic", "needs", "instructions"]);
    for ((features, mnemonic), count) in binary.mnemonics(options)? {
        table.push([
            mnemonic,
            features.features(&binary.scan.arch).iter().join(","),
            count.to_string(),
        ]);
    }
    Ok(table)
}

fn totals(Binary { name, scan, .. }: &Binary) -> String {
    let mut table = Table::new(["feature", "kernels", "instructions"]);
    let all = scan.instructions.keys().fold(Mask::NONE, |all, features| all | *features);
    for feature in &all.features(&scan.arch) {
        let mask = Mask::of(&scan.arch, &feature.clone().into());
        let kernels = scan.kernels.iter().filter(|kernel| kernel.uses.intersects(mask)).count();
        let counts = scan.instructions.iter().filter(|(features, _)| features.intersects(mask));
        let instructions: u64 = counts.map(|(_, count)| count).sum();
        table.push([feature.title().to_owned(), kernels.to_string(), instructions.to_string()]);
    }
    format!(
        "{table}{}: {}, {} of them minor. Skipped as data: {}.\n",
        printable(name),
        plural(scan.kernels.len(), "kernel"),
        scan.kernels.iter().filter(|kernel| kernel.is_minor).count(),
        plural(scan.unexplained as usize, "byte"),
    )
}
