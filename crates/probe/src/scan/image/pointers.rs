//! The code addresses that a binary's data and relocations hold.

use std::ops::Range;

use object::{
    BinaryFormat, File, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget,
};

use super::Image;

/// `R_*_RELATIVE` of x86-64, AArch64 and RISC-V, in that order.
const RELATIVE: [u32; 3] = [8, 1027, 3];

impl Image<'_> {
    pub(super) fn add_pointers(&mut self, file: &File) {
        let got = section_ranges(file, ".got");
        self.plt.extend(section_ranges(file, ".plt"));
        let mut pointers = Vec::new();
        for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
            self.is_relocated |= self.is_code(place);
            // What the slot of an ifunc gets is the resolver's result, and not its address.
            let (base, is_final) = match (relocation.target(), relocation.flags()) {
                (RelocationTarget::Symbol(index), _) => file
                    .dynamic_symbol_table()
                    .and_then(|table| table.symbol_by_index(index).ok())
                    .map_or((0, false), |symbol| (symbol.address(), symbol.is_definition())),
                (_, RelocationFlags::Elf { r_type }) => (0, RELATIVE.contains(&r_type.0)),
                _ => (0, false),
            };
            let pointer = base.wrapping_add_signed(relocation.addend());
            if self.is_code(pointer) {
                pointers.push(pointer);
                if is_final && got.iter().any(|slots| slots.contains(&place)) {
                    self.got.insert(place, pointer);
                }
            }
        }
        // In these files, pointers are stored in the data and not in relocations.
        if !self.fixed_addresses.is_empty()
            || file.format() == BinaryFormat::Pe
            || file.section_by_name(".relr.dyn").is_some()
        {
            let holds_pointers = |section: &object::Section| {
                let name = section.name().unwrap_or_default();
                [".data", ".rdata", ".got", ".init_array"]
                    .iter()
                    .any(|prefix| name.starts_with(prefix))
                    || (name == ".rodata" && !self.fixed_addresses.is_empty())
            };
            for data in
                file.sections().filter(holds_pointers).filter_map(|section| section.data().ok())
            {
                let words = data.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
                pointers.extend(words.filter(|word| self.is_code(*word)));
            }
        }
        self.pointers = pointers;
    }
}

fn section_ranges(file: &File, prefix: &str) -> Vec<Range<u64>> {
    file.sections()
        .filter(|section| section.name().is_ok_and(|name| name.starts_with(prefix)))
        .map(|section| section.address()..section.address().saturating_add(section.size()))
        .collect()
}
