//! The failures that an issue about tests would cover.

use isacov_core::model::limits::excerpt;
use isacov_core::model::{Condition, NameId};
use isacov_core::results::known::applies;
use isacov_core::selection::{Attempt, Selection};
use isacov_core::summary::matrix::Matrix;
use isacov_core::text::plural;
use isacov_core::triage::Annotated;
use isacov_core::triage::history::History;
use isacov_core::triage::rows::split_suite;
use isacov_views::html::cell::CellView;
use itertools::Itertools;

const MAX_ROWS: usize = 30;
/// A condition may ask for these even if no report states them.
const OPTIONAL_KEYS: [&str; 5] = ["arch", "cpu", "vendor", "emulator", "simd"];

pub struct Preview {
    pub summary: String,
    pub columns: Vec<String>,
    /// Each test's name and cells, with whether the issue would cover the cell.
    pub rows: Vec<(String, Vec<(CellView, bool)>)>,
    pub hidden_rows: usize,
    /// Why the condition cannot be what its author meant.
    pub objection: Option<String>,
}

impl Preview {
    pub fn new(
        selection: &Annotated,
        history: &History,
        tests: &[NameId],
        when: Option<&Condition>,
    ) -> Self {
        let matrix = Matrix::new(selection, &[]);
        let (mut covered, mut problems, mut passing) = (0, 0, 0);
        let mut rows = Vec::new();
        for test in tests {
            let problem_attempts = selection.problem_attempts(*test);
            let cells = matrix.columns.iter().zip(matrix.cells(*test)).map(|(column, cell)| {
                let is_here = |attempt: &&Attempt| {
                    column.reports.iter().any(|report| report.position == attempt.report.position)
                };
                let here = problem_attempts.iter().filter(is_here).collect_vec();
                let is_covered = here.iter().any(|attempt| applies(when, attempt.report));
                covered += usize::from(is_covered);
                problems += usize::from(!here.is_empty());
                passing += usize::from(
                    here.is_empty()
                        && cell.status.as_str() == "pass"
                        && column.present().any(|report| applies(when, report)),
                );
                (CellView::from(cell), is_covered)
            });
            rows.push((split_suite(matrix.name(*test)).1.to_owned(), cells.collect()));
        }
        rows.truncate(MAX_ROWS);

        let earlier = history.earlier_failures(selection, tests, when);
        let mut summary = match problems {
            0 => "Nothing fails or differs in the newest runs.".to_owned(),
            _ => format!(
                "It would cover {covered} of the {} with a problem.",
                plural(problems, "cell")
            ),
        };
        if earlier > 0 {
            summary += &format!(" It matches {} in earlier runs.", plural(earlier, "failure"));
        }
        if passing > 0 && when.is_some() {
            summary += &format!(" The condition also matches {}.", plural(passing, "passing cell"));
        }
        let covers_nothing = || {
            (covered + earlier == 0)
                .then(|| "No failure matches this, so the issue would cover nothing.".to_owned())
        };
        Self {
            summary,
            columns: matrix.columns.iter().map(|column| column.labels.values().join(" ")).collect(),
            hidden_rows: tests.len() - rows.len(),
            rows,
            objection: when
                .and_then(|when| unknown_key(selection, history, when).or_else(covers_nothing)),
        }
    }
}

fn unknown_key(selection: &Selection, history: &History, when: &Condition) -> Option<String> {
    let keys = selection.dimension_keys();
    let was_stated = |key: &str| {
        let mut reports = history.targets.values().flat_map(|target| target.reports());
        reports.any(|past| past.report.dimensions.values.value(key).is_some())
    };
    let is_known =
        |key: &&str| keys.contains(key) || OPTIONAL_KEYS.contains(key) || was_stated(key);
    let unknown = when.keys().into_iter().find(|key| !is_known(key))?;
    Some(format!("No report has \"{}\". They have: {}.", excerpt(unknown), keys.join(", ")))
}
