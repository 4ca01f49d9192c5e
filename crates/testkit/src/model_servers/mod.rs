//! Stand-ins for local model servers.
//!
//! The LM Studio double follows its documentation and reports of its quirks; the Ollama one has only what the
//! real server cannot be made to do in a test.

mod engine;
mod lm_studio;
mod lms;
mod ollama;
mod tap;

use std::{net::SocketAddr, sync::Arc};

use axum::Router;
pub use engine::{Engine, Loaded, NOT_UNICODE, Overflow, Step};
use parking_lot::{Mutex, MutexGuard};
pub use tap::Tap;
use tokio::{net::TcpSocket, task::JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};

/// A chat model that takes up to 8,192 tokens and is loaded with 4,096 by default.
pub const CHAT: &str = "acme/chat";
/// One that also sees images and reasons.
pub const VISION: &str = "acme/vision";
pub const EMBEDDING: &str = "acme/embedding";

type Shared = Arc<Mutex<Engine>>;

#[derive(Clone)]
pub struct ModelServer {
    engine: Shared,
    router: Router,
    /// Bound and never listening, so that no other test takes the port while this server is stopped.
    port: Arc<TcpSocket>,
    serving: Arc<Mutex<Option<Serving>>>,
}

struct Serving {
    stop: DropGuard,
    task: JoinHandle<()>,
}

impl ModelServer {
    pub fn lm_studio() -> Self {
        Self::new(lm_studio::router)
    }

    pub fn ollama() -> Self {
        Self::new(ollama::router)
    }

    fn new(router: fn(Shared) -> Router) -> Self {
        let engine = Shared::default();
        let port = Arc::new(bind(([127, 0, 0, 1], 0).into()));
        let server = Self { router: router(engine.clone()), engine, port, serving: Arc::default() };
        server.start();
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.local_addr().unwrap())
    }

    /// What it holds and has been asked, and the switches for what it does next.
    pub fn engine(&self) -> MutexGuard<'_, Engine> {
        self.engine.lock()
    }

    pub fn start(&self) {
        let listener = bind(self.port.local_addr().unwrap()).listen(1024).unwrap();
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        let stop = CancellationToken::new();
        let serving =
            axum::serve(listener, self.router.clone()).with_graceful_shutdown(stop.clone().cancelled_owned());
        let task = tokio::spawn(async { serving.await.unwrap() });
        *self.serving.lock() = Some(Serving { stop: stop.drop_guard(), task });
    }

    /// Closes its port and forgets what was loaded.
    pub async fn stop(&self) {
        let Some(Serving { stop, task }) = self.serving.lock().take() else { return };
        drop(stop);
        task.await.unwrap();
        self.engine().loaded.clear();
    }
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address).unwrap();
    socket
}
