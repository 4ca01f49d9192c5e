//! One agent process and its pipes. It has no task and no queue: it moves only while [`Connection::receive`] runs.

use std::{borrow::Cow, time::Duration};

use bytes::{BufMut, BytesMut};
use futures_util::StreamExt;
use longarm_machine::{
    json_text::{self, Line, Lines, MAX_LINE_BYTES},
    process::{Pipes, Reader, Tree, Writer, exit_code},
    time_limit::within,
};
use longarm_protocol::{Code, Error, budget};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tokio::io::AsyncWriteExt;

use super::{
    Stderr,
    messages::{PermissionRequest, Refusal, Update, UpdateParams},
    tool_server::{self, Served},
};
use crate::{
    Agent,
    json_rpc::{self, Outline},
};

/// An agent that asks more than this without reading the answers is not read either.
const MAX_UNSENT_MESSAGES: usize = 1024;

/// Codex takes two seconds to leave once its input ends.
const EXIT_GRACE: Duration = Duration::from_secs(3);

pub enum Message {
    Response {
        id: u64,
        outcome: Result<Value, Refusal>,
    },
    Update {
        session: String,
        update: Box<Update>,
    },
    /// The agent waits for [`Connection::respond`].
    Request {
        id: Box<RawValue>,
        wish: Wish,
    },
    /// Any other notification.
    News {
        method: String,
        params: Value,
    },
    /// A line past the limit, which was skipped.
    Oversized,
}

pub enum Wish {
    Permission(Box<PermissionRequest>),
    Form(Value),
    RunOutside(String),
}

impl Wish {
    /// The result that says that nobody will answer.
    pub fn withdrawal(&self) -> Value {
        match self {
            Self::Permission(_) => json!({ "outcome": { "outcome": "cancelled" } }),
            Self::Form(_) => json!({ "action": "cancel" }),
            Self::RunOutside(_) => tool_server::result("The turn has ended."),
        }
    }
}

pub struct Connection {
    agent: String,
    /// Printed by an agent that waits for a person to sign in.
    sign_in_prompt: Option<&'static str>,
    tree: Tree,
    stdin: Writer,
    lines: Lines<Reader>,
    stderr: Stderr,
    outbox: BytesMut,
    unsent_messages: usize,
    last_id: u64,
    /// Why it can no longer be used.
    fault: Option<Fault>,
}

enum Fault {
    Exited,
    SignedOut,
    Misbehaved(String),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<Cow<'a, str>>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<Refusal>,
}

impl Connection {
    pub fn new(agent: &Agent, tree: Tree, pipes: Pipes) -> Self {
        Self {
            agent: agent.name.clone(),
            sign_in_prompt: agent.profile.sign_in_prompt,
            tree,
            stdin: pipes.stdin,
            lines: json_text::lines(pipes.stdout),
            stderr: Stderr::follow(pipes.stderr),
            outbox: BytesMut::new(),
            unsent_messages: 0,
            last_id: 0,
            fault: None,
        }
    }

    /// Returns the id that the response will have.
    pub fn request(&mut self, method: &str, params: impl Serialize) -> u64 {
        #[derive(Serialize)]
        struct Request<'a, P> {
            jsonrpc: &'a str,
            id: u64,
            method: &'a str,
            params: P,
        }
        self.last_id += 1;
        self.enqueue(Request { jsonrpc: "2.0", id: self.last_id, method, params });
        self.last_id
    }

    /// Makes room for a large message at once. Growing by doubling would take three times its size.
    pub fn reserve(&mut self, bytes: usize) {
        self.outbox.reserve(bytes);
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.enqueue(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub fn respond(&mut self, id: &RawValue, result: Value) {
        self.enqueue(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    }

    fn enqueue(&mut self, message: impl Serialize) {
        if let Err(error) = serde_json::to_writer((&mut self.outbox).writer(), &message) {
            self.fault = Some(Fault::Misbehaved(format!("could not be written to ({error})")));
        }
        self.outbox.put_u8(b'\n');
        self.unsent_messages += 1;
    }

    /// The next message, or `None` once the connection is broken: [`Self::failure`] then says why. Cancel safe.
    pub async fn receive(&mut self) -> Option<Message> {
        while self.fault.is_none() {
            tokio::select! {
                biased;
                written = self.stdin.write_buf(&mut self.outbox), if !self.outbox.is_empty() => {
                    // An agent that has gone is noticed by reading, after its last output.
                    if self.outbox.is_empty() || !matches!(written, Ok(1..)) {
                        self.empty_outbox();
                    }
                }
                line = self.lines.next(), if self.unsent_messages < MAX_UNSENT_MESSAGES => match line {
                    Some(Ok(Line::Whole(line))) => {
                        if let Some(message) = self.read_line(&line) {
                            return Some(message);
                        }
                    }
                    Some(Ok(Line::Oversized(_))) => return Some(Message::Oversized),
                    // Half a line at the end is the mark of a crash, which is the better thing to report.
                    Some(Ok(Line::Unfinished(_)) | Err(_)) | None => self.fault = Some(Fault::Exited),
                },
            }
        }
        None
    }

    fn empty_outbox(&mut self) {
        self.outbox.clear();
        self.unsent_messages = 0;
        // The room that a prompt with images took is not kept for the peer's whole life.
        if self.outbox.try_reclaim(1 << 20) {
            self.outbox = BytesMut::new();
        }
    }

    fn read_line(&mut self, line: &str) -> Option<Message> {
        let candidate = json_rpc::candidate(line);
        if candidate.is_none() && self.sign_in_prompt.is_some_and(|prompt| line.contains(prompt)) {
            self.fault = Some(Fault::SignedOut);
        }
        self.read(candidate?)
    }

    /// A message that is lost may be the one that a call waits for, so the connection ends with it.
    fn read(&mut self, text: &str) -> Option<Message> {
        self.parse(text).unwrap_or_else(|_| {
            if Outline::of(text).is_message {
                self.blame(format!("sent a message that could not be read ({:?})", budget::brief(text, 300)));
            }
            None
        })
    }

    fn parse(&mut self, line: &str) -> serde_json::Result<Option<Message>> {
        let Envelope { id, method, params, result, error } = serde_json::from_str(line)?;
        let params = params.unwrap_or(RawValue::NULL).get();
        let request = |id: &RawValue, wish| Some(Message::Request { id: id.to_owned(), wish });
        Ok(match (method.as_deref(), id) {
            // Agents add kinds of update freely, and reuse field names in them.
            (Some("session/update"), _) => serde_json::from_str(params)
                .ok()
                .map(|UpdateParams { session_id, update }| Message::Update { session: session_id, update }),
            (Some("session/request_permission"), Some(id)) => {
                request(id, Wish::Permission(serde_json::from_str(params)?))
            }
            (Some("elicitation/create"), Some(id)) => request(id, Wish::Form(serde_json::from_str(params)?)),
            (Some("mcp/message"), Some(id)) => match tool_server::serve(&serde_json::from_str(params)?) {
                Served::Run(line) => request(id, Wish::RunOutside(line)),
                Served::Answer(result) => {
                    self.respond(id, result);
                    None
                }
            },
            (Some(_), Some(id)) => {
                let error = json!({ "code": -32601, "message": "Method not found" });
                self.enqueue(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
                None
            }
            (None, _) if !Outline::of(line).is_message => None,
            (None, Some(id)) => id.get().trim_matches('"').parse().ok().map(|id| Message::Response {
                id,
                outcome: error.map_or_else(
                    || Ok(result.and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default()),
                    Err,
                ),
            }),
            (None, None) => {
                if let Some(refusal) = error {
                    self.blame(format!("could not read a message ({refusal})"));
                }
                None
            }
            (Some(method), None) => serde_json::from_str(params)
                .ok()
                .map(|params| Message::News { method: method.into(), params }),
        })
    }

    /// Gives up on the agent. `what` completes a sentence that starts with its name.
    pub fn blame(&mut self, what: String) {
        self.fault.get_or_insert(Fault::Misbehaved(what));
    }

    pub fn blame_oversized(&mut self) {
        self.blame(format!("printed a line of over {} MB", MAX_LINE_BYTES >> 20));
    }

    pub fn is_broken(&self) -> bool {
        self.fault.is_some()
    }

    pub fn is_signed_out(&self) -> bool {
        matches!(self.fault, Some(Fault::SignedOut))
    }

    /// Ends the process tree of a broken connection, and tells what happened and then the `mend`.
    pub async fn failure(&mut self, mend: &str) -> Error {
        let what = match &self.fault {
            Some(Fault::Misbehaved(what)) => format!("{what} and was stopped"),
            _ => match within(EXIT_GRACE, self.tree.wait()).await {
                Ok(Ok(status)) => format!("exited with status {}", exit_code(status)),
                _ => "closed its output and was stopped".to_owned(),
            },
        };
        let _ = self.tree.kill().await;
        let last_words = self.stderr.last_words().await;
        Code::AgentFailed.because(format!("The agent {} {what}. {mend}{last_words}", self.agent))
    }

    /// Ends its input, which lets it save and leave, then kills whatever is left.
    pub async fn close(&mut self) {
        self.stdin = Box::new(tokio::io::sink());
        if self.fault.is_none() {
            self.fault = Some(Fault::Exited);
            let mut nowhere = tokio::io::sink();
            let leaving = async {
                let _ = tokio::io::copy(self.lines.get_mut(), &mut nowhere).await;
                self.tree.wait().await
            };
            let _ = within(EXIT_GRACE, leaving).await;
        }
        let _ = self.tree.kill().await;
    }
}
