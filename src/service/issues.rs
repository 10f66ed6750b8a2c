//! Known issues: recording and forgetting them.

use isacov_core::model::limits::{self, excerpt};
use isacov_core::model::{Access, Glob, KernelSelector, KnownIssue, Project, is_web_link};
use itertools::Itertools;
use jiff::Timestamp;

use super::access::action;
use super::leaks::no_such_leak;
use super::{Error, Result, Service, Subject, Topic, View, find_kernel};

impl View {
    /// Returns the known issues at `url`, or at a link to one of its comments.
    pub fn issues_at(&self, url: &str) -> Vec<&KnownIssue> {
        let issues = self.unfiltered.known.issues.iter();
        issues
            .filter(|issue| issue_page(&issue.url).eq_ignore_ascii_case(issue_page(url)))
            .collect()
    }
}

fn no_issue(id: i64) -> Error {
    Error::NotFound(format!("there is no known issue {id}"))
}

/// Drops the anchors of GitHub and GitLab. In other trackers, a fragment may name the issue itself.
fn issue_page(url: &str) -> &str {
    let anchor = ["#issuecomment-", "#issue-", "#note_"].iter().find_map(|anchor| url.find(anchor));
    url[..anchor.unwrap_or(url.len())].trim().trim_end_matches('/')
}

impl Service {
    /// Builds the record of an issue on `topic`, without its URL.
    pub(super) async fn issue_about(
        &self,
        view: &View,
        Topic { subject, when }: &Topic,
        by: &Access,
    ) -> Result<KnownIssue> {
        let issue = KnownIssue {
            when: when.clone(),
            recorded_at: Timestamp::now(),
            recorded_by: by.who().to_owned(),
            ..KnownIssue::default()
        };
        let issue = match subject {
            Subject::Kernel(selector) => {
                let coverage = self.coverage(view).await?;
                let kernel = find_kernel(&coverage, selector)?.kernel();
                let by_name =
                    KernelSelector { name: kernel.name.clone(), binary: None, arch: None };
                // An issue of an early release has only the name, and must be recognised as a repeat.
                let is_recorded_by_name = view
                    .unfiltered
                    .known
                    .issues
                    .iter()
                    .any(|issue| issue.kernel.as_ref() == Some(&by_name))
                    && coverage.kernels.iter().filter(|other| by_name.matches(other.id())).count()
                        == 1;
                let kernel =
                    if is_recorded_by_name { by_name } else { KernelSelector::exactly(kernel) };
                KnownIssue { kernel: Some(kernel), ..issue }
            }
            Subject::Leaks(selector) => {
                let found = view.selection.find_leaks(selector);
                if found.is_empty() {
                    return Err(no_such_leak(selector));
                }
                let leaks = found.iter().map(|found| found.id().lasting()).collect();
                KnownIssue { leaks, when: None, ..issue }
            }
            Subject::Tests(names) if names.is_empty() => {
                return Err(Error::Invalid("the issue names no test".to_owned()));
            }
            Subject::Tests(names) => {
                let tests: Vec<_> = names.iter().sorted().dedup().map(Glob::new).collect();
                let globs = tests.iter().filter(|glob| {
                    !glob.is_literal() && view.unfiltered.names.id(glob.as_str()).is_none()
                });
                limits::check(globs.count(), limits::MAX_GLOBS, "globs in an issue")
                    .map_err(Error::Invalid)?;
                KnownIssue {
                    seen: view.unfiltered.values_seen(&tests, when.as_ref()),
                    tests,
                    ..issue
                }
            }
        };
        Ok(KnownIssue { baseline: Some(self.baseline(&view.project, &issue).await?), ..issue })
    }

    /// Records an issue that is already in a tracker. Returns its id, and whether it is new here.
    pub async fn link_issue(
        &self,
        view: &View,
        topic: &Topic,
        url: &str,
        any_value: bool,
        by: &Access,
    ) -> Result<(i64, bool)> {
        let url = url.trim();
        if !is_web_link(url) || url.contains(' ') || url.len() > limits::MAX_LABEL_BYTES {
            return Err(Error::Invalid(format!(
                "`{}` is not an issue's http or https link",
                excerpt(url)
            )));
        }
        let issue = KnownIssue {
            url: url.to_owned(),
            any_value,
            github: self.github.issue_at(url),
            ..self.issue_about(view, topic, by).await?
        };
        Ok(self.store.record_issue(view.project.id, issue).await?)
    }

    pub async fn known_issue(&self, project: &Project, id: i64) -> Result<KnownIssue> {
        let issues = self.store.known_issues(project.id).await?;
        issues.into_iter().find(|issue| issue.id == id).ok_or_else(|| no_issue(id))
    }

    pub async fn forget_issue(&self, project: &Project, id: i64, by: &Access) -> Result<()> {
        let issue = self.known_issue(project, id).await?;
        let action = action(by.who(), format!("forgot {}", issue.url));
        self.store
            .forget_issue(project.id, id, &action)
            .await?
            .then_some(())
            .ok_or_else(|| no_issue(id))
    }
}
