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
    Scope, Scopes,
    tools::{Effect, schema},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::card;

/// No string in an answer can hold this, since its quotes would be escaped.
const EMPTY: &[u8] = br#""tools":[]"#;

pub async fn fill(response: Response, scopes: Scopes) -> Response {
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let Some(start) = body.windows(EMPTY.len()).position(|window| window == EMPTY) else {
        return Response::from_parts(parts, body.into());
    };
    let end = start + EMPTY.len();
    let pieces = [body.slice(..end - "[]".len()), list(scopes), body.slice(end..)];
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
