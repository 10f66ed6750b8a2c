//! What a binary's headers and tables say about its code.

mod debug_file;
mod dwarf;
mod go;
mod go_table;
mod isa_note;
mod lines;
mod mapped;
mod pdb;
mod pdb_symbols;
mod pointers;
mod unwind;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
pub use debug_file::{DebugFile, find as debug_file, with_lines};
pub use go_table::Row as GoRow;
use isacov_core::isa::Arch;
use isacov_core::model::Location;
pub use lines::{Lines, Marker};
pub use mapped::map;
use object::{
    Architecture, BinaryFormat, ExportTarget, FileKind, NameOrOrdinal, Object, ObjectKind,
    ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind,
};

pub struct Image<'a> {
    pub arch: Arch,
    /// The executable sections, largest first.
    pub sections: Vec<Section<'a>>,
    /// The other sections that have bytes in the file.
    pub data: Vec<Section<'a>>,
    /// Sorted by address, with the best name of each address first.
    pub symbols: Vec<Symbol>,
    /// The extent of each function in the unwind tables.
    pub unwind_ranges: Vec<Range<u64>>,
    /// Other addresses at which a function is known to start.
    pub starts: Vec<u64>,
    /// Code addresses that are stored in data.
    pub pointers: Vec<u64>,
    /// The function in each slot of the global offset table that the binary itself defines.
    pub got: HashMap<u64, u64>,
    /// The sections of the procedure linkage table, or the thunks of an incremental link.
    pub plt: Vec<Range<u64>>,
    /// The addresses at which the assembler or a PDB marks the start of data among the code.
    pub literal_pools: Vec<u64>,
    /// The address range of a binary that is not position-independent. Otherwise empty.
    pub fixed_addresses: Range<u64>,
    /// The loader writes to the binary's code.
    pub is_relocated: bool,
    /// Compiled functions have unwind entries, so any other code is assembly.
    pub has_full_unwind_table: bool,
    /// The level without which the binary refuses to start, such as `x86-64-v3`.
    pub level: Option<String>,
    /// The source of each Go function, by its address.
    pub go_locations: HashMap<u64, Location>,
    go_lines: Option<go_table::Lines<'a>>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub address: u64,
    /// The section's offset in the file.
    pub offset: u64,
    pub bytes: &'a [u8],
}

impl Section<'_> {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes.len() as u64)
    }

    pub fn word(&self, offset: usize) -> Option<u32> {
        self.bytes.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
    }
}

pub struct Symbol {
    pub address: u64,
    pub size: u64,
    pub name: String,
    pub role: Role,
    /// Identifies the source file of a local symbol, since several files may use one name.
    pub file: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Function,
    /// A global symbol without a type, which may be data.
    Export,
    /// A local symbol without a type, which may be data or the head of a loop.
    Label,
}

/// Returns the name and the address of each function, also of a stripped Go program.
pub fn functions(file: &object::File) -> Result<Vec<(String, u64)>> {
    let symbols = Image::read(file, None)?.symbols.into_iter();
    Ok(symbols.filter(|it| it.role == Role::Function).map(|it| (it.name, it.address)).collect())
}

const DAMAGED: &str = "the file is damaged or cut short";

pub fn parse(bytes: &[u8]) -> Result<object::File<'_>> {
    match FileKind::parse(bytes) {
        Ok(FileKind::MachOFat32 | FileKind::MachOFat64) => {
            bail!("a universal binary; take one arch out of it with `lipo -thin`")
        }
        Err(_) if bytes.starts_with(b"!<arch>") => {
            bail!("a static library; name a program or shared library that is linked with it")
        }
        Err(_) if bytes.starts_with(b"Microsoft C/C++ MSF") => {
            bail!("a PDB; name its program or DLL, beside which it is found")
        }
        Err(_) if !bytes.starts_with(b"\x7fELF") && !bytes.starts_with(b"MZ") => {
            bail!("not a binary: expected ELF, PE or Mach-O")
        }
        _ => object::File::parse(bytes).context(DAMAGED),
    }
}

impl<'a> Image<'a> {
    /// Reads the tables of `file`. `debug` is a separate file with its symbols.
    pub fn read(file: &object::File<'a>, debug: Option<&DebugFile>) -> Result<Self> {
        let arch = match file.architecture() {
            Architecture::X86_64 => Arch::X86_64,
            Architecture::Aarch64 => Arch::Aarch64,
            Architecture::Riscv64 => Arch::Riscv64,
            other => bail!("its arch is {other:?}; x86-64, AArch64 and RISC-V 64 can be scanned"),
        };
        ensure!(file.is_little_endian(), "it is big-endian, which cannot be scanned");
        ensure!(
            file.kind() != ObjectKind::Relocatable,
            "an object file; name a program or shared library that is linked with it"
        );
        let is_fixed = file.format() == BinaryFormat::Elf && file.kind() == ObjectKind::Executable;
        let extent = || {
            let end = file
                .segments()
                .map(|segment| segment.address().saturating_add(segment.size()))
                .max()?;
            Some(file.segments().map(|segment| segment.address()).min()?..end)
        };
        let mut image = Self {
            arch,
            sections: code_sections(file)?,
            data: data_sections(file),
            symbols: Vec::new(),
            unwind_ranges: unwind::ranges(file).context("its unwind table is damaged")?,
            starts: unwind::starts(file).context(DAMAGED)?,
            pointers: Vec::new(),
            got: HashMap::new(),
            plt: Vec::new(),
            literal_pools: Vec::new(),
            fixed_addresses: is_fixed.then(extent).flatten().unwrap_or(0..0),
            is_relocated: false,
            has_full_unwind_table: false,
            level: isa_note::needed_level(file),
            go_locations: HashMap::new(),
            go_lines: None,
            warnings: Vec::new(),
        };
        image.has_full_unwind_table =
            file.format() == BinaryFormat::Elf && !image.unwind_ranges.is_empty();
        image.starts.push(file.entry());
        let with_symbols = match debug {
            Some(DebugFile::Object(debug)) if file.symbols().next().is_none() => debug,
            _ => file,
        };
        image.add_symbols(with_symbols.symbols(), file.format());
        image.add_symbols(file.dynamic_symbols(), file.format());
        image.add_exports(file).context(DAMAGED)?;
        if let Some(DebugFile::Pdb(pdb)) = debug {
            image.add_pdb_symbols(&pdb::Symbols::read(*pdb).context("its PDB is damaged")?);
        } else if let Some(name) =
            pdb::file_name(file).filter(|_| with_symbols.symbols().next().is_none())
        {
            image.warnings.push(format!(
                "its PDB, {name}, was not found, so kernels may have no name or line; \
                 put it beside the binary, or give --debug-dir"
            ));
        }
        image.add_go_functions(file);
        image.symbols.sort_by(|a, b| a.rank().cmp(&b.rank()));
        image.add_pointers(file);
        Ok(image)
    }

    fn is_code(&self, address: u64) -> bool {
        self.sections.iter().any(|section| section.addresses().contains(&address))
    }

    /// Returns the bytes from an address to the end of its section, which may hold code or data.
    pub fn bytes_from(&self, address: u64) -> &'a [u8] {
        let mut sections = self.data.iter().chain(&self.sections);
        let section = sections.find(|section| section.addresses().contains(&address));
        section.map_or(&[], |section| &section.bytes[(address - section.address) as usize..])
    }

    fn add_symbols(&mut self, symbols: object::SymbolIterator, format: BinaryFormat) {
        let mut file = None;
        for symbol in symbols {
            let name = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default());
            if symbol.kind() == SymbolKind::File {
                // The linker lists what it has made local under a file without a name.
                file = (!name.is_empty()).then_some(symbol.index().0);
            }
            if name == "$d" || name.starts_with("$d.") {
                self.literal_pools.push(symbol.address());
            }
            let role = match symbol.kind() {
                _ if symbol.is_local() && (name.starts_with('$') || name.starts_with(".L")) => {
                    continue;
                }
                // Mach-O's symbols have no types, and `object` goes by their section.
                SymbolKind::Text if format != BinaryFormat::MachO => Role::Function,
                SymbolKind::Text | SymbolKind::Unknown if symbol.is_global() => Role::Export,
                SymbolKind::Text | SymbolKind::Unknown | SymbolKind::Label => Role::Label,
                _ => continue,
            };
            // The symbol of an ifunc is not a definition: it has the resolver's address.
            if symbol.is_definition() && self.is_code(symbol.address()) && !name.is_empty() {
                let prefix = if format == BinaryFormat::MachO { "_" } else { "" };
                self.symbols.push(Symbol {
                    address: symbol.address(),
                    size: symbol.size(),
                    name: name.strip_prefix(prefix).unwrap_or(&name).to_owned(),
                    role,
                    file: file.filter(|_| symbol.is_local()),
                });
            }
        }
    }

    /// Adds the names of a DLL, which are only in its export table.
    fn add_exports(&mut self, file: &object::File) -> object::Result<()> {
        if file.format() != BinaryFormat::Pe {
            return Ok(());
        }
        for export in file.exports()? {
            let export = export?;
            if let (NameOrOrdinal::Name(name), ExportTarget::Address { address }) =
                (export.name(), export.target())
                && self.is_code(address)
            {
                let name = String::from_utf8_lossy(name).into_owned();
                self.symbols.push(Symbol {
                    address,
                    size: 0,
                    name,
                    role: Role::Export,
                    file: None,
                });
            }
        }
        Ok(())
    }

    /// Returns the best symbol for an address.
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let index = self.symbols.partition_point(|symbol| symbol.address < address);
        self.symbols.get(index).filter(|symbol| symbol.address == address)
    }
}

impl Symbol {
    fn rank(&self) -> impl Ord + use<'_> {
        (self.address, self.role, self.file.is_some(), self.name.len(), &self.name)
    }
}

fn code_sections<'a>(file: &object::File<'a>) -> Result<Vec<Section<'a>>> {
    let mut sections = Vec::new();
    for section in file.sections() {
        if let (SectionKind::Text, Some((offset, _))) = (section.kind(), section.file_range()) {
            let bytes = section.data().context(DAMAGED)?;
            ensure!(section.address() < 1 << 63, "it lies outside a program's address space");
            sections.push(Section { address: section.address(), offset, bytes });
        }
    }
    sections.sort_by_key(|section| section.address);
    let are_apart = |[a, b]: &[Section; 2]| a.address + a.bytes.len() as u64 <= b.address;
    ensure!(sections.array_windows().all(are_apart), "{DAMAGED}: its sections overlap");
    ensure!(!sections.is_empty(), "it has no section of code; is it a file of debug information?");
    sections.sort_by_key(|section| std::cmp::Reverse(section.bytes.len()));
    Ok(sections)
}

fn data_sections<'a>(file: &object::File<'a>) -> Vec<Section<'a>> {
    let is_data =
        |section: &object::Section| section.kind() != SectionKind::Text && section.address() != 0;
    let read = |section: object::Section<'a, '_>| {
        let (offset, _) = section.file_range()?;
        Some(Section { address: section.address(), offset, bytes: section.data().ok()? })
    };
    file.sections().filter(is_data).filter_map(read).collect()
}
