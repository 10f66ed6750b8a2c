//! One line of the worklist.

use std::fmt;
use std::sync::Arc;

use super::Members;
use crate::coverage::{Advice, Reason, Verdict};
use crate::isa::{Feature, FeatureSet};
use crate::model::{
    Condition, ContentHash, Kernel, KnownIssue, Labels, Leak, ReportId, string_enum,
};
use crate::text::plural;

/// The number of tests that an item lists by name.
const MAX_NAMED_TESTS: usize = 3;

string_enum! {
    /// The sections of the worklist, in their order.
    pub enum Kind as "kind" {
        Leak = "leak",
        IgnoredSwitch = "ignored-switch",
        NeverExecuted = "never-executed",
        Partial = "partial",
        Divergent = "divergent",
        Failing = "failing",
        Vacuous = "vacuous",
        BlocksUnexecuted = "blocks-unexecuted",
        NeverRan = "never-ran",
        Flaky = "flaky",
        KnownIssue = "known-issue",
        Job = "job",
        Emulated = "emulated",
        Unknown = "unknown",
    }
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Leak => "Leaks",
            Self::IgnoredSwitch => "Ignored switches",
            Self::NeverExecuted => "Never executed",
            Self::Partial => "Called, but its ISA code never ran",
            Self::Divergent => "Divergent",
            Self::Failing => "Failing",
            Self::Vacuous => "Vacuous passes",
            Self::BlocksUnexecuted => "Ran, but these parts never did",
            Self::NeverRan => "Ran nowhere",
            Self::Flaky => "Flaky",
            Self::KnownIssue => "Known issues",
            Self::Job => "Jobs",
            Self::Emulated => "Only emulated",
            Self::Unknown => "Not known",
        }
    }
}

/// Leaks, kernels, tests, an issue or a target that need attention for one reason.
pub struct Item {
    /// Names the line in links, if it has `members`.
    pub id: ContentHash,
    pub kind: Kind,
    pub count: usize,
    /// The tests, leaks or present kernels that it counts.
    pub members: Members,
    pub subject: Subject,
    pub when: Option<Condition>,
    /// A phrase, such as `shadowed by AVX-512F`.
    pub reason: String,
    /// The steps that would resolve the item, cheapest first.
    pub advice: Vec<Advice>,
    /// Whether the first step of the previous item closes this one too.
    pub is_closed_by_previous: bool,
}

pub enum Subject {
    /// Leaks in one binary, with the first that executed.
    Leaks {
        first: Box<Leak>,
        source_link: Option<String>,
    },
    Kernels {
        feature: Option<Feature>,
        verdict: Verdict,
        reason: Option<Reason>,
        /// Whether their older code has run, and `verdict` is that of today's.
        is_older_code: bool,
        /// The kernel, if there is just one.
        only: Option<Box<Kernel>>,
    },
    /// A kernel that ran only in part.
    Blocks(Box<Kernel>),
    PartlyRunKernels,
    VanishedKernels,
    /// Kernels whose older code has run, and whose present code is not measured.
    ChangedKernels,
    StaleKernels,
    UnknownKernels,
    /// Features of a JIT's code.
    Features(FeatureSet),
    /// The first few of the tests.
    Tests(Vec<Arc<str>>),
    Issue {
        url: String,
    },
    /// A target, with the `report` that shows what is wrong.
    Target {
        labels: Labels,
        report: ReportId,
    },
}

impl Item {
    pub(super) fn new(kind: Kind, count: usize, subject: Subject, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        Self {
            id: ContentHash::default(),
            kind,
            count,
            members: Members::default(),
            subject,
            when: None,
            reason,
            advice: Vec::new(),
            is_closed_by_previous: false,
        }
    }

    pub(super) fn of_tests<'a>(
        kind: Kind,
        names: impl Iterator<Item = &'a str> + Clone,
        reason: impl ToString,
    ) -> Self {
        let named = names.clone().take(MAX_NAMED_TESTS).map(Arc::from).collect();
        let members = Members::of(names.clone());
        Self { members, ..Self::new(kind, names.count(), Subject::Tests(named), reason) }
    }

    /// Returns the count with its noun, such as `3 kernels`.
    pub fn quantity(&self) -> String {
        let noun = match self.subject {
            Subject::Kernels { .. }
            | Subject::Blocks(_)
            | Subject::PartlyRunKernels
            | Subject::VanishedKernels
            | Subject::ChangedKernels
            | Subject::StaleKernels
            | Subject::UnknownKernels => "kernel",
            Subject::Features(_) => "feature",
            Subject::Leaks { .. } => "leak",
            Subject::Tests(_) => "test",
            Subject::Issue { .. } => "issue",
            Subject::Target { .. } => "target",
        };
        plural(self.count, noun)
    }

    /// Returns the names of the subject: a function, a feature with its only kernel, a few tests, an
    /// issue or a target.
    pub fn names(&self) -> Vec<String> {
        let name = match &self.subject {
            Subject::Tests(tests) => return tests.iter().map(ToString::to_string).collect(),
            Subject::Kernels { feature, only, .. } => {
                let feature = feature.as_ref().map_or("no ISA extension", Feature::title);
                let kernel = only.iter().map(|kernel| kernel.name.clone());
                return kernel.chain([feature.to_owned()]).collect();
            }
            Subject::Features(features) => features.titles(),
            Subject::Leaks { first, .. } => first.function.clone(),
            Subject::Blocks(kernel) => kernel.name.clone(),
            Subject::PartlyRunKernels => "partly run".to_owned(),
            Subject::VanishedKernels => "vanished".to_owned(),
            Subject::ChangedKernels => "changed".to_owned(),
            Subject::StaleKernels => "stale".to_owned(),
            Subject::UnknownKernels => "unknown".to_owned(),
            Subject::Issue { url } => KnownIssue::short_name(url),
            Subject::Target { labels, .. } => labels.to_string(),
        };
        vec![name]
    }

    /// Returns the number of tests or leaks that [`Self::names`] leaves out.
    pub fn unnamed(&self) -> usize {
        match &self.subject {
            Subject::Tests(named) => self.count - named.len(),
            Subject::Leaks { .. } => self.count - 1,
            _ => 0,
        }
    }
}

/// Formats an item as in
/// `5 tests (a, b, c and 2 more) where compiler=clang: 3 of 3 fail, 0 of 4 others`.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.quantity(), self.names().join(", "))?;
        if let Subject::Leaks { first, .. } = &self.subject {
            write!(f, " at {}", first.place())?;
        }
        if self.unnamed() > 0 {
            write!(f, " and {} more", self.unnamed())?;
        }
        match &self.when {
            Some(when) => write!(f, ") where {when}: {}", self.reason),
            None => write!(f, "): {}", self.reason),
        }
    }
}
