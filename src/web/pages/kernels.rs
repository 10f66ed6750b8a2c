//! The kernels page: a map of families against ISA levels or a filtered list, and then the trend and
//! the summaries.

use askama::Template;
use axum::response::Response;
use isacov_core::coverage::blocks::BuildBlocks;
use isacov_core::coverage::{Coverage, KernelCoverage, Verdict};
use isacov_core::model::JitState;
use isacov_core::render::place;
use isacov_core::text::markdown::{self, code};
use isacov_views::KernelFilter;
use isacov_views::html::kernels::{
    Families, FamilyMap, JitTable, KernelNotices, KernelSummary, KernelTable, MethodTable,
    StateCounts, cause,
};
use itertools::Itertools;

use super::frame::{Frame, Link, html};
use super::lists::{Pager, active_filters};
use super::trend::Chart;
use crate::service::Wait;
use crate::web::Result;
use crate::web::params::Params;
use crate::web::viewing::{self, Viewing};

const MAX_METHODS: usize = 100;
/// With a full trend and the summaries, this keeps the page under 500 kB.
const MAX_MAP_BYTES: usize = 250_000;
/// The filters that the form has a field for.
const FIELDS: [&str; 5] = ["q", "feature", "verdict", "older_code", "partly_run"];
/// The filters that come from links.
const LINKED_FILTERS: [&str; 11] = [
    "family",
    "binary",
    "group",
    "external",
    "kernel_state",
    "level",
    "headline",
    "reason",
    "stale",
    "minor",
    "vanished",
];

#[derive(Template)]
#[template(path = "kernels.html")]
struct KernelsPage<'a> {
    frame: Frame,
    params: &'a Params,
    /// The parameters that the form keeps.
    hidden_params: Params,
    selection_params: &'a Params,
    filters: Vec<Link>,
    has_kernels: bool,
    counts: StateCounts,
    chart: Option<Chart>,
    badge: String,
    /// A link to the LCOV file, if any kernel has lines.
    lcov: Option<String>,
    jit: Option<(JitTable, MethodTable)>,
    notices: KernelNotices,
    /// Absent, as is the chart, if the list is filtered.
    summary: Option<KernelSummary>,
    has_dependencies: bool,
    listing: Option<Listing<'a>>,
    /// A link that shows the minor kernels and the copies, if any are hidden.
    minor: Option<Link>,
    pager: Pager,
}

enum Listing<'a> {
    Families(FamilyMap<'a>),
    Kernels(KernelTable),
    /// Each links to the last report that held it.
    Vanished(Vec<Link>),
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, params, .. } = &viewing;
    let coverage = app.service.coverage(view).await?;
    let filter = KernelFilter {
        family: params.value("family")?,
        binary: params.value("binary")?,
        with_minor: params.is_on("minor"),
        ..viewing.kernel_filter()?
    };
    let (kernels, hidden_minor) = filter.shown(&coverage);
    let jit = match JitTable::of(links, &coverage, &view.selection) {
        Some(table) => {
            let evidence = app.service.jit_histograms(view).await?;
            Some((table, MethodTable::new(links, &viewing.methods(&evidence)?, MAX_METHODS)))
        }
        None => None,
    };
    if viewing.wants_markdown()? {
        if let Some(vanished) = vanished(&viewing, &coverage) {
            let rows = vanished.iter().map(|link| vec![code(&link.text)]);
            return Ok(viewing::markdown(markdown::table(
                vec!["vanished kernel".to_owned()],
                rows,
            )));
        }
        let has_table = jit.is_none() || !coverage.kernels.is_empty();
        let of_kernels = has_table.then(|| as_markdown(&coverage, kernels));
        let of_jit = jit.iter().map(|(table, _)| table.as_markdown());
        return Ok(viewing::markdown(of_jit.chain(of_kernels).join("\n")));
    }

    let filters = active_filters(&viewing, "/kernels", &LINKED_FILTERS);
    let is_whole = filters.is_empty() && FIELDS.iter().all(|name| params.get(name).is_none());
    let chart = match is_whole {
        true => Chart::of(&app.service.trend(view, Wait::Briefly).await?, links),
        false => None,
    };
    let (listing, pager) = listing(&viewing, &coverage, &filter, kernels);
    let show_minor = viewing.unpinned().with("minor", true).url(&links.path("/kernels"));
    let has_dependencies =
        coverage.kernels.iter().any(|kernel| kernel.kernel().location.is_external);
    let has_field = |name: &str| FIELDS.contains(&name) || (name == "external" && has_dependencies);
    html(&KernelsPage {
        frame: Frame::of_view(&viewing, "/kernels", "/kernels", "Kernels"),
        params,
        hidden_params: viewing.unpinned().keeping(|name| !has_field(name)),
        selection_params: &links.selection,
        filters,
        has_kernels: !coverage.kernels.is_empty(),
        counts: StateCounts::new(links, &coverage),
        chart,
        badge: links.page("/badge.svg"),
        lcov: (coverage.kernels.iter().flat_map(|kernel| &kernel.blocks))
            .any(|blocks| blocks.builds.iter().any(BuildBlocks::has_lines))
            .then(|| links.lcov()),
        jit,
        notices: KernelNotices::new(links, &coverage),
        summary: is_whole.then(|| KernelSummary::new(links, &coverage, &view.selection)),
        has_dependencies,
        listing,
        minor: (hidden_minor > 0).then(|| {
            Link::new(
                format_args!("Show minor kernels and copies too ({hidden_minor})"),
                show_minor,
            )
        }),
        pager,
    })
}

/// Lists the vanished kernels, if the request is for those.
fn vanished(Viewing { params, links, .. }: &Viewing, coverage: &Coverage) -> Option<Vec<Link>> {
    let search = params.search();
    let found = coverage.vanished.iter().filter(|vanished| search.finds(&vanished.id.name));
    let found =
        found.map(|it| Link::new(coverage.title_of_vanished(it), links.report(it.last.report)));
    params.is_on("vanished").then(|| found.collect())
}

/// Returns the requested page of `kernels`, unless there are none.
fn listing<'a>(
    viewing: &Viewing,
    coverage: &'a Coverage,
    filter: &'a KernelFilter,
    mut kernels: Vec<&'a KernelCoverage>,
) -> (Option<Listing<'a>>, Pager) {
    let links = &viewing.links;
    if let Some(vanished) = vanished(viewing, coverage) {
        let page = viewing.page(vanished);
        let pager = Pager::new(viewing, "/kernels", &page, "Kernels");
        return ((page.total > 0).then_some(Listing::Vanished(page.items)), pager);
    }
    if filter.is_list() || kernels.is_empty() {
        KernelTable::sort(&mut kernels);
        let page = viewing.page(kernels);
        let table = (page.total > 0).then(|| KernelTable::new(links, coverage, &page.items));
        return (table.map(Listing::Kernels), Pager::new(viewing, "/kernels", &page, "Kernels"));
    }
    let families = Families::of(coverage, filter, kernels);
    let mut paging = viewing.paging.clone();
    if viewing.params.get("limit").is_none() {
        let sizes = families.rows.iter().map(|family| family.approximate_bytes()).collect_vec();
        let is_too_large = |page: &[usize]| page.iter().sum::<usize>() > MAX_MAP_BYTES;
        while paging.limit > 1 && sizes.chunks(paging.limit).any(is_too_large) {
            paging.limit /= 2;
        }
    }
    let page = paging.page(&viewing.pinned(), &families.rows);
    let pager = Pager::with_paging(viewing, &paging, "/kernels", &page, "Families");
    (Some(Listing::Families(families.map(links, &page.items))), pager)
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
