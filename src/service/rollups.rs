//! Loading the default branch's rollups. An upload changes only those of its own target, so the
//! others stay decoded in the cache.

use isacov_core::model::evidence::{Catalog, Rollups};
use isacov_core::model::{Project, ProjectId};

use super::cache::Key;
use super::{Result, Service};
use crate::store::StoredRollup;

impl Service {
    /// Reads all rollups of the default branch as they are now, and leaves them encoded.
    pub(super) async fn stored_rollups(&self, project: &Project) -> Result<Vec<StoredRollup>> {
        Ok(self.store.rollups(project.id, &project.default_refs(), true).await?)
    }

    pub(super) async fn decode_rollups(
        &self,
        project: ProjectId,
        stored: Vec<StoredRollup>,
    ) -> Result<Rollups> {
        let mut rollups = Rollups::default();
        for rollup in stored {
            if rollup.is_catalog {
                let make = async {
                    let catalog = rollup.catalog()?;
                    let bytes = approximate_bytes(&catalog);
                    Ok((catalog, bytes))
                };
                let catalog = self.cache.get(Key::Catalog(project, rollup.hash()), make).await?;
                rollups.catalogs.push((rollup.header, catalog));
            } else {
                let make = async { Ok((rollup.evidence()?, 4096 + 8 * rollup.bytes())) };
                let evidence = self.cache.get(Key::Rollup(project, rollup.hash()), make).await?;
                rollups.evidence.push((rollup.header, evidence));
            }
        }
        Ok(rollups)
    }
}

fn approximate_bytes(catalog: &Catalog) -> usize {
    let sizes = catalog.binaries.values().map(|binary| {
        let kernels: usize = binary.kernels.values().map(|kernels| size_of_val(&kernels[..])).sum();
        1024 + kernels + 3 * size_of_val(&binary.histories[..])
    });
    sizes.sum()
}
