//! A pull request on GitHub, or a merge request on GitLab, through their REST APIs.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use isacov_probe::Environment;
use reqwest::blocking::Response;
use reqwest::header::LINK;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::connection::{Client, ServerError};

/// A comment is not worth holding up the job for long.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RETRIES: u32 = 2;
const MAX_PAGES: u32 = 100;

enum Forge {
    GitHub,
    GitLab,
}

pub struct PullRequest {
    client: Client,
    forge: Forge,
    /// The path of the repository in the API.
    repository: String,
    number: u64,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    /// GitHub gives none for a deleted account.
    #[serde(alias = "user")]
    author: Option<User>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    r#type: Option<String>,
}

impl PullRequest {
    pub fn open(env: &Environment, number: u64, retries: u32) -> Result<Self> {
        let variable = |name| env.get(name).with_context(|| format!("{name} is not set"));
        let (forge, token, api, repository) = if env.get("GITHUB_ACTIONS").is_some() {
            let token = env.get("GITHUB_TOKEN").or(env.get("GH_TOKEN"));
            let token = token.context("set GITHUB_TOKEN to ${{ github.token }} in this step")?;
            let repository = format!("repos/{}", variable("GITHUB_REPOSITORY")?);
            (Forge::GitHub, token, variable("GITHUB_API_URL")?, repository)
        } else if env.get("GITLAB_CI").is_some() {
            let token = env.get("GITLAB_TOKEN").context(
                "GitLab lets no job token write a comment; set GITLAB_TOKEN to an access token",
            )?;
            // A fork's pipeline has another CI_PROJECT_ID.
            let repository = format!("projects/{}", variable("CI_MERGE_REQUEST_PROJECT_ID")?);
            (Forge::GitLab, token, variable("CI_API_V4_URL")?, repository)
        } else {
            bail!("this is no job of GitHub Actions or GitLab CI");
        };
        let api =
            Url::parse(&format!("{}/", api.trim_end_matches('/'))).context("the API's address")?;
        let client = Client::new(api, Some(token), retries.min(MAX_RETRIES), TIMEOUT)?;
        Ok(Self { client, forge, repository, number })
    }

    /// Says what lets a token comment.
    pub fn needs(&self) -> &'static str {
        match self.forge {
            Forge::GitHub => "the job needs the permission `pull-requests: write`",
            Forge::GitLab => "GITLAB_TOKEN needs the scope `api` and the role Reporter",
        }
    }

    /// Returns the newest commit of its branch.
    pub fn head(&self) -> Result<String> {
        let (kind, field) = match self.forge {
            Forge::GitHub => ("pulls", "/head/sha"),
            Forge::GitLab => ("merge_requests", "/sha"),
        };
        let request: Value =
            read(self.get(&format!("{}/{kind}/{}", self.repository, self.number))?)?;
        let commit = request.pointer(field).and_then(Value::as_str);
        Ok(commit.context("the pull request has no head")?.to_owned())
    }

    /// Returns the comments that this token wrote. It may be allowed to change other people's too.
    pub fn own_comments(&self) -> Result<Vec<Comment>> {
        let own_id = match (self.get("user"), &self.forge) {
            // A job's token belongs to an app, and cannot ask who it is.
            (Err(ServerError::Refused(_)), Forge::GitHub) => None,
            (answer, _) => Some(read::<User>(answer?)?.id),
        };
        let is_own = |author: &User| match own_id {
            Some(id) => author.id == id,
            None => author.r#type.as_deref() == Some("Bot"),
        };
        let mut own = Vec::new();
        for page in 1..=MAX_PAGES {
            let answer = self.get(&format!("{}?per_page=100&page={page}", self.comments_path()))?;
            let links = answer.headers().get(LINK).and_then(|links| links.to_str().ok());
            let is_last = !links.is_some_and(|links| links.contains(r#"rel="next""#));
            let comments = read::<Vec<Comment>>(answer)?.into_iter();
            own.extend(comments.filter(|comment| comment.author.as_ref().is_some_and(is_own)));
            if is_last {
                return Ok(own);
            }
        }
        bail!("the pull request has too many comments to search")
    }

    /// A retry can add the comment twice.
    pub fn add_comment(&self, body: &str) -> Result<()> {
        self.send(&Method::POST, &self.comments_path(), Some(body))?;
        Ok(())
    }

    pub fn edit_comment(&self, comment: &Comment, body: &str) -> Result<()> {
        let method = match self.forge {
            Forge::GitHub => Method::PATCH,
            Forge::GitLab => Method::PUT,
        };
        self.send(&method, &self.comment_path(comment), Some(body))?;
        Ok(())
    }

    pub fn delete_comment(&self, comment: &Comment) -> Result<()> {
        match self.send(&Method::DELETE, &self.comment_path(comment), None) {
            // Another job was quicker.
            Ok(_) | Err(ServerError::Unknown(..)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn comments_path(&self) -> String {
        let Self { repository, number, .. } = self;
        match self.forge {
            Forge::GitHub => format!("{repository}/issues/{number}/comments"),
            Forge::GitLab => format!("{repository}/merge_requests/{number}/notes"),
        }
    }

    fn comment_path(&self, Comment { id, .. }: &Comment) -> String {
        match self.forge {
            Forge::GitHub => format!("{}/issues/comments/{id}", self.repository),
            Forge::GitLab => format!("{}/{id}", self.comments_path()),
        }
    }

    fn get(&self, path: &str) -> Result<Response, ServerError> {
        self.send(&Method::GET, path, None)
    }

    fn send(
        &self,
        method: &Method,
        path: &str,
        body: Option<&str>,
    ) -> Result<Response, ServerError> {
        self.client.send(method, path, |request| match body {
            Some(body) => request.json(&json!({"body": body})),
            None => request,
        })
    }
}

fn read<T: DeserializeOwned>(answer: Response) -> Result<T> {
    answer.json().map_err(reqwest::Error::without_url).context("the answer is not the API's")
}
