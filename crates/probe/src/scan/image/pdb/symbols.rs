//! What a PDB says about functions and the data among them.

use std::ops::Range;

use anyhow::Result;
use pdb2::{FallibleIterator, ModuleInfo, SymbolData, SymbolIndex, SymbolKind, TrampolineType};

use super::file::{Addresses, Pdb, for_each_module};

// Most records describe variables, and are not worth parsing.
const S_LDATA32: SymbolKind = 0x110c;
const S_PUB32: SymbolKind = 0x110e;
const S_TRAMPOLINE: SymbolKind = 0x112c;

#[derive(Default)]
pub struct Symbols {
    /// Sorted by address, with the shortest name of each address first.
    pub procedures: Vec<Procedure>,
    pub publics: Vec<Public>,
    /// Where static data starts, sorted. MSVC puts a function's jump tables at its end, within its size.
    pub data: Vec<u64>,
    /// The jumps through which an incrementally linked binary calls its functions.
    pub thunks: Vec<Range<u64>>,
}

/// A function of an object file with debug information.
pub struct Procedure {
    pub addresses: Range<u64>,
    /// As in the source, without parameters.
    pub name: String,
    pub is_global: bool,
    pub module: usize,
    pub(super) record: SymbolIndex,
}

/// A global symbol, as the linker saw it.
pub struct Public {
    pub address: u64,
    pub name: String,
    pub is_function: bool,
}

impl Symbols {
    pub fn read(pdb: Pdb) -> Result<Self> {
        let mut symbols = Self::default();
        pdb.read(|streams, addresses| {
            for_each_module(streams, |number, module| {
                symbols.add_module(number, module, addresses)
            })?;
            streams.global_symbols()?.iter().for_each(|record| {
                if record.raw_kind() == S_PUB32
                    && let SymbolData::Public(public) = record.parse()?
                    && let Some(address) = addresses.of(public.offset)
                {
                    let name = public.name.to_string().into_owned();
                    symbols.publics.push(Public { address, name, is_function: public.function });
                }
                Ok(())
            })
        })?;
        symbols.procedures.sort_by(|a, b| a.rank().cmp(&b.rank()));
        symbols.data.sort_unstable();
        Ok(symbols)
    }

    /// Returns a function's addresses without the tables at its end.
    pub fn code_of(&self, function: &Range<u64>) -> Range<u64> {
        let next_data = self.data.get(self.data.partition_point(|data| *data <= function.start));
        function.start..next_data.map_or(function.end, |data| function.end.min(*data))
    }

    fn add_module(
        &mut self,
        number: usize,
        module: &ModuleInfo,
        addresses: &Addresses,
    ) -> pdb2::Result<()> {
        let mut records = module.symbols()?;
        while let Some(record) = records.next()? {
            if !record.starts_scope() && ![S_LDATA32, S_TRAMPOLINE].contains(&record.raw_kind()) {
                continue;
            }
            let extent =
                |offset, size: u32| addresses.of(offset).map(|at| at..at + u64::from(size));
            match record.parse() {
                Ok(SymbolData::Procedure(procedure)) => {
                    let addresses = extent(procedure.offset, procedure.len);
                    self.procedures.extend(addresses.map(|addresses| Procedure {
                        addresses,
                        name: procedure.name.to_string().into_owned(),
                        is_global: procedure.global,
                        module: number,
                        record: record.index(),
                    }));
                }
                Ok(SymbolData::Data(data)) => self.data.extend(addresses.of(data.offset)),
                Ok(SymbolData::Trampoline(it)) if it.tramp_type == TrampolineType::Incremental => {
                    self.thunks.extend(extent(it.thunk, it.size.into()));
                }
                Ok(_) | Err(pdb2::Error::UnimplementedSymbolKind(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Procedure {
    fn rank(&self) -> impl Ord + use<'_> {
        (self.addresses.start, !self.is_global, self.name.len(), &self.name)
    }
}
