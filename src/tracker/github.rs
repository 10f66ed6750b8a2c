//! GitHub's REST API.

use std::time::Duration;

use isacov_core::model::settings::check_repo;
use isacov_core::model::{Glob, IssueNumber, is_web_link};
use jiff::Timestamp;
use reqwest::header::{ETAG, HeaderValue, IF_NONE_MATCH};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Error;
use super::error::error_message;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 30;
const MAX_REDIRECTS: usize = 10;

/// Options that the server's operator sets. A project's settings cannot change them.
pub struct GitHubOptions {
    /// The API's address.
    pub url: String,
    pub token: Option<String>,
    /// The repositories in which issues may be filed and read.
    pub repos: Vec<Glob>,
    pub timeout: Duration,
}

pub struct GitHub {
    options: GitHubOptions,
    /// The address of the website.
    site: String,
    /// Absent without a token.
    http: Option<reqwest::Client>,
    /// GitHub asks for writes one at a time, a second apart.
    next_write: Mutex<Instant>,
}

/// An issue that exists on GitHub.
#[derive(Clone)]
pub struct Filed {
    pub url: String,
    pub number: IssueNumber,
}

/// What GitHub last said about an issue.
#[derive(Clone)]
pub struct IssueState {
    /// A deleted issue counts as closed, since nobody is working on it.
    pub is_closed: bool,
    /// Where it is now, if it was transferred or its repository was renamed.
    pub moved_to: Option<Filed>,
    etag: Option<HeaderValue>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    html_url: String,
    body: Option<String>,
    state: Option<String>,
    pull_request: Option<serde::de::IgnoredAny>,
}

impl GitHub {
    pub fn new(mut options: GitHubOptions) -> Result<Self, reqwest::Error> {
        options.url.truncate(options.url.trim_end_matches('/').len());
        // Follow redirects on the same host, which is how a transferred issue is found.
        let redirect = Policy::custom(|step| match step.previous() {
            [first, rest @ ..]
                if first.origin() == step.url().origin() && rest.len() < MAX_REDIRECTS =>
            {
                step.follow()
            }
            _ => step.stop(),
        });
        let builder = reqwest::Client::builder()
            .redirect(redirect)
            .user_agent(concat!("isacov/", env!("CARGO_PKG_VERSION")))
            .timeout(options.timeout);
        let http = options.token.is_some().then(|| builder.build()).transpose()?;
        let site = site_of(&options.url);
        Ok(Self { options, site, http, next_write: Mutex::new(Instant::now()) })
    }

    /// The link to a repository's form for a new issue, with `{title}` and `{body}` in it.
    pub fn link_template(&self, repo: &str) -> String {
        format!("{}/{repo}/issues/new?title={{title}}&body={{body}}", self.site)
    }

    /// The issue that a link leads to, if it is on this GitHub.
    pub fn issue_at(&self, url: &str) -> Option<IssueNumber> {
        let path = [&self.site, &self.options.url]
            .into_iter()
            .find_map(|base| url.strip_prefix(base.as_str())?.strip_prefix('/'))?;
        let (repo, number) =
            path.split(['#', '?']).next()?.trim_end_matches('/').split_once("/issues/")?;
        check_repo(repo).ok()?;
        Some(IssueNumber { repo: repo.to_owned(), number: number.parse().ok()? })
    }

    pub fn has_token(&self) -> bool {
        self.http.is_some()
    }

    pub fn check_allowed(&self, repo: &str) -> Result<&reqwest::Client, Error> {
        let instead = "open the prefilled link instead";
        let http = self.http.as_ref().ok_or_else(|| {
            Error::NotAllowed(format!("the server has no ISACOV_GITHUB_TOKEN; {instead}"))
        })?;
        let is_listed = |glob: &Glob| {
            Glob::new(glob.as_str().trim().to_lowercase()).matches(&repo.to_lowercase())
        };
        if !self.options.repos.iter().any(is_listed) {
            return Err(Error::NotAllowed(format!(
                "ISACOV_GITHUB_REPOS does not list {repo}; have it added, or {instead}"
            )));
        }
        Ok(http)
    }

    pub async fn create(&self, repo: &str, title: &str, body: &str) -> Result<Filed, Error> {
        let request =
            self.request(Method::POST, repo, "")?.json(&json!({"title": title, "body": body}));
        let mut next_write = self.next_write.lock().await;
        tokio::time::sleep_until(*next_write).await;
        *next_write = Instant::now() + Duration::from_secs(1);
        drop(next_write);
        let response = send(request, repo).await?;
        // A redirect may have turned the request into a listing.
        if response.status() != StatusCode::CREATED {
            return Err(Error::Refused(format!(
                "{repo} has moved; put its new name in the project's settings"
            )));
        }
        response.json::<Issue>().await?.into_filed(repo)
    }

    /// Finds the issue whose body contains `marker`, among those updated after `since`.
    ///
    /// This lists the issues, because the search API is slow to show new ones.
    pub async fn find(
        &self,
        repo: &str,
        marker: &str,
        since: Timestamp,
    ) -> Result<Option<Filed>, Error> {
        let since = since.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        for page in 1..=MAX_PAGES {
            let request = self
                .request(Method::GET, repo, "")?
                .query(&[("per_page", PAGE_SIZE), ("page", page)])
                .query(&[
                    ("state", "all"),
                    ("sort", "created"),
                    ("direction", "desc"),
                    ("since", &since),
                ]);
            let response = send(request, repo).await?;
            let has_next = response
                .headers()
                .get("link")
                .and_then(|header| header.to_str().ok())
                .is_some_and(|links| links.contains("rel=\"next\""));
            let mut issues = response.json::<Vec<Issue>>().await?.into_iter();
            let found = issues.find(|issue| {
                issue.pull_request.is_none()
                    && issue.body.as_ref().is_some_and(|body| body.contains(marker))
            });
            if found.is_some() || !has_next {
                return found.map(|issue| issue.into_filed(repo)).transpose();
            }
        }
        Err(Error::Refused(format!(
            "{repo} has too many new issues to tell whether this one was filed; look for it, and link it"
        )))
    }

    /// Reads an issue's state. If it is still the `earlier` one, that costs none of the rate limit.
    pub async fn state(
        &self,
        issue: &IssueNumber,
        earlier: Option<&IssueState>,
    ) -> Result<IssueState, Error> {
        let mut request = self.request(Method::GET, &issue.repo, &format!("/{}", issue.number))?;
        if let Some(etag) = earlier.and_then(|earlier| earlier.etag.as_ref()) {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let response = request.send().await?;
        match (response.status(), earlier) {
            (StatusCode::NOT_MODIFIED, Some(earlier)) => Ok(earlier.clone()),
            (StatusCode::OK, _) => {
                let etag = response.headers().get(ETAG).cloned();
                let Issue { html_url: url, state, .. } = response.json().await?;
                // Where the server may not read, the old address goes on leading to the issue.
                let number = self.issue_at(&url).filter(|number| {
                    let is_same = number.repo.eq_ignore_ascii_case(&issue.repo)
                        && number.number == issue.number;
                    !is_same && self.check_allowed(&number.repo).is_ok()
                });
                Ok(IssueState {
                    is_closed: state.as_deref() == Some("closed"),
                    moved_to: number.map(|number| Filed { url, number }),
                    etag,
                })
            }
            (StatusCode::GONE, _) => {
                // The same status means that the repository's issues are disabled.
                let message = error_message(&response.json().await.unwrap_or_default());
                if !message.contains("deleted") {
                    return Err(Error::Refused(format!("GitHub answered 410 Gone ({message})")));
                }
                Ok(IssueState { is_closed: true, moved_to: None, etag: None })
            }
            _ => Err(Error::from_response(response, &issue.repo).await),
        }
    }

    fn request(&self, method: Method, repo: &str, rest: &str) -> Result<RequestBuilder, Error> {
        let url = format!("{}/repos/{repo}/issues{rest}", self.options.url);
        let token = self.options.token.as_deref().unwrap_or_default();
        Ok(self
            .check_allowed(repo)?
            .request(method, url)
            .bearer_auth(token)
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28"))
    }
}

/// Finds the website of an API. An Enterprise Server has its API at `/api/v3`, and the others at `api.`.
fn site_of(api: &str) -> String {
    match (api.strip_suffix("/api/v3"), api.strip_prefix("https://api.")) {
        (Some(site), _) => site.to_owned(),
        (None, Some(host)) => format!("https://{host}"),
        (None, None) => "https://github.com".to_owned(),
    }
}

async fn send(request: RequestBuilder, repo: &str) -> Result<Response, Error> {
    let response = request.send().await?;
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(Error::from_response(response, repo).await)
    }
}

impl Issue {
    fn into_filed(self, repo: &str) -> Result<Filed, Error> {
        if !is_web_link(&self.html_url) {
            return Err(Error::Uncertain("its answer holds no link".to_owned()));
        }
        Ok(Filed {
            url: self.html_url,
            number: IssueNumber { repo: repo.to_owned(), number: self.number },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_lead_to_the_site_of_the_api() {
        for (api, site) in [
            ("https://api.github.com/", "https://github.com"),
            ("https://api.acme.ghe.com", "https://acme.ghe.com"),
            ("https://api.example.com/api/v3", "https://api.example.com"),
        ] {
            let (url, repos, timeout) = (api.to_owned(), Vec::new(), Duration::ZERO);
            let github = GitHub::new(GitHubOptions { url, token: None, repos, timeout }).unwrap();
            assert!(github.link_template("a/b").starts_with(&format!("{site}/a/b/issues/new?")));
            let issue = github.issue_at(&format!("{site}/a/b/issues/7"));
            assert_eq!(issue, Some(IssueNumber { repo: "a/b".to_owned(), number: 7 }));
        }
    }
}
