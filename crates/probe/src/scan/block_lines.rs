//! The source lines of each block.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use isacov_core::model::{BlocksByLine, Location, limits};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::image::{GoRow, Image, Lines, Marker};
use super::plan::ProbePlan;

const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];

/// The file and line of some code, and then those of each call that it is inlined into. A file is an
/// index into [`BlockLines::files`], and line 0 is unknown.
type Chain = Vec<(u32, u32)>;

/// Which frame of a chain is the project's own depends on the working directory, so a scan keeps all.
#[derive(Default, Serialize, Deserialize)]
pub struct BlockLines {
    pub files: Vec<Location>,
    chains: Vec<Chain>,
    /// For each routine of the plan, pairs of a block and the index of a chain.
    routines: HashMap<usize, Vec<(u32, u32)>>,
}

impl BlockLines {
    /// Adds the lines of a routine's blocks, which start at index `first_block` of their table. Code
    /// with no frame in the project's files is left out, unless `may_be_external`.
    pub(super) fn add_to(
        &self,
        lines: &mut BlocksByLine,
        routine: usize,
        first_block: u32,
        may_be_external: bool,
    ) {
        for (block, chain) in self.routines.get(&routine).into_iter().flatten() {
            let chain = &self.chains[*chain as usize];
            let own = chain.iter().find(|(file, _)| !self.files[*file as usize].is_external);
            let frame = own.or(chain.last().filter(|_| may_be_external));
            let Some(&(file, line @ 1..)) = frame else { continue };
            let is_valid =
                |path: &&String| !path.trim().is_empty() && path.len() <= limits::MAX_PATH_BYTES;
            let Some(path) = self.files[file as usize].file.as_ref().filter(is_valid) else {
                continue;
            };
            let in_file = match lines.get_mut(path) {
                Some(in_file) => in_file,
                None => lines.entry(path.clone()).or_default(),
            };
            let blocks = in_file.entry(line).or_default();
            if blocks.last() != Some(&(first_block + block)) {
                blocks.push(first_block + block);
            }
        }
    }

    /// Reads the lines of the plan's blocks. `addresses` tells where each routine starts. After an
    /// error it goes on, and returns the first.
    pub(super) fn read(
        &mut self,
        plan: &ProbePlan,
        addresses: impl Iterator<Item = (usize, u64)>,
        image: &Image,
        tables: Option<&dyn Lines>,
    ) -> Result<()> {
        let mut reader = Reader { lines: self, files: HashMap::new(), chains: HashMap::new() };
        let mut outcome = Ok(());
        for (routine, address) in addresses {
            let blocks = &plan.routines[routine].blocks.list;
            let go_lines = image.go_lines(address);
            let mut found = Vec::new();
            let mut markers = Vec::new();
            let mut first_block = 0;
            for run in blocks.chunk_by(|_, next| next.is_continuation) {
                let range = run[0].range(address).start..run[run.len() - 1].range(address).end;
                let mut rows = Vec::new();
                if let Some(go_lines) = &go_lines {
                    reader.add_go_rows(&mut rows, go_lines, range);
                } else if let Some(tables) = tables {
                    outcome = outcome.and(reader.add_rows(&mut rows, tables, range.clone()));
                    // At the start of a later block, a marker may belong to the block before.
                    let inside = tables.markers(range).unwrap_or_default().into_iter().filter_map(
                        |marker| {
                            let block = run.partition_point(|block| {
                                block.range(address).end <= marker.address
                            });
                            let is_inside = run.get(block)?.range(address).start < marker.address;
                            (is_inside || marker.address == address)
                                .then_some(((first_block + block) as u32, marker))
                        },
                    );
                    markers.extend(inside);
                }
                for (row, chain) in rows {
                    let first = run.partition_point(|block| block.range(address).end <= row.start);
                    let end = run.partition_point(|block| block.range(address).start < row.end);
                    // A `vzeroupper` that GCC adds where paths join gets the line of the branch before.
                    let is_of_row = |block: &usize| {
                        let start = run[*block].range(address).start;
                        let is_of_later_code =
                            start <= row.start && row.end > start + VZEROUPPER.len() as u64;
                        is_of_later_code || !image.bytes_from(start).starts_with(&VZEROUPPER)
                    };
                    let blocks = (first..end).filter(is_of_row);
                    found.extend(blocks.map(|block| ((first_block + block) as u32, chain)));
                }
                first_block += run.len();
            }
            found.extend(reader.marked_lines(&found, &markers));
            if !found.is_empty() {
                found.sort_unstable();
                found.dedup();
                reader.lines.routines.insert(routine, found);
            }
        }
        outcome
    }
}

struct Reader<'a> {
    lines: &'a mut BlockLines,
    files: HashMap<String, u32>,
    chains: HashMap<Chain, u32>,
}

/// Some addresses, and the index of their chain.
type Row = (Range<u64>, u32);

impl Reader<'_> {
    fn add_go_rows(&mut self, rows: &mut Vec<Row>, all: &[GoRow], range: Range<u64>) {
        let first = all.partition_point(|row| row.addresses.end <= range.start);
        for row in all[first..].iter().take_while(|row| row.addresses.start < range.end) {
            let chain = self.intern([(&*row.file, row.is_external, row.line)]);
            rows.push((row.addresses.clone(), chain));
        }
    }

    /// Control runs straight through `range`.
    fn add_rows(
        &mut self,
        rows: &mut Vec<Row>,
        tables: &dyn Lines,
        range: Range<u64>,
    ) -> Result<()> {
        tables.inline_chains(range, &mut |addresses, frames| {
            // GCC starts no row for the arguments of an inlined call, so they seem to be code of the
            // line before, even if control never passes that line.
            if let Some((before, _)) = rows.last_mut().filter(|_| frames.len() > 1) {
                before.end = before.start.saturating_add(1);
            }
            let frames = frames.iter().map(|(file, line)| (*file, false, *line));
            rows.push((addresses, self.intern(frames)));
        })
    }

    /// Gives a line that has code also the blocks of its markers. An optimiser may move all of a
    /// statement's code into a branch, and the line would then seem not to have run.
    fn marked_lines(&mut self, found: &[(u32, u32)], markers: &[(u32, Marker)]) -> Vec<(u32, u32)> {
        if markers.is_empty() {
            return Vec::new();
        }
        let chains = found.iter().map(|(_, chain)| *chain).unique();
        let chains = chains.map(|chain| &self.lines.chains[chain as usize]);
        // A marker names no callers, so only the function's own lines can be matched.
        let by_line =
            chains.filter_map(|chain| chain.last()).unique().map(|&(file, line)| (line, file));
        let by_line = by_line.into_group_map();
        let marked = markers.iter().filter_map(|(block, marker)| {
            let is_file = |file: &&u32| {
                let path = self.lines.files[**file as usize].file.as_deref().unwrap_or_default();
                path.as_bytes()
                    .strip_suffix(marker.file)
                    .is_some_and(|rest| matches!(rest, [] | [.., b'/']))
            };
            Some((*block, vec![(*by_line.get(&marker.line)?.iter().find(is_file)?, marker.line)]))
        });
        let marked = marked.collect_vec();
        marked.into_iter().map(|(block, chain)| (block, self.intern_chain(chain))).collect()
    }

    /// Returns the index of a chain. Each frame is a path, whether that is external, and a line.
    fn intern<'f>(&mut self, frames: impl IntoIterator<Item = (&'f str, bool, u32)>) -> u32 {
        let frames = frames.into_iter();
        let chain = frames.map(|(path, is_external, line)| (self.file(path, is_external), line));
        let chain = chain.collect();
        self.intern_chain(chain)
    }

    fn intern_chain(&mut self, chain: Chain) -> u32 {
        *self.chains.entry(chain).or_insert_with_key(|chain| {
            self.lines.chains.push(chain.clone());
            self.lines.chains.len() as u32 - 1
        })
    }

    fn file(&mut self, path: &str, is_external: bool) -> u32 {
        if let Some(index) = self.files.get(path) {
            return *index;
        }
        let index = self.lines.files.len() as u32;
        let file = Some(path.to_owned());
        self.lines.files.push(Location { file, is_external, ..Location::default() });
        self.files.insert(path.to_owned(), index);
        index
    }
}
