mod annotations;
mod comment;
mod forge;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use annotations::Annotation;
use anyhow::{Context, Result, anyhow, ensure};
use forge::PullRequest;
use isacov_core::model::{Labels, TAG_PREFIX};
use isacov_core::text::markdown::code;
use isacov_core::text::plural;
use isacov_probe::Environment;
use isacov_probe::ci::{self, Job};
use itertools::Itertools;
use reqwest::blocking::Response;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::connection::{Client, Connection, NO_TOKEN, ServerError};
use crate::terminal::{printable, warn};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The summary names at most this many targets for each reason that `--strict` fails.
const MAX_NAMED_TARGETS: usize = 10;

/// Fail if a commit breaks a test, or leaves a kernel unexecuted. Old gaps never fail it.
///
/// It prints a summary in Markdown, and adds that to GITHUB_STEP_SUMMARY where it is set.
#[derive(clap::Args)]
pub struct Check {
    /// The commit to check [default: from the CI service, or from git]
    #[arg(long)]
    commit: Option<String>,
    /// The commit to compare it with [default: its nearest ancestor with reports on the default branch]
    #[arg(long)]
    base: Option<String>,
    /// Wait up to this long for the base's targets, and for every shard, to report at the commit.
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u32,
    /// Also fail if nothing was compared, or if a target of the base or a shard has not reported.
    #[arg(long)]
    strict: bool,
    /// Keep the summary as one comment on the pull request, with GITHUB_TOKEN or GITLAB_TOKEN. On
    /// GitHub, also annotate the kernels that did not run. This never changes the exit code.
    #[arg(long)]
    comment: bool,
    /// Write those annotations as a Code Quality report for GitLab.
    #[arg(long, value_name = "FILE")]
    code_quality: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

/// The reports to check.
#[derive(Clone, Copy)]
struct Head<'a> {
    commit: &'a str,
    pr: Option<u64>,
    /// A tag's commit usually has reports on a branch too.
    tag: Option<&'a str>,
}

#[derive(Deserialize)]
struct Comparison {
    ok: bool,
    compared: usize,
    awaited: Vec<Labels>,
    summary: String,
}

/// A page of a comparison's `target-missing` changes.
#[derive(Deserialize)]
struct MissingTargets {
    total: usize,
    items: Vec<MissingTarget>,
}

#[derive(Deserialize)]
struct MissingTarget {
    target: Labels,
}

struct Outcome {
    ok: bool,
    /// In Markdown.
    summary: String,
    annotations: Vec<Annotation>,
}

impl Outcome {
    fn new(ok: bool, summary: String) -> Self {
        Self { ok, summary, annotations: Vec::new() }
    }
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let env = Environment::of_process();
        let mut job = ci::detect(&env);
        let Outcome { ok, summary, annotations } =
            if self.is_skipped(&job) { self.skip() } else { self.check(&mut job)? };

        summary.lines().for_each(|line| println!("{}", printable(line)));
        if let Some(path) = env.get("GITHUB_STEP_SUMMARY") {
            let written = OpenOptions::new()
                .create(true)
                .append(true)
                .open(path)
                .and_then(|mut file| writeln!(file, "{summary}"));
            written.unwrap_or_else(|error| warn(&format!("cannot write {path}: {error}")));
        }
        if let Some(path) = &self.code_quality {
            fs::write(path, annotations::code_quality(&annotations))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if self.comment {
            if env.get("GITHUB_ACTIONS").is_some() {
                print!("{}", annotations::workflow_commands(&annotations));
            }
            match self.keep_comment(&env, &job, &summary) {
                Ok(action) => eprintln!("isacov: {action}"),
                Err(error) => warn(&format!("could not comment: {error:#}")),
            }
        }
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn is_skipped(&self, job: &Job) -> bool {
        job.secrets_withheld && self.connection.token().is_none()
    }

    /// Returns what was done.
    fn keep_comment(&self, env: &Environment, job: &Job, summary: &str) -> Result<&'static str> {
        let Some(number) = job.pr.as_deref().and_then(|number| number.parse().ok()) else {
            return Ok("this job is for no pull request, so there is no comment");
        };
        ensure!(!self.is_skipped(job), NO_TOKEN);
        let request = PullRequest::open(env, number, self.connection.retries())?;
        let project = self.connection.project().unwrap_or_default();
        let kept = comment::keep(&request, job.commit.as_deref(), project, summary);
        kept.map_err(|error| match error.downcast_ref() {
            Some(ServerError::Refused(why)) if job.secrets_withheld => {
                anyhow!("{why}; the job of a fork or of Dependabot may only read")
            }
            Some(ServerError::Refused(why)) => anyhow!("{why}; {}", request.needs()),
            _ => error,
        })
    }

    /// A public project could be read without a token, but this job's uploads were skipped too.
    fn skip(&self) -> Outcome {
        let consequence = if self.strict { " That fails `--strict`." } else { "" };
        let why = format!("Nothing was compared: {NO_TOKEN}.{consequence}");
        Outcome::new(!self.strict, format!("### isacov: the check was skipped\n\n{why}\n"))
    }

    fn check(&self, job: &mut Job) -> Result<Outcome> {
        let client = self.connection.open()?;
        let head = match self.commit.as_deref().filter(|commit| !commit.is_empty()) {
            Some(commit) => Head { commit, pr: None, tag: None },
            None => {
                job.fill_from_git();
                job.commit_warning().into_iter().for_each(warn);
                let commit = job.commit.as_deref().context(
                    "neither a CI service nor git tells the commit; state it with --commit",
                )?;
                Head {
                    commit,
                    pr: job.pr.as_deref().and_then(|number| number.parse().ok()),
                    tag: job.branch.as_deref().filter(|branch| branch.starts_with(TAG_PREFIX)),
                }
            }
        };

        let Some((head, comparison)) = self.wait_for(&client, head)? else {
            eprintln!("isacov: no report has the commit `{}`", printable(head.commit));
            let advice =
                "Upload this commit's results before the check, or let it `--wait` for them.";
            let summary =
                format!("### isacov: no report has the commit {}\n\n{advice}\n", code(head.commit));
            return Ok(Outcome::new(false, summary));
        };
        if self.wait > 0 && !comparison.awaited.is_empty() {
            warn(&format!("gave up waiting for {}", comparison.awaited.iter().join("; ")));
        }
        let outcome = if self.strict {
            let query = [("kind", "target-missing"), ("limit", "1000")];
            judge_strictly(comparison, &self.compare(&client, head, &query)?)
        } else {
            Outcome::new(comparison.ok, comparison.summary)
        };
        if !self.comment && self.code_quality.is_none() {
            return Ok(outcome);
        }
        let changes_of =
            |kind: &str| self.compare(&client, head, &[("kind", kind), ("limit", "1000")]);
        let annotations = annotations::find(changes_of).unwrap_or_else(|error| {
            warn(&format!("could not annotate: {error:#}"));
            Vec::new()
        });
        Ok(Outcome { annotations, ..outcome })
    }

    /// Polls until no target is awaited, or the time is up. `None` if the commit has no report.
    fn wait_for<'a>(
        &self,
        client: &Client,
        head: Head<'a>,
    ) -> Result<Option<(Head<'a>, Comparison)>> {
        let deadline = Instant::now() + Duration::from_secs(self.wait.into());
        loop {
            let answer: Option<(_, Comparison)> = match head.reported(client)? {
                Some(head) => Some((head, self.compare(client, head, &[("limit", "1")])?)),
                None => None,
            };
            let remaining = deadline.saturating_duration_since(Instant::now());
            let is_settled =
                answer.as_ref().is_some_and(|(_, comparison)| comparison.awaited.is_empty());
            if is_settled || remaining.is_zero() {
                return Ok(answer);
            }
            std::thread::sleep(POLL_INTERVAL.min(remaining));
        }
    }

    fn compare<T: DeserializeOwned>(
        &self,
        client: &Client,
        head: Head,
        query: &[(&str, &str)],
    ) -> Result<T> {
        let base = [("base", self.base.as_deref().unwrap_or_default())];
        let answer = head.get(client, "compare", &[&base, query].concat()).map_err(blame_caller)?;
        Ok(answer.json().map_err(|_| ServerError::not_isacov())?)
    }
}

impl Head<'_> {
    /// Returns the reports of the pull request or tag at the commit, or else all reports there, if any exist.
    fn reported(self, client: &Client) -> Result<Option<Self>> {
        match self.get(client, "reports", &[("limit", "1")]) {
            Ok(_) => Ok(Some(self)),
            Err(ServerError::Unknown(_, StatusCode::NOT_FOUND)) => match (self.pr, self.tag) {
                (None, None) => Ok(None),
                _ => Self { pr: None, tag: None, ..self }.reported(client),
            },
            Err(error) => Err(blame_caller(error)),
        }
    }

    fn get(
        self,
        client: &Client,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Response, ServerError> {
        client.send(&Method::GET, path, |request| {
            request
                .query(&[("commit", Some(self.commit)), ("branch", self.tag)])
                .query(&[("pr", self.pr)])
                .query(query)
        })
    }
}

/// A wrong base or an ambiguous prefix is the caller's fault, and not the server's.
fn blame_caller(error: ServerError) -> anyhow::Error {
    match error {
        ServerError::Unknown(why, _) => anyhow!(why),
        error => error.into(),
    }
}

/// Fails a comparison that left something out, and says why above its summary.
fn judge_strictly(comparison: Comparison, missing: &MissingTargets) -> Outcome {
    let Comparison { ok, compared, awaited, summary } = comparison;
    let absent = missing.items.iter().map(|change| &change.target).collect_vec();
    let unfinished = awaited.iter().filter(|target| !absent.contains(target)).collect_vec();

    let mut reasons = Vec::new();
    if compared == 0 {
        reasons.push("- Nothing was compared.".to_owned());
    }
    if missing.total > 0 {
        let count = plural(missing.total, "target");
        reasons.push(format!("- {count} of the base did not report: {}", name_targets(&absent)));
    }
    if !unfinished.is_empty() {
        let count = plural(unfinished.len(), "target");
        reasons.push(format!("- {count} did not send a whole run: {}", name_targets(&unfinished)));
    }
    if reasons.is_empty() {
        return Outcome::new(ok, summary);
    }
    let reasons = reasons.join("\n");
    Outcome::new(false, format!("### isacov: `--strict` fails\n\n{reasons}\n\n{summary}"))
}

fn name_targets(targets: &[&Labels]) -> String {
    let named = targets.iter().take(MAX_NAMED_TARGETS).map(|target| code(&target.to_string()));
    named.chain((targets.len() > MAX_NAMED_TARGETS).then(|| "…".to_owned())).join(", ")
}
