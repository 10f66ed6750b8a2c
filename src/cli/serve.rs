use std::io::IsTerminal;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::{FalseyValueParser, NonEmptyStringValueParser};
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use crate::model::Glob;
use crate::service::{Database, Options, Service};
use crate::tracker::GitHubOptions;
use crate::web;

/// Run the dashboard.
///
/// ISACOV_ADMIN_TOKEN sets the admin token. Without it, the first start makes one and prints it.
/// ISACOV_GITHUB_TOKEN lets the server file issues.
#[derive(clap::Args)]
pub struct Serve {
    /// The address and port to listen on.
    #[arg(long, env = "ISACOV_LISTEN", default_value = "127.0.0.1:8664")]
    listen: String,
    /// A SQLite file, or a postgres:// URL [default: isacov.db, or a temporary one with --demo]
    #[arg(long, env = "ISACOV_DATABASE", hide_env_values = true)]
    database: Option<Database>,
    /// Let anyone read every project. Writes still need a token.
    #[arg(long, env = "ISACOV_PUBLIC", value_parser = FalseyValueParser::new())]
    public: bool,
    /// Add public sample projects.
    #[arg(long, env = "ISACOV_DEMO", value_parser = FalseyValueParser::new())]
    demo: bool,
    /// The address at which people reach the server, for links [default: from each request]
    #[arg(long, env = "ISACOV_URL", value_parser = NonEmptyStringValueParser::new())]
    url: Option<String>,
    /// GitHub's API. An Enterprise Server's ends in /api/v3.
    #[arg(
        long,
        env = "ISACOV_GITHUB_URL",
        value_name = "URL",
        default_value = "https://api.github.com"
    )]
    github_url: String,
    /// The repositories in which issues may be filed and followed.
    #[arg(long, env = "ISACOV_GITHUB_REPOS", value_name = "GLOB,…", value_delimiter = ',')]
    github_repos: Vec<String>,
    /// How often to ask GitHub whether known issues are closed.
    #[arg(long, env = "ISACOV_GITHUB_POLL_SECONDS", value_name = "N", default_value = "300")]
    github_poll_seconds: NonZeroU64,
    /// How long to wait for GitHub, which itself gives up after ten seconds.
    #[arg(long, env = "ISACOV_GITHUB_TIMEOUT_SECONDS", value_name = "N", default_value = "15")]
    github_timeout_seconds: NonZeroU64,
}

/// Secrets have no flags, since other users of a machine can read a command line.
fn secret(variable: &str) -> Option<String> {
    std::env::var(variable)
        .ok()
        .map(|secret| secret.trim().to_owned())
        .filter(|secret| !secret.is_empty())
}

impl Serve {
    #[tokio::main]
    pub async fn run(self) -> Result<()> {
        let filter =
            EnvFilter::try_from_env("ISACOV_LOG").unwrap_or_else(|_| "error,isacov=info".into());
        let stderr = std::io::stderr;
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(stderr)
            .with_ansi(stderr().is_terminal())
            .init();

        // Bound first, so that a busy port does not use up the one showing of a new token.
        let listener = TcpListener::bind(&self.listen)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        let scratch = (self.demo && self.database.is_none()).then(tempfile::tempdir).transpose()?;
        let folder = scratch.as_ref().map_or("".as_ref(), |scratch| scratch.path());
        let database = self.database.unwrap_or_else(|| Database::Sqlite(folder.join("isacov.db")));
        let github = GitHubOptions {
            url: self.github_url,
            token: secret("ISACOV_GITHUB_TOKEN"),
            repos: self.github_repos.into_iter().map(Glob::new).collect(),
            timeout: Duration::from_secs(self.github_timeout_seconds.get()),
        };
        let options = Options {
            database: database.clone(),
            admin_token: secret("ISACOV_ADMIN_TOKEN"),
            is_public: self.public,
            github,
        };
        let (service, new_token) = Service::start(options)
            .await
            .map_err(|error| anyhow!("cannot open {database}: {error}"))?;

        let url = self.url.map(|url| url.trim_end_matches('/').to_owned());
        let address = format!("http://{}", listener.local_addr()?);
        if let Some(token) = new_token {
            println!("Admin token, shown only this once: {token}");
            println!("Sign in: {}/sign-in?token={token}", url.as_ref().unwrap_or(&address));
        }
        if self.demo {
            service
                .load_samples()
                .await
                .map_err(|error| anyhow!("cannot load the samples: {error}"))?;
        }
        let stopped = stop_signal()?;
        println!("isacov is listening on {address}, with its data in {database}");

        let service = Arc::new(service);
        let serving = axum::serve(listener, web::router(service.clone(), url))
            .with_graceful_shutdown(stopped);
        tokio::select! {
            served = serving => served?,
            () = service.follow_issues(Duration::from_secs(self.github_poll_seconds.get())) => {}
        }
        service.stop().await;
        Ok(())
    }
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
