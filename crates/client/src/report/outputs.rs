//! The files that a report is written to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use isacov_core::parallel;
use isacov_core::render::lcov::Tracefile;
use isacov_core::summary::standalone::Analysis;
use isacov_views::{KernelFilter, offline};
use itertools::Itertools;

use crate::terminal;

const STDOUT: &str = "-";

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Write one page that works offline, of less than 5 MB.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a summary for a CI job or a pull request.
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write the worklist, the kernels, the features and the divergences, as the API lists them.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the lines of the kernels as an LCOV tracefile.
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
}

type Render = fn(&Analysis) -> Result<Vec<u8>>;

impl Outputs {
    fn wanted(&self) -> impl Iterator<Item = (&Path, Render)> {
        let all: [(_, Render); 4] = [
            (&self.html, html),
            (&self.json, json),
            (&self.lcov, lcov),
            (&self.markdown, markdown),
        ];
        all.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render)))
    }

    pub fn use_stdout(&self) -> bool {
        self.wanted().any(|(path, _)| path == STDOUT)
    }

    /// Makes the files' folders, so that a bad path fails before the work.
    pub fn prepare(&self) -> Result<()> {
        let paths = self.wanted().map(|(path, _)| path).collect_vec();
        ensure!(paths.iter().all_unique(), "two outputs have the same file");
        for path in paths {
            ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
            let made = path.parent().map_or(Ok(()), fs::create_dir_all);
            made.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    pub fn write(&self, analysis: &Analysis) -> Result<()> {
        let write = |(path, render): (&Path, Render)| {
            let content = render(analysis)?;
            if path == STDOUT {
                return terminal::print(content);
            }
            fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
        };
        parallel::map(self.wanted().collect(), write).into_iter().collect()
    }
}

fn html(analysis: &Analysis) -> Result<Vec<u8>> {
    Ok(offline::html(analysis)?.into())
}

fn markdown(analysis: &Analysis) -> Result<Vec<u8>> {
    Ok(analysis.markdown().into())
}

fn json(analysis: &Analysis) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    offline::json(analysis, &mut serde_json::Serializer::new(&mut json))?;
    json.push(b'\n');
    Ok(json)
}

/// Leaves out dependencies, whose files are not in the repository.
fn lcov(analysis: &Analysis) -> Result<Vec<u8>> {
    let own = KernelFilter { is_external: Some(false), ..KernelFilter::default() };
    let kernels = own.apply(&analysis.coverage);
    Ok(Tracefile::of(&kernels, analysis.reports.block_tables()).to_string().into())
}
