//! What some reports say about the blocks of one kernel.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isacov_core::coverage::blocks::LineState;
use isacov_core::formats;
use isacov_core::model::{BinaryGlob, BlockSet, BlockTable, Contents, Histogram, Kernel};

pub struct Trace {
    path: PathBuf,
    contents: Contents,
}

impl Trace {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(formats::read(File::open(path)?)?);
        let contents = read().with_context(|| path.display().to_string())?.contents;
        Ok(Self { path: path.to_owned(), contents })
    }

    /// Returns the histograms that watched the blocks of this very code, or why there are none.
    fn histograms(&self, name: &str, table: &BlockTable) -> Result<Vec<&Histogram>, &'static str> {
        let Contents { kernels, histograms, .. } = &self.contents;
        let measured = histograms.iter().filter(|histogram| histogram.blocks.is_some());
        if measured.clone().next().is_none() {
            return Err("has no blocks");
        }
        let (same, others): (Vec<_>, Vec<_>) =
            kernels.iter().filter(|kernel| kernel.name == name).partition(|kernel| {
                kernel.blocks.as_ref().is_some_and(|it| it.fingerprint == table.fingerprint)
            });
        if same.is_empty() && !others.is_empty() {
            return Err("is of another build of this kernel");
        }
        let watching = measured.filter(|it| same.iter().any(|kernel| watches(it, kernel)));
        Some(Vec::from_iter(watching))
            .filter(|found| !found.is_empty())
            .ok_or("did not watch this kernel")
    }
}

fn watches(histogram: &Histogram, kernel: &Kernel) -> bool {
    histogram.binary.as_ref().is_none_or(|glob| {
        BinaryGlob::of(glob.as_str()).matches(&kernel.binary_name(), kernel.binary.as_deref())
    })
}

/// The blocks of a kernel that any of the traces saw.
pub struct Coverage {
    pub table: BlockTable,
    /// `None` if no trace measured them.
    pub executed: Option<BlockSet>,
    /// Whether a complete trace shows that the other blocks did not run.
    pub has_misses: bool,
    /// Whether an incomplete trace may have run them all the same.
    pub has_incomplete: bool,
    /// The files that say nothing, each with the reason.
    pub left_out: Vec<String>,
}

impl Coverage {
    pub fn of(name: &str, table: BlockTable, traces: &[Trace]) -> Self {
        let mut coverage = Self {
            table,
            executed: None,
            has_misses: false,
            has_incomplete: false,
            left_out: Vec::new(),
        };
        for trace in traces {
            match trace.histograms(name, &coverage.table) {
                Ok(histograms) => histograms.into_iter().for_each(|it| coverage.add(name, it)),
                Err(why) => coverage.left_out.push(format!("{} {why}", trace.path.display())),
            }
        }
        coverage
    }

    fn add(&mut self, name: &str, histogram: &Histogram) {
        let executed = self.executed.get_or_insert_default();
        match histogram.blocks.as_ref().and_then(|blocks| blocks.get(name)) {
            Some(hits) if hits.fingerprint != self.table.fingerprint => return,
            Some(hits) => executed.add_all(&hits.executed),
            None => {}
        }
        self.has_misses |= histogram.lists_all_blocks();
        self.has_incomplete |= !histogram.lists_all_blocks();
    }

    /// Returns the state of the code in some blocks.
    pub fn state(&self, blocks: impl IntoIterator<Item = usize>) -> LineState {
        let has_run = |block| self.executed.as_ref().is_some_and(|set| set.contains(block));
        match LineState::of(blocks.into_iter().map(has_run)) {
            LineState::NotRun if !self.has_misses => LineState::Unknown,
            state => state,
        }
    }
}
