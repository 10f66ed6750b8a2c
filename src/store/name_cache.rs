//! The names of the projects in use, within a memory budget.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use isacov_core::model::{Names, ProjectId};
use jiff::Timestamp;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

const BUDGET_BYTES: u64 = 128 << 20;
/// What a name takes beside its text.
const BYTES_PER_NAME: usize = 80;

pub struct NameCache(Cache<ProjectId, Entry, BySize>);

#[derive(Clone, Default)]
pub struct Entry {
    /// A task that is adding batches goes on with this, even if it is evicted meanwhile.
    loaded: Arc<Mutex<Loaded>>,
    weight: u64,
}

#[derive(Default)]
pub struct Loaded {
    pub names: Arc<Names>,
    bytes: usize,
}

#[derive(Clone)]
struct BySize;

impl Weighter<ProjectId, Entry> for BySize {
    fn weight(&self, _: &ProjectId, entry: &Entry) -> u64 {
        entry.weight + 256
    }
}

impl Loaded {
    pub fn add_batch(&mut self, batch: Vec<String>, seen_at: Timestamp) {
        self.bytes += batch.iter().map(|name| BYTES_PER_NAME + name.len()).sum::<usize>();
        Arc::make_mut(&mut self.names).add_batch(batch, seen_at);
    }
}

impl Entry {
    pub fn lock(&self) -> MutexGuard<'_, Loaded> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for NameCache {
    fn default() -> Self {
        Self::new(BUDGET_BYTES)
    }
}

impl NameCache {
    pub fn new(budget: u64) -> Self {
        let mut options = OptionsBuilder::new();
        let options =
            options.shards(1).estimated_items_capacity(100).weight_capacity(budget).build();
        let options = options.expect("the options are complete");
        let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
        Self(Cache::with_options(options, BySize, hasher, lifecycle))
    }

    pub fn forget(&self, project: ProjectId) {
        self.0.remove(&project);
    }

    pub fn entry(&self, project: ProjectId) -> Entry {
        let Ok(entry) =
            self.0.get_or_insert_with(&project, || Ok::<_, Infallible>(Entry::default()));
        entry
    }

    pub fn weigh_again(&self, project: ProjectId, entry: &Entry) {
        // A project that is larger than the budget must still stay, or each request would read it.
        let weight = (entry.lock().bytes as u64).min(self.0.capacity() / 4);
        if weight != entry.weight {
            self.0.insert(project, Entry { loaded: entry.loaded.clone(), weight });
        }
    }
}
