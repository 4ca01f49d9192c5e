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
//! | `[[limit]]` | HTTP status 429, as from a subscription that is used up until [`RESETS_AT`]. |
//! | `[[recall]]` | `saw: ` and every directive in the history. |
//!
//! After a tool call it says `tool said: ` and the result. A message from Longarm itself, such as that a plan is
//! accepted, has it carry out the last directive again.

mod dialects;
mod script;

use std::{convert::Infallible, sync::Arc, time::Instant};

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

/// In seconds since 1970: the start of 2040.
pub const RESETS_AT: &str = "2208988800";

type Requests = Arc<Mutex<Vec<Request>>>;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub body: Value,
    pub at: Instant,
}

/// Speaks OpenAI's Chat and Responses APIs, Anthropic's Messages API and Gemini's.
pub struct ScriptedModel {
    pub url: String,
    requests: Requests,
    server: JoinHandle<std::io::Result<()>>,
}

impl ScriptedModel {
    pub async fn start() -> Self {
        Self::start_beside(Router::new()).await
    }

    /// With the rest of a provider's service.
    pub async fn start_beside(rest: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a loopback port is free");
        let url = format!("http://{}", listener.local_addr().expect("it is bound"));
        let requests = Requests::default();
        let router = Router::new()
            .route("/v1/{*rest}", post(answer))
            .route("/v1beta/{*rest}", post(answer))
            .route("/backend-api/codex/responses", post(answer).get(StatusCode::UPGRADE_REQUIRED))
            .layer(DefaultBodyLimit::disable())
            .with_state(requests.clone())
            .merge(rest);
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
    requests.lock().push(Request { path: path.to_owned(), body, at: Instant::now() });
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
    if reply.is_at_limit {
        return at_limit(path);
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

fn at_limit(path: &str) -> Response {
    let headers = [
        ("x-should-retry", "false"),
        ("anthropic-ratelimit-unified-status", "rejected"),
        ("anthropic-ratelimit-unified-representative-claim", "five_hour"),
        ("anthropic-ratelimit-unified-reset", RESETS_AT),
        ("x-codex-primary-used-percent", "100"),
        ("x-codex-primary-window-minutes", "300"),
        ("x-codex-primary-reset-at", RESETS_AT),
    ];
    let kind = if path.ends_with("responses") { "usage_limit_reached" } else { "rate_limit_error" };
    let error =
        json!({ "type": "error", "error": { "type": kind, "message": "Used up", "plan_type": "plus" } });
    (StatusCode::TOO_MANY_REQUESTS, headers, Json(error)).into_response()
}
