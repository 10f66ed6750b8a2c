//! The pages that the navigation offers. Their limits add up to less than the file's.

use askama::{Result, Template};
use isacov_core::model::Labels;
use isacov_core::render::draft::describe_machine;
use isacov_core::summary::comparison::Comparison;
use isacov_core::summary::matrix::Matrix;
use isacov_core::summary::standalone::Analysis;
use isacov_core::text::plural;
use isacov_core::triage::rows::{Row, Standing};
use itertools::Itertools;

use super::anchors::Tab;
use super::fit::Fitted;
use crate::filter::KernelFilter;
use crate::html::cell::CellView;
use crate::html::comparison::{ChangeTable, ComparisonHeading};
use crate::html::kernels::{
    Families, JitTable, KernelNotices, KernelSummary, MethodTable, StateCounts,
};
use crate::html::leaks::LeakTable;
use crate::html::worklist::WorklistView;
use crate::site::{Link, PageRef, Site};

const MAX_MAP_BYTES: usize = 1_800_000;
const MAX_LIST_BYTES: usize = 300_000;
const MAX_SUMMARY_BYTES: usize = 150_000;
const MAX_WARNINGS: usize = 5;
const MAX_METHODS: usize = 500;

#[derive(Template)]
#[template(path = "offline/kernels.html")]
struct KernelsTab {
    counts: Option<StateCounts>,
    jit: Option<(Fitted, Fitted)>,
    notices: Fitted,
    map: Fitted,
    summary: Fitted,
    /// The number of minor kernels and copies.
    hidden: usize,
}

#[derive(Template)]
#[template(path = "offline/tests.html")]
struct TestGrid<'a> {
    targets: Vec<&'a Labels>,
    rows: Vec<(Link, Standing, Vec<CellView>)>,
    /// Such as `3 tests`.
    passing: String,
}

#[derive(Template)]
#[template(path = "offline/files.html")]
struct FileTable<'a> {
    rows: &'a [FileRow<'a>],
}

struct FileRow<'a> {
    id: String,
    file: &'a str,
    is_base: bool,
    target: &'a Labels,
    machine: String,
    contents: String,
    warnings: &'a [String],
}

impl Tab {
    pub fn title(self) -> &'static str {
        match self {
            Self::Compare => "Compare",
            Self::Worklist => "Worklist",
            Self::Tests => "Tests",
            Self::Kernels => "Kernels",
            Self::Leaks => "Leaks",
            Self::Files => "Files",
        }
    }

    /// Returns `None` for the comparison if there is no base.
    pub fn render(self, site: &dyn Site, analysis: &Analysis) -> Result<Option<String>> {
        let titled = |content: Fitted| format!("<h1>{}</h1>\n{content}", self.title());
        Ok(Some(match (self, &analysis.comparison) {
            (Self::Compare, None) => return Ok(None),
            (Self::Compare, Some(comparison)) => changes(site, comparison)?.render()?,
            (Self::Worklist, _) => worklist(site, analysis)?.render()?,
            (Self::Tests, _) => titled(tests(site, analysis)?),
            (Self::Kernels, _) => kernels(site, analysis)?.render()?,
            (Self::Leaks, _) => titled(leaks(site, analysis)?),
            (Self::Files, _) => titled(files(analysis)?),
        }))
    }
}

fn changes(site: &dyn Site, comparison: &Comparison) -> Result<Fitted> {
    let heading = ComparisonHeading { comparison }.render()?;
    Fitted::new("changes", comparison.changes.len(), MAX_LIST_BYTES, |shown| {
        Ok(heading.clone() + &ChangeTable::new(site, &comparison.changes[..shown]).render()?)
    })
}

fn worklist(site: &dyn Site, analysis: &Analysis) -> Result<Fitted> {
    let mut warnings = analysis.warnings();
    let left_out = warnings.split_off(warnings.len().min(MAX_WARNINGS)).len();
    let rest = format!("And {}, which the JSON report lists.", plural(left_out, "more warning"));
    warnings.extend((left_out > 0).then_some(rest));
    let longest = analysis.worklist.sections().map(|(_, items)| items.len()).max().unwrap_or(0);
    let items = analysis.worklist.items.iter().collect_vec();
    Fitted::new("lines of the longest section", longest, MAX_LIST_BYTES, |shown| {
        WorklistView::new(site, &analysis.worklist, &items, warnings.clone(), shown).render()
    })
}

fn tests(site: &dyn Site, Analysis { selection, rows, .. }: &Analysis) -> Result<Fitted> {
    let (passing, others): (Vec<&Row>, Vec<_>) =
        rows.iter().partition(|row| row.standing == Standing::Passing);
    let matrix = Matrix::new(selection, &[]);
    let row = |&&Row { test, standing }: &&Row| {
        let (name, cells) = (matrix.name(test), matrix.cells(test));
        (
            site.link(name, PageRef::Test(name)),
            standing,
            cells.into_iter().map(CellView::from).collect_vec(),
        )
    };
    Fitted::new("tests that need a look", others.len(), MAX_LIST_BYTES, |shown| {
        let targets = matrix.columns.iter().map(|column| &column.labels).collect();
        let rows = others[..shown].iter().map(row).collect();
        TestGrid { targets, rows, passing: plural(passing.len(), "test") }.render()
    })
}

fn kernels(site: &dyn Site, analysis: &Analysis) -> Result<KernelsTab> {
    let Analysis { selection, coverage, .. } = analysis;
    let whole = |noun, html: String| {
        Fitted::new(noun, 1, MAX_SUMMARY_BYTES, |shown| Ok(html.repeat(shown)))
    };
    let jit = JitTable::of(site, coverage, selection).map(|table| -> Result<_> {
        let methods = analysis.methods();
        let list = |shown: usize| MethodTable::new(site, &methods, shown).render();
        let methods =
            Fitted::new("methods", methods.len().min(MAX_METHODS), MAX_SUMMARY_BYTES, list)?;
        Ok((whole("tables of JIT code", table.render()?)?, methods))
    });
    let filter = KernelFilter::default();
    let (kernels, hidden) = filter.shown(coverage);
    let families = Families::of(coverage, &filter, kernels);
    let rows = families.rows.iter().collect_vec();
    let map = |shown: usize| families.map(site, &rows[..shown]).render();
    Ok(KernelsTab {
        counts: (!coverage.kernels.is_empty()).then(|| StateCounts::new(site, coverage)),
        jit: jit.transpose()?,
        summary: whole("summaries", KernelSummary::new(site, coverage, selection).render()?)?,
        notices: whole("notices", KernelNotices::new(site, coverage).render()?)?,
        map: Fitted::new("families", rows.len(), MAX_MAP_BYTES, map)?,
        hidden,
    })
}

fn leaks(site: &dyn Site, Analysis { selection, .. }: &Analysis) -> Result<Fitted> {
    let leaks = selection.leaks();
    Fitted::new("leaks", leaks.len(), MAX_LIST_BYTES, |shown| {
        LeakTable::new(site, selection, &leaks[..shown]).render()
    })
}

fn files(analysis: &Analysis) -> Result<Fitted> {
    let rows = analysis.reports.files().map(|(file, header, is_base)| {
        let (envelope, summary) = (&header.envelope, &header.summary);
        let counts = [
            (summary.kernels, "kernel"),
            (summary.histograms, "histogram"),
            (summary.leaks, "leak"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let counts = counts.map(|(count, noun)| plural(count as usize, noun));
        let results = (summary.counts.total() > 0).then(|| summary.counts.to_string());
        let machine = [envelope.mode.to_string(), describe_machine(envelope)];
        FileRow {
            id: header.id.to_string(),
            file,
            is_base,
            target: &envelope.labels,
            machine: machine.iter().filter(|part| !part.is_empty()).join(", "),
            contents: [envelope.outcome.to_string()]
                .into_iter()
                .chain(results)
                .chain(counts)
                .join("; "),
            warnings: &summary.warnings,
        }
    });
    let rows = rows.collect_vec();
    Fitted::new("files", rows.len(), MAX_SUMMARY_BYTES, |shown| {
        FileTable { rows: &rows[..shown] }.render()
    })
}
