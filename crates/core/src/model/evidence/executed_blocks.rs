//! The blocks that one setup has executed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{BlockSet, ContentHash, Histogram, NameId, Names, Position};

/// How many versions of one kernel's code are remembered, so that this does not grow with history.
/// Those of the newest commit are all kept.
const MAX_VERSIONS: usize = 8;

/// Sorted by name id and fingerprint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExecutedBlocks(Vec<Version>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Version {
    name: NameId,
    fingerprint: ContentHash,
    executed: BlockSet,
    /// The time of the newest commit at which it ran.
    commit_at: i64,
}

impl Version {
    fn key(&self) -> (NameId, ContentHash) {
        (self.name, self.fingerprint)
    }
}

impl ExecutedBlocks {
    pub fn of(histograms: &[Histogram], position: Position, names: &Names) -> Self {
        let mut united = BTreeMap::<_, BlockSet>::new();
        for (name, hits) in histograms.iter().flat_map(|it| it.blocks.iter().flatten()) {
            if let Some(name) = names.id(name) {
                united.entry((name, hits.fingerprint)).or_default().add_all(&hits.executed);
            }
        }
        let commit_at = position.commit.at;
        let version =
            |((name, fingerprint), executed)| Version { name, fingerprint, executed, commit_at };
        Self(united.into_iter().map(version).collect())
    }

    pub fn get(&self, name: NameId, fingerprint: ContentHash) -> Option<&BlockSet> {
        let index = self.0.binary_search_by_key(&(name, fingerprint), Version::key).ok()?;
        Some(&self.0[index].executed)
    }

    /// Returns what has executed of each version, with the kernel's name and its fingerprint.
    pub fn iter(&self) -> impl Iterator<Item = ((NameId, ContentHash), &BlockSet)> {
        self.0.iter().map(|version| (version.key(), &version.executed))
    }

    pub fn merge(&mut self, other: Self) {
        let own = std::mem::take(&mut self.0).into_iter();
        let merged =
            own.merge_join_by(other.0, |left, right| left.key().cmp(&right.key())).map(|pair| {
                pair.reduce(|mut left, right| {
                    left.executed.add_all(&right.executed);
                    Version { commit_at: left.commit_at.max(right.commit_at), ..left }
                })
            });
        for (_, versions) in &merged.chunk_by(|version| version.name) {
            let mut versions = versions.collect_vec();
            let times = versions.iter().map(|version| Reverse(version.commit_at));
            if let Some(Reverse(oldest_kept)) = times.sorted().nth(MAX_VERSIONS - 1) {
                versions.retain(|version| version.commit_at >= oldest_kept);
            }
            self.0.extend(versions);
        }
    }
}
