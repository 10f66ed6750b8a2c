//! Finds the functions at which hooks stop a program.

use std::rc::Rc;

use itertools::Itertools;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol};

use super::architecture::Architecture;
use crate::scan::returns::returns;
use crate::scan::{OriginalBytes, original_bytes};

/// A function at whose first instruction a hook wants a breakpoint, or a system call.
#[derive(Clone, Copy, PartialEq)]
pub struct HookedFunction {
    pub symbol: &'static str,
    /// If set, the breakpoints go just before each such system call in the file that defines
    /// `symbol`. Unlike a seccomp filter, they can be removed from a process that outlives the trace.
    pub system_call: Option<i64>,
    /// If true, the breakpoints go on the instructions that return from the function.
    pub is_at_return: bool,
    /// If false, the hook sets the breakpoint when it needs it.
    pub is_armed_at_load: bool,
}

impl HookedFunction {
    pub const fn armed(symbol: &'static str) -> Self {
        Self { symbol, system_call: None, is_at_return: false, is_armed_at_load: true }
    }

    #[cfg(target_arch = "x86_64")]
    pub const fn returning(symbol: &'static str) -> Self {
        Self { is_at_return: true, ..Self::armed(symbol) }
    }

    pub const fn system_call(number: i64, in_file_with: &'static str) -> Self {
        Self { system_call: Some(number), ..Self::armed(in_file_with) }
    }
}

/// The place of a hooked function in one file.
#[derive(Clone, Copy)]
pub struct HookSite {
    pub function: HookedFunction,
    pub offset: u64,
    pub original: OriginalBytes,
}

/// Looks `functions` up among the dynamic symbols, and also in the full table if `in_all_symbols`.
/// `bytes` is the content of `file`.
pub fn find_sites<A: Architecture>(
    file: &object::File,
    bytes: &[u8],
    functions: &[HookedFunction],
    in_all_symbols: bool,
) -> Rc<[HookSite]> {
    let other_symbols = in_all_symbols.then(|| file.symbols()).into_iter().flatten();
    let symbols = file.dynamic_symbols().chain(other_symbols);
    let names = functions.iter().map(|function| (function.symbol, *function)).collect_vec();
    let mut sites = Vec::new();
    for (function, symbol) in definitions(symbols, &names) {
        let (address, size) = (symbol.address(), symbol.size());
        let addresses = match function.system_call {
            Some(number) => system_call_addresses::<A>(file, number).unwrap_or_default(),
            None if function.is_at_return => {
                return_addresses::<A>(file, bytes, address, size).unwrap_or_default()
            }
            None => vec![address],
        };
        sites.extend(addresses.into_iter().filter_map(|address| {
            let offset = file_offset(file, address)?;
            let code = bytes.get(offset as usize..).filter(|code| !code.is_empty())?;
            Some(HookSite { function, offset, original: original_bytes(code) })
        }));
    }
    sites.into_iter().unique_by(|site| site.offset).collect()
}

/// Whether a file neither imports nor exports a symbol. A static PIE may list unnamed ones.
pub fn lacks_dynamic_names(file: &object::File) -> bool {
    file.dynamic_symbols().all(|symbol| symbol.name() == Ok(""))
}

/// Finds the symbols that define any of `names`, each with the function that it counts as.
pub fn definitions<'data, S: ObjectSymbol<'data>>(
    symbols: impl Iterator<Item = S>,
    names: &[(&str, HookedFunction)],
) -> Vec<(HookedFunction, S)> {
    let named = symbols.filter(S::is_definition).filter_map(|symbol| {
        let name = symbol.name_bytes().ok()?;
        Some((names.iter().find(|(wanted, _)| wanted.as_bytes() == name)?.1, symbol))
    });
    named.collect()
}

fn system_call_addresses<A: Architecture>(file: &object::File, number: i64) -> Option<Vec<u64>> {
    let text = file.section_by_name(".text")?;
    let offsets = A::system_call_sites(text.data().ok()?, number);
    Some(offsets.into_iter().map(|offset| text.address().wrapping_add(offset as u64)).collect())
}

fn return_addresses<A: Architecture>(
    file: &object::File,
    bytes: &[u8],
    address: u64,
    size: u64,
) -> Option<Vec<u64>> {
    let code = bytes.get(file_offset(file, address)? as usize..)?.get(..size as usize)?;
    Some(
        returns(&A::ARCH, code)?
            .into_iter()
            .map(|offset| address.wrapping_add(offset as u64))
            .collect(),
    )
}

pub fn file_offset(file: &object::File, address: u64) -> Option<u64> {
    file.segments().find_map(|segment| {
        let distance = address.checked_sub(segment.address())?;
        let (start, _) = segment.file_range();
        (distance < segment.size()).then(|| start.saturating_add(distance))
    })
}
