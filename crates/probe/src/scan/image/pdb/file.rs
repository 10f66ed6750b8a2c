//! An open PDB, the file in which Windows' linkers put a binary's symbols and lines.

use std::cell::Cell;
use std::io::Cursor;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow};
use pdb2::{AddressMap, FallibleIterator, ModuleInfo, PDB, PdbInternalSectionOffset};

type Streams<'a> = PDB<'a, Cursor<&'a [u8]>>;

#[derive(Clone, Copy)]
pub struct Pdb<'a> {
    pub bytes: &'a [u8],
    /// The address at which its binary asks to be loaded.
    pub base: u64,
}

impl<'a> Pdb<'a> {
    /// Whether this is the PDB that was written with the binary which holds `record`.
    pub fn is_of(self, record: &object::CodeView) -> Result<bool> {
        self.read(|streams, _| {
            let header = streams.pdb_information()?;
            // Tools that edit a PDB raise the age in its header, and leave this one.
            let age = streams.debug_information()?.age().unwrap_or(header.age);
            Ok(header.guid.to_bytes_le() == record.guid() && age == record.age())
        })
    }

    pub(super) fn read<T>(
        self,
        read: impl FnOnce(&mut Streams<'a>, &Addresses<'a>) -> pdb2::Result<T>,
    ) -> Result<T> {
        let outcome = catch_panic(|| {
            let mut streams = PDB::open(Cursor::new(self.bytes))?;
            let addresses = Addresses { map: streams.address_map()?, base: self.base };
            read(&mut streams, &addresses)
        });
        Ok(outcome.ok_or_else(|| anyhow!("a length or an offset is out of range"))??)
    }
}

/// Visits each object file that has debug information, with its number.
pub fn for_each_module<'a>(
    streams: &mut Streams<'a>,
    mut visit: impl FnMut(usize, &ModuleInfo<'a>) -> pdb2::Result<()>,
) -> pdb2::Result<()> {
    streams.debug_information()?.modules()?.enumerate().for_each(|(number, module)| {
        streams.module_info(&module)?.map_or(Ok(()), |module| visit(number, &module))
    })
}

pub struct Addresses<'a> {
    map: AddressMap<'a>,
    base: u64,
}

impl Addresses<'_> {
    /// Returns `None` for what the linker has discarded.
    pub fn of(&self, offset: PdbInternalSectionOffset) -> Option<u64> {
        self.base.checked_add(offset.to_rva(&self.map)?.0.into()).filter(|it| *it < 1 << 63)
    }
}

/// pdb2 slices its streams by the lengths that the file states, and so panics on some damage.
fn catch_panic<T>(run: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_CAUGHT: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CAUGHT.get() {
                print(panic);
            }
        }));
    });
    IS_CAUGHT.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    IS_CAUGHT.set(false);
    outcome.ok()
}
