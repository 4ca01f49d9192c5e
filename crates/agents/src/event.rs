//! What an agent says, does and asks.

use std::sync::Arc;

use longarm_protocol::tools::{Delivery, PlanStep};
use serde_json::{Value, json, value::RawValue};
use tokio_util::sync::CancellationToken;

use crate::{
    Form, Picture, ToolCall,
    acp::{messages::PermissionOption, tool_server},
};

pub enum Event {
    /// It has set to work.
    Began,
    Text(String),
    Picture(Picture),
    /// A warning from the program, as opposed to its model.
    Notice(String),
    /// It cannot reach its model, for this reason, and keeps trying.
    Retrying(String),
    /// A tool call began, changed or ended.
    Tool(Arc<ToolCall>),
    Plan(Vec<PlanStep>),
    SubagentEnded {
        title: String,
        said: String,
    },
    /// How full the agent's context is, in tokens.
    Context {
        used: u64,
        size: u64,
    },
    /// The agent waits for [`crate::Turn::reply`].
    Request(Request),
    /// What [`crate::Turn::steer`] was given has reached it.
    Heard(Delivery),
    End(Stop),
}

impl Event {
    /// Whether it shows an agent at work, as opposed to one that tidies up after a turn.
    pub(crate) fn is_work(&self) -> bool {
        !matches!(self, Self::Notice(_) | Self::Plan(_) | Self::Context { .. })
    }
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    Finished,
    /// It used up its tokens or model requests.
    Limit,
    Refused,
    /// Unless the turn was cancelled, this is how Codex takes a denial.
    Abandoned,
}

impl Stop {
    pub(crate) fn of(result: &Value) -> Self {
        match result["stopReason"].as_str().unwrap_or_default() {
            "max_tokens" | "max_turn_requests" => Self::Limit,
            "refusal" => Self::Refused,
            "cancelled" => Self::Abandoned,
            _ => Self::Finished,
        }
    }
}

pub struct Request {
    pub ask: Ask,
    /// Cancelled once no reply is wanted.
    pub withdrawn: CancellationToken,
    pub(crate) id: Box<RawValue>,
    pub(crate) options: Vec<PermissionOption>,
}

pub enum Ask {
    Permission(Arc<ToolCall>),
    /// To carry out this plan.
    Plan(String),
    Form(Form),
    /// To run this command line outside the sandbox.
    RunOutside(String),
}

pub enum Reply {
    Allow,
    Deny,
    /// An answer for each of a form's first fields.
    Answers(Vec<String>),
    /// What came of a command.
    Outcome(String),
}

impl Request {
    /// A permission holds this once only. An agent would write a lasting one into its settings.
    pub(crate) fn result(&self, reply: Reply) -> Value {
        match (&self.ask, reply) {
            (Ask::Form(form), Reply::Answers(answers)) => form.result(&answers),
            (Ask::Form(form), _) => form.result(&[]),
            (_, Reply::Outcome(text)) => tool_server::result(&text),
            (_, reply) => {
                let kind = if matches!(reply, Reply::Allow) { "allow_once" } else { "reject_once" };
                let outcome = match self.options.iter().find(|option| option.kind == kind) {
                    Some(option) => json!({ "outcome": "selected", "optionId": option.option_id }),
                    None => json!({ "outcome": "cancelled" }),
                };
                json!({ "outcome": outcome })
            }
        }
    }
}
