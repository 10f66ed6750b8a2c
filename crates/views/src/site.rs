//! What pages link to. The server and the offline report each turn that into addresses of their own.

use isacov_core::isa::Feature;
use isacov_core::model::{Condition, Kernel, KnownIssue, Labels, Leak, ReportId};
use isacov_core::summary::comparison::{self, Change};
use isacov_core::summary::worklist::{Item, Kind, Subject};

use crate::filter::KernelFilter;

pub trait Site {
    fn url(&self, page: PageRef) -> String;

    /// Returns `None` where no issue can be filed.
    fn draft_url(&self, draft: DraftRef) -> Option<String>;

    /// Whether all pages are in one file, with no server behind it.
    fn is_offline(&self) -> bool;
}

impl dyn Site + '_ {
    pub(crate) fn link(&self, text: impl ToString, page: PageRef) -> Link {
        Link::new(text, self.url(page))
    }

    /// Names what lists the things that a page leaves out.
    pub(crate) fn full_list(&self) -> &'static str {
        if self.is_offline() { "the JSON report" } else { "the API" }
    }
}

#[derive(Clone)]
pub struct Link {
    pub text: String,
    pub href: String,
}

impl Link {
    pub fn new(text: impl ToString, href: String) -> Self {
        Self { text: text.to_string(), href }
    }

    pub fn to_issue(url: &str) -> Self {
        Self::new(KnownIssue::short_name(url), url.to_owned())
    }
}

pub enum PageRef<'a> {
    Kernels(KernelFilter),
    VanishedKernels,
    /// The list of just what a line of the worklist counts.
    Line(&'a Item),
    /// All lines of one section of the worklist.
    Section(Kind),
    Kernel(&'a Kernel),
    Blocks(&'a Kernel),
    /// The methods of JITs that use a feature.
    Methods(&'a Feature),
    Test(&'a str),
    TestsWhere(&'a Condition),
    /// All leaks, or those in the same binary as this one.
    Leaks(Option<&'a Leak>),
    /// An issue in its tracker.
    Issue(&'a str),
    Fleet,
    /// All reports, or those of a target.
    Reports(Option<&'a Labels>),
    Report(ReportId),
}

pub enum DraftRef<'a> {
    /// A test, and the other tests of its incident.
    Incident(&'a str, Option<&'a Condition>),
    Kernel(&'a Kernel),
    /// A waiver for a kernel, instead of an issue.
    Waiver(&'a Kernel),
    Leak(&'a Leak),
    /// All leaks in a binary.
    Leaks(&'a str),
}

impl<'a> PageRef<'a> {
    pub fn of_item(item: &'a Item) -> Self {
        match &item.subject {
            Subject::Kernels { only: Some(kernel), .. } => Self::Kernel(kernel),
            Subject::Blocks(kernel) => Self::Blocks(kernel),
            Subject::Tests(tests) if item.count == 1 => Self::Test(&tests[0]),
            Subject::Leaks { .. }
            | Subject::Kernels { .. }
            | Subject::ChangedKernels
            | Subject::PartlyRunKernels
            | Subject::StaleKernels
            | Subject::UnknownKernels
            | Subject::Tests(_) => Self::Line(item),
            Subject::Features(features) => {
                Self::Kernels(KernelFilter::of_features(features.clone()))
            }
            Subject::VanishedKernels => Self::VanishedKernels,
            Subject::Issue { url } => Self::Issue(url),
            Subject::Target { report, .. } => Self::Report(*report),
        }
    }

    pub fn of_change(change: &'a Change) -> Self {
        use comparison::{Kind, Subject};
        match (&change.subject, change.kind) {
            (Subject::Test(name), _) => Self::Test(name),
            (Subject::Kernel(_), Kind::KernelVanished) => Self::Kernels(KernelFilter::default()),
            (Subject::Kernel(kernel), Kind::BlocksUnexecuted) => Self::Blocks(kernel),
            (Subject::Kernel(kernel), _) => Self::Kernel(kernel),
            (Subject::Leak(leak), _) => Self::Leaks(Some(leak)),
            (Subject::Target(_), Kind::TargetMissing) => Self::Fleet,
            (Subject::Target(labels), _) => Self::Reports(Some(labels)),
        }
    }
}
