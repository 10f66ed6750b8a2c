//! The worklist's items about kernels that ran only in part.

use itertools::Itertools;

use super::{Item, Kind, Members, Subject};
use crate::coverage::blocks::{BlockGap, KernelBlocks};
use crate::coverage::{Coverage, KernelCoverage};
use crate::model::{BlockTables, ContentHash, TargetList};
use crate::summary::partly_run::PartlyRun;
use crate::triage::Annotated;
use crate::triage::kernels::KernelTriage;

/// The number of kernels that get a line of their own. The others share one.
const MAX_SINGLE_KERNELS: usize = 8;

/// Returns the block tables that the worklist needs.
pub fn tables_to_read(selection: &Annotated, coverage: &Coverage) -> Vec<ContentHash> {
    let proven = untriaged(coverage, &KernelTriage::new(selection)).proven;
    proven.iter().take(MAX_SINGLE_KERNELS).flat_map(|(_, blocks)| blocks.tables()).collect()
}

fn untriaged<'a>(coverage: &'a Coverage, triage: &KernelTriage) -> PartlyRun<'a> {
    let mut kernels = PartlyRun::of(coverage);
    for list in [&mut kernels.proven, &mut kernels.unproven] {
        list.retain(|(judged, _)| !triage.is_triaged(judged.kernel()));
    }
    kernels
}

pub fn items(coverage: &Coverage, triage: &KernelTriage, tables: &BlockTables) -> Vec<Item> {
    let PartlyRun { proven, unproven } = untriaged(coverage, triage);
    let single = proven.iter().take(MAX_SINGLE_KERNELS).filter_map(|(kernel, blocks)| {
        let subject = Subject::Blocks(Box::new(kernel.kernel().clone()));
        Some(Item::new(Kind::BlocksUnexecuted, 1, subject, BlockGap::of(blocks, tables)?))
    });
    let others = proven.get(MAX_SINGLE_KERNELS..).unwrap_or_default();
    let others = shared_item(Kind::BlocksUnexecuted, others, "some blocks never ran");
    let targets = unproven.iter().flat_map(|(_, blocks)| &blocks.unmeasured).unique();
    let targets = targets.sorted().map(|setup| coverage.fleet.setups[*setup].target()).dedup();
    let reason = format!(
        "no trace saw some of their blocks run, but blocks are not measured on {}",
        TargetList::new(&targets.collect_vec())
    );
    let unproven = shared_item(Kind::Unknown, &unproven, &reason);
    single.chain([others, unproven]).filter(|item| item.count > 0).collect()
}

fn shared_item(kind: Kind, kernels: &[(&KernelCoverage, &KernelBlocks)], reason: &str) -> Item {
    Item {
        members: Members::of(kernels.iter().map(|(kernel, _)| kernel.id())),
        ..Item::new(kind, kernels.len(), Subject::PartlyRunKernels, reason)
    }
}
