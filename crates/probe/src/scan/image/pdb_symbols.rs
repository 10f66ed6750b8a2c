//! Adds what a PDB knows to what its binary's own tables say.

use std::ops::Range;

use itertools::Itertools;

use super::pdb::{Procedure, Symbols};
use super::{Image, Role, Symbol};

impl Image<'_> {
    pub(super) fn add_pdb_symbols(&mut self, pdb: &Symbols) {
        let thunks = pdb.thunks.iter().cloned().sorted_by_key(|thunk| thunk.start);
        let join = |a: Range<u64>, b: Range<u64>| {
            if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) }
        };
        self.plt.extend(thunks.coalesce(join));
        for range in &mut self.unwind_ranges {
            *range = pdb.code_of(range);
        }
        let tables = pdb.data.iter().filter(|address| self.is_code(**address)).collect_vec();
        self.literal_pools.extend(tables);

        let mut publics = pdb.publics.iter().into_group_map_by(|public| public.address);
        let procedures = pdb.procedures.chunk_by(|a, b| a.addresses.start == b.addresses.start);
        let mut symbols = Vec::new();
        for Procedure { addresses, name, is_global, module, .. } in
            procedures.map(|alike| &alike[0])
        {
            let Range { start: address, end } = pdb.code_of(addresses);
            // Only a C++ symbol adds something: the parameters. Whether a Rust function has a public
            // symbol changes from build to build, and its name must not.
            let linked = publics.remove(&address).into_iter().flatten().map(|public| &public.name);
            let decorated = linked.filter(|name| name.starts_with('?'));
            let name = decorated.min_by_key(|name| (name.len(), *name)).unwrap_or(name).clone();
            let file = (!is_global).then_some(*module);
            symbols.push(Symbol { address, size: end - address, name, role: Role::Function, file });
        }
        symbols.extend(publics.into_values().flatten().map(|public| Symbol {
            address: public.address,
            size: 0,
            name: public.name.clone(),
            role: if public.is_function { Role::Function } else { Role::Export },
            file: None,
        }));
        symbols.append(&mut self.symbols);
        // An export leads to a thunk, and would be a second function of its name.
        let is_thunk = |address| self.plt.iter().any(|thunks| thunks.contains(&address));
        symbols
            .retain(|it| self.is_code(it.address) && !is_thunk(it.address) && !it.name.is_empty());
        self.symbols = symbols;
    }
}
