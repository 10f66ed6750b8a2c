//! The HTTP client for a server's API, with retries.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use isacov_core::model::Project;
use isacov_core::model::limits::shorten;
use jiff::Timestamp;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::RETRY_AFTER;
use reqwest::{Method, StatusCode, Url};
use serde_json::Value;

use crate::terminal::warn;

const MAX_RETRY_DELAY: Duration = Duration::from_secs(300);

/// Why a command is skipped in a job that gets no secrets.
pub const NO_TOKEN: &str = "a pull request from a fork has no token, and nor has Dependabot";

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Connection {
    /// The server's address.
    #[arg(long, env = "ISACOV_SERVER", value_name = "URL", hide_env_values = true)]
    server: Option<String>,
    #[arg(long, env = "ISACOV_PROJECT")]
    project: Option<String>,
    #[arg(long, env = "ISACOV_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// How often to try again while the server is out of reach or busy.
    #[arg(long, env = "ISACOV_RETRIES", default_value_t = 5)]
    retries: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    /// The server is down, out of reach or overloaded.
    #[error("{0}")]
    Outage(String),
    #[error("{0}")]
    Refused(String),
    /// The request names something that does not exist, or is ambiguous.
    #[error("{0}")]
    Unknown(String, StatusCode),
}

impl ServerError {
    pub fn not_isacov() -> Self {
        Self::Refused("the answer is not an isacov server's".to_owned())
    }
}

pub struct Client {
    http: reqwest::blocking::Client,
    /// The URL of the server's or the project's API, ending in a slash.
    base: Url,
    token: Option<String>,
    retries: u32,
}

impl Connection {
    /// Returns the token, if one is set. Azure Pipelines leaves `$(NAME)` in place of a secret that
    /// it withholds, which counts as unset.
    pub fn token(&self) -> Option<&str> {
        self.token
            .as_deref()
            .map(str::trim)
            .filter(|token| !token.is_empty() && !token.starts_with("$("))
    }

    pub fn project(&self) -> Option<&str> {
        self.project.as_deref().filter(|project| !project.is_empty())
    }

    /// Opens a client for the project's routes.
    pub fn open(&self) -> Result<Client> {
        let client = self.open_server()?;
        let project =
            self.project().context("name the project with --project or ISACOV_PROJECT")?;
        Project::check_name(project).map_err(|why| anyhow!(why))?;
        Ok(Client { base: client.base.join(&format!("projects/{project}/"))?, ..client })
    }

    pub fn open_server(&self) -> Result<Client> {
        let server = self.server.as_deref().filter(|server| !server.is_empty());
        let server = server.context("name the server with --server or ISACOV_SERVER")?;
        let base = Url::parse(&format!("{}/api/v1/", server.trim_end_matches('/')));
        let base = base.ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let base = base.context("the server's address must begin with http:// or https://")?;
        Client::new(base, self.token(), self.retries, Duration::from_secs(300))
    }

    pub fn retries(&self) -> u32 {
        self.retries
    }
}

impl Client {
    /// `base` must end in a slash.
    pub fn new(base: Url, token: Option<&str>, retries: u32, timeout: Duration) -> Result<Self> {
        use_ring_for_tls();
        // A redirect would turn a POST into a GET, whose answer could be mistaken for a receipt.
        let mut http = reqwest::blocking::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("isacov/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .timeout(timeout);
        if base.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, base, token: token.map(str::to_owned), retries })
    }

    pub fn without_retries(self) -> Self {
        Self { retries: 0, ..self }
    }

    /// Sends a request that is safe to repeat. `customise` adds its body and headers for each try.
    pub fn send(
        &self,
        method: &Method,
        path: &str,
        customise: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, ServerError> {
        let mut tries = 0;
        loop {
            let request = self.http.request(method.clone(), format!("{}{path}", self.base));
            let request = self.token.iter().fold(request, RequestBuilder::bearer_auth);
            let (why, requested_delay) = match customise(request).send() {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) if matches!(response.status().as_u16(), 404 | 422) => {
                    let status = response.status();
                    return Err(ServerError::Unknown(describe_failure(response), status));
                }
                Ok(response) if !is_transient(response.status()) => {
                    return Err(ServerError::Refused(describe_failure(response)));
                }
                Ok(response) => {
                    let requested_delay = retry_after(&response);
                    (describe_failure(response), requested_delay)
                }
                Err(error) if error.is_builder() => {
                    return Err(ServerError::Refused(format!("{:#}", anyhow!(error))));
                }
                Err(error) => {
                    let server = self.base.origin().ascii_serialization();
                    let error = anyhow!(error.without_url());
                    (format!("cannot reach {server}: {}", error.root_cause()), None)
                }
            };
            if tries == self.retries {
                return Err(ServerError::Outage(why));
            }
            let wait = requested_delay.unwrap_or_else(|| backoff(tries)).min(MAX_RETRY_DELAY);
            warn(&format!("{why}; trying again in {:.1} s", wait.as_secs_f64()));
            std::thread::sleep(wait);
            tries += 1;
        }
    }
}

/// Selects the cryptography of every TLS connection in this process. rustls's default,
/// AWS-LC, would take a quarter of the client's build time.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, which docs/operation.md states"
)]
pub fn use_ring_for_tls() {
    // An error only means that it was selected before.
    _ = rustls::crypto::ring::default_provider().install_default();
}

fn is_transient(status: StatusCode) -> bool {
    status.is_server_error()
        || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
}

/// Returns a delay that doubles from about a second. The jitter keeps the jobs of one run from
/// retrying together.
fn backoff(tries: u32) -> Duration {
    Duration::from_millis(u64::from(500 + getrandom::u32().unwrap_or(0) % 500) << tries.min(6))
}

/// Parses `Retry-After`, which holds seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let until = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
        Some(until.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    })
}

fn describe_failure(response: Response) -> String {
    let status = response.status();
    let moved = response
        .headers()
        .get("location")
        .and_then(|location| location.to_str().ok())
        .map(|location| format!("it has moved to {location}"));
    let problem = response.json::<Value>().unwrap_or_default();
    // GitHub and GitLab give a `message`.
    let detail = problem["detail"].as_str().or(problem["message"].as_str()).map(str::to_owned);
    let detail =
        detail.or(moved).map(|detail| format!(": {}", shorten(&detail, 1000))).unwrap_or_default();
    format!("the server answered {status}{detail}")
}
