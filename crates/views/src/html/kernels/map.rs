//! The map of kernels: families against ISA levels, with the gaps first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use askama::Template;
use isacov_core::coverage::{Coverage, KernelCoverage, KernelState};
use isacov_core::isa::Feature;
use isacov_core::model::KernelGroup;
use itertools::Itertools;

use super::StateCounts;
use crate::filter::{KernelFilter, family_name};
use crate::html::block_bar::BlockBar;
use crate::level::Level;
use crate::site::{Link, PageRef, Site};

/// All rows of the map, in their order.
pub struct Families<'a> {
    pub rows: Vec<Family<'a>>,
    /// The filter that shows these kernels.
    filter: &'a KernelFilter,
    has_one_binary: bool,
}

pub struct Family<'a> {
    group: KernelGroup,
    name: &'a str,
    binary: &'a str,
    kernels: Vec<&'a KernelCoverage>,
}

#[derive(Template)]
#[template(path = "map.html")]
pub struct FamilyMap<'a> {
    columns: Vec<Column>,
    rows: Vec<Row<'a>>,
    has_blocks: bool,
}

struct Column {
    level: Level,
    /// The headline features of its kernels, if it stands for several.
    features: String,
    /// Its kernels on all pages of the map.
    counts: StateCounts,
}

struct Row<'a> {
    /// The group that begins with this family.
    heading: Option<KernelGroup>,
    link: Link,
    binary: &'a str,
    cells: Vec<Vec<Tile>>,
}

/// The kernels of one family and level that have one state.
struct Tile {
    link: Link,
    /// The name of a single kernel.
    title: Option<String>,
    state: KernelState,
    /// Absent where no block ran, since the state says so.
    blocks: Option<BlockBar>,
}

impl<'a> Families<'a> {
    /// `kernels` are those that `filter` shows.
    pub fn of(
        coverage: &Coverage,
        filter: &'a KernelFilter,
        kernels: Vec<&'a KernelCoverage>,
    ) -> Self {
        let mut families = BTreeMap::<_, Vec<&KernelCoverage>>::new();
        for kernel in kernels {
            let family = (family_name(kernel), kernel.id().binary.as_str());
            families.entry(family).or_default().push(kernel);
        }
        // A fallback often lies in another folder than its variants, so the newest variant decides.
        let rows = families.into_iter().filter_map(|((name, binary), kernels)| {
            let deciding = kernels
                .iter()
                .max_by_key(|kernel| (!kernel.kernel().location.is_external, &kernel.headline))?;
            Some(Family { group: deciding.kernel().group(), name, binary, kernels })
        });
        let mut rows = rows.collect_vec();
        let urgencies = rows.iter().map(|family| (family.group.clone(), family.urgency()));
        let worst_in_group: HashMap<_, _> = urgencies.into_grouping_map().min();
        rows.sort_by_cached_key(|family| {
            let group = &family.group;
            (group.is_external, worst_in_group[group], group.name.clone(), family.urgency())
        });
        let has_one_binary = coverage.kernels.iter().map(|kernel| &kernel.id().binary).all_equal();
        Self { rows, filter, has_one_binary }
    }

    /// Draws the `shown` ones of the rows.
    pub fn map(&self, site: &dyn Site, shown: &[&Family<'a>]) -> FamilyMap<'a> {
        let mut by_level = BTreeMap::<_, Vec<_>>::new();
        for kernel in self.rows.iter().flat_map(|family| &family.kernels) {
            by_level.entry(Level::of(kernel)).or_default().push(*kernel);
        }
        let columns =
            by_level.into_iter().map(|(level, kernels)| self.column(site, level, &kernels));
        let columns = columns.collect_vec();

        let has_one_group = self.rows.iter().map(|family| &family.group).all_equal();
        let mut previous_group = None;
        let rows = shown.iter().map(|Family { group, name, binary, kernels }| {
            let begins_group = previous_group.replace(group) != Some(group) && !has_one_group;
            let mut family = KernelFilter::of_family(kernels[0]);
            family.binary.take_if(|_| self.has_one_binary);
            let mut by_level =
                kernels.iter().copied().into_group_map_by(|kernel| Level::of(kernel));
            let cell = |Column { level, .. }: &Column| {
                let mut kernels = by_level.remove(level).unwrap_or_default();
                kernels.sort_by_key(|kernel| kernel.state());
                let by_state = kernels.chunk_by(|left, right| left.state() == right.state());
                let tile = |kernels: &[&KernelCoverage]| {
                    let filter = KernelFilter {
                        family: family.family.clone(),
                        binary: family.binary.clone(),
                        level: Some(level.clone()),
                        ..self.filter.in_state(kernels[0].state())
                    };
                    Tile::new(site, filter, kernels)
                };
                by_state.map(tile).collect()
            };
            Row {
                heading: begins_group.then(|| group.clone()),
                cells: columns.iter().map(cell).collect(),
                link: site.link(name, PageRef::Kernels(family)),
                binary: if self.has_one_binary { "" } else { binary },
            }
        });
        let rows = rows.collect_vec();
        let mut tiles = rows.iter().flat_map(|row| &row.cells).flatten();
        FamilyMap { has_blocks: tiles.any(|tile| tile.blocks.is_some()), columns, rows }
    }

    fn column(&self, site: &dyn Site, level: Level, kernels: &[&KernelCoverage]) -> Column {
        let features: BTreeSet<_> =
            kernels.iter().filter_map(|kernel| kernel.headline.as_ref()).collect();
        let features = features.into_iter().filter(|_| matches!(level, Level::X86(_)));
        let filter = KernelFilter { level: Some(level.clone()), ..self.filter.clone() };
        Column {
            features: features.map(Feature::title).join(", "),
            counts: StateCounts::of(site, &filter, kernels.iter().map(|kernel| kernel.state())),
            level,
        }
    }
}

impl Family<'_> {
    /// Among the worst families, those that tests do reach come first: their dispatch skips a variant.
    /// Then come those with the fewest of their blocks run.
    fn urgency(&self) -> (Option<KernelState>, Reverse<Option<KernelState>>, usize) {
        let states = self.kernels.iter().map(|kernel| kernel.state());
        let percent = BlockBar::of(&self.kernels).map_or(100, |blocks| blocks.percent());
        (states.clone().min(), Reverse(states.max()), percent)
    }

    /// Estimates the size of the row's HTML, in which each tile holds a name twice.
    pub fn approximate_bytes(&self) -> usize {
        let tiles = self.kernels.iter().map(|kernel| (Level::of(kernel), kernel.state()));
        (1 + tiles.unique().count()) * (200 + 4 * (self.name.len() + self.binary.len()))
    }
}

impl Tile {
    fn new(site: &dyn Site, filter: KernelFilter, kernels: &[&KernelCoverage]) -> Self {
        let (first, state) = (kernels[0], kernels[0].state());
        let is_stale = !first.is_older_code() && kernels.iter().all(|kernel| kernel.details.stale);
        let stale = if is_stale { ", stale" } else { "" };
        let link = match kernels.len() {
            1 => site.link(format_args!("{state}{stale}"), PageRef::Kernel(first.kernel())),
            count => site.link(format_args!("{count} {state}{stale}"), PageRef::Kernels(filter)),
        };
        Self {
            link,
            title: (kernels.len() == 1).then(|| first.title()),
            state,
            blocks: BlockBar::of(kernels).filter(|_| state != KernelState::Never),
        }
    }
}
