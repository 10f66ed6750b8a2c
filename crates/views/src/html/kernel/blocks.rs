//! A kernel's source lines and blocks, with those that never ran marked.

use std::collections::HashMap;

use askama::Template;
use isacov_core::coverage::blocks::{BlockGap, BuildBlocks, KernelBlocks, KernelLines, LineState};
use isacov_core::coverage::{Coverage, KernelCoverage, Setup};
use isacov_core::model::limits::shorten;
use isacov_core::model::{BlockSet, BlockTable, BlockTables, ContentHash, TargetList};
use isacov_core::render::draft::describe_machine;
use isacov_core::text::listing::{Listed, listing};
use itertools::Itertools;

use crate::html::block_bar::BlockBar;
use crate::site::Site;

/// These keep the page under half a megabyte. What did not run gets the room first.
const MAX_ROWS: usize = 600;
const MAX_DISASSEMBLY_BYTES: usize = 120_000;
const MAX_LINE_CHARACTERS: usize = 160;
/// The longest stretch of source without code that is shown.
const MAX_CONTEXT_LINES: u32 = 12;

#[derive(Template)]
#[template(path = "kernel_blocks.html")]
pub struct BlocksSection {
    bar: Option<BlockBar>,
    gap: Option<BlockGap>,
    builds: usize,
    unmeasured: Option<TargetList>,
    /// Each setup that ran any block, with how much. Rows name them by their numbers.
    machines: Vec<String>,
    files: Vec<Listing>,
    blocks: Listing,
    has_code: bool,
    is_offline: bool,
}

struct Listing {
    title: String,
    rows: Vec<Row>,
    left_out: usize,
}

#[derive(Default)]
struct Row {
    /// A line number or an offset.
    place: String,
    href: Option<String>,
    /// Absent for a line without code.
    state: Option<LineState>,
    is_vector: bool,
    machines: String,
    code: String,
}

/// The setups that ran any block of a kernel.
struct Machines<'a>(Vec<&'a Setup>);

/// The tables of a kernel's blocks, and the source texts that [`Code::texts_to_read`] names.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub tables: &'a BlockTables,
    pub texts: &'a HashMap<ContentHash, String>,
}

impl Code<'_> {
    pub fn texts_to_read(kernel: &KernelCoverage, tables: &BlockTables) -> Vec<ContentHash> {
        let of_blocks =
            |blocks| text_hashes(&KernelLines::of(blocks, tables)).into_values().collect();
        kernel.blocks.as_ref().map(of_blocks).unwrap_or_default()
    }
}

fn text_hashes<'a>(lines: &KernelLines<'a>) -> HashMap<&'a str, ContentHash> {
    let lines = lines.lines.iter();
    lines
        .filter_map(|((file, _), line)| Some((*file, line.build.build.source_text(file)?)))
        .collect()
}

impl BlocksSection {
    /// Returns `None` if the kernel's blocks are not measured.
    pub fn of(
        site: &dyn Site,
        coverage: &Coverage,
        kernel: &KernelCoverage,
        Code { tables, texts }: Code,
    ) -> Option<Self> {
        let blocks = kernel.blocks.as_ref()?;
        let best = blocks.counted()?;
        let table = tables.get(&best.summary().table)?;
        let lines = KernelLines::of(blocks, tables);
        let files = lines.lines.keys().map(|(file, _)| *file).dedup();
        let own_file = kernel.kernel().location.file.as_deref();
        let files = files.sorted_by_key(|file| Some(*file) != own_file).collect_vec();
        let hashes = text_hashes(&lines);

        let machines = Machines::of(coverage, blocks);
        let listing = |file: &&str| {
            let text = hashes.get(file).and_then(|hash| texts.get(hash));
            let rows = source_rows(&lines, file, text.map_or("", String::as_str), &machines);
            Listing::new(file, rows, MAX_ROWS / files.len() + 1)
        };
        let unmeasured = coverage.unmeasured_targets(blocks);
        Some(Self {
            bar: BlockBar::of(&[kernel]),
            gap: BlockGap::of(blocks, tables).filter(|_| unmeasured.is_empty()),
            builds: blocks.builds.len(),
            unmeasured: (!unmeasured.is_empty() && !best.missed().is_empty())
                .then(|| TargetList::new(&unmeasured)),
            machines: machines.describe(blocks),
            files: files.iter().map(listing).collect(),
            blocks: Listing::new(
                "Blocks by offset",
                block_rows(blocks, best, table, &machines),
                MAX_ROWS,
            ),
            has_code: hashes.values().any(|hash| texts.contains_key(hash))
                || !table.disassembly.is_empty(),
            is_offline: site.is_offline(),
        })
    }
}

fn source_rows(lines: &KernelLines, file: &str, text: &str, machines: &Machines) -> Vec<Row> {
    let text = text.lines().collect_vec();
    let row = |number: u32| Row {
        place: number.to_string(),
        code: text
            .get(number as usize - 1)
            .map(|it| shorten(it, MAX_LINE_CHARACTERS).into())
            .unwrap_or_default(),
        ..Row::default()
    };
    let in_file = lines.lines.iter().filter(|((of, _), _)| *of == file);
    let code = in_file.map(|(&place @ (_, number), line)| (number, (place, line)));
    let listed = listing(code, (!text.is_empty()).then_some(MAX_CONTEXT_LINES));
    let rows = listed.into_iter().map(|listed| match listed {
        Listed::Code(number, (place, line)) => Row {
            href: line
                .build
                .build
                .source_link(file, number)
                .filter(|_| line.state != LineState::Run),
            state: Some(line.state),
            is_vector: line.misses_vector_work(),
            machines: machines
                .numbers(|setup| lines.was_run(place, |build| build.executed_on(setup))),
            ..row(number)
        },
        Listed::Context(number) => row(number),
        Listed::Gap => Row { place: "⋮".to_owned(), ..Row::default() },
    });
    rows.collect()
}

fn block_rows(
    kernel: &KernelBlocks,
    build: &BuildBlocks,
    table: &BlockTable,
    machines: &Machines,
) -> Vec<Row> {
    let missed = if kernel.has_misses() { LineState::NotRun } else { LineState::Unknown };
    let rows = table.blocks.iter().enumerate().map(|(index, block)| {
        let has_run = build.executed.contains(index);
        Row {
            place: block.to_string(),
            href: None,
            state: Some(if has_run { LineState::Run } else { missed }),
            is_vector: !has_run && table.vector.contains(index),
            machines: machines
                .numbers(|setup| build.executed_on(setup).is_some_and(|it| it.contains(index))),
            code: table.disassembly.get(index).cloned().unwrap_or_default(),
        }
    });
    let mut rows = rows.collect_vec();
    let mut room = MAX_DISASSEMBLY_BYTES;
    for row in rows.iter_mut().sorted_by_key(|row| row.urgency()) {
        match room.checked_sub(row.code.len()) {
            Some(left) => room = left,
            None => row.code = format!("({} instructions)", row.code.lines().count()),
        }
    }
    rows
}

impl Listing {
    fn new(title: &str, rows: Vec<Row>, limit: usize) -> Self {
        let left_out = rows.len().saturating_sub(limit);
        let kept = rows.into_iter().enumerate().sorted_by_key(|(_, row)| row.urgency()).take(limit);
        let rows = kept.sorted_by_key(|(position, _)| *position).map(|(_, row)| row).collect();
        Self { title: title.to_owned(), rows, left_out }
    }
}

impl Row {
    fn urgency(&self) -> impl Ord + use<> {
        (self.state.is_none(), self.state, !self.is_vector)
    }

    fn tone(&self) -> &'static str {
        match self.state {
            Some(LineState::NotRun) => "never",
            Some(LineState::Unknown) => "unknown",
            Some(LineState::PartlyRun) => "partial",
            Some(LineState::Run) => "native",
            None => "",
        }
    }
}

impl<'a> Machines<'a> {
    fn of(coverage: &'a Coverage, blocks: &KernelBlocks) -> Self {
        let has_run = |setup: &&Setup| {
            let mut entered = blocks.builds.iter().filter(|build| !build.executed.is_empty());
            entered.any(|build| build.executed_on(setup).is_some())
        };
        Self(coverage.fleet.setups.iter().filter(has_run).collect())
    }

    fn describe(&self, blocks: &KernelBlocks) -> Vec<String> {
        let describe = |setup: &&Setup| {
            let counts = blocks.builds.iter().filter_map(|build| {
                Some(format!(
                    "{} of {}",
                    build.executed_on(setup).map(BlockSet::len)?,
                    build.total()
                ))
            });
            let machine = describe_machine(&setup.header.envelope);
            let about = [setup.mode().as_str(), &machine]
                .into_iter()
                .filter(|it| !it.is_empty())
                .join(", ");
            format!("{} ({about}) ran {} blocks", setup.target(), counts.format(" and "))
        };
        self.0.iter().map(describe).collect()
    }

    /// Lists the machines for which `has_run` holds, as in `1-3, 5`.
    fn numbers(&self, has_run: impl Fn(&Setup) -> bool) -> String {
        let numbers = (1..)
            .zip(&self.0)
            .filter(|(_, setup)| has_run(setup))
            .map(|(number, _)| (number, number));
        let ranges = numbers.coalesce(|left: (usize, usize), right| {
            if left.1 + 1 == right.0 { Ok((left.0, right.1)) } else { Err((left, right)) }
        });
        let range = |(first, last)| {
            if first == last { format!("{first}") } else { format!("{first}-{last}") }
        };
        ranges.map(range).join(", ")
    }
}
