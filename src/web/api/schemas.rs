//! JSON schemas for the types that are written as something simpler.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::analysis::fleet::{GapKind, Stage};
use crate::analysis::kernels::{self, Verdict};
use crate::analysis::matrix::CellStatus;
use crate::analysis::rows::Standing;
use crate::analysis::{comparison, difference, flakes, known, never_ran};
use crate::isa::{Arch, Feature, FeatureSet};
use crate::model::{
    Completeness, Condition, Counts, ElementType, FeatureCounts, Glob, Labels, Mode, Outcome,
    ReportId, Role, Status,
};
use crate::web::viewing::Format;

macro_rules! described {
    ($type:ty, |$generator:pat_param| $schema:expr) => {
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

macro_rules! written_as {
    ($plain:ty: $($type:ty),+) => {$(
        described!($type, |generator| <$plain>::json_schema(generator));
    )+};
}

macro_rules! one_of_its_words {
    ($($type:ty),+) => {$(
        described!($type, |_| json_schema!({"type": "string", "enum": <$type>::ALL}));
    )+};
}

written_as!(String: Arch, CellStatus, Condition, Feature, Glob);
written_as!(Vec<String>: FeatureSet);
written_as!(i64: ReportId);
written_as!(BTreeMap<String, String>: Labels);
written_as!(BTreeMap<String, u64>: Counts, FeatureCounts);

one_of_its_words!(Completeness, ElementType, Format, GapKind, Mode, Outcome, Role, Stage, Standing);
one_of_its_words!(Status, Verdict, kernels::Reason, never_ran::Reason, known::State);
one_of_its_words!(comparison::Kind, difference::Kind, flakes::Kind);
