//! Runs each request about a project on a thread of its own. Its handler may then analyse and render
//! as it goes, and delay neither other requests nor `/healthz`.

use axum::body::Body;
use axum::extract::{FromRequest, MatchedPath, Request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::sync::Semaphore;

use super::Result;
use crate::service::{Error, on_own_thread};

/// Any more requests than this wait their turn.
static THREADS: Semaphore = Semaphore::const_new(64);

pub async fn offload(request: Request, next: Next) -> Result<Response> {
    let route = request.extensions().get::<MatchedPath>();
    if !route.is_some_and(|route| route.as_str().contains("{project}")) {
        return Ok(next.run(request).await);
    }
    // The body is read first, so that a slow sender holds no thread.
    let (parts, body) = request.into_parts();
    let body = match Bytes::from_request(Request::from_parts(parts.clone(), body), &()).await {
        Ok(body) => Body::from(body),
        Err(rejection) => return Ok(rejection.into_response()),
    };
    let permit = THREADS.acquire().await.map_err(Error::internal)?;
    let respond = async move {
        let _permit = permit;
        next.run(Request::from_parts(parts, body)).await
    };
    Ok(on_own_thread(respond).await?)
}
