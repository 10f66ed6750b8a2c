//! Where functions and instructions are in the source, from a PDB.
//!
//! A line table gives inlined code the line of the outermost call. Each inlined call then has a table
//! of its own, for the next frame inwards.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use pdb2::{
    FallibleIterator, IdIndex, Inlinee, LineInfo, LineProgram, ModuleInfo, StringRef, SymbolData,
};

use super::file::{Addresses, Pdb, for_each_module};
use super::symbols::{Procedure, Symbols};
use crate::scan::image::lines::{Frame, Lines, SourceLine};

/// Deeper frames are left out, which bounds the work for each row.
const MAX_DEPTH: usize = 256;

#[derive(Default)]
pub struct PdbLines {
    files: HashMap<StringRef, String>,
    /// The rows at each depth of inlining, outermost first, each list sorted by address.
    depths: Vec<Vec<Row>>,
    /// The lowest line of each function, by its address. A PDB has no line of the declaration.
    first_lines: HashMap<u64, u32>,
}

struct Row {
    addresses: Range<u64>,
    file: StringRef,
    line: u32,
}

/// The tables of one object file.
struct Module<'m, 'a> {
    info: &'m ModuleInfo<'a>,
    program: LineProgram<'m>,
    inlinees: HashMap<IdIndex, Inlinee<'m>>,
    addresses: &'m Addresses<'a>,
}

impl PdbLines {
    /// Reads the lines of assembly, and of the functions that hold any of `wanted`.
    pub fn read(pdb: Pdb, wanted: &[u64]) -> Result<Self> {
        let mut procedures = Symbols::read(pdb)?.procedures;
        let compiled: HashSet<_> = procedures.iter().map(|procedure| procedure.module).collect();
        procedures.dedup_by_key(|procedure| procedure.addresses.start);
        let holding = |address: &u64| {
            let before = procedures.partition_point(|it| it.addresses.start <= *address);
            procedures[..before].last().filter(|it| it.addresses.contains(address))
        };
        let wanted = wanted.iter().filter_map(holding).unique_by(|it| it.addresses.start);
        let wanted = wanted.into_group_map_by(|procedure| procedure.module);

        let mut lines = Self::default();
        pdb.read(|streams, addresses| {
            for_each_module(streams, |number, info| {
                if let Some(procedures) = wanted.get(&number) {
                    let module = Module::open(info, addresses)?;
                    procedures.iter().try_for_each(|it| lines.add_procedure(&module, it))?;
                } else if !compiled.contains(&number) {
                    let module = Module::open(info, addresses)?;
                    lines.add(0, module.rows(module.program.lines())?);
                }
                Ok(())
            })?;
            // A PDB without lines may have no table of strings.
            if lines.depths.iter().any(|rows| !rows.is_empty()) {
                let strings = streams.string_table()?;
                for file in lines.depths.iter().flatten().map(|row| row.file).unique() {
                    lines.files.insert(file, file.to_string_lossy(&strings)?.into_owned());
                }
            }
            Ok(())
        })?;
        for rows in &mut lines.depths {
            rows.retain(|row| !row.addresses.is_empty());
            rows.sort_by_key(|row| row.addresses.start);
        }
        Ok(lines)
    }

    fn add_procedure(&mut self, module: &Module, procedure: &Procedure) -> pdb2::Result<()> {
        let mut records = module.info.symbols_at(procedure.record)?;
        let Some(SymbolData::Procedure(header)) =
            records.next()?.map(|it| it.parse()).transpose()?
        else {
            return Ok(());
        };
        let mut rows = module.rows(module.program.lines_for_symbol(header.offset))?;
        // An assembler writes one table for all its functions.
        rows.retain(|row| procedure.addresses.contains(&row.addresses.start));
        if let Some(&Row { addresses: Range { start: first, .. }, file, .. }) = rows.first() {
            let start = procedure.addresses.start;
            let lines = rows.iter().filter(|row| row.file == file && row.line > 0);
            self.first_lines.extend(lines.map(|row| row.line).min().map(|line| (start, line)));
            // LLVM writes no row for an inlined call with which a function begins.
            rows.push(Row { addresses: start..first, file, line: 0 });
        }
        self.add(0, rows);

        // The last record of each inlined call that is open.
        let mut ends = Vec::new();
        while let Some(record) = records.next()?.filter(|record| record.index() < header.end) {
            if record.starts_scope()
                && let Ok(SymbolData::InlineSite(call)) = record.parse()
            {
                while ends.pop_if(|end| *end < record.index()).is_some() {}
                ends.push(call.end);
                if let Some(inlinee) = module.inlinees.get(&call.inlinee) {
                    self.add(ends.len(), module.rows(inlinee.lines(header.offset, &call))?);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, depth: usize, rows: Vec<Row>) {
        if depth < MAX_DEPTH {
            self.depths.resize_with(self.depths.len().max(depth + 1), Vec::new);
            self.depths[depth].extend(rows);
        }
    }

    /// Returns the frames at an address, innermost first, and the address at which they may change.
    fn frames(&self, address: u64) -> (Vec<Frame<'_>>, u64) {
        let (mut frames, mut end) = (Vec::new(), u64::MAX);
        for rows in self.depths.iter().rev() {
            let (row, next) = row_at(rows, address);
            if let Some(row) = row {
                frames.push((self.files[&row.file].as_str(), row.line));
                end = end.min(row.addresses.end);
            }
            end = next.map_or(end, |next| end.min(next.addresses.start));
        }
        (frames, end)
    }
}

/// Returns the row that holds an address, and the first that starts after it.
fn row_at(rows: &[Row], address: u64) -> (Option<&Row>, Option<&Row>) {
    let (before, after) = rows.split_at(rows.partition_point(|row| row.addresses.start <= address));
    (before.last().filter(|row| row.addresses.contains(&address)), after.first())
}

impl Lines for PdbLines {
    fn source_lines(
        &self,
        addresses: &[u64],
        found: &mut dyn FnMut(usize, SourceLine),
    ) -> Result<()> {
        for (index, address) in addresses.iter().enumerate() {
            if let Some(row) = self.depths.first().and_then(|rows| row_at(rows, *address).0) {
                let line = Some(row.line).filter(|line| *line > 0);
                let function_line = self.first_lines.get(address).copied().or(line);
                found(
                    index,
                    SourceLine { file: self.files[&row.file].clone(), line, function_line },
                );
            }
        }
        Ok(())
    }

    fn inline_chains(
        &self,
        addresses: Range<u64>,
        found: &mut dyn FnMut(Range<u64>, &[Frame]),
    ) -> Result<()> {
        let mut address = addresses.start;
        while address < addresses.end {
            let (frames, end) = self.frames(address);
            if !frames.is_empty() {
                found(address..end, &frames);
            }
            address = end;
        }
        Ok(())
    }
}

impl<'m, 'a> Module<'m, 'a> {
    fn open(info: &'m ModuleInfo<'a>, addresses: &'m Addresses<'a>) -> pdb2::Result<Self> {
        let inlinees = info.inlinees()?.map(|inlinee| Ok((inlinee.index(), inlinee))).collect()?;
        Ok(Self { info, program: info.line_program()?, inlinees, addresses })
    }

    fn rows(
        &self,
        mut table: impl FallibleIterator<Item = LineInfo, Error = pdb2::Error>,
    ) -> pdb2::Result<Vec<Row>> {
        let mut rows = Vec::new();
        while let Some(row) = table.next()? {
            if let Some((start, size)) = self.addresses.of(row.offset).zip(row.length) {
                let file = self.program.get_file_info(row.file_index)?.name;
                rows.push(Row {
                    addresses: start..start + u64::from(size),
                    file,
                    line: row.line_start,
                });
            }
        }
        Ok(rows)
    }
}
