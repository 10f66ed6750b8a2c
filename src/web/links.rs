//! Links between the pages of a project, which keep the selection.

use isacov_core::model::{Condition, Glob, Kernel, Labels, Leak, ReportId};
use isacov_core::summary::worklist::{Item, Kind, Subject};
use isacov_views::{DraftRef, KernelFilter, PageRef, Site};
use itertools::Itertools;

use super::params::Params;

/// The parameters that choose reports.
pub const SELECTION: [&str; 5] = ["commit", "branch", "pr", "where", "at"];

#[derive(Clone)]
pub struct Links {
    project: String,
    pub selection: Params,
}

impl Links {
    pub fn new(project: &str, params: &Params) -> Self {
        Self {
            project: project.to_owned(),
            selection: params.keeping(|name| SELECTION.contains(&name)),
        }
    }

    /// Returns links to a project's default selection.
    pub fn of_project(project: &str) -> Self {
        Self::new(project, &Params::default())
    }

    /// Returns a page's path, without a query. The front page is `""`.
    pub fn path(&self, page: &str) -> String {
        format!("/p/{}{page}", self.project)
    }

    pub fn page(&self, page: &str) -> String {
        self.to(page, &[])
    }

    pub fn to(&self, page: &str, pairs: &[(&str, &str)]) -> String {
        let mut params = self.selection.clone();
        params.0.retain(|(name, _)| pairs.iter().all(|(other, _)| name != other));
        params
            .0
            .extend(pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())));
        params.url(&self.path(page))
    }

    pub fn lcov(&self) -> String {
        self.selection.url(&format!("/api/v1/projects/{}/lcov", self.project))
    }

    pub fn test(&self, name: &str) -> String {
        self.to("/test", &[("name", name)])
    }

    pub fn kernel(&self, kernel: &Kernel) -> String {
        self.about_kernel("/kernel", "name", kernel)
    }

    fn kernels(&self, filter: &KernelFilter) -> String {
        let parameters = filter.parameters();
        let pairs = parameters.iter().map(|(name, value)| (*name, value.as_str()));
        self.to("/kernels", &pairs.collect_vec())
    }

    fn about_kernel(&self, page: &str, parameter: &str, kernel: &Kernel) -> String {
        let binary = kernel.binary.as_deref().unwrap_or_default();
        let arch = kernel.arch.as_ref().map_or("", |arch| arch.name());
        self.to(page, &[(parameter, &kernel.name), ("binary", binary), ("arch", arch)])
    }

    /// Links to the leaks in the same binary.
    pub fn leaks_like(&self, leak: &Leak) -> String {
        self.to("/leaks", &[("binary", &leak.binary)])
    }

    /// Links to the draft of an issue about a test and the other tests of its incident.
    pub fn draft(&self, test: &str, when: Option<&Condition>) -> String {
        self.to(
            "/draft",
            &[("incident", test), ("when", &when.map(ToString::to_string).unwrap_or_default())],
        )
    }

    pub fn report(&self, id: ReportId) -> String {
        self.path(&format!("/reports/{id}"))
    }

    /// Links to the page for one item of the worklist. A known issue links to its tracker.
    pub fn worklist_item(&self, item: &Item) -> String {
        self.url(PageRef::of_item(item))
    }

    fn line(&self, item: &Item) -> String {
        let page = match (&item.subject, item.kind) {
            (Subject::Leaks { .. }, _) => "/leaks",
            (Subject::Tests(_), Kind::NeverRan) => "/never-ran",
            (Subject::Tests(_), _) => "/matrix",
            _ => "/kernels",
        };
        self.to(page, &[("line", &item.id.to_string())])
    }

    /// Links to the reports that have these labels.
    pub fn reports_of(&self, labels: &Labels) -> String {
        let conditions =
            labels.iter().map(|(key, value)| Condition::Is(key.clone(), Glob::new(value)));
        self.to("/reports", &[("where", &Condition::all(conditions.collect()).to_string())])
    }
}

impl Site for Links {
    fn url(&self, page: PageRef) -> String {
        match page {
            PageRef::Kernels(filter) => self.kernels(&filter),
            PageRef::VanishedKernels => self.to("/kernels", &[("vanished", "true")]),
            PageRef::Line(item) => self.line(item),
            PageRef::Section(kind) => self.to("", &[("kind", kind.as_str())]),
            PageRef::Kernel(kernel) => self.kernel(kernel),
            PageRef::Blocks(kernel) => self.kernel(kernel) + "#blocks",
            PageRef::Methods(feature) => {
                self.to("/kernels", &[("feature", feature.name())]) + "#methods"
            }
            PageRef::Test(name) => self.test(name),
            PageRef::TestsWhere(when) => self.to("/matrix", &[("where", &when.to_string())]),
            PageRef::Leaks(Some(leak)) => self.leaks_like(leak),
            PageRef::Leaks(None) => self.page("/leaks"),
            PageRef::Issue(url) => url.to_owned(),
            PageRef::Fleet => self.path("/fleet"),
            PageRef::Reports(Some(labels)) => self.reports_of(labels),
            PageRef::Reports(None) => self.page("/reports"),
            PageRef::Report(id) => self.report(id),
        }
    }

    fn draft_url(&self, draft: DraftRef) -> Option<String> {
        Some(match draft {
            DraftRef::Incident(test, when) => self.draft(test, when),
            DraftRef::Kernel(kernel) => self.about_kernel("/draft", "kernel", kernel),
            DraftRef::Waiver(kernel) => self.about_kernel("/waive", "kernel", kernel),
            DraftRef::Leak(Leak { function, binary, feature, .. }) => self.to(
                "/draft",
                &[("leak", function), ("binary", binary), ("feature", feature.name())],
            ),
            DraftRef::Leaks(binary) => self.to("/draft", &[("leak", "*"), ("binary", binary)]),
        })
    }

    fn is_offline(&self) -> bool {
        false
    }
}
