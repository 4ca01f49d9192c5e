//! The authorization server, and `/mcp` as hosts meet it.

mod bad_input;
mod chatgpt;
mod client_documents;
mod credentials;
mod endpoint;
mod grants;
mod provider;
mod reconnecting;

use axum::Router;
use longarm_testkit::harness::{ACCOUNT, App, Browser, Client, Gateway};
use serde_json::json;
use tokio::net::TcpListener;

const ALLOW_LOOPBACK: [&str; 2] = ["--allow-private-host", "127.0.0.1"];

/// A gateway, its signed-in owner and a registered app.
async fn start(flags: &[&str]) -> (Gateway, Browser, App) {
    let gateway = Gateway::start(flags).await;
    let (person, app) =
        (Browser::signed_in(&gateway.url, ACCOUNT).await, App::register(&gateway.url, json!({})).await);
    (gateway, person, app)
}

async fn is_accepted(client: &Client) -> bool {
    let status = client.request("tools/list", json!({})).send().await.unwrap().status();
    assert!(status == 200 || status == 401, "{status}");
    status == 200
}

/// Serves on loopback until the test ends. `routes` is given the URL, which is also returned.
async fn serve(routes: impl FnOnce(String) -> Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes(url.clone())).into_future());
    url
}
