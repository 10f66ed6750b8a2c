//! Gathering the evidence on which a view's kernels are judged.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cache::Key;
use super::{Result, Service, View, compute};
use crate::analysis::kernels::{Coverage, Fleet, Shelf};
use crate::model::evidence::{Catalog, Evidence, ListId};
use crate::model::{Header, KernelList, Labels, ProjectId};
use crate::store::Rollups;

impl Service {
    /// Verdicts over the default branch's whole history, plus the selection.
    pub async fn coverage(&self, view: &View) -> Result<Arc<Coverage>> {
        let make = async {
            let fleet = self.fleet(view).await?;
            let coverage = compute(|| Coverage::judge(fleet)).await?;
            let bytes = (1 + coverage.kernels.len()) * (1024 + 256 * coverage.fleet.setups.len());
            Ok((coverage, bytes))
        };
        self.cache.get(Key::Coverage(view.key()), make).await
    }

    async fn fleet(&self, view: &View) -> Result<Fleet> {
        let View { project, whole, .. } = view;
        let Rollups { mut evidence, mut catalogs } =
            self.store.rollups(project.id, &project.default_lines()).await?;
        let names = self.store.names(project.id).await?;

        // Reports of the default branch are in the rollups already.
        let mut declared_at_commit = Vec::new();
        for header in whole.headers().into_iter().filter(|_| !whole.is_latest) {
            let (raw, lists) = self.store.evidence(project.id, header.id).await?;
            if header.position.ahead && header.summary.executed {
                evidence.push((header.clone(), Evidence::of(header, &raw, &lists, &names)));
            }
            if !lists.is_empty() {
                let catalogs =
                    if header.position.ahead { &mut catalogs } else { &mut declared_at_commit };
                catalogs.push((header.clone(), Catalog::of(header, &lists, &names)));
            }
        }
        let mut shelves = by_target(catalogs);
        for (target, then) in by_target(declared_at_commit) {
            if let Some(shelf) = shelves.get_mut(&target) {
                shelf.catalog.rewind_to(then.catalog);
            }
        }
        if let Some(filter) = &view.scope.filter {
            evidence.retain(|(header, _)| filter.matches(&header.envelope.dimensions()));
        }

        let (shelves, settings, now) =
            (shelves.into_values().collect(), project.settings.clone(), whole.now);
        let mut fleet =
            compute(move || Fleet::new(evidence, shelves, names, settings, now)).await?;
        let declared = fleet.shelves.iter().flat_map(|shelf| shelf.catalog.binaries.values());
        for id in declared.flat_map(|declared| declared.lists.keys().cloned()).collect::<Vec<_>>() {
            if !fleet.lists.contains_key(&id) {
                fleet.add_list(id.clone(), self.kernel_list(project.id, id).await?);
            }
        }
        Ok(fleet)
    }

    async fn kernel_list(&self, project: ProjectId, id: ListId) -> Result<Arc<KernelList>> {
        let make = async {
            let list = self.store.kernel_list(project, &id).await?;
            let bytes = 1024 * list.0.len();
            Ok((list, bytes))
        };
        self.cache.get(Key::KernelList(project, id.clone()), make).await
    }
}

fn by_target(catalogs: Vec<(Header, Catalog)>) -> BTreeMap<Labels, Shelf> {
    let mut shelves = BTreeMap::<Labels, Shelf>::new();
    for (header, catalog) in catalogs {
        let empty = || Shelf { header: header.clone(), catalog: Catalog::default() };
        let shelf = shelves.entry(header.envelope.labels.clone()).or_insert_with(empty);
        shelf.catalog.merge(catalog);
        if header.stamp().compare(&shelf.header.stamp()).is_gt() {
            shelf.header = header;
        }
    }
    shelves
}
