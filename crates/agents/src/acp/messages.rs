//! The parts of ACP's messages that we use. Agents stray from the schema, so nearly everything is optional.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{ToolKind, ToolStatus};

/// A JSON-RPC error.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let data = if self.data.is_null() { String::new() } else { self.data.to_string() };
        formatter.write_str(longarm_protocol::budget::brief(&format!("{} {data}", self.message), 2000).trim())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateParams {
    pub session_id: String,
    pub update: Box<Update>,
}

/// Every kind of update in one flat shape, which parses in a single pass.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Update {
    pub session_update: UpdateKind,
    /// A [`Block`] in a chunk, and a list of them in a tool call.
    pub content: Option<Box<RawValue>>,
    pub message_id: Option<String>,
    pub tool_call_id: String,
    /// A tool's own name.
    pub name: Value,
    pub title: Option<String>,
    pub description: Value,
    pub kind: Option<ToolKind>,
    pub status: Option<ToolStatus>,
    pub locations: Option<Vec<Block>>,
    pub raw_input: Option<Box<RawValue>>,
    pub used: Option<u64>,
    pub size: Option<u64>,
    pub cost: Value,
    pub entries: Value,
    pub available_commands: Value,
    pub config_options: Value,
    /// These two are a sub-agent's.
    pub session_id: Value,
    pub state: Value,
    #[serde(rename = "_meta")]
    pub meta: Option<Meta>,
}

/// What the adapters of Codex and Claude Code add to the protocol.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Meta {
    pub codex: Value,
    #[serde(rename = "_claude/model")]
    pub model: Value,
    pub terminal_info: Value,
    pub terminal_output_delta: Value,
    pub terminal_exit: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateKind {
    AgentMessageChunk,
    UserMessageChunk,
    ToolCall,
    ToolCallUpdate,
    UsageUpdate,
    SessionInfoUpdate,
    Notice,
    Plan,
    AvailableCommandsUpdate,
    ConfigOptionUpdate,
    SubagentUpdate,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Block {
    #[serde(rename = "_meta")]
    pub meta: serde_json::Value,
    pub r#type: String,
    pub text: Option<String>,
    pub uri: Option<String>,
    pub path: Option<String>,
    pub old_text: Option<String>,
    pub new_text: Option<String>,
    pub mime_type: Option<String>,
    /// An image, in base64.
    pub data: Option<String>,
    /// In a tool call, text and images are wrapped in a further block.
    pub content: Option<Box<Block>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionRequest {
    pub tool_call: Update,
    pub options: Vec<PermissionOption>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionOption {
    pub option_id: String,
    pub kind: String,
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
