//! Posting events to the webhooks that the server's operator has configured.

mod message;

use std::time::Duration;

use isacov_core::model::{Event, Glob, is_web_link};
pub use message::MAX_EVENTS;
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

pub const TIMEOUT: Duration = Duration::from_secs(10);

/// No message holds a webhook's address, which is a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("entry {0} is neither a URL nor PROJECT=URL")]
    BadEntry(usize),
    #[error("the webhook answered {0}")]
    Refused(StatusCode),
    #[error("{0:#}")]
    Unreachable(anyhow::Error),
}

pub struct Webhooks {
    /// The address for the projects that match each glob. The first match counts.
    rules: Vec<(Glob, Url)>,
    /// The server's own address, for links.
    origin: String,
    http: reqwest::Client,
}

pub struct Webhook<'a> {
    url: &'a Url,
    all: &'a Webhooks,
}

impl Webhooks {
    /// Reads entries such as `mylib=https://… https://…`. One without a glob is for every project.
    pub fn new(entries: &str, origin: String) -> Result<Self, Error> {
        let rule = |(number, entry): (usize, &str)| {
            let (projects, url) =
                entry.split_once('=').filter(|_| !is_web_link(entry)).unwrap_or(("*", entry));
            let url = Url::parse(url).ok().filter(|_| is_web_link(url));
            Ok((Glob::new(projects), url.ok_or(Error::BadEntry(number))?))
        };
        let rules = (1..).zip(entries.split_whitespace()).map(rule).collect::<Result<_, _>>()?;
        let http = reqwest::Client::builder()
            .redirect(Policy::none())
            .user_agent(concat!("isacov/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT);
        Ok(Self { rules, origin, http: http.build().map_err(unreachable)? })
    }

    pub fn of(&self, project: &str) -> Option<Webhook<'_>> {
        let (_, url) = self.rules.iter().find(|(projects, _)| projects.matches(project))?;
        Some(Webhook { url, all: self })
    }
}

impl Webhook<'_> {
    /// Posts up to [`MAX_EVENTS`] events as one message.
    pub async fn post(&self, project: &str, events: &[&Event]) -> Result<(), Error> {
        let message = message::of(&self.all.origin, project, events);
        let sent = self.all.http.post(self.url.clone()).json(&message).send().await;
        match sent.map_err(unreachable)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(Error::Refused(status)),
        }
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::Unreachable(error.without_url().into())
}
