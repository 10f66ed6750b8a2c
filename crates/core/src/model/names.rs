use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use jiff::Timestamp;

use super::{Glob, NameLabel};

/// The position of a name in its project's [`Names`].
pub type NameId = u32;

/// A project's test and kernel names. The list only grows, so an id never changes its meaning.
#[derive(Clone, Debug, Default)]
pub struct Names {
    list: Vec<Arc<str>>,
    ids: HashMap<Arc<str>, NameId>,
    /// For each stored batch, the id at which it ends and the start time of the report that added
    /// it.
    batches: Vec<(NameId, Timestamp)>,
    has_labels: bool,
    /// The result of [`Self::sorted`], once it has been asked for.
    sorted: OnceLock<Vec<NameId>>,
    /// That result before names were added, which leaves little to sort.
    sorted_earlier: Vec<NameId>,
}

impl Names {
    pub fn id(&self, name: &str) -> Option<NameId> {
        self.ids.get(name).copied()
    }

    /// Returns a function like [`Self::id`] that is faster for many look-ups. Uploads mostly keep
    /// the order of the first one, and then no name needs to be hashed.
    pub fn finder(&self) -> impl FnMut(&str) -> Option<NameId> {
        let mut next = 0;
        move |name| {
            let is_next = self.list.get(next as usize).is_some_and(|expected| **expected == *name);
            let id = if is_next { next } else { self.id(name)? };
            next = id + 1;
            Some(id)
        }
    }

    /// Whether any name ends with a [`NameLabel`].
    pub fn has_labels(&self) -> bool {
        self.has_labels
    }

    pub fn name(&self, id: NameId) -> &str {
        &self.list[id as usize]
    }

    pub fn shared(&self, id: NameId) -> Arc<str> {
        self.list[id as usize].clone()
    }

    /// Returns all ids, in the order of their names.
    pub fn sorted(&self) -> &[NameId] {
        self.sorted.get_or_init(|| {
            let mut ids = self.sorted_earlier.clone();
            ids.extend(ids.len() as NameId..self.len() as NameId);
            ids.sort_by_key(|id| self.name(*id));
            ids
        })
    }

    /// Finds the names that any of `globs` matches. A glob that is itself a name matches only that
    /// name.
    pub fn matching(&self, globs: &[Glob]) -> Vec<NameId> {
        let patterns =
            globs.iter().filter(|glob| !glob.is_literal() && self.id(glob.as_str()).is_none());
        let patterns: Vec<_> = patterns.map(Glob::matcher).collect();
        let searched = if patterns.is_empty() { &[] } else { &self.list[..] };
        let found =
            (0..).zip(searched).filter(|(_, name)| patterns.iter().any(|matches| matches(name)));
        let ids: BTreeSet<_> = globs
            .iter()
            .filter_map(|glob| self.id(glob.as_str()))
            .chain(found.map(|(id, _)| id))
            .collect();
        ids.into_iter().collect()
    }

    pub fn add_batch(&mut self, names: Vec<String>, seen_at: Timestamp) {
        self.extend(names);
        self.batches.push((self.list.len() as NameId, seen_at));
    }

    pub fn first_seen(&self, id: NameId) -> Option<Timestamp> {
        self.batches
            .get(self.batches.partition_point(|(end, _)| *end <= id))
            .map(|(_, seen_at)| *seen_at)
    }

    #[expect(clippy::len_without_is_empty, reason = "only the next id is asked for")]
    pub fn len(&self) -> usize {
        self.list.len()
    }
}

/// Adds names that are not there yet.
impl Extend<String> for Names {
    fn extend<I: IntoIterator<Item = String>>(&mut self, names: I) {
        if let Some(sorted) = self.sorted.take() {
            self.sorted_earlier = sorted;
        }
        let names = names.into_iter();
        self.ids.reserve(names.size_hint().0);
        for name in names.map(Arc::<str>::from) {
            self.has_labels |= NameLabel::detach(&name).is_some();
            self.ids.insert(name.clone(), self.list.len() as NameId);
            self.list.push(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_names_take_their_place_in_the_order() {
        let mut names = Names::default();
        names.extend(["d", "b"].map(String::from));
        assert_eq!(names.sorted(), [1, 0]);
        names.extend(["c".to_owned()]);
        names.extend(["a".to_owned()]);
        assert_eq!(names.sorted(), [3, 1, 2, 0]);
    }
}
