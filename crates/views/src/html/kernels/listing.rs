//! The kernels themselves: a grid of families, or the members of one family.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use askama::Template;
use isacov_core::coverage::{Coverage, KernelCoverage, KernelState, VerdictCause};
use isacov_core::isa::Feature;
use isacov_core::model::{Kernel, KernelGroup};
use itertools::Itertools;

use crate::filter::{KernelFilter, family_name};
use crate::html::block_bar::BlockBar;
use crate::html::place::Place;
use crate::site::{Link, PageRef, Site};

const MAX_NAMES_IN_TOOLTIP: usize = 12;

#[derive(Template)]
#[template(path = "families.html")]
pub struct FamilyGrid<'a> {
    variants: Vec<&'a str>,
    families: Vec<Family<'a>>,
}

#[derive(Template)]
#[template(path = "members.html")]
pub struct KernelTable {
    members: Vec<KernelRow>,
}

/// A family's group, its name and binary, and its kernels.
type Members<'a> = (KernelGroup, (&'a str, &'a str), Vec<&'a KernelCoverage>);

/// All rows of the grid, in their order.
pub struct Families<'a> {
    pub rows: Vec<Members<'a>>,
}

struct Family<'a> {
    /// The group that begins with this family.
    heading: Option<KernelGroup>,
    link: Link,
    binary: &'a str,
    cells: Vec<Vec<Badge>>,
}

/// The kernels of one family and feature that have one state.
struct Badge {
    link: Link,
    title: String,
    state: KernelState,
    /// Absent where no block ran, since the state says so.
    bar: Option<BlockBar>,
    /// Present only for a single kernel.
    place: Option<Place>,
}

struct KernelRow {
    link: Link,
    place: Option<Place>,
    requires: String,
    state: KernelState,
    cause: String,
    bar: Option<BlockBar>,
}

impl KernelTable {
    /// Puts the team's own kernels first, and then those most in need of attention.
    pub fn sort(kernels: &mut [&KernelCoverage]) {
        kernels.sort_by_key(|&judged| {
            let Kernel { location, minor, .. } = judged.kernel();
            (location.is_external, *minor, judged.state(), &judged.headline, location.address)
        });
    }

    pub fn new(site: &dyn Site, coverage: &Coverage, kernels: &[&KernelCoverage]) -> Self {
        Self {
            members: kernels.iter().map(|kernel| KernelRow::new(site, coverage, kernel)).collect(),
        }
    }
}

impl<'a> Families<'a> {
    pub fn of(kernels: Vec<&'a KernelCoverage>) -> Self {
        let mut families = BTreeMap::<_, Vec<&KernelCoverage>>::new();
        for kernel in kernels {
            let family = (family_name(kernel), kernel.id().binary.as_str());
            families.entry(family).or_default().push(kernel);
        }
        Self { rows: in_groups(families) }
    }

    /// Draws the `shown` ones of the rows.
    pub fn grid(
        &self,
        site: &dyn Site,
        coverage: &Coverage,
        shown: &[&Members<'a>],
    ) -> FamilyGrid<'a> {
        let kernels = shown.iter().flat_map(|(.., kernels)| kernels.iter().copied());
        let variants: BTreeSet<_> = kernels.map(|kernel| kernel.headline.as_ref()).collect();
        let has_one_group = self.rows.iter().map(|(group, ..)| group).all_equal();
        let has_one_binary = coverage.kernels.iter().map(|kernel| &kernel.id().binary).all_equal();
        let mut previous_group = None;
        let families = shown.iter().map(|(group, (name, binary), kernels)| {
            let begins_group = previous_group.replace(group) != Some(group) && !has_one_group;
            let binary = if has_one_binary { "" } else { *binary };
            let family = KernelFilter {
                family: Some((*name).to_owned()),
                binary: (!binary.is_empty()).then(|| binary.to_owned()),
                ..KernelFilter::default()
            };
            let cell = |feature: &Option<&Feature>| {
                let kernels =
                    kernels.iter().copied().filter(|kernel| kernel.headline.as_ref() == *feature);
                let kernels = kernels.sorted_by_key(|kernel| kernel.state()).collect_vec();
                let by_state = kernels.chunk_by(|left, right| left.state() == right.state());
                by_state.map(|kernels| Badge::new(site, &family, kernels)).collect()
            };
            Family {
                heading: begins_group.then(|| group.clone()),
                cells: variants.iter().map(cell).collect(),
                link: site.link(name, PageRef::Kernels(family)),
                binary,
            }
        });
        let title = |variant: &Option<&'a Feature>| variant.map_or("no feature", Feature::title);
        FamilyGrid { families: families.collect(), variants: variants.iter().map(title).collect() }
    }
}

/// Puts each family in one group, and sorts them: the team's own groups first, then the groups and the
/// families most in need of attention.
fn in_groups<K>(
    families: BTreeMap<K, Vec<&KernelCoverage>>,
) -> Vec<(KernelGroup, K, Vec<&KernelCoverage>)> {
    // Among the worst families, those that tests do reach come first: their dispatch skips a variant.
    let urgency = |kernels: &[&KernelCoverage]| {
        let states = kernels.iter().map(|kernel| kernel.state());
        (states.clone().min(), Reverse(states.max()))
    };
    // A fallback often lies in another folder than its variants, so the newest variant decides.
    let grouped = families.into_iter().filter_map(|(key, kernels)| {
        let deciding = kernels
            .iter()
            .max_by_key(|kernel| (!kernel.kernel().location.is_external, &kernel.headline))?;
        Some((deciding.kernel().group(), key, kernels))
    });
    let mut families = grouped.collect_vec();
    let urgencies = families.iter().map(|(group, _, kernels)| (group.clone(), urgency(kernels)));
    let worst_in_group: HashMap<_, _> = urgencies.into_grouping_map().min();
    families.sort_by_cached_key(|(group, _, kernels)| {
        (group.is_external, worst_in_group[group], group.name.clone(), urgency(kernels))
    });
    families
}

impl Badge {
    fn new(site: &dyn Site, family: &KernelFilter, kernels: &[&KernelCoverage]) -> Self {
        let (first, state) = (kernels[0], kernels[0].state());
        let is_stale = !first.is_older_code() && kernels.iter().all(|kernel| kernel.details.stale);
        let stale = if is_stale { ", stale" } else { "" };
        let link = match kernels.len() {
            1 => site.link(format_args!("{state}{stale}"), PageRef::Kernel(first.kernel())),
            count => {
                let features = first.headline.iter().cloned().collect();
                let mut filter = KernelFilter { features, ..family.clone() };
                match state {
                    KernelState::OlderCode => filter.older_code = Some(true),
                    KernelState::Copy => filter.with_minor = true,
                    _ => filter.verdicts = vec![first.details.verdict],
                }
                site.link(format_args!("{count} {state}{stale}"), PageRef::Kernels(filter))
            }
        };
        let describe = |kernel: &&KernelCoverage| match kernel.kernel().place() {
            Some(place) => format!("{} at {place}", kernel.title()),
            None => kernel.title(),
        };
        let title = kernels.iter().take(MAX_NAMES_IN_TOOLTIP).map(describe).join("\n");
        let place = if kernels.len() == 1 { Place::short(first) } else { None };
        let bar = BlockBar::of(kernels).filter(|_| state != KernelState::Never);
        Self { link, title, state, bar, place }
    }
}

impl KernelRow {
    fn new(site: &dyn Site, coverage: &Coverage, kernel_coverage: &KernelCoverage) -> Self {
        let kernel = kernel_coverage.kernel();
        Self {
            link: site.link(kernel_coverage.title(), PageRef::Kernel(kernel)),
            place: Place::of(kernel_coverage),
            requires: kernel.required().reduced().titles(),
            state: kernel_coverage.state(),
            cause: cause(coverage, kernel_coverage),
            bar: BlockBar::of(&[kernel_coverage]),
        }
    }
}

pub fn cause(coverage: &Coverage, kernel: &KernelCoverage) -> String {
    let cause = VerdictCause::of_kernel(coverage, kernel);
    match kernel.current.as_ref().filter(|_| kernel.same_code_ran_in.is_none()) {
        Some(current) => format!("today's code is {}: {cause}", current.verdict),
        None => cause.to_string(),
    }
}
