//! Puts the tools into a `tools/list` answer.
//!
//! rmcp's tool type has no `securitySchemes`, which ChatGPT wants. So the handler answers with an empty list, and
//! the real one, serialised once for each set of scopes, takes its place here.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use axum::{body::Body, http::header::CONTENT_LENGTH, response::Response};
use longarm_calls::{Entry, catalogue};
use longarm_protocol::{
    Fields, Scope, Scopes,
    tools::{Effect, schema},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::card;

#[derive(Serialize, Deserialize)]
struct Answer<T> {
    #[serde(flatten)]
    envelope: Fields,
    result: Listing<T>,
}

#[derive(Serialize, Deserialize)]
struct Listing<T> {
    tools: T,
    #[serde(flatten)]
    rest: Fields,
}

pub async fn fill(response: Response, scopes: Scopes) -> Response {
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let filled = serde_json::from_slice(&body).and_then(|Answer::<Value> { envelope, result }| {
        let tools = list(scopes);
        // Left to grow, it would be copied again for its last few bytes.
        let mut filled = Vec::with_capacity(body.len() + tools.get().len());
        serde_json::to_writer(
            &mut filled,
            &Answer { envelope, result: Listing { tools, rest: result.rest } },
        )?;
        Ok(filled)
    });
    parts.headers.remove(CONTENT_LENGTH);
    Response::from_parts(parts, filled.map_or_else(|_| Body::from(body), Body::from))
}

fn list(scopes: Scopes) -> Arc<RawValue> {
    static LISTS: LazyLock<Mutex<HashMap<Scopes, Arc<RawValue>>>> = LazyLock::new(Mutex::default);
    let make = || {
        to_raw_value(&Vec::from_iter(catalogue().allowed_by(scopes).map(definition)))
            .expect("plain data")
            .into()
    };
    LISTS.lock().entry(scopes).or_insert_with(make).clone()
}

fn definition(tool: &Entry) -> Value {
    let security = json!([{ "type": "oauth2", "scopes": Vec::from_iter(tool.scopes().map(Scope::name)) }]);
    let mut meta = json!({ "securitySchemes": security });
    if tool.card {
        meta["ui"] = json!({ "resourceUri": card::URI });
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
