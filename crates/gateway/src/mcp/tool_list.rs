//! Puts the tools into a `tools/list` answer.
//!
//! rmcp's tool type has no `securitySchemes`, which ChatGPT wants. So the handler answers with an empty list, and
//! the real one, serialised once for each set of scopes, takes its place here.

use std::{collections::HashMap, sync::LazyLock};

use axum::{body::Body, http::header::CONTENT_LENGTH, response::Response};
use longarm_protocol::Scopes;
use parking_lot::Mutex;

use crate::tools::{Entry, catalogue};

const EMPTY: &str = r#""tools":[]"#;

pub async fn fill(response: Response, scopes: Scopes) -> Response {
    static LISTS: LazyLock<Mutex<HashMap<Scopes, String>>> = LazyLock::new(Mutex::default);
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let mut lists = LISTS.lock();
    let list = lists.entry(scopes).or_insert_with(|| {
        format!(
            r#""tools":{}"#,
            catalogue().allowed_by(scopes).map(Entry::definition).collect::<serde_json::Value>()
        )
    });
    parts.headers.remove(CONTENT_LENGTH);
    Response::from_parts(parts, Body::from(String::from_utf8_lossy(&body).replacen(EMPTY, list, 1)))
}
