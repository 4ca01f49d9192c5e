//! One prompt and all that follows from it.

use std::{sync::Arc, time::Duration};

use longarm_machine::time_limit::within;
use longarm_protocol::{Result, refuse};
use serde_json::{Value, json, value::RawValue};

use crate::{
    Conversation, ToolCall, ToolKind,
    acp::{
        Message,
        messages::{Block, PermissionOption, PromptResult, Update, UpdateKind},
    },
    tool_call::OpenCalls,
};

const CANCEL_GRACE: Duration = Duration::from_secs(3);

/// If it is dropped before its end, the conversation is no longer ready.
pub struct Turn<'a> {
    conversation: &'a mut Conversation,
    request: u64,
    calls: OpenCalls,
    unanswered: Vec<Box<RawValue>>,
    ran_a_command: bool,
    marked_failed: bool,
    speech: Speech,
}

pub enum Event {
    Text(String),
    /// A warning from the program, as opposed to its model.
    Notice(String),
    /// A tool call began, changed or ended.
    Tool(Arc<ToolCall>),
    /// How full the agent's context is, in tokens.
    Usage {
        used: u64,
        size: u64,
    },
    /// The agent waits for [`Turn::answer`].
    Permission(Permission),
    End(Stop),
}

pub struct Permission {
    pub call: Arc<ToolCall>,
    id: Box<RawValue>,
    options: Vec<PermissionOption>,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// It used up its tokens or model requests.
    Limit,
    Refused,
    /// Unless the turn was cancelled, this is how Codex takes a denial.
    Abandoned,
}

/// Keeps an agent's separate messages from running into one another.
#[derive(Default)]
struct Speech {
    message_id: Option<String>,
    mid_line: bool,
    interrupted: bool,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(conversation: &'a mut Conversation, request: u64) -> Self {
        let (calls, speech) = Default::default();
        Self {
            conversation,
            request,
            calls,
            unanswered: Vec::new(),
            ran_a_command: false,
            marked_failed: false,
            speech,
        }
    }

    /// Waits for the next event. [`Event::End`] or an error is the last. Cancel safe.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            let runtime = &mut self.conversation.runtime;
            let Some(message) = runtime.connection.receive().await else {
                let mend = "Its work may be half done. Send a message to have it check and go on.";
                return Err(runtime.connection.failure(mend).await);
            };
            match message {
                Message::Update { session, update } if session == self.conversation.id => {
                    if let Some(event) = self.interpret(update) {
                        return Ok(event);
                    }
                }
                Message::Permission { id, request } => {
                    self.unanswered.push(id.clone());
                    let (call, _) = self.track(request.tool_call);
                    return Ok(Event::Permission(Permission { call, id, options: request.options }));
                }
                Message::Response { id, outcome } if id == self.request => {
                    self.conversation.in_turn = false;
                    runtime.connection.withdraw(self.unanswered.drain(..));
                    let result = outcome.map_err(|refusal| runtime.explain("in its turn", &refusal))?;
                    if self.marked_failed {
                        refuse!(
                            AgentFailed,
                            "The agent {} failed in its turn. The end of its output says why.",
                            runtime.name
                        );
                    }
                    return Ok(Event::End(stop(&result)));
                }
                Message::Oversized => runtime.connection.blame_oversized(),
                Message::Update { .. } | Message::Response { .. } => {}
            }
        }
    }

    fn interpret(&mut self, update: Update) -> Option<Event> {
        match update.session_update {
            UpdateKind::AgentMessageChunk => {
                let block: Block = serde_json::from_str(update.content?.get()).ok()?;
                let text =
                    block.text.or(block.uri).unwrap_or_else(|| format!("[{} not shown]", block.r#type));
                (!text.is_empty()).then(|| Event::Text(self.speech.go_on(update.message_id, text)))
            }
            UpdateKind::ToolCall | UpdateKind::ToolCallUpdate => {
                self.speech.interrupted |= matches!(update.session_update, UpdateKind::ToolCall);
                let (call, changed) = self.track(update);
                changed.then_some(Event::Tool(call))
            }
            UpdateKind::UsageUpdate => Some(Event::Usage { used: update.used?, size: update.size? }),
            UpdateKind::Notice => Some(Event::Notice(update.title?)),
            UpdateKind::SessionInfoUpdate => {
                let (pointer, mark) = self.conversation.runtime.profile.failure_mark?;
                let meta: Value = serde_json::from_str(update.meta?.get()).ok()?;
                self.marked_failed |= meta.pointer(pointer)? == mark;
                None
            }
            UpdateKind::Other => None,
        }
    }

    fn track(&mut self, update: Update) -> (Arc<ToolCall>, bool) {
        self.ran_a_command |= update.kind == Some(ToolKind::Execute);
        self.calls.apply(update)
    }

    /// Answers for this once only. An agent would write a lasting answer into its settings.
    pub fn answer(&mut self, permission: Permission, allow: bool) {
        let kind = if allow { "allow_once" } else { "reject_once" };
        let option = permission.options.iter().find(|option| option.kind == kind);
        self.unanswered.retain(|id| id.get() != permission.id.get());
        self.conversation.runtime.connection.choose(&permission.id, option.map(|it| it.option_id.as_str()));
    }

    /// Returns once the work has stopped, which may take the agent's process with it.
    pub async fn cancel(mut self) {
        if !self.conversation.in_turn {
            return;
        }
        // Codex presents a command such as `tail -f` as reading a file.
        self.ran_a_command |= !self.calls.is_empty();
        let connection = &mut self.conversation.runtime.connection;
        connection.notify("session/cancel", json!({ "sessionId": self.conversation.id }));
        let winding_down = async {
            loop {
                self.conversation.runtime.connection.withdraw(self.unanswered.drain(..));
                if let Ok(Event::End(_)) | Err(_) = self.next().await {
                    return;
                }
            }
        };
        let _ = within(CANCEL_GRACE, winding_down).await;
        if self.conversation.in_turn {
            self.conversation.runtime.connection.blame("ignored a cancel".to_owned());
        }
        // An agent's word does not cover its commands: Codex leaves them running, and any agent's can
        // go to the background. Ending the tree does, and the next turn reopens the conversation.
        if self.conversation.in_turn || self.ran_a_command && self.conversation.can_be_reopened() {
            self.conversation.runtime.connection.close().await;
        }
    }
}

impl Speech {
    fn go_on(&mut self, message_id: Option<String>, mut text: String) -> String {
        if self.mid_line && (self.interrupted || message_id != self.message_id) {
            text.insert_str(0, "\n\n");
        }
        *self = Self { message_id, mid_line: !text.ends_with('\n'), interrupted: false };
        text
    }
}

fn stop(result: &RawValue) -> Stop {
    match serde_json::from_str::<PromptResult>(result.get()).unwrap_or_default().stop_reason {
        "max_tokens" | "max_turn_requests" => Stop::Limit,
        "refusal" => Stop::Refused,
        "cancelled" => Stop::Abandoned,
        _ => Stop::Finished,
    }
}
