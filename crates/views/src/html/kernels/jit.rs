//! The part of the kernels page about JITs: features against setups, and the methods behind them.

use askama::Template;
use isacov_core::coverage::features::{self, FeatureCoverage};
use isacov_core::coverage::methods::MethodCoverage;
use isacov_core::coverage::{Advice, Coverage, Setup, Verdict, VerdictCause, advise};
use isacov_core::model::{JitState, Mode, TargetList};
use isacov_core::selection::Selection;
use isacov_core::text::markdown::{self, code};
use itertools::Itertools;

use crate::site::{Link, PageRef, Site};

#[derive(Template)]
#[template(path = "jit.html")]
pub struct JitTable {
    columns: Vec<Column>,
    features: Vec<FeatureRow>,
}

#[derive(Template)]
#[template(path = "methods.html")]
pub struct MethodTable {
    methods: Vec<MethodRow>,
    /// The number of methods that are not listed.
    left_out: usize,
    full_list: &'static str,
}

struct Column {
    target: String,
    machine: String,
}

struct FeatureRow {
    link: Link,
    verdict: Verdict,
    cause: String,
    cells: Vec<Cell>,
    advice: Vec<Advice>,
    /// Whether the row above has the same steps, and they are one run for both.
    is_closed_by_previous: bool,
}

struct Cell {
    state: JitState,
    report: Option<String>,
    note: &'static str,
}

struct MethodRow {
    name: String,
    feature: String,
    state: JitState,
    targets: String,
}

impl JitTable {
    /// Returns `None` if no JIT was watched.
    pub fn of(site: &dyn Site, coverage: &Coverage, selection: &Selection) -> Option<Self> {
        if !coverage.has_jit {
            return None;
        }
        let setups = coverage.fleet.setups.iter().enumerate();
        let setups = setups.filter(|(_, setup)| setup.is_live || setup.has_jit()).collect_vec();
        let is_listed =
            |judged: &&FeatureCoverage| !judged.is_in_kernels || judged.emitted.is_some();
        let features = features::verdicts(coverage, selection);
        let features = features.iter().filter(is_listed).rev();
        let features = features.map(|judged| FeatureRow::new(site, coverage, judged, &setups));
        let mut features = features.sorted_by_key(|row| row.verdict).collect_vec();
        for index in 1..features.len() {
            let (previous, advice) = (&features[index - 1].advice, &features[index].advice);
            features[index].is_closed_by_previous =
                previous == advice && advice.first().is_some_and(|step| !step.is_per_kernel());
        }
        Some(Self {
            columns: setups.iter().map(|(_, setup)| Column::new(setup)).collect(),
            features,
        })
    }

    pub fn as_markdown(&self) -> String {
        let columns = self.columns.iter().map(|column| code(&column.target));
        let rows = self.features.iter().map(|row| {
            let states = row.cells.iter().map(|cell| cell.state.title().to_owned());
            [code(&row.link.text), row.verdict.to_string()].into_iter().chain(states).collect()
        });
        markdown::table(
            ["feature", "verdict"].map(String::from).into_iter().chain(columns).collect(),
            rows,
        )
    }
}

impl MethodTable {
    pub fn new(site: &dyn Site, methods: &[MethodCoverage], limit: usize) -> Self {
        Self {
            methods: methods.iter().take(limit).map(MethodRow::new).collect(),
            left_out: methods.len().saturating_sub(limit),
            full_list: site.full_list(),
        }
    }
}

impl Column {
    fn new(setup: &Setup) -> Self {
        let runtimes = setup.runtimes().into_iter().map(|runtime| runtime.title());
        let simd = setup.machine().effective().and_then(|features| features.simd());
        let mode = (setup.mode() == Mode::Emulated).then_some("emulated");
        let age = (!setup.is_live).then_some("no longer live");
        let machine = runtimes.chain([simd, mode, age].into_iter().flatten()).join(", ");
        Self { target: setup.target().to_string(), machine }
    }
}

impl FeatureRow {
    fn new(
        site: &dyn Site,
        coverage: &Coverage,
        judged: &FeatureCoverage,
        setups: &[(usize, &Setup)],
    ) -> Self {
        let FeatureCoverage { feature, details, .. } = judged;
        let cell = |(index, setup): &(usize, &Setup)| {
            let finding = judged.jit.get(index);
            let machine = setup.machine();
            let is_in_cpu = machine.features.as_ref().is_some_and(|all| all.contains(feature));
            Cell {
                state: finding.map_or(JitState::Unknown, |finding| finding.state),
                report: finding
                    .and_then(|it| it.report)
                    .map(|it| site.url(PageRef::Report(it.report))),
                note: match machine.has(feature) {
                    Some(false) if is_in_cpu => "switched off",
                    Some(false) => "the CPU lacks it",
                    _ if finding.is_none() => "no JIT was watched",
                    _ => "",
                },
            }
        };
        Self {
            link: site.link(feature.title(), PageRef::Methods(feature)),
            verdict: details.verdict,
            cause: VerdictCause::of_feature(coverage, judged).to_string(),
            cells: setups.iter().map(cell).collect(),
            advice: advise::for_feature(coverage, judged),
            is_closed_by_previous: false,
        }
    }
}

impl MethodRow {
    fn new(method: &MethodCoverage) -> Self {
        Self {
            name: method.name.to_owned(),
            feature: method.feature.title().to_owned(),
            state: method.state,
            targets: TargetList::new(&method.targets.iter().copied().collect_vec()).to_string(),
        }
    }
}
