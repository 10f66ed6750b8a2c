//! The draft that a request asks for, and the tracker that it would go to.

use isacov_core::model::limits::excerpt;
use isacov_core::model::settings::Tracker;
use isacov_core::render::draft::Draft;

use super::Result;
use super::params::{Params, bad};
use super::viewing::Viewing;
use crate::service::{Error, Subject, Topic, View};

pub struct Drafted {
    /// What the issue is judged on. For tests, the request's filter is in the topic instead.
    pub view: View,
    pub topic: Topic,
    pub draft: Draft,
    /// The project's trackers, the likeliest first.
    pub trackers: Vec<Tracker>,
}

impl Drafted {
    /// Builds the draft from the parameters `test`, `kernel` or `leak`, and `when`.
    pub async fn new(viewing: &Viewing, params: &Params) -> Result<Self> {
        let service = &viewing.app.service;
        let (view, topic) = service.absorb_filter(&viewing.view, params.topic()?).await?;
        let link = viewing.permalink(|links| match &topic.subject {
            Subject::Tests(tests) if tests.len() == 1 => links.test(&tests[0]),
            Subject::Tests(_) => links.page("/matrix"),
            Subject::Leaks(leaks) => links.to(
                "/leaks",
                &[
                    ("q", leaks.function.as_str()),
                    ("binary", params.text("binary")),
                    ("feature", params.text("feature")),
                ],
            ),
            Subject::Kernel(kernel) => links.to(
                "/kernel",
                &[
                    ("name", &kernel.name),
                    ("binary", params.text("binary")),
                    ("arch", params.text("arch")),
                ],
            ),
        });
        let draft = service.draft(&view, &topic, &link).await?;
        Ok(Self { trackers: view.trackers(&topic), view, topic, draft })
    }

    /// Returns the tracker that the parameter `repo` or else `tracker` names, or else the likeliest.
    pub fn tracker(&self, params: &Params) -> Result<Option<Tracker>> {
        if let Some(repo) = params.get("repo") {
            return Ok(Some(Tracker::github(repo.trim()).map_err(|why| bad("repo", why))?));
        }
        let Some(name) = params.get("tracker") else { return Ok(self.trackers.first().cloned()) };
        let unknown = || {
            Error::Invalid(format!("the project's settings name no tracker `{}`", excerpt(name)))
        };
        let named = self.trackers.iter().find(|tracker| tracker.name == name);
        Ok(Some(named.ok_or_else(unknown)?.clone()))
    }

    /// Returns the XFAIL lines, under the URL of an issue that is known for the same tests and condition.
    pub fn xfail_lines(&self) -> Option<String> {
        let Subject::Tests(tests) = &self.topic.subject else { return None };
        let selection = &self.view.selection;
        let known = selection
            .known
            .about(selection.test(tests.first()?)?)
            .filter(|issue| issue.when == self.topic.when)
            .last();
        Some(self.draft.xfail.as_ref()?.lines(known.map(|issue| issue.url.as_str())))
    }
}
