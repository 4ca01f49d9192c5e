//! The parts of ACP's messages that we use. Agents stray from the schema, so nearly everything is optional.

use std::fmt;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{ToolKind, ToolStatus};

/// A JSON-RPC error.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub code: i64,
    message: String,
    data: Option<Box<RawValue>>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let data = self.data.as_ref().map_or("", |data| data.get());
        formatter.write_str(longarm_protocol::budget::brief(&format!("{} {data}", self.message), 2000).trim())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateParams {
    pub session_id: String,
    pub update: Update,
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
    pub title: Option<String>,
    pub kind: Option<ToolKind>,
    pub status: Option<ToolStatus>,
    pub locations: Option<Vec<Block>>,
    pub raw_input: Option<Box<RawValue>>,
    pub used: Option<u64>,
    pub size: Option<u64>,
    #[serde(rename = "_meta")]
    pub meta: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateKind {
    AgentMessageChunk,
    ToolCall,
    ToolCallUpdate,
    UsageUpdate,
    SessionInfoUpdate,
    Notice,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Block {
    pub r#type: String,
    pub text: Option<String>,
    pub uri: Option<String>,
    pub path: Option<String>,
    pub old_text: Option<String>,
    pub new_text: Option<String>,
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PromptResult<'a> {
    pub stop_reason: &'a str,
}
