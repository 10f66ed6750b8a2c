//! Loading block tables and source texts.

use std::collections::HashMap;
use std::sync::Arc;

use isacov_core::coverage::KernelCoverage;
use isacov_core::coverage::blocks::DeclaredBlocks;
use isacov_core::model::{BlockIndex, BlockTables, ContentHash, Header, ProjectId, ReportId};
use itertools::Itertools;

use super::cache::Key;
use super::{Error, Result, Service};

impl Service {
    /// Loads the manifests of `reports`, and their indexes. `headers` must hold theirs.
    pub(super) async fn declared_blocks(
        &self,
        project: ProjectId,
        reports: &[ReportId],
        headers: Vec<Header>,
    ) -> Result<DeclaredBlocks> {
        let mut declared = DeclaredBlocks::default();
        let mut headers: HashMap<_, _> = headers.into_iter().map(|it| (it.id, it)).collect();
        for (report, manifest) in self.store.block_manifests(reports).await? {
            let Some(header) = headers.remove(&report) else {
                continue;
            };
            for hash in manifest.indexes.values() {
                declared.indexes.insert(*hash, self.block_index(project, *hash).await?);
            }
            declared.reports.insert(report, (header, Arc::new(manifest)));
        }
        Ok(declared)
    }

    async fn block_index(&self, project: ProjectId, hash: ContentHash) -> Result<Arc<BlockIndex>> {
        let make = async {
            let index =
                self.store.shared_blobs::<BlockIndex>(project, &[hash]).await?.remove(&hash);
            let index = index.ok_or_else(|| Error::internal("a block index is missing"))?;
            let bytes = 120 * index.0.len();
            Ok((index, bytes))
        };
        self.cache.get(Key::BlockIndex(project, hash), make).await
    }

    pub async fn block_tables(
        &self,
        project: ProjectId,
        hashes: Vec<ContentHash>,
    ) -> Result<BlockTables> {
        let hashes = hashes.into_iter().sorted().dedup().collect_vec();
        let tables = self.store.shared_blobs(project, &hashes).await?;
        Ok(tables.into_iter().map(|(hash, table)| (hash, Arc::new(table))).collect())
    }

    pub async fn tables_of(
        &self,
        project: ProjectId,
        kernel: &KernelCoverage,
    ) -> Result<BlockTables> {
        self.block_tables(project, kernel.blocks.iter().flat_map(|it| it.tables()).collect()).await
    }

    pub async fn source_texts(
        &self,
        project: ProjectId,
        hashes: &[ContentHash],
    ) -> Result<HashMap<ContentHash, String>> {
        Ok(self.store.shared_blobs(project, hashes).await?)
    }
}
