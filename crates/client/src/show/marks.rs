//! Marks what ran in a kernel's source and disassembly.

use std::collections::BTreeMap;

use isacov_core::coverage::blocks::LineState;
use isacov_core::text::listing::{Listed, listing};
use isacov_probe::scan::SourceTree;
use itertools::Itertools;

use super::traces::Coverage;

/// A longer run of lines without code is left out.
const MAX_CONTEXT: u32 = 5;

/// Returns the first column of a line. Code in no block has no state.
pub fn mark(state: Option<LineState>) -> String {
    format!("{:11}", state.map_or(String::new(), |state| state.to_string()))
}

impl Coverage {
    /// Returns rows for the kernel's heading.
    pub(super) fn totals(&self) -> Vec<(&'static str, String)> {
        let mut rows = Vec::new();
        if let Some(executed) = &self.executed {
            let caveat = match (self.has_misses, self.has_incomplete) {
                (true, false) => "",
                (true, true) => ", and more may have: some traces are incomplete",
                (false, _) => ", and more may have: no trace is complete",
            };
            let blocks = format!("{} of {} ran{caveat}", executed.len(), self.table.blocks.len());
            rows.push(("blocks", blocks));
            let lines = self.table.lines.values().flat_map(BTreeMap::values);
            let counts =
                lines.map(|blocks| self.line_state(blocks)).sorted().rev().dedup_with_count();
            let counts = counts.map(|(count, state)| format!("{count} {state}")).join(", ");
            rows.extend((!counts.is_empty()).then_some(("lines", counts)));
        } else {
            rows.push(("blocks", "not measured".to_owned()));
        }
        rows.extend(self.left_out.iter().map(|why| ("left out", why.clone())));
        rows
    }

    fn line_state(&self, blocks: &[u32]) -> LineState {
        self.state(blocks.iter().map(|block| *block as usize))
    }

    /// Returns the lines of each file, with their text if that can be read.
    pub(super) fn source(&self, tree: &SourceTree) -> Vec<String> {
        let mut rows = Vec::new();
        for (path, lines) in &self.table.lines {
            let text = tree.read(path);
            let remark = if text.is_some() { "" } else { " (not found, or newer than the binary)" };
            rows.extend([String::new(), format!("{path}{remark}")]);
            let text = text.iter().flat_map(|it| it.trim_start_matches('\u{feff}').lines());
            let text = text.collect_vec();
            let row = |number: u32, state| {
                let text = text.get(number as usize - 1).unwrap_or(&"").replace('\t', "    ");
                format!("{}{number:8}  {text}", mark(state))
            };
            let code = lines.iter().map(|(number, blocks)| (*number, self.line_state(blocks)));
            let listed = listing(code, (!text.is_empty()).then_some(MAX_CONTEXT));
            rows.extend(listed.into_iter().map(|listed| match listed {
                Listed::Code(number, state) => row(number, Some(state)),
                Listed::Context(number) => row(number, None),
                Listed::Gap => String::new(),
            }));
        }
        rows
    }

    /// Returns a function that gives the state of an instruction, if the kernel lies at `origin`.
    pub(super) fn by_address(&self, origin: u64) -> impl Fn(u64) -> Option<LineState> {
        let blocks = self.table.blocks.iter().enumerate();
        let by_start: BTreeMap<_, _> = blocks
            .map(|(index, block)| (origin.wrapping_add_signed(block.offset), (index, block.size)))
            .collect();
        move |address| {
            let (start, &(index, size)) = by_start.range(..=address).next_back()?;
            (address - start < u64::from(size)).then(|| self.state([index]))
        }
    }
}
