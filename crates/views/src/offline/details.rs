//! The pages of single kernels and tests, and of filtered lists of kernels.

use askama::{Result, Template};
use isacov_core::model::NameId;
use isacov_core::results::divergence::Groups;
use isacov_core::summary::standalone::Analysis;
use isacov_core::triage::suspects::{SuspectList, SuspectSummary, Suspects};

use super::anchors::Detail;
use super::fit::Fitted;
use crate::filter::KernelFilter;
use crate::html::kernel::{Code, KernelView};
use crate::html::kernels::KernelTable;
use crate::html::test::{TestInputs, TestView, shown_attempts};
use crate::site::Site;

const MAX_LIST_BYTES: usize = 40_000;

#[derive(Template)]
#[template(path = "offline/list.html")]
struct KernelList {
    parameters: Vec<(&'static str, String)>,
    is_empty: bool,
    table: Fitted,
    hidden: usize,
}

pub struct Details<'a> {
    site: &'a dyn Site,
    analysis: &'a Analysis<'a>,
    suspects: Option<Suspects<'a>>,
}

impl<'a> Details<'a> {
    pub fn new(site: &'a dyn Site, analysis: &'a Analysis<'a>) -> Self {
        let Analysis { selection, coverage, .. } = analysis;
        let suspects =
            Suspects::have_evidence(selection).then(|| Suspects::new(selection, coverage));
        Self { site, analysis, suspects }
    }

    pub fn render(&mut self, detail: &Detail) -> Result<String> {
        let Analysis { reports, selection, coverage, .. } = self.analysis;
        match detail {
            Detail::Kernels(filter) => self.list(filter),
            Detail::Kernel(index) => {
                let code = Code { tables: reports.block_tables(), texts: reports.source_texts() };
                KernelView::new(self.site, selection, coverage, &coverage.kernels[*index], code)
                    .render()
            }
            Detail::Test(test) => self.test(*test),
        }
    }

    fn list(&self, filter: &KernelFilter) -> Result<String> {
        let coverage = &self.analysis.coverage;
        let (mut kernels, hidden) = filter.shown(coverage);
        KernelTable::sort(&mut kernels);
        let table = Fitted::new("kernels", kernels.len(), MAX_LIST_BYTES, |shown| {
            KernelTable::new(self.site, coverage, &kernels[..shown]).render()
        })?;
        KernelList { parameters: filter.parameters(), is_empty: kernels.is_empty(), table, hidden }
            .render()
    }

    fn test(&mut self, test: NameId) -> Result<String> {
        let Analysis { reports, selection, histograms, history, .. } = self.analysis;
        let groups = Groups::of(selection, test);
        let explanation = self.analysis.explanations.get(&test).map(AsRef::as_ref);
        let suspects = match &mut self.suspects {
            Some(finder) if groups.diverges() => {
                SuspectList::found_by(finder, histograms, test, explanation)
                    .summarize(reports.block_tables())
            }
            _ => SuspectSummary::default(),
        };
        let attempts = shown_attempts(selection, test).into_iter();
        let inputs = TestInputs {
            selection,
            test,
            groups: &groups,
            explanation,
            suspects: &suspects,
            history,
            histograms,
            attempts: attempts.map(|attempt| (attempt, reports.note(attempt).clone())).collect(),
            in_hex: false,
            radixes: Vec::new(),
        };
        TestView::new(self.site, inputs).render()
    }
}
