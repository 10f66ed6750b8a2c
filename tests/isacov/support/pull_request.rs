//! Pull request 7 and its comments, as the REST APIs of GitHub and GitLab show them.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch, put};
use axum::{Json, Router};
use serde_json::{Value, json};

/// The token of a job on GitHub, which belongs to an app.
pub const JOB_TOKEN: &str = "job-token";
/// The same in a fork's job, where it may only read.
pub const FORK_TOKEN: &str = "fork-token";
pub const ACCESS_TOKEN: &str = "access-token";
/// A person who comments too.
pub const REVIEWER: &str = "reviewer-token";
/// A user's id is the index of their token.
const TOKENS: [&str; 4] = [JOB_TOKEN, FORK_TOKEN, ACCESS_TOKEN, REVIEWER];

#[derive(Clone, Default)]
pub struct PullRequest(Arc<Mutex<World>>);

#[derive(Default)]
pub struct World {
    pub head: String,
    /// The requests that changed something.
    pub writes: usize,
    pub is_down: bool,
    /// The next comment is stored, but answered with an error.
    pub loses_next_answer: bool,
    /// A comment's id is its index, and a deleted one leaves a gap.
    comments: Vec<Option<Comment>>,
}

struct Comment {
    author: usize,
    body: String,
}

impl PullRequest {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    pub fn comments(&self) -> Vec<String> {
        self.world().comments.iter().flatten().map(|comment| comment.body.clone()).collect()
    }

    pub fn add(&self, token: &str, body: &str) {
        let author = TOKENS.iter().position(|known| *known == token).unwrap();
        self.world().comments.push(Some(Comment { author, body: body.to_owned() }));
    }

    pub fn on_github(&self) -> Router {
        let head = async |State(it): State<Self>| Json(json!({"head": {"sha": it.world().head}}));
        let list = async |it, paging| list(it, paging, "user");
        self.guard(
            Router::new()
                .route("/user", get(user))
                .route("/repos/org/repo/pulls/7", get(head))
                .route("/repos/org/repo/issues/7/comments", get(list).post(create))
                .route("/repos/org/repo/issues/comments/{id}", patch(edit).delete(delete)),
        )
    }

    pub fn on_gitlab(&self) -> Router {
        let head = async |State(it): State<Self>| Json(json!({"sha": it.world().head}));
        let list = async |it, paging| list(it, paging, "author");
        let request = "/api/v4/projects/5/merge_requests/7";
        self.guard(
            Router::new()
                .route("/api/v4/user", get(user))
                .route(request, get(head))
                .route(&format!("{request}/notes"), get(list).post(create))
                .route(&format!("{request}/notes/{{id}}"), put(edit).delete(delete)),
        )
    }

    fn guard(&self, routes: Router<Self>) -> Router {
        routes.route_layer(from_fn_with_state(self.clone(), admit)).with_state(self.clone())
    }
}

fn token(headers: &HeaderMap) -> &str {
    headers["authorization"].to_str().unwrap().trim_start_matches("Bearer ")
}

fn refuse(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({"message": message}))).into_response()
}

async fn admit(State(it): State<PullRequest>, request: Request, next: Next) -> Response {
    let is_write = request.method() != Method::GET;
    match token(request.headers()) {
        _ if it.world().is_down => return refuse(503, "No server is available"),
        _ if !request.headers().contains_key("user-agent") => return refuse(403, "No user agent"),
        FORK_TOKEN if is_write => return refuse(403, "Resource not accessible by integration"),
        token if !TOKENS.contains(&token) => return refuse(401, "Bad credentials"),
        _ => it.world().writes += usize::from(is_write),
    }
    next.run(request).await
}

fn describe_user(id: usize) -> Value {
    let is_app = [JOB_TOKEN, FORK_TOKEN].contains(&TOKENS[id]);
    json!({"id": id, "type": if is_app { "Bot" } else { "User" }})
}

async fn user(headers: HeaderMap) -> Response {
    match describe_user(TOKENS.iter().position(|known| *known == token(&headers)).unwrap()) {
        app if app["type"] == "Bot" => refuse(403, "Resource not accessible by integration"),
        user => Json(user).into_response(),
    }
}

#[derive(serde::Deserialize)]
struct Paging {
    page: usize,
    per_page: usize,
}

fn list(State(it): State<PullRequest>, Query(paging): Query<Paging>, author: &str) -> Response {
    let world = it.world();
    let comments = world.comments.iter().enumerate().filter_map(|(id, comment)| {
        let comment = comment.as_ref()?;
        Some(json!({"id": id, "body": comment.body, author: describe_user(comment.author)}))
    });
    let size = paging.per_page.min(100);
    let mut rest = comments.skip((paging.page - 1) * size);
    let page: Value = rest.by_ref().take(size).collect();
    (rest.next().map(|_| [("link", r#"<next>; rel="next""#)]), Json(page)).into_response()
}

#[derive(serde::Deserialize)]
struct Text {
    body: String,
}

async fn create(
    State(it): State<PullRequest>,
    headers: HeaderMap,
    Json(text): Json<Text>,
) -> Response {
    if text.body.chars().count() > 65_536 {
        return refuse(422, "Body is too long");
    }
    it.add(token(&headers), &text.body);
    if std::mem::take(&mut it.world().loses_next_answer) {
        return refuse(502, "Server Error");
    }
    (StatusCode::CREATED, Json(json!({}))).into_response()
}

/// As on GitHub, whoever may write may change anyone's comment.
async fn edit(State(it): State<PullRequest>, Path(id): Path<usize>, Json(text): Json<Text>) {
    it.world().comments[id].as_mut().unwrap().body = text.body;
}

async fn delete(State(it): State<PullRequest>, Path(id): Path<usize>) -> StatusCode {
    it.world().comments[id].take().map_or(StatusCode::NOT_FOUND, |_| StatusCode::NO_CONTENT)
}
