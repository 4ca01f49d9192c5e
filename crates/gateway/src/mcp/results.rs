//! A call's outcome as an MCP result.

use base64::prelude::*;
use longarm_calls::Outcome;
use longarm_protocol::fields_of;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::json;

/// Hosts show the model either the text or the structured content, so each is complete alone.
pub fn tool_result(outcome: Outcome) -> CallToolResult {
    let is_error = outcome.error().is_some();
    let (fields, artifacts) = match outcome {
        Outcome::Answer { fields, artifacts } => (fields, artifacts),
        Outcome::Task(view) => (fields_of(&view), view.artifacts),
        Outcome::Unreadable { task_id, error } => {
            (fields_of(json!({ "task_id": task_id, "error": error })), Vec::new())
        }
        Outcome::Refused(error) => (fields_of(json!({ "error": error })), Vec::new()),
    };
    let text = ContentBlock::text(serde_json::to_string(&fields).unwrap_or_default());
    let images = artifacts
        .into_iter()
        .map(|image| ContentBlock::image(BASE64_STANDARD.encode(image.bytes), image.mime_type));
    let content = std::iter::once(text).chain(images).collect();
    let mut result = if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = Some(fields.into());
    result
}
