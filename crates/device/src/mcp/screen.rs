//! Looks at what a server sends before rmcp does. rmcp drops what it cannot parse, and leaves the call waiting.

use std::sync::Arc;

use longarm_agents::json_rpc::{self, Outline};
use rmcp::model::{ErrorCode, ErrorData, RequestId, ServerJsonRpcMessage};
use serde_json::{Value, json};
use tokio::sync::Notify;

/// Our own code, for the error that stands in for such an answer.
pub const UNREADABLE: ErrorCode = ErrorCode(-31_999);

#[derive(Clone, Default)]
pub struct Screen {
    /// An answer was lost, and nothing says whose.
    lost: Arc<Notify>,
}

impl Screen {
    /// The message to pass on for `text`. `asked` is the request that it can only be an answer to, if there is one.
    pub fn pass(&self, text: &str, asked: Option<&RequestId>) -> Option<String> {
        let text = json_rpc::candidate(text)?;
        let Err(error) = serde_json::from_str::<ServerJsonRpcMessage>(text) else {
            return Some(text.to_owned());
        };
        let Outline { is_message: true, has_method: false, id } = Outline::of(text) else { return None };
        let id = match asked.map(|asked| json!(asked)).or(id) {
            Some(Value::Null) => return None,
            id => id.and_then(|id| serde_json::from_value(id).ok()),
        };
        if id.is_none() {
            self.lost.notify_waiters();
        }
        Some(json!(unreadable(&error, id?)).to_string())
    }

    /// Every request that is waiting fails when an answer is lost, since it may have been its own.
    pub async fn unless_lost<T>(&self, request: impl Future<Output = T>) -> Result<T, ErrorData> {
        tokio::select! {
            biased;
            () = self.lost.notified() => Err(ErrorData::new(UNREADABLE, "it is not valid JSON", None)),
            answer = request => Ok(answer),
        }
    }
}

/// The error that ends a request in place of its answer.
pub fn unreadable(cause: &dyn ToString, id: RequestId) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::new(UNREADABLE, cause.to_string(), None), Some(id))
}
