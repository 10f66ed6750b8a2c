//! A project's `isacov.toml`.

mod name_pattern;
mod rules;
mod tracker;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
pub use name_pattern::NamePattern;
pub use rules::{Claim, Claimed, KernelRule, LeakRule, MustRun, Tolerance, Waiver};
use serde::{Deserialize, Deserializer};
pub use tracker::{Tracker, TrackerKind, check_repo};

use super::{Condition, Envelope, SourceUrl};
use crate::isa::FeatureSet;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub default_branch: Option<String>,
    /// Whether anyone may read the project.
    pub public: bool,
    /// Features to judge, though no kernel names them.
    pub watch: FeatureSet,
    pub silent_days: Days,
    pub stale_days: Days,
    pub live_days: Days,
    /// How long files and results are kept. If absent, they are kept for ever.
    pub keep_days: Option<NonZeroU32>,
    /// The link to source files. It overrides the one that reports state.
    pub source_url: Option<SourceUrl>,
    #[serde(rename = "tracker", deserialize_with = "tables")]
    pub trackers: Vec<Tracker>,
    #[serde(rename = "label_from_name")]
    pub name_patterns: Vec<NamePattern>,
    /// How this suite spells an atom in an XFAIL line.
    pub lit_names: HashMap<Condition, String>,
    #[serde(rename = "tolerance")]
    pub tolerances: Vec<Tolerance>,
    #[serde(rename = "kernel", deserialize_with = "tables")]
    pub kernel_rules: Vec<KernelRule>,
    #[serde(rename = "leak", deserialize_with = "tables")]
    pub leak_rules: Vec<LeakRule>,
    #[serde(rename = "claim", deserialize_with = "tables")]
    pub claims: Vec<Claim>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_branch: None,
            public: false,
            watch: FeatureSet::default(),
            silent_days: Days(8),
            stale_days: Days(30),
            live_days: Days(90),
            keep_days: None,
            source_url: None,
            trackers: Vec::new(),
            name_patterns: Vec::new(),
            lit_names: HashMap::new(),
            tolerances: Vec::new(),
            kernel_rules: Vec::new(),
            leak_rules: Vec::new(),
            claims: Vec::new(),
        }
    }
}

impl Settings {
    /// Returns the link to the source files that a report was built from, if one is known.
    pub fn source_url_of(&self, envelope: &Envelope) -> Option<SourceUrl> {
        let stated = self.source_url.as_ref().or(envelope.source_url.as_ref());
        stated.cloned().or_else(|| SourceUrl::of_job(envelope.url.as_ref()?))
    }
}

impl FromStr for Settings {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })
    }
}

/// Reads an array of tables. `toml` places an error of `try_from` at the innermost value that is
/// still being read. That would be the whole array, were each table not wrapped in a newtype.
fn tables<'de, D: Deserializer<'de>, T: Deserialize<'de>>(array: D) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    struct Table<T>(T);

    Ok(Vec::<Table<T>>::deserialize(array)?.into_iter().map(|Table(table)| table).collect())
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Days(pub u32);

impl Days {
    /// Whether more than this many days lie between `then` and `now`.
    pub fn passed(self, then: Timestamp, now: Timestamp) -> bool {
        now.duration_since(then) > SignedDuration::from_hours(24 * i64::from(self.0))
    }
}
