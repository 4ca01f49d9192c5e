//! Puts the tools into a `tools/list` answer.
//!
//! rmcp's tool type has no `securitySchemes`, which ChatGPT wants. So the handler answers with an empty list, and
//! the real one, serialised once for each set of scopes, takes its place here.

use std::{collections::HashMap, convert::Infallible, sync::LazyLock};

use axum::{body::Body, http::header::CONTENT_LENGTH, response::Response};
use bytes::Bytes;
use futures_util::stream;
use longarm_calls::{Entry, catalogue};
use longarm_protocol::{
    Fields, Scope, Scopes,
    tools::{
        Effect,
        schema::{self, Kind},
    },
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::card;

#[derive(Deserialize)]
struct Answer {
    id: Value,
    result: Fields,
}

/// The list is sent as a piece of its own, so that it is never copied.
pub async fn fill(response: Response, scopes: Scopes) -> Response {
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let Ok(Answer { id, result }) = serde_json::from_slice(&body) else {
        return Response::from_parts(parts, body.into());
    };
    let others = result.iter().filter(|(name, _)| *name != "tools");
    let others: String = others.map(|(name, value)| format!("{}:{value},", json!(name))).collect();
    let start = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{others}"tools":"#);
    let pieces = [start.into(), list(scopes), Bytes::from("}}")];
    parts.headers.insert(CONTENT_LENGTH, pieces.iter().map(Bytes::len).sum::<usize>().into());
    Response::from_parts(parts, Body::from_stream(stream::iter(pieces.map(Ok::<_, Infallible>))))
}

fn list(scopes: Scopes) -> Bytes {
    static LISTS: LazyLock<Mutex<HashMap<Scopes, Bytes>>> = LazyLock::new(Mutex::default);
    let make = || Value::from_iter(catalogue().allowed_by(scopes).map(definition)).to_string().into();
    LISTS.lock().entry(scopes).or_insert_with(make).clone()
}

fn definition(tool: &Entry) -> Value {
    let security = json!([{ "type": "oauth2", "scopes": Vec::from_iter(tool.scopes().map(Scope::name)) }]);
    let mut meta = json!({ "securitySchemes": security });
    if tool.card {
        meta["ui"] = json!({ "resourceUri": card::URI });
    }
    let files = tool.parameters.iter().filter(|parameter| matches!(parameter.kind, Kind::File | Kind::Files));
    let files = Vec::from_iter(files.map(|parameter| &parameter.name));
    if !files.is_empty() {
        meta["openai/fileParams"] = json!(files);
    }
    json!({
        "name": tool.name,
        "title": tool.title,
        "description": tool.description,
        "inputSchema": schema::publish(&tool.parameters),
        "annotations": {
            "readOnlyHint": tool.effect == Effect::Reads,
            "destructiveHint": matches!(tool.effect, Effect::Ends | Effect::Changes | Effect::Acts),
            "idempotentHint": matches!(tool.effect, Effect::Reads | Effect::Ends),
            "openWorldHint": tool.effect == Effect::Acts,
        },
        "securitySchemes": security,
        "_meta": meta,
    })
}
