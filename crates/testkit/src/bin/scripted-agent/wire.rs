//! Lines to the client, and what it says back during a turn.

use std::io::Write;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::Answer;

/// The text of such an error is when the limit is lifted.
pub const AT_LIMIT: i64 = -32003;

pub fn send(lines: &(impl AsRef<[u8]> + ?Sized)) {
    if std::io::stdout().write_all(lines.as_ref()).is_err() {
        std::process::exit(0);
    }
}

pub fn response(id: &Value, answer: Answer) -> String {
    let message = match answer {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err((AT_LIMIT, time)) => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": AT_LIMIT, "message": "Usage limit", "data": { "resetsAt": time } } })
        }
        Err((code, text)) => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": text } })
        }
    };
    format!("{message}\n")
}

pub fn update(session: &str, update: impl std::fmt::Display) -> String {
    let start = r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"#;
    format!("{start}\"{session}\",\"update\":{update}}}}}\n")
}

pub fn chunk(session: &str, kind: &str, text: &str) -> String {
    let text = serde_json::to_string(text).expect("text is valid JSON");
    update(session, format_args!(r#"{{"sessionUpdate":"{kind}","content":{{"type":"text","text":{text}}}}}"#))
}

#[derive(Default)]
pub struct Inbox {
    heard: Mutex<Heard>,
    changed: Condvar,
}

#[derive(Default)]
struct Heard {
    cancelled: bool,
    answer: Option<Value>,
}

impl Inbox {
    pub fn reset(&self) {
        *self.heard.lock() = Heard::default();
    }

    pub fn cancel(&self) {
        self.heard.lock().cancelled = true;
        self.changed.notify_all();
    }

    pub fn answer(&self, result: Value) {
        self.heard.lock().answer = Some(result);
        self.changed.notify_all();
    }

    pub fn is_cancelled(&self) -> bool {
        self.heard.lock().cancelled
    }

    pub fn sleep_unless_cancelled(&self, time: Duration) {
        self.changed.wait_while_until(
            &mut self.heard.lock(),
            |heard| !heard.cancelled,
            Instant::now() + time,
        );
    }

    pub fn next_answer(&self) -> Value {
        let mut heard = self.heard.lock();
        self.changed.wait_while(&mut heard, |heard| heard.answer.is_none());
        heard.answer.take().unwrap_or_default()
    }
}
