//! A model server that real agents take for their provider. The last directive in the user's messages decides
//! the reply, since agents make side requests that would upset a queue of replies.
//!
//! | Directive | Reply |
//! |---|---|
//! | `[[say TEXT]]` | That text, a word at a time. |
//! | `[[slow SECONDS]]` | `tick0 tick1 …`, four a second. |
//! | `[[write PATH]]` | Calls the agent's tool to write `hello` to that absolute path. |
//! | `[[shell COMMAND]]` | Calls its shell tool. |
//! | `[[call TOOL JSON]]` | Calls the tool whose name ends in `TOOL`. |
//! | `[[fail]]` | HTTP status 400. |
//! | `[[recall]]` | `saw: ` and every directive in the history. |
//!
//! After a tool call it says `tool said: ` and the result.

mod dialects;
mod script;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response, Sse, sse},
    routing::post,
};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

/// The only API key that it accepts.
pub const KEY: &str = "dummy-key";

type Requests = Arc<Mutex<Vec<Request>>>;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub body: Value,
}

/// Speaks OpenAI's Chat and Responses APIs, Anthropic's Messages API and Gemini's.
pub struct ScriptedModel {
    pub url: String,
    requests: Requests,
    server: JoinHandle<std::io::Result<()>>,
}

impl ScriptedModel {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a loopback port is free");
        let url = format!("http://{}", listener.local_addr().expect("it is bound"));
        let requests = Requests::default();
        let router = Router::new()
            .route("/v1/{*rest}", post(answer))
            .route("/v1beta/{*rest}", post(answer))
            .layer(DefaultBodyLimit::disable())
            .with_state(requests.clone());
        Self { url, requests, server: tokio::spawn(axum::serve(listener, router).into_future()) }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn answer(
    State(requests): State<Requests>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let path = uri.path();
    let reply = script::decide(&body);
    let model = body["model"].clone();
    requests.lock().push(Request { path: path.to_owned(), body });
    if !headers.values().any(|value| value.as_bytes().ends_with(KEY.as_bytes())) {
        let error =
            json!({ "type": "authentication_error", "code": 401, "message": "Incorrect API key provided" });
        return (StatusCode::UNAUTHORIZED, Json(json!({ "error": error }))).into_response();
    }
    if reply.fails {
        let error =
            json!({ "type": "invalid_request_error", "code": 400, "message": "The model is out of order" });
        return (StatusCode::BAD_REQUEST, Json(json!({ "error": error }))).into_response();
    }
    let events = match path.rsplit(['/', ':']).next().unwrap_or_default() {
        "count_tokens" | "countTokens" => {
            return Json(json!({ "input_tokens": dialects::INPUT, "totalTokens": dialects::INPUT }))
                .into_response();
        }
        "generateContent" => return Json(dialects::gemini_end(json!({ "text": "{}" }))).into_response(),
        "completions" => dialects::chat(&reply),
        "responses" => dialects::responses(&reply),
        "messages" => dialects::anthropic(&reply, &model),
        _ => dialects::gemini(&reply),
    };
    let events = stream::iter(events).then(move |event| async move {
        if !reply.pace.is_zero() {
            tokio::time::sleep(reply.pace).await;
        }
        let named = event["type"].as_str().into_iter().fold(sse::Event::default(), sse::Event::event);
        Ok::<_, Infallible>(named.data(event.as_str().map_or_else(|| event.to_string(), str::to_owned)))
    });
    Sse::new(events).into_response()
}
