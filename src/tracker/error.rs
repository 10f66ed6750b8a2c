//! Errors from GitHub. Each message says what to do next.

use isacov_core::model::limits::shorten;
use itertools::Itertools;
use jiff::Timestamp;
use reqwest::{Response, StatusCode};
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server has no token, or is not configured to use this repository.
    #[error("{0}")]
    NotAllowed(String),
    #[error("GitHub's rate limit is used up; try again in {seconds} seconds")]
    RateLimited { seconds: u64 },
    /// GitHub rejected the title or body, and may accept an edited one.
    #[error("GitHub refused the issue's text ({0}); edit it, and file it again")]
    Rejected(String),
    #[error("{0}")]
    Refused(String),
    /// There was no clear answer, so the request may have succeeded.
    #[error("GitHub did not answer ({0}); try again, and the issue will not be filed twice")]
    Uncertain(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let reason = match error {
            _ if error.is_timeout() => "it timed out",
            _ if error.is_connect() => "it cannot be reached",
            _ => "its answer was cut short or unreadable",
        };
        Self::Uncertain(reason.to_owned())
    }
}

impl Error {
    pub(super) async fn from_response(response: Response, repo: &str) -> Self {
        let status = response.status();
        let wait = seconds_until_retry(&response);
        let message = error_message(&response.json().await.unwrap_or_default());
        let is_rate_limit = wait.is_some()
            || status == StatusCode::TOO_MANY_REQUESTS
            || message.contains("rate limit");
        let advice = match status.as_u16() {
            403 | 429 if is_rate_limit => {
                return Self::RateLimited { seconds: wait.unwrap_or(60).max(1) };
            }
            422 => return Self::Rejected(message),
            500.. => return Self::Uncertain(status.to_string()),
            300..=399 => format!("{repo} has moved; put its new name in the project's settings"),
            401 => {
                "the server's token is wrong or has expired; set a new one in ISACOV_GITHUB_TOKEN"
                    .to_owned()
            }
            403 => format!(
                "the server's token may not write issues in {repo}; give it that permission"
            ),
            404 => format!(
                "{repo} does not exist, or the server's token cannot see it; check its name and the token's access"
            ),
            410 => format!("issues are disabled in {repo}; enable them, or choose another tracker"),
            _ => "check ISACOV_GITHUB_URL".to_owned(),
        };
        Self::Refused(format!("GitHub answered {status} ({message}): {advice}"))
    }
}

fn seconds_until_retry(response: &Response) -> Option<u64> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok()?.parse::<u64>().ok();
    let reset_at =
        header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some(0));
    let now = Timestamp::now().as_second().unsigned_abs();
    header("retry-after").or(reset_at.map(|reset_at| reset_at.saturating_sub(now)))
}

/// Joins the `message` of an error's body with the details in its `errors`.
pub(super) fn error_message(body: &Value) -> String {
    let details = body["errors"].as_array().into_iter().flatten().map(|error| {
        ["field", "code", "message"].iter().filter_map(|key| error[key].as_str()).join(" ")
    });
    let summary = body["message"].as_str().map(str::to_owned);
    shorten(&summary.into_iter().chain(details).join(": "), 300).into_owned()
}
