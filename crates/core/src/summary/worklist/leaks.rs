//! The worklist's items about leaks.

use itertools::Itertools;

use super::{Item, Kind, Members, Subject};
use crate::triage::leaks::FoundLeak;

/// One bad call can leak in every function of a kernel set. So where a binary has more leaks than
/// this, they share the line of the first.
const MAX_SINGLE_LEAKS: usize = 3;

/// Returns the items for the leaks that nobody has triaged yet, in the order of `leaks`.
pub fn untriaged(leaks: &[FoundLeak]) -> Vec<Item> {
    let open = leaks.iter().filter(|found| !found.is_triaged()).collect_vec();
    let ids = open.iter().map(|found| found.id());
    let mut by_binary = ids.into_group_map_by(|id| &id.binary);
    let item = |found: &FoundLeak| {
        let binary = &found.id().binary;
        let ids = match by_binary.get(binary)?.len() {
            ..=MAX_SINGLE_LEAKS => vec![found.id()],
            _ => by_binary.remove(binary)?,
        };
        let first = Box::new(found.leak().clone());
        let reason = format!("{}; seen {}", first.describe(), found.describe_targets());
        let subject = Subject::Leaks { first, source_link: found.source_link() };
        Some(Item {
            members: Members::of(&ids),
            ..Item::new(Kind::Leak, ids.len(), subject, reason)
        })
    };
    open.into_iter().filter_map(item).collect()
}
