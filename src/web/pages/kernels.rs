//! The kernels page: what the scans could not see, summaries by feature and by source, then a grid of
//! families against their ISA variants.

use askama::Template;
use axum::response::Response;
use isacov_core::coverage::blocks::BuildBlocks;
use isacov_core::coverage::{Coverage, KernelCoverage, Verdict};
use isacov_core::model::JitState;
use isacov_core::render::place;
use isacov_core::text::markdown::{self, code};
use isacov_views::KernelFilter;
use isacov_views::html::kernels::{
    Families, FamilyGrid, JitTable, KernelSummary, KernelTable, MethodTable, StateCounts, cause,
};
use itertools::Itertools;

use super::frame::{Frame, Link, Pager, html};
use super::trend::Chart;
use crate::web::Result;
use crate::web::params::Params;
use crate::web::viewing::{self, Viewing};

const MAX_METHODS: usize = 100;
/// With any of these, the summaries are folded.
const FILTERS: [&str; 8] =
    ["feature", "verdict", "q", "family", "older_code", "partly_run", "group", "external"];

#[derive(Template)]
#[template(path = "kernels.html")]
struct KernelsPage<'a> {
    frame: Frame,
    params: &'a Params,
    hidden_params: &'a Params,
    has_kernels: bool,
    counts: StateCounts,
    chart: Option<Chart>,
    badge: String,
    /// A link to the LCOV file, if any kernel has lines.
    lcov: Option<String>,
    jit: Option<(JitTable, MethodTable)>,
    summary: KernelSummary,
    has_dependencies: bool,
    listing: Option<Listing<'a>>,
    /// A link that shows the minor kernels and the copies, if any are hidden.
    minor: Option<Link>,
    pager: Pager,
}

enum Listing<'a> {
    Families(FamilyGrid<'a>),
    Kernels(KernelTable),
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, params, .. } = &viewing;
    let coverage = app.service.coverage(view).await?;
    let filter = KernelFilter {
        family: params.value("family")?,
        binary: params.value("binary")?,
        with_minor: params.get("minor").is_some(),
        ..viewing.kernel_filter()?
    };
    let (mut kernels, hidden_minor) = filter.shown(&coverage);
    let jit = match JitTable::of(links, &coverage, &view.selection) {
        Some(table) => {
            let evidence = app.service.jit_histograms(view).await?;
            Some((table, MethodTable::new(links, &viewing.methods(&evidence)?, MAX_METHODS)))
        }
        None => None,
    };
    if viewing.wants_markdown()? {
        let has_table = jit.is_none() || !coverage.kernels.is_empty();
        let of_kernels = has_table.then(|| as_markdown(&coverage, kernels));
        let of_jit = jit.iter().map(|(table, _)| table.as_markdown());
        return Ok(viewing::markdown(of_jit.chain(of_kernels).join("\n")));
    }

    let chart = Chart::of(&app.service.trend(view, Chart::PATIENCE).await?);
    let is_empty = kernels.is_empty();
    let (listing, pager) = if filter.family.is_some() {
        KernelTable::sort(&mut kernels);
        let page = viewing.page(kernels);
        let table = KernelTable::new(links, &coverage, &page.items);
        (Listing::Kernels(table), Pager::new(&viewing, "/kernels", &page, "Kernels"))
    } else {
        let families = Families::of(kernels);
        let page = viewing.page(&families.rows);
        let grid = families.grid(links, &coverage, &page.items);
        (Listing::Families(grid), Pager::new(&viewing, "/kernels", &page, "Families"))
    };
    let show_minor = params.clone().with("minor", true).url(&links.path("/kernels"));
    let is_filtered = FILTERS.iter().any(|name| params.get(name).is_some());
    html(&KernelsPage {
        frame: Frame::of_view(&viewing, "/kernels", "/kernels", "Kernels"),
        params,
        hidden_params: &links.selection,
        has_kernels: !coverage.kernels.is_empty(),
        counts: StateCounts::new(links, &coverage),
        chart,
        badge: links.path("/badge.svg"),
        lcov: (coverage.kernels.iter().flat_map(|kernel| &kernel.blocks))
            .any(|blocks| blocks.builds.iter().any(BuildBlocks::has_lines))
            .then(|| links.lcov()),
        jit,
        summary: KernelSummary::new(links, &coverage, &view.selection, is_filtered),
        has_dependencies: coverage
            .kernels
            .iter()
            .any(|kernel| kernel.kernel().location.is_external),
        listing: (!is_empty).then_some(listing),
        minor: (hidden_minor > 0).then(|| {
            Link::new(
                format_args!("Show minor kernels and copies too ({hidden_minor})"),
                show_minor,
            )
        }),
        pager,
    })
}

fn as_markdown(coverage: &Coverage, mut kernels: Vec<&KernelCoverage>) -> String {
    kernels.sort_by_key(|kernel| (kernel.kernel().location.is_external, kernel.state()));
    let rows = kernels.into_iter().map(|kernel| {
        let place = place::markdown(kernel.kernel(), kernel.entry.source_link().as_deref());
        vec![
            code(&kernel.title()) + &place.map(|place| format!(" at {place}")).unwrap_or_default(),
            code(&kernel.kernel().required().to_string()),
            kernel.state().to_string(),
            code(&cause(coverage, kernel)),
        ]
    });
    markdown::table(["kernel", "requires", "verdict", "why"].map(String::from).to_vec(), rows)
}
