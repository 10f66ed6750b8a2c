//! Where each kernel is, in the binary and in the source.

use std::collections::VecDeque;

use anyhow::Result;
use isacov_core::model::{Address, Location};

use super::function::Function;
use super::image::{Image, Lines};
use super::kernel::ScannedKernel;
use super::routine::Routine;
use super::symbol;

const RUST_LIBRARY: [&str; 5] = ["core", "alloc", "std", "std_detect", "test"];

pub struct Locator<'l, 'a> {
    image: &'l Image<'a>,
    routines: &'l [Routine<'l>],
    /// For each routine, the nearest routine with a symbol that leads to it.
    named_callers: Vec<Option<usize>>,
}

impl<'l, 'a> Locator<'l, 'a> {
    pub fn new(image: &'l Image<'a>, routines: &'l [Routine<'l>]) -> Self {
        let named = |index: usize| routines[index].symbol.map(|_| index);
        let mut named_callers: Vec<_> = (0..routines.len()).map(named).collect();
        let mut pending: VecDeque<_> = named_callers.iter().flatten().copied().collect();
        while let Some(from) = pending.pop_front() {
            for to in routines[from].references() {
                if named_callers[to].is_none() {
                    named_callers[to] = named_callers[from];
                    pending.push_back(to);
                }
            }
        }
        Self { image, routines, named_callers }
    }

    /// Returns what is known of a function's place without line tables.
    pub fn location(&self, function: &Function) -> Location {
        let entry = function.entry();
        let start = self.routines[entry].span.start;
        let is_continuation = |next: &usize| {
            !self.routines[*next].is_entry && function.routines().any(|index| index == *next)
        };
        let last = (entry + 1..self.routines.len()).take_while(is_continuation).last();
        let package = function.name.as_ref().and_then(|name| symbol::rust_crate(&name.symbol));
        let caller = self.named_callers[entry].filter(|caller| *caller != entry);
        let caller = caller.and_then(|caller| self.routines[caller].symbol);
        Location {
            address: Some(Address(start)),
            size: Some(self.routines[last.unwrap_or(entry)].end - start),
            caller: caller.map(|symbol| symbol::short_name(&symbol.name)),
            ..self.image.go_locations.get(&start).cloned().unwrap_or_else(|| Location {
                is_external: package.as_deref().is_some_and(|name| RUST_LIBRARY.contains(&name)),
                package,
                ..Location::default()
            })
        }
    }
}

/// Gives the kernels that have no source file the one in the line tables.
pub fn add_source_lines(kernels: &mut [ScannedKernel], lines: &dyn Lines) -> Result<()> {
    let locations = kernels.iter_mut().map(|kernel| &mut kernel.location);
    let (addresses, mut locations): (Vec<_>, Vec<_>) = locations
        .filter(|location| location.file.is_none())
        .filter_map(|location| Some((location.address?.0, location)))
        .unzip();
    lines.source_lines(&addresses, &mut |index, source| {
        let location = &mut locations[index];
        // The file says whose code it is, even for a method of another crate's type.
        (location.file, location.line, location.is_external) =
            (Some(source.file), source.function_line, false);
    })
}
