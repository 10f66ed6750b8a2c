//! Reads the sections of one mix, a line at a time.

use std::collections::{BTreeMap, HashMap};

use super::counts::{Counts, FeatureCache};
use crate::formats::{Part, check_name};
use crate::model::limits::excerpt;
use crate::model::{Completeness, Histogram};

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Symbol {
    name: String,
    /// The binary that contains the function.
    image: Option<String>,
}

#[derive(Default)]
pub struct Mix {
    section: Section,
    /// Whether the per-thread sections have ended, and the sections for all threads have begun.
    in_merged_sections: bool,
    images: Vec<String>,
    process: Counts,
    has_process_total: bool,
    functions: HashMap<Symbol, FunctionCounts>,
    cache: FeatureCache,
}

#[derive(Default)]
enum Section {
    #[default]
    Other,
    Images,
    Ranking {
        has_calls: bool,
    },
    Function(Symbol, Counts),
    Process,
}

/// A function's counts from both kinds of section, since the merged list may omit it.
#[derive(Default)]
struct FunctionCounts {
    threads: Option<Counts>,
    merged: Option<Counts>,
    thread_calls: Option<u64>,
    merged_calls: Option<u64>,
}

impl Mix {
    pub fn read_line(&mut self, line: &str) -> Result<(), String> {
        if let Some(comment) = line.strip_prefix('#') {
            self.read_comment(comment.trim_start());
            return Ok(());
        }
        match &mut self.section {
            _ if line.is_empty() => {}
            Section::Other | Section::Ranking { has_calls: false } => {}
            Section::Images => self.images.extend(image_path(line)),
            Section::Ranking { has_calls: true } => self.read_ranking_row(line),
            Section::Function(_, counts) => {
                let (name, count) = name_and_count(line)?;
                if name.starts_with('*') {
                    counts.add(name, count, &mut self.cache);
                }
                if name == "*total" {
                    self.close_function();
                }
            }
            Section::Process => {
                let (name, count) = name_and_count(line)?;
                self.process.add(name, count, &mut self.cache);
                if name == "*total" {
                    self.section = Section::Other;
                    self.has_process_total = true;
                }
            }
        }
        Ok(())
    }

    fn read_comment(&mut self, comment: &str) {
        if let Some(heading) = comment.strip_prefix("$dynamic-counts-for-function:") {
            let name_and_image = heading.rsplit_once(" at [").map_or(heading, |(before, _)| before);
            self.section = Section::Function(symbol(name_and_image), Counts::default());
        } else if comment.starts_with("$global-dynamic-counts") {
            self.section = Section::Process;
            self.has_process_total = false;
        } else if comment.starts_with("EMIT_IMAGE_ADDRESSES") {
            self.section = Section::Images;
        } else if comment.starts_with("rank") {
            self.section = Section::Ranking { has_calls: comment.contains("times-called") };
        } else if comment.starts_with("GLOBAL FUNCTION TOTALS") {
            self.in_merged_sections = true;
        } else if comment.starts_with("STATS FOR TID") {
            self.section = Section::Other;
            self.in_merged_sections = false;
        } else if comment.starts_with("END") || comment.starts_with('$') {
            self.section = Section::Other;
        }
    }

    /// Reads `rank: instructions percent cumulative calls address name  IMG: image`
    fn read_ranking_row(&mut self, line: &str) {
        let mut rest = line;
        let mut field = || {
            let (field, after) = rest.split_once(' ')?;
            rest = after.trim_start();
            Some(field)
        };
        let [.., Some(calls), Some(_address)]: [_; 6] = std::array::from_fn(|_| field()) else {
            return;
        };
        let Ok(calls) = calls.parse() else { return };
        let function = self.functions.entry(symbol(rest)).or_default();
        let sum = if self.in_merged_sections {
            &mut function.merged_calls
        } else {
            &mut function.thread_calls
        };
        *sum = Some(sum.unwrap_or(0).saturating_add(calls));
    }

    fn close_function(&mut self) {
        if let Section::Function(symbol, counts) = std::mem::take(&mut self.section) {
            let function = self.functions.entry(symbol).or_default();
            let sum =
                if self.in_merged_sections { &mut function.merged } else { &mut function.threads };
            sum.get_or_insert_default().merge(counts);
        }
    }

    pub fn finish(self, part: &mut Part) -> Result<(), String> {
        if !self.has_process_total {
            return Err(
                "the mix is cut short: it ends before the total of `$global-dynamic-counts`".into(),
            );
        }
        let (features, lists_all_features) = self.process.process_features();
        let mut histogram = Histogram {
            tool: Some("sde".to_owned()),
            images: self.images,
            total: Some(self.process.total),
            features,
            mnemonics: self.process.mnemonics(),
            ..Histogram::default()
        };
        if lists_all_features {
            histogram.complete.insert(Completeness::Features);
        } else {
            part.warn(
                "the mix does not tell the feature of every instruction, so some stay unmeasured",
            );
        }
        if self.process.lists_all_mnemonics() {
            histogram.complete.insert(Completeness::Mnemonics);
        }

        for (symbol, counts) in self.functions.into_iter().collect::<BTreeMap<_, _>>() {
            add_function(&mut histogram, symbol, counts);
        }
        part.contents.histograms.push(histogram);
        Ok(())
    }
}

fn add_function(histogram: &mut Histogram, symbol: Symbol, function: FunctionCounts) {
    let Some(counts) = function.merged.or(function.threads) else { return };
    if !counts.identifies_vector_features() || check_name(&symbol.name).is_err() {
        return;
    }
    let features = histogram.kernels.entry(symbol.name.clone()).or_default();
    for (feature, count) in counts.features().iter() {
        features.add(feature.clone(), count);
    }
    let entry = histogram.functions.entry(symbol.name).or_default();
    entry.images.extend(symbol.image);
    entry.total = entry.total.saturating_add(counts.total);
    if let Some(calls) = function.merged_calls.or(function.thread_calls) {
        entry.calls = Some(entry.calls.unwrap_or(0).saturating_add(calls));
    }
}

fn name_and_count(line: &str) -> Result<(&str, u64), String> {
    line.split_once([' ', '\t'])
        .and_then(|(name, count)| Some((name, count.trim_ascii_start().parse().ok()?)))
        .ok_or_else(|| format!("expected a name and a count, found `{}`", excerpt(line)))
}

fn symbol(text: &str) -> Symbol {
    match text.split_once(" IMG: ") {
        Some((name, image)) => {
            Symbol { name: name.trim().to_owned(), image: Some(image.trim().to_owned()) }
        }
        None => Symbol { name: text.trim().to_owned(), image: None },
    }
}

/// Parses `path low high`, where the path may contain spaces.
fn image_path(line: &str) -> Option<String> {
    let (rest, _high) = line.rsplit_once(' ')?;
    let (path, _low) = rest.trim_end().rsplit_once(' ')?;
    Some(path.trim_end().to_owned())
}
