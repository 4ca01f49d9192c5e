//! A web server to preview. It listens on the address in its first argument, and prints its port.
//!
//! | Path | Answer |
//! |---|---|
//! | `/echo` | The request's method, headers and body, as JSON |
//! | `/headers?NAME=VALUE` | Nothing, with those headers |
//! | `/events` | An event stream that has one event, and stays open |
//! | `/socket` | A WebSocket that repeats each message |
//! | Any other | That file of its folder, or `index.html` |

use std::convert::Infallible;

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, Query, WebSocketUpgrade},
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{AppendHeaders, IntoResponse, Response, Sse, sse::Event},
    routing::{any, get},
    serve::ListenerExt,
};
use futures_util::{StreamExt, stream};
use serde_json::{Map, Value, json};
use tokio_util::io::ReaderStream;

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let listener =
        tokio::net::TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:0".into())).await?;
    println!("{}", listener.local_addr()?.port());
    let events = async || {
        Sse::new(stream::iter([Ok::<_, Infallible>(Event::default().data("first"))]).chain(stream::pending()))
    };
    let app = Router::new()
        .route("/echo", any(echo).layer(DefaultBodyLimit::disable()))
        .route("/headers", get(async |Query(headers): Query<Vec<(String, String)>>| AppendHeaders(headers)))
        .route("/events", get(events))
        .route("/socket", get(socket))
        .fallback(file);
    axum::serve(listener.tap_io(|connection| drop(connection.set_nodelay(true))), app).await
}

async fn echo(method: Method, headers: HeaderMap, body: String) -> Json<Value> {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), json!(value.to_str().ok())));
    Json(json!({ "method": method.as_str(), "headers": Map::from_iter(headers), "body": body }))
}

async fn socket(upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(async |socket| {
        let (sink, messages) = socket.split();
        let _ = messages.forward(sink).await;
    })
}

async fn file(uri: Uri) -> Result<impl IntoResponse, StatusCode> {
    let path = Some(&uri.path()[1..]).filter(|path| !path.is_empty()).unwrap_or("index.html");
    let file = tokio::fs::File::open(path).await.map_err(|_| StatusCode::NOT_FOUND)?;
    let size = file.metadata().await.map_err(|_| StatusCode::NOT_FOUND)?.len();
    let kind = if path.ends_with(".js") { "text/javascript" } else { "text/html" };
    let headers = [(header::CONTENT_TYPE, kind.to_owned()), (header::CONTENT_LENGTH, size.to_string())];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(file, 256 << 10))))
}
