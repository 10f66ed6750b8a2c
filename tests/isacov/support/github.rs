//! A GitHub that keeps issues and one pull request, and can be told to fail.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::pull_request::PullRequest;
use super::system::{Mock, eventually};
use super::{Server, TOKEN};

pub struct FakeGitHub {
    mock: Mock,
    world: Shared,
    pub pull_request: PullRequest,
}

type Shared = Arc<Mutex<World>>;

#[derive(Default)]
struct World {
    issues: Vec<Value>,
    /// What goes wrong with the next attempts to create one.
    faults: VecDeque<Fault>,
    listing_is_down: bool,
    form_was_opened: bool,
}

enum Fault {
    Refuse(Response),
    /// The issue is made, and the answer never comes.
    HangAfterAccepting,
}

impl FakeGitHub {
    pub fn start() -> Self {
        let world = Shared::default();
        let routes = Router::new()
            .route("/repos/org/repo/issues", get(list).post(create))
            .route("/repos/org/repo/issues/{number}", get(one))
            .route(
                "/form",
                get(async |State(world): State<Shared>| {
                    world.lock().unwrap().form_was_opened = true
                }),
            );
        let pull_request = PullRequest::default();
        let routes = routes.with_state(world.clone()).merge(pull_request.on_github());
        Self { mock: Mock::serve(routes), world, pull_request }
    }

    pub fn url(&self) -> &str {
        &self.mock.url
    }

    /// Restarts `server` so that it files here.
    pub fn attach(&self, server: &mut Server) {
        let variables = [
            ("ISACOV_ADMIN_TOKEN", TOKEN),
            ("ISACOV_GITHUB_URL", self.url()),
            ("ISACOV_GITHUB_TOKEN", "github-token"),
            ("ISACOV_GITHUB_REPOS", "other/repo,org/*"),
            ("ISACOV_GITHUB_POLL_SECONDS", "1"),
            ("ISACOV_GITHUB_TIMEOUT_SECONDS", "3"),
        ];
        server.restart_with(&[], &variables);
    }

    pub fn issues(&self) -> Vec<Value> {
        self.world.lock().unwrap().issues.clone()
    }

    pub fn answer_next_with(&self, status: u16, message: &str) {
        self.refuse_next((
            StatusCode::from_u16(status).unwrap(),
            Json(json!({"message": message})),
        ));
    }

    pub fn refuse_next(&self, answer: impl IntoResponse) {
        self.world.lock().unwrap().faults.push_back(Fault::Refuse(answer.into_response()));
    }

    pub fn hang_after_accepting_next(&self) {
        self.world.lock().unwrap().faults.push_back(Fault::HangAfterAccepting);
    }

    pub fn set_listing_down(&self, is_down: bool) {
        self.world.lock().unwrap().listing_is_down = is_down;
    }

    /// Someone else files an issue.
    pub fn add_other(&self) {
        add(&mut self.world.lock().unwrap(), json!({"title": "other", "body": null}));
    }

    pub fn set_state(&self, number: usize, state: &str) {
        self.world.lock().unwrap().issues[number - 1]["state"] = state.into();
    }

    pub fn wait_for_form(&self) {
        eventually(|| self.world.lock().unwrap().form_was_opened);
    }
}

fn add(world: &mut World, mut issue: Value) -> Value {
    let number = world.issues.len() + 1;
    issue["number"] = number.into();
    issue["state"] = "open".into();
    issue["html_url"] = format!("https://github.com/org/repo/issues/{number}").into();
    world.issues.push(issue.clone());
    issue
}

async fn create(
    State(world): State<Shared>,
    headers: HeaderMap,
    Json(issue): Json<Value>,
) -> Response {
    assert_eq!(headers["authorization"], "Bearer github-token");
    assert!(headers.contains_key("user-agent") && headers.contains_key("x-github-api-version"));
    let fault = world.lock().unwrap().faults.pop_front();
    if let Some(Fault::Refuse(answer)) = fault {
        return answer;
    }
    let issue = add(&mut world.lock().unwrap(), issue);
    // Slow enough for a second click to arrive meanwhile.
    tokio::time::sleep(Duration::from_millis(if fault.is_some() { 600_000 } else { 200 })).await;
    (StatusCode::CREATED, Json(issue)).into_response()
}

#[derive(serde::Deserialize)]
struct Paging {
    page: usize,
    per_page: usize,
}

async fn list(
    State(world): State<Shared>,
    Query(Paging { page, per_page }): Query<Paging>,
) -> Response {
    let world = world.lock().unwrap();
    if world.listing_is_down {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    let issues: Value =
        world.issues.iter().rev().skip((page - 1) * per_page).take(per_page).cloned().collect();
    let link =
        (world.issues.len() > page * per_page).then_some([("link", r#"<next>; rel="next""#)]);
    (link, Json(issues)).into_response()
}

async fn one(
    State(world): State<Shared>,
    Path(number): Path<usize>,
) -> Result<Json<Value>, StatusCode> {
    world.lock().unwrap().issues.get(number - 1).cloned().map(Json).ok_or(StatusCode::NOT_FOUND)
}
