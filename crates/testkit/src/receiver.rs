//! A loopback server that takes notifications, as a webhook, an ntfy topic or a host's callback would.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::eventually;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Post {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    /// What it was answered.
    pub status: u16,
}

impl Post {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

#[derive(Default)]
struct State {
    posts: Vec<Post>,
    statuses: HashMap<String, u16>,
}

/// It echoes a verification's challenge, except under `/mute`. It never answers under `/dead`.
pub struct Receiver {
    /// `127.0.0.1:PORT`.
    pub address: String,
    state: Arc<Mutex<State>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, state) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        let take = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let headers =
                headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
            let status = shared.lock().statuses.get(uri.path()).copied().unwrap_or(200);
            let post = Post { path: uri.path().into(), headers: headers.collect(), body, status };
            let challenge = (post.path != "/mute").then(|| post.json()["challenge"].take());
            shared.lock().posts.push(post);
            if uri.path() == "/dead" {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(status).unwrap(), Json(json!({ "challenge": challenge })))
        };
        let server = axum::serve(listener, Router::new().fallback(take)).into_future();
        Self { address, state, _server: AbortOnDropHandle::new(tokio::spawn(server)) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn answer(&self, path: &str, status: u16) {
        self.state.lock().statuses.insert(path.into(), status);
    }

    pub fn posts(&self, path: &str) -> Vec<Post> {
        self.state.lock().posts.iter().filter(|post| post.path == path).cloned().collect()
    }

    /// Waits for a post to `path` that holds `text` and was answered with `status`.
    pub async fn wait_for(&self, path: &str, text: &str, status: u16) -> Post {
        let find = async || {
            self.posts(path).into_iter().find(|post| post.body.contains(text) && post.status == status)
        };
        eventually(&format!("{text} arrives at {path}"), find).await
    }
}
