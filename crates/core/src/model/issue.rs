use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use roaring::RoaringBitmap;

use super::{Condition, Glob, Kernel, KernelId, KernelSelector, Labels, LeakId, OrderKey, Value};
use crate::text::plural;

/// An issue in a tracker, and the failures that it accounts for.
#[derive(Clone, Debug, Default)]
pub struct KnownIssue {
    pub id: i64,
    pub url: String,
    pub tests: Vec<Glob>,
    /// The kernel, if the issue is not about tests. Early releases recorded only its name.
    pub kernel: Option<KernelSelector>,
    /// Or the leaks, each as [`LeakId::lasting`] gives it.
    pub leaks: BTreeSet<LeakId>,
    pub when: Option<Condition>,
    /// Whether the issue covers its tests whatever values they observe.
    pub any_value: bool,
    /// What each test observed when the issue was recorded. `None` is an attempt that printed no value.
    pub seen: BTreeMap<String, Vec<Option<Value>>>,
    /// Early releases recorded none.
    pub baseline: Option<Baseline>,
    pub recorded_at: Timestamp,
    pub recorded_by: String,
    /// Where to read the issue's state, if it is on the server's GitHub.
    pub github: Option<IssueNumber>,
    /// Whether the tracker last reported the issue as closed.
    pub is_closed: bool,
    /// Why the stored issue cannot be read. It then covers nothing, and can only be forgotten.
    pub error: Option<String>,
}

/// What the default branch has shown of an issue's problem. It is kept because history is short.
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    /// The commit at which the problem was first seen there, or else the newest when it was recorded.
    pub commit: OrderKey,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// The problem was only in a pull request, or in earlier runs.
    NotSeen,
    /// For an issue about a kernel or leaks, the list is empty.
    Failing(Vec<FailedTests>),
    Fixed,
}

/// The tests that had a problem in one job, on one kind of machine.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedTests {
    pub job: Labels,
    /// A hash of the CPU and the setup.
    pub machine: String,
    /// By the ids of the names that they were uploaded with.
    pub tests: RoaringBitmap,
    /// Whether they passed, and only their values differed.
    pub is_about_values: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IssueNumber {
    pub repo: String,
    pub number: u64,
}

impl KnownIssue {
    /// Whether both record the same issue with the same scope, whatever their values.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.url, &self.tests, &self.kernel, &self.leaks, &self.when)
            == (&other.url, &other.tests, &other.kernel, &other.leaks, &other.when)
    }

    pub fn is_about_kernel(&self, kernel: &Kernel) -> bool {
        self.kernel.as_ref().is_some_and(|selector| {
            selector.name == kernel.name
                && selector.matches(&KernelId {
                    name: kernel.name.as_str().into(),
                    binary: kernel.binary_name(),
                    arch: kernel.arch.clone(),
                })
        })
    }

    pub fn is_about_leak(&self, leak: &LeakId) -> bool {
        !self.leaks.is_empty() && self.leaks.contains(&leak.lasting())
    }

    /// Whether this is a later issue about the same problem, which takes over from a closed one.
    pub fn replaces(&self, closed: &Self) -> bool {
        closed.is_closed
            && self.id > closed.id
            && (&self.tests, &self.kernel, &self.leaks, &self.when)
                == (&closed.tests, &closed.kernel, &closed.leaks, &closed.when)
    }

    /// Says what the issue is about, such as `2 tests where os=linux`.
    pub fn describe_scope(&self) -> String {
        let subject = match (&self.kernel, &self.tests[..]) {
            (Some(kernel), _) => format!("the kernel {}", kernel.name),
            (None, []) => plural(self.leaks.len(), "leak"),
            (None, [test]) => test.to_string(),
            (None, tests) => plural(tests.len(), "test"),
        };
        match &self.when {
            Some(when) => format!("{subject} where {when}"),
            None => subject,
        }
    }

    /// Whether this issue has recorded every value that `other` has.
    pub fn has_seen_all_of(&self, other: &Self) -> bool {
        other.seen.iter().all(|(test, values)| {
            self.seen
                .get(test)
                .is_none_or(|recorded| values.iter().all(|value| recorded.contains(value)))
        })
    }

    /// Shortens an issue's URL to a name such as `llvm-project#412`.
    pub fn short_name(url: &str) -> String {
        let segments_from_end: Vec<_> =
            url.trim_end_matches('/').rsplit('/').filter(|segment| *segment != "-").collect();
        match segments_from_end[..] {
            [number, "issues", repo, ..] => format!("{repo}#{number}"),
            [last, ..] => super::limits::shorten(last, 30).into_owned(),
            [] => url.to_owned(),
        }
    }
}
