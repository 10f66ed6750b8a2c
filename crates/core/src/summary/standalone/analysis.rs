//! All that is known of a head's reports.

use jiff::civil::Date;

use super::reports::Standalone;
use crate::coverage::Coverage;
use crate::coverage::methods::{MethodCoverage, methods};
use crate::isa::FeatureSet;
use crate::results::histograms::EvidenceByReport;
use crate::summary::comparison::Comparison;
use crate::summary::worklist::{Inputs, Worklist};
use crate::triage::Annotated;
use crate::triage::explain::{Explanations, explain_all};
use crate::triage::flakes::flakes;
use crate::triage::history::History;
use crate::triage::incidents::incidents;
use crate::triage::issue_state::IssueStates;
use crate::triage::never_ran::never_ran;
use crate::triage::rows::{Row, rows};

pub struct Analysis<'a> {
    pub reports: &'a Standalone,
    pub selection: Annotated,
    pub coverage: Coverage,
    pub histograms: EvidenceByReport,
    pub rows: Vec<Row>,
    pub explanations: Explanations,
    pub history: History,
    pub worklist: Worklist,
    /// The comparison with the base, if there is one. Nothing else depends on the base.
    pub comparison: Option<Comparison>,
}

impl<'a> Analysis<'a> {
    /// `today` decides which waivers still excuse a change.
    pub fn of(reports: &'a Standalone, today: Date) -> Self {
        let (selection, coverage) = reports.judge_head();
        let (rows, history) = (rows(&selection), reports.history(&selection));
        let explanations = explain_all(&selection, &rows);
        let mut never_ran = never_ran(&selection, &rows, &coverage.fleet);
        for test in &mut never_ran {
            if let Some(attempt) = test.attempt_with_message(&selection) {
                test.set_message(&reports.note(attempt).message);
            }
        }
        let worklist = Worklist::new(&Inputs {
            selection: &selection,
            issue_states: &IssueStates::default(),
            coverage: &coverage,
            tables: reports.block_tables(),
            rows: &rows,
            incidents: &incidents(&selection, &rows, &explanations, &history),
            flakes: &flakes(&history),
            never_ran: &never_ran,
        });
        Self {
            histograms: reports.histograms(&selection),
            comparison: reports.compare(today),
            reports,
            selection,
            coverage,
            rows,
            explanations,
            history,
            worklist,
        }
    }

    /// Returns the methods of JITs.
    pub fn methods(&self) -> Vec<MethodCoverage<'_>> {
        methods(&self.selection, &self.histograms, &FeatureSet::default())
    }

    /// Returns the warnings about the head's files, each with its file's name, and about the settings.
    pub fn warnings(&self) -> Vec<String> {
        let files = self.reports.files().filter(|(.., is_base)| !is_base);
        let of_files = files.flat_map(|(file, header, _)| {
            header.summary.warnings.iter().map(move |warning| format!("{file}: {warning}"))
        });
        self.selection.vacuous.warnings.iter().cloned().chain(of_files).collect()
    }
}
