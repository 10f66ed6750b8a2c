//! The draft that a request asks for, and the tracker that it would go to.

use super::Result;
use super::params::bad;
use super::viewing::Viewing;
use crate::analysis::draft::Draft;
use crate::model::settings::Tracker;
use crate::service::Subject;

pub struct Drafted {
    pub draft: Draft,
    pub tracker: Option<Tracker>,
    /// All that could be chosen, the likeliest first.
    pub trackers: Vec<Tracker>,
}

impl Drafted {
    pub async fn from_params(viewing: &Viewing) -> Result<Self> {
        let Viewing { app, view, params, .. } = viewing;
        let subject = params.subject()?;
        let link = viewing.permalink(|links| match &subject {
            Subject::Tests(tests) if tests.len() == 1 => links.test(&tests[0]),
            Subject::Tests(_) => links.page("/matrix"),
            Subject::Kernel(kernel) => links.to(
                "/kernel",
                &[
                    ("name", &kernel.name),
                    ("binary", params.text("binary")),
                    ("arch", params.text("arch")),
                ],
            ),
        });
        let draft = app.service.draft(view, &subject, &link).await?;
        let trackers = view.trackers(&subject);
        let tracker = match (params.get("repo"), params.get("tracker")) {
            (Some(repo), _) => Some(Tracker::github(repo.trim()).map_err(|why| bad("repo", why))?),
            (None, Some(name)) => {
                let named = trackers.iter().find(|tracker| tracker.name == name);
                Some(
                    named
                        .ok_or_else(|| {
                            bad("tracker", "the project's settings name no such tracker")
                        })?
                        .clone(),
                )
            }
            (None, None) => trackers.first().cloned(),
        };
        Ok(Self { draft, tracker, trackers })
    }
}
