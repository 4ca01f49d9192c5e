//! A call's outcome as an MCP result.

use base64::prelude::*;
use longarm_calls::Outcome;
use longarm_protocol::{
    fields_of,
    tools::{Answer, FileLink},
};
use rmcp::model::{CallToolResult, ContentBlock, Resource};
use serde_json::json;

/// Hosts show the model either the text or the structured content, so each is complete alone.
pub fn tool_result(outcome: Outcome, is_for_card: bool) -> CallToolResult {
    let is_error = outcome.error().is_some();
    // Hosts pass this to the card, and not to the model.
    let for_card = match &outcome {
        Outcome::Task(view) if is_for_card => {
            Some(fields_of(json!({ "longarm/standing": view.standing })).into())
        }
        _ => None,
    };
    let Answer { mut fields, error, artifacts, links } = match outcome {
        Outcome::Answer(answer) => answer,
        Outcome::Task(view) => {
            Answer { fields: fields_of(&view), artifacts: view.artifacts, ..Answer::default() }
        }
        Outcome::Unreadable { task_id, error } => Answer {
            fields: fields_of(json!({ "task_id": task_id })),
            error: Some(error),
            ..Answer::default()
        },
        Outcome::Refused(error) => Answer { error: Some(error), ..Answer::default() },
    };
    fields.extend(error.map(|error| ("error".into(), json!(error))));
    let text = ContentBlock::text(serde_json::to_string(&fields).unwrap_or_default());
    let images = artifacts
        .into_iter()
        .map(|image| ContentBlock::image(BASE64_STANDARD.encode(image.bytes), image.mime_type));
    let links = links.into_iter().map(|FileLink { uri, name, mime_type, size }| {
        ContentBlock::resource_link(Resource::new(uri, name).with_mime_type(mime_type).with_size(size))
    });
    let content = std::iter::once(text).chain(images).chain(links).collect();
    let mut result = if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = Some(fields.into());
    result.with_meta(for_card)
}

/// Codex gives its model the structured content alone where there is any, and so would drop the images.
pub fn fit_for(user_agent: &str, result: &mut CallToolResult) {
    if user_agent.starts_with("codex") && result.content.iter().any(|block| block.as_image().is_some()) {
        result.structured_content = None;
    }
}
