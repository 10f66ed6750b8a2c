//! What pages link to. The server and the offline report each turn that into addresses of their own.

use isacov_core::coverage::Verdict;
use isacov_core::isa::Feature;
use isacov_core::model::{Condition, Kernel, KernelGroup, KnownIssue, Labels, Leak, ReportId};
use isacov_core::summary::comparison::{self, Change};
use isacov_core::summary::worklist::{Item, Kind, Subject};
use isacov_core::triage::rows::Standing;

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
    Kernel(&'a Kernel),
    Blocks(&'a Kernel),
    /// The methods of JITs that use a feature.
    Methods(&'a Feature),
    Test(&'a str),
    Tests(Standing),
    TestsWhere(&'a Condition),
    NeverRan,
    Flakes,
    /// All leaks, or those in the same binary as this one.
    Leaks(Option<&'a Leak>),
    Issues,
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
    Leak(&'a Leak),
    /// All leaks in a binary.
    Leaks(&'a str),
}

impl<'a> PageRef<'a> {
    pub(crate) fn older_code() -> Self {
        Self::Kernels(KernelFilter { older_code: Some(true), ..KernelFilter::default() })
    }

    fn partly_run() -> Self {
        Self::Kernels(KernelFilter { partly_run: Some(true), ..KernelFilter::default() })
    }

    fn all_kernels() -> Self {
        Self::Kernels(KernelFilter::default())
    }

    pub(crate) fn of_group(group: &KernelGroup) -> Self {
        let (group, is_external) = (Some(group.name.clone()), Some(group.is_external));
        Self::Kernels(KernelFilter { group, is_external, ..KernelFilter::default() })
    }

    /// Returns the page that lists all of one section of the worklist.
    pub(crate) fn of_section(kind: Kind) -> Self {
        let kernels = |verdict| Self::Kernels(KernelFilter::of_verdict(verdict));
        match kind {
            Kind::Leak => Self::Leaks(None),
            Kind::NeverExecuted => kernels(Verdict::Never),
            Kind::Partial => kernels(Verdict::Partial),
            Kind::BlocksUnexecuted => Self::partly_run(),
            Kind::Emulated => kernels(Verdict::Emulated),
            Kind::Unknown => Self::all_kernels(),
            Kind::Divergent => Self::Tests(Standing::Divergent),
            Kind::Failing => Self::Tests(Standing::Failing),
            Kind::Vacuous => Self::Tests(Standing::Vacuous),
            Kind::NeverRan => Self::NeverRan,
            Kind::Flaky => Self::Flakes,
            Kind::KnownIssue => Self::Issues,
            Kind::Job | Kind::IgnoredSwitch => Self::Reports(None),
        }
    }

    pub fn of_item(item: &'a Item) -> Self {
        match &item.subject {
            Subject::Leaks { first, .. } => Self::Leaks(Some(first)),
            Subject::Kernels { only: Some(kernel), .. } => Self::Kernel(kernel),
            Subject::Kernels { is_older_code: true, .. } | Subject::ChangedKernels => {
                Self::older_code()
            }
            Subject::Kernels { feature, verdict, reason, .. } => Self::Kernels(KernelFilter {
                reason: *reason,
                features: feature.iter().cloned().collect(),
                ..KernelFilter::of_verdict(*verdict)
            }),
            Subject::Blocks(kernel) => Self::Blocks(kernel),
            Subject::PartlyRunKernels => Self::partly_run(),
            Subject::Features(features) => {
                Self::Kernels(KernelFilter::of_features(features.clone()))
            }
            Subject::VanishedKernels => Self::all_kernels(),
            Subject::StaleKernels => {
                Self::Kernels(KernelFilter { stale: Some(true), ..KernelFilter::default() })
            }
            Subject::UnknownKernels => Self::Kernels(KernelFilter::of_verdict(Verdict::Unknown)),
            Subject::Tests(tests) if item.count == 1 => Self::Test(&tests[0]),
            Subject::Tests(_) => Self::of_section(item.kind),
            Subject::Issue { url } => Self::Issue(url),
            Subject::Target { report, .. } => Self::Report(*report),
        }
    }

    pub fn of_change(change: &'a Change) -> Self {
        use comparison::{Kind, Subject};
        match (&change.subject, change.kind) {
            (Subject::Test(name), _) => Self::Test(name),
            (Subject::Kernel(_), Kind::KernelVanished) => Self::all_kernels(),
            (Subject::Kernel(kernel), Kind::BlocksUnexecuted) => Self::Blocks(kernel),
            (Subject::Kernel(kernel), _) => Self::Kernel(kernel),
            (Subject::Leak(leak), _) => Self::Leaks(Some(leak)),
            (Subject::Target(_), Kind::TargetMissing) => Self::Fleet,
            (Subject::Target(labels), _) => Self::Reports(Some(labels)),
        }
    }
}
