//! Accepting connections, and closing those that are not used. `axum::serve` sets no time limits.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

/// The limit on a request's line and headers.
const MAX_HEAD_BYTES: usize = 128 << 10;
/// How long a connection gets to make room, before the next oldest is asked too.
const CLOSING_TIME: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct ConnectionLimits {
    pub max_open: u32,
    /// The longest wait for a request's headers, also between two requests.
    pub idle: Duration,
}

/// Serves until `stopped`, and then until the requests in progress are answered.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    limits: ConnectionLimits,
    stopped: impl Future<Output = ()>,
) {
    let mut open = Open::new(limits.max_open);
    let accept = async {
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            let (permit, closing) = open.add().await;
            let connection = answer(stream, router.clone(), limits.idle, closing);
            tokio::spawn(async move {
                connection.await;
                drop(permit);
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = stopped => {}
    }
    drop(listener);
    open.close_all().await;
}

/// The open connections.
struct Open {
    max: u32,
    room: Arc<Semaphore>,
    /// Oldest first. Dropping one asks its connection to close.
    handles: VecDeque<oneshot::Sender<()>>,
}

impl Open {
    fn new(max: u32) -> Self {
        Self { max, room: Arc::new(Semaphore::new(max as usize)), handles: VecDeque::new() }
    }

    /// Waits for room for a connection, which the oldest ones give up.
    async fn add(&mut self) -> (OwnedSemaphorePermit, oneshot::Receiver<()>) {
        let permit = loop {
            if self.room.available_permits() == 0 {
                while self.handles.pop_front().is_some_and(|handle| handle.is_closed()) {}
            }
            if let Ok(Ok(permit)) = timeout(CLOSING_TIME, self.room.clone().acquire_owned()).await {
                break permit;
            }
        };
        if self.handles.len() > 2 * self.max as usize {
            self.handles.retain(|handle| !handle.is_closed());
        }
        let (handle, closing) = oneshot::channel();
        self.handles.push_back(handle);
        (permit, closing)
    }

    async fn close_all(mut self) {
        self.handles.clear();
        _ = self.room.acquire_many(self.max).await;
    }
}

/// Answers a connection's requests. After `closing`, only the one in progress is finished.
async fn answer(stream: TcpStream, router: Router, idle: Duration, closing: oneshot::Receiver<()>) {
    // Without this, the end of a response that is sent in parts would wait for the client's delayed ACK.
    _ = stream.set_nodelay(true);
    // A client that stops reading would otherwise keep its response in memory for ever.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(2 * idle));

    let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::Relaxed);
        router.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(idle)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        _ = closing => {}
    }
    // A graceful shutdown would wait for the rest of a first request's headers.
    if has_asked.load(Ordering::Relaxed) {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
