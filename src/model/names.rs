use std::collections::HashMap;
use std::sync::Arc;

/// The position of a name in its project's [`Names`].
pub type NameId = u32;

/// A project's test and kernel names. The list only grows, so an id never changes its meaning.
#[derive(Clone, Debug, Default)]
pub struct Names {
    list: Vec<Arc<str>>,
    ids: HashMap<Arc<str>, NameId>,
}

impl Names {
    pub fn id(&self, name: &str) -> Option<NameId> {
        self.ids.get(name).copied()
    }

    pub fn name(&self, id: NameId) -> &str {
        &self.list[id as usize]
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }
}

/// Adds names that are not there yet.
impl Extend<String> for Names {
    fn extend<I: IntoIterator<Item = String>>(&mut self, names: I) {
        let names = names.into_iter();
        self.ids.reserve(names.size_hint().0);
        for name in names.map(Arc::<str>::from) {
            self.ids.insert(name.clone(), self.list.len() as NameId);
            self.list.push(name);
        }
    }
}
