//! The flags for the services that the server talks to.

use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use isacov_core::model::{Glob, RoleRule, is_web_link};

use crate::tracker::GitHubOptions;
use crate::web::{OidcOptions, Provider};
use crate::webhook::Webhooks;

#[derive(clap::Args)]
#[command(next_help_heading = "GitHub (ISACOV_GITHUB_TOKEN lets the server file issues)")]
pub struct GitHub {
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

impl GitHub {
    pub fn options(&self) -> GitHubOptions {
        GitHubOptions {
            url: self.github_url.clone(),
            token: secret("ISACOV_GITHUB_TOKEN"),
            repos: self.github_repos.iter().map(Glob::new).collect(),
            timeout: Duration::from_secs(self.github_timeout_seconds.get()),
        }
    }

    pub fn poll_interval(&self) -> Duration {
        Duration::from_secs(self.github_poll_seconds.get())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Notifications (ISACOV_WEBHOOKS holds `URL` or `PROJECT=URL …`)")]
pub struct Notifications {
    /// How often to check the default branches for new problems, and to post them.
    #[arg(long, env = "ISACOV_NOTIFY_SECONDS", value_name = "N", default_value = "60")]
    notify_seconds: NonZeroU64,
}

impl Notifications {
    /// `origin` is the server's own address.
    pub fn webhooks(&self, origin: &str) -> Result<Option<Webhooks>> {
        let webhooks =
            secret("ISACOV_WEBHOOKS").map(|entries| Webhooks::new(&entries, origin.to_owned()));
        webhooks.transpose().context("cannot use ISACOV_WEBHOOKS")
    }

    pub fn interval(&self) -> Duration {
        Duration::from_secs(self.notify_seconds.get())
    }
}

#[derive(clap::Args)]
#[command(
    next_help_heading = "OpenID Connect (ISACOV_OIDC_CLIENT_SECRET holds the client's secret)"
)]
pub struct Oidc {
    /// The provider's issuer URL.
    #[arg(long, env = "ISACOV_OIDC_ISSUER", value_name = "URL")]
    oidc_issuer: Option<String>,
    /// This server's name at the provider.
    #[arg(long, env = "ISACOV_OIDC_CLIENT_ID", value_name = "ID")]
    oidc_client_id: Option<String>,
    /// Who gets which role, such as admin=group:ci,triage=*@example.com,read@mylib=group:partners
    #[arg(long, env = "ISACOV_OIDC_ROLES", value_name = "RULE,…", value_delimiter = ',')]
    pub oidc_roles: Vec<RoleRule>,
    /// The scopes to ask for, beside openid.
    #[arg(
        long,
        env = "ISACOV_OIDC_SCOPES",
        value_name = "SCOPE,…",
        value_delimiter = ',',
        default_value = "email,profile"
    )]
    oidc_scopes: Vec<String>,
    /// The claim that lists a person's groups.
    #[arg(long, env = "ISACOV_OIDC_GROUPS_CLAIM", value_name = "NAME", default_value = "groups")]
    oidc_groups_claim: String,
}

impl Oidc {
    pub fn provider(&self) -> Result<Option<Provider>> {
        let Some(issuer) = self.oidc_issuer.clone() else { return Ok(None) };
        ensure!(is_web_link(&issuer), "--oidc-issuer must be an http or https URL");
        ensure!(
            !self.oidc_roles.is_empty(),
            "without --oidc-roles, nobody could sign in through --oidc-issuer"
        );
        let options = OidcOptions {
            issuer,
            client_id: self
                .oidc_client_id
                .clone()
                .context("--oidc-issuer needs --oidc-client-id")?,
            client_secret: secret("ISACOV_OIDC_CLIENT_SECRET"),
            scopes: self.oidc_scopes.clone(),
            groups_claim: self.oidc_groups_claim.clone(),
        };
        Ok(Some(Provider::new(options)?))
    }
}

/// Reads a secret from the environment. Secrets have no flags, since other users of a machine can
/// read a command line.
pub fn secret(variable: &str) -> Option<String> {
    std::env::var(variable)
        .ok()
        .map(|secret| secret.trim().to_owned())
        .filter(|secret| !secret.is_empty())
}
