//! The use cases: ingest, select, analyse and cache.

mod access;
mod allocator;
mod backlog;
mod base;
mod blocks;
mod cache;
mod comparison;
mod compute;
mod coverage;
mod demo;
mod drafts;
mod error;
mod events;
mod filing;
mod gaps;
mod ingest;
mod issue_states;
mod issues;
mod leaks;
mod plan;
mod polling;
mod projects;
mod readiness;
mod reports;
mod retention;
mod rollups;
mod select;
mod settings;
mod suspects;
mod tokens;
mod trend;
mod triage;
mod view;
mod worklist;

use std::sync::Arc;

pub use access::{Session, require};
pub use allocator::Allocator;
pub use cache::CacheMisses;
pub use compute::{compute, on_own_thread};
pub use demo::Guide;
pub use drafts::{Subject, Topic, find_kernel};
pub use error::{Error, Result};
pub use filing::Filing;
pub use ingest::{Allowance, Receipt, Upload};
use isacov_core::model::{RoleRule, digest};
pub use reports::{FullReport, MAX_SEARCHED_REPORTS, UNNAMED_FILE};
use tokio::sync::Mutex;
pub use trend::{Point, Trend, Wait};
pub use view::{SelectionQuery, View};

use crate::store::Store;
pub use crate::store::{Database, copy};
use crate::tracker::{GitHub, GitHubOptions};
use crate::webhook::Webhooks;

pub struct Service {
    store: Store,
    cache: cache::Cache,
    baseline_jobs: backlog::Backlog,
    trend_jobs: backlog::Backlog,
    github: GitHub,
    webhooks: Option<Webhooks>,
    readiness: readiness::Readiness,
    /// Held while a trend is computed again, so that this takes at most one core.
    replaying: Arc<Mutex<()>>,
    /// The hash of the admin token that the operator configured.
    admin_token_hash: Option<String>,
    role_rules: Vec<RoleRule>,
    /// Whether anyone may read any project.
    is_public: bool,
}

pub struct Options {
    pub database: Database,
    pub admin_token: Option<String>,
    pub role_rules: Vec<RoleRule>,
    pub is_public: bool,
    pub github: GitHubOptions,
    pub webhooks: Option<Webhooks>,
}

impl Service {
    pub async fn start(options: Options) -> Result<Self> {
        let store = Store::open(&options.database).await?;
        rebuild_outdated_rollups(&store).await?;
        Ok(Self {
            store,
            cache: cache::Cache::new(),
            baseline_jobs: backlog::Backlog::new("update the baselines of its issues"),
            trend_jobs: backlog::Backlog::new("record a point of its trend"),
            github: GitHub::new(options.github).map_err(Error::internal)?,
            webhooks: options.webhooks,
            readiness: Default::default(),
            replaying: Arc::default(),
            admin_token_hash: options.admin_token.map(digest),
            role_rules: options.role_rules,
            is_public: options.is_public,
        })
    }

    pub async fn check_health(&self) -> Result<()> {
        Ok(self.store.ping().await?)
    }

    pub fn cache_misses(&self) -> CacheMisses {
        self.cache.misses.clone()
    }

    pub async fn stop(&self) {
        tokio::join!(self.baseline_jobs.finish_all(), self.trend_jobs.finish_all());
        self.store.close().await;
    }
}

/// Rebuilds the rollups that another version wrote. After an upgrade, this spares each project's
/// first visitor a wait that grows with its history.
async fn rebuild_outdated_rollups(store: &Store) -> Result<()> {
    for project in store.projects().await? {
        for git_ref in project.default_refs() {
            let count = store.rebuild_outdated_rollups(project.id, &git_ref).await?;
            if count > 0 {
                tracing::info!(project = project.name, count, "rebuilt rollups of another version");
            }
        }
    }
    Ok(())
}
