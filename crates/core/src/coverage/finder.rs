//! Every setup's finding on a kernel.
//!
//! A setup enters few of the kernels, and finds the same on all others of one shape. So that finding is
//! made once.

use std::cell::OnceCell;
use std::rc::Rc;

use foldhash::{HashMap, HashMapExt};
use roaring::RoaringBitmap;

use super::finding::find;
use super::inventory::{InventoryEntry, ShapeId};
use super::{Finding, Fleet, ProofCriteria, Setup};
use crate::isa::FeatureSet;
use crate::model::ReportRef;

/// The versions of a kernel's code whose evidence counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Code {
    Any,
    Current,
}

pub(super) struct Finder<'a> {
    fleet: &'a Fleet,
    /// For each setup, once a kernel of the shape has needed it.
    shapes: HashMap<ShapeId, Rc<[OnceCell<Shared<'a>>]>>,
}

/// What the kernels of one shape have in common on one setup.
struct Shared<'a> {
    /// The required features that the setup lacks.
    lacks: FeatureSet,
    /// The kernels of which the setup's evidence says nothing but what it says of their shape.
    unseen: Option<&'a RoaringBitmap>,
    finding_of_unseen: OnceCell<Finding>,
}

/// One way in which targets build a kernel.
struct Variant<'a, 'kernel> {
    shape: ShapeId,
    on_setups: Rc<[OnceCell<Shared<'a>>]>,
    criteria: OnceCell<ProofCriteria<'kernel>>,
}

impl<'a> Finder<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        Self { fleet, shapes: HashMap::new() }
    }

    pub fn findings(&mut self, entry: &InventoryEntry, code: Code) -> Vec<Finding> {
        let setups = &self.fleet.setups;
        // Targets may build the kernel differently, but mostly in one way or a few.
        let mut variants = Vec::<Variant>::new();
        let finding = |(setup_index, setup): (usize, &'a Setup)| {
            let shape = entry.shape_on(setup.target_index);
            let known = variants.iter().position(|variant| variant.shape == shape);
            let variant_index = known.unwrap_or_else(|| {
                let unfilled = || setups.iter().map(|_| OnceCell::new()).collect();
                let on_setups = self.shapes.entry(shape).or_insert_with(unfilled).clone();
                variants.push(Variant { shape, on_setups, criteria: OnceCell::new() });
                variants.len() - 1
            });
            let Variant { on_setups, criteria, .. } = &variants[variant_index];
            let shared = on_setups[setup_index].get_or_init(|| Shared::new(entry, setup));
            let counts = |report: &ReportRef| {
                code == Code::Any || !entry.changed_since(setup.target_index, *report)
            };
            let find = || {
                let criteria =
                    criteria.get_or_init(|| ProofCriteria::of(entry.kernel_on(setup.target_index)));
                find(entry, criteria, setup, &shared.lacks, counts)
            };
            if code == Code::Any && shared.unseen.is_some_and(|it| it.contains(entry.name)) {
                let finding = shared.finding_of_unseen.get_or_init(find);
                debug_assert_eq!(*finding, find());
                finding.clone()
            } else {
                find()
            }
        };
        setups.iter().enumerate().map(finding).collect()
    }
}

impl<'a> Shared<'a> {
    fn new(entry: &InventoryEntry, setup: &'a Setup) -> Self {
        let kernel = entry.kernel_on(setup.target_index);
        Self {
            lacks: setup.lacks(&kernel.required()),
            // A witness counts only if it is newer than the kernel, which differs between kernels.
            unseen: setup
                .unseen_kernels
                .get(&entry.id.binary)
                .filter(|_| kernel.witness.is_empty()),
            finding_of_unseen: OnceCell::new(),
        }
    }
}
