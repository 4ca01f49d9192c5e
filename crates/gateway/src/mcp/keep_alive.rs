//! Keeps proxies from closing a call that waits in silence.
//!
//! rmcp sends nothing, not even headers, until a handler's first message, and progress can be sent only to a client
//! that asked for it. So a slow answer becomes an event stream here, with comments flowing until it is ready.

use std::time::Duration;

use axum::{
    body::Body,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{StreamExt, future::BoxFuture, stream};
use tokio::time::timeout;

const INTERVAL: Duration = Duration::from_secs(10);
const EVENT_STREAM: &str = "text/event-stream";

pub async fn respond(mut answer: BoxFuture<'static, Response>) -> Response {
    if let Ok(response) = timeout(INTERVAL, &mut answer).await {
        return response;
    }
    let comment = || Body::from(":\n\n");
    let later = stream::unfold(Some(answer), move |answer| async move {
        let mut answer = answer?;
        Some(match timeout(INTERVAL, &mut answer).await {
            Ok(response) => (as_events(response), None),
            Err(_) => (comment(), Some(answer)),
        })
    });
    let body = stream::iter([comment()]).chain(later).flat_map(Body::into_data_stream);
    ([(CONTENT_TYPE, EVENT_STREAM), (CACHE_CONTROL, "no-cache")], Body::from_stream(body)).into_response()
}

fn as_events(response: Response) -> Body {
    if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == EVENT_STREAM) {
        return response.into_body();
    }
    let text = |text: &'static str| stream::iter([Ok(Bytes::from(text))]);
    Body::from_stream(text("data: ").chain(response.into_body().into_data_stream()).chain(text("\n\n")))
}
