use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::rollup::merge_maps;
use super::{ListId, Lists};
use crate::isa::Arch;
use crate::model::{Header, NameId, Names, Position, Stamp};

/// The kernels that one target has declared over time, by the stem of their binary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub binaries: BTreeMap<String, Declared>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub newest: Stamp,
    /// The lists of the newest run, which add up as its shards do.
    pub lists: BTreeMap<ListId, Stamp>,
    pub spans: BTreeMap<(NameId, Option<Arch>), Span>,
}

/// The builds that held one kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub first: Position,
    pub last: Stamp,
    fingerprint: Option<String>,
    /// Where its fingerprint last changed.
    pub changed: Option<Position>,
}

impl Catalog {
    pub fn of(header: &Header, lists: &Lists, names: &Names) -> Self {
        let stamp = header.stamp();
        let binaries = lists.iter().map(|(binary, (id, list))| {
            let spans = list.0.iter().filter_map(|kernel| {
                let fingerprint = kernel.fingerprint.clone();
                let span = Span { first: stamp.position, last: stamp, fingerprint, changed: None };
                Some(((names.id(&kernel.name)?, kernel.arch.clone()), span))
            });
            let lists = [(id.clone(), stamp)].into();
            (binary.clone(), Declared { newest: stamp, lists, spans: spans.collect() })
        });
        Self { binaries: binaries.collect() }
    }

    /// Makes the lists of an earlier commit the current ones, and keeps the history.
    pub fn rewind_to(&mut self, earlier: Self) {
        merge_maps(&mut self.binaries, earlier.binaries, |declared, earlier| {
            (declared.newest, declared.lists) = (earlier.newest, earlier.lists);
        });
    }

    pub fn merge(&mut self, other: Self) {
        merge_maps(&mut self.binaries, other.binaries, |declared, other| {
            match other.newest.position.compare(declared.newest.position) {
                Ordering::Greater => declared.lists = other.lists,
                Ordering::Equal => {
                    merge_maps(&mut declared.lists, other.lists, |a, b| *a = a.newer(b))
                }
                Ordering::Less => {}
            }
            declared.newest = declared.newest.newer(other.newest);
            merge_maps(&mut declared.spans, other.spans, Span::merge);
        });
    }
}

impl Span {
    fn merge(&mut self, mut older: Self) {
        if older.last.compare(&self.last).is_gt() {
            std::mem::swap(self, &mut older);
        }
        let differs =
            matches!((&self.fingerprint, &older.fingerprint), (Some(a), Some(b)) if a != b);
        // The newer fingerprint is known to hold from `since`, unless the older one was seen later.
        let since = self.changed.unwrap_or(self.first);
        let since =
            if since.compare(older.last.position).is_gt() { since } else { self.last.position };
        let changes = [self.changed, older.changed, differs.then_some(since)];
        self.changed = changes.into_iter().flatten().max_by(|a, b| a.compare(*b));
        self.first = std::cmp::min_by(self.first, older.first, |a, b| a.compare(*b));
        self.fingerprint = self.fingerprint.take().or(older.fingerprint);
    }
}
