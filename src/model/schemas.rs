//! JSON schemas for the types that are written as something simpler.

use std::collections::BTreeMap;

use super::{
    Completeness, Condition, Counts, ElementType, FeatureCounts, Glob, Labels, Mode, Outcome,
    ReportId, Role, Status,
};
use crate::isa::{Arch, Feature, FeatureSet};

/// Gives each type the schema of a plain type, or that of one of its `words!`.
macro_rules! written_as {
    (words: $($type:ty),+) => {$(
        written_as!(@ $type, |_| schemars::json_schema!({"type": "string", "enum": <$type>::ALL}));
    )+};
    (@ $type:ty, |$generator:pat_param| $schema:expr) => {
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
    ($plain:ty: $($type:ty),+) => {$(
        written_as!(@ $type, |generator| <$plain>::json_schema(generator));
    )+};
}
pub(crate) use written_as;

written_as!(String: Arch, Condition, Feature, Glob);
written_as!(Vec<String>: FeatureSet);
written_as!(i64: ReportId);
written_as!(BTreeMap<String, String>: Labels);
written_as!(BTreeMap<String, u64>: Counts, FeatureCounts);
written_as!(words: Completeness, ElementType, Mode, Outcome, Role, Status);
