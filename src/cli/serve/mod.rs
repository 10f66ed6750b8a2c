mod integrations;
mod own_trace;
mod resources;
mod signal;

use std::io::IsTerminal;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::{FalseyValueParser, NonEmptyStringValueParser};
use futures_util::{FutureExt, future};
use integrations::secret;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use crate::service::{Database, Options, Service};
use crate::web;

/// How long requests in progress may take after a signal. Kubernetes waits 30 seconds.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(25);

/// Run the dashboard.
///
/// ISACOV_ADMIN_TOKEN sets the admin token. Without it, the first start makes one and prints it.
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
    /// Uploads that may be in progress at once. More are told to try again.
    #[arg(long, env = "ISACOV_MAX_UPLOADS", value_name = "N", default_value = "256")]
    max_uploads: NonZeroU16,
    /// How long a connection may take to send a request's headers, or stay unused.
    #[arg(long, env = "ISACOV_IDLE_SECONDS", value_name = "N", default_value = "30")]
    idle_seconds: NonZeroU16,
    /// The form of the log on standard error, which ISACOV_LOG filters.
    #[arg(long, env = "ISACOV_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    github: integrations::GitHub,
    #[command(flatten)]
    notifications: integrations::Notifications,
    #[command(flatten)]
    oidc: integrations::Oidc,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Serve {
    #[tokio::main]
    pub async fn run(self) -> Result<()> {
        self.log_format.start();
        resources::survive_file_size_limit()?;
        let limits = web::ConnectionLimits {
            max_open: resources::max_connections()?,
            idle: Duration::from_secs(self.idle_seconds.get().into()),
        };
        isacov_client::use_ring_for_tls();
        let provider = self.oidc.provider()?;
        // Bind first: a new admin token is printed only once, which a busy port must not waste.
        let listener = TcpListener::bind(&self.listen)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        let scratch = (self.demo && self.database.is_none()).then(tempfile::tempdir).transpose()?;
        let folder = scratch.as_ref().map_or("".as_ref(), |scratch| scratch.path());
        let database = self.database.unwrap_or_else(|| Database::Sqlite(folder.join("isacov.db")));
        let url = self.url.map(|url| url.trim_end_matches('/').to_owned());
        let address = format!("http://{}", listener.local_addr()?);
        let options = Options {
            database: database.clone(),
            admin_token: secret("ISACOV_ADMIN_TOKEN"),
            role_rules: self.oidc.oidc_roles,
            is_public: self.public,
            github: self.github.options(),
            webhooks: self.notifications.webhooks(url.as_ref().unwrap_or(&address))?,
        };
        let cannot_open = |error| anyhow!("cannot open {database}: {error}");
        let service = Arc::new(Service::start(options).await.map_err(cannot_open)?);

        if let Some(token) = service.create_first_token().await.map_err(cannot_open)? {
            println!("Admin token, shown only this once: {token}");
            println!("Sign in: {}/sign-in?token={token}", url.as_ref().unwrap_or(&address));
        }
        if self.demo {
            service
                .load_samples(own_trace::reports)
                .await
                .map_err(|error| anyhow!("cannot load the samples: {error}"))?;
        }
        let stopped = signal::stop_signal()?.shared();
        println!("isacov is listening on {address}, with its data in {database}");

        let router = web::router(
            service.clone(),
            web::Options { url, max_uploads: self.max_uploads, provider },
        );
        let requests = web::serve(listener, router, limits, stopped.clone());
        let notifying = service.notify(self.notifications.interval(), stopped.clone());
        let serving = async {
            tokio::select! {
                ((), ()) = future::join(requests, notifying) => {}
                () = service.follow_issues(self.github.poll_interval()) => {}
            }
            service.stop().await;
        };
        tokio::select! {
            () = serving => {}
            () = stopped.clone().then(|()| tokio::time::sleep(SHUTDOWN_GRACE)) => tracing::warn!("stopping with requests unanswered"),
        }
        Ok(())
    }
}

impl LogFormat {
    fn start(self) {
        let filter =
            EnvFilter::try_from_env("ISACOV_LOG").unwrap_or_else(|_| "error,isacov=info".into());
        // A log on a full disk must not fail the request that is being logged.
        let log = tracing_subscriber::fmt()
            .log_internal_errors(false)
            .with_env_filter(filter)
            .with_writer(std::io::stderr);
        match self {
            Self::Text => log.with_ansi(std::io::stderr().is_terminal()).with_target(false).init(),
            Self::Json => log.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}
