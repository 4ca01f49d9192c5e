//! The MCP tasks extension, as another view of the ledger. Its task ids are ours.

use longarm_protocol::{
    Fields, Status, fields, fields_of,
    tools::{TaskCancel, TaskStatus, Tool},
};
use rmcp::{
    ErrorData,
    model::{self, CreateTaskResult, DetailedTask, GetTaskResult, ProtocolVersion, TaskPayload},
};

use super::handler::{Context, Handler, exchange, tool_result};
use crate::{tasks, tools::catalogue};

const POLL_INTERVAL_MS: u64 = 2_000;

/// A handle in place of `result`, if the client declared the extension and the wait left the work unfinished.
///
/// A task that needs approval stays an ordinary result, because the model must show the person its link.
pub async fn handle_for(
    handler: &Handler,
    tool: &str,
    result: &Fields,
    context: &Context,
) -> Option<CreateTaskResult> {
    let unfinished = matches!(status_in(result)?, Status::Queued | Status::Running);
    let wanted = unfinished
        && catalogue().get(tool)?.starts_task()
        && context.protocol_version()?.as_str() >= ProtocolVersion::V_2026_07_28.as_str()
        && context.client_capabilities()?.supports_tasks();
    if wanted {
        Box::pin(describe(handler, result, context)).await.ok().map(CreateTaskResult::new)
    } else {
        None
    }
}

pub async fn get(handler: &Handler, id: &str, context: &Context) -> Result<GetTaskResult, ErrorData> {
    let result =
        handler.invoke(TaskStatus::NAME, fields! { "task_id": id, "wait_seconds": 0 }, context).await?;
    let task = describe(handler, &result, context).await?;
    let payload = match status_in(&result) {
        Some(Status::Cancelled) => TaskPayload::Cancelled,
        // The extension's `failed` is for protocol errors. Failed work is a complete result with `isError`.
        Some(status) if status.is_final() => {
            TaskPayload::Completed { result: fields_of(tool_result(result)) }
        }
        _ => TaskPayload::Working,
    };
    Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
}

pub async fn cancel(handler: &Handler, id: &str, context: &Context) -> Result<(), ErrorData> {
    let result = handler.invoke(TaskCancel::NAME, fields! { "task_id": id }, context).await?;
    status_in(&result).map(drop).ok_or_else(|| refusal_in(&result))
}

async fn describe(handler: &Handler, result: &Fields, context: &Context) -> Result<model::Task, ErrorData> {
    let id =
        result.get("task_id").and_then(|id| id.as_str()?.parse().ok()).ok_or_else(|| refusal_in(result))?;
    let task = tasks::get(&handler.0.db, exchange(context)?.1.caller.account_id, id).await;
    let task = task.map_err(|error| ErrorData::internal_error(error.message, None))?;
    let message = match task.pending_approval() {
        Some(approval) => format!(
            "Waiting for the user's approval at {}",
            tasks::approvals::url(&handler.0, id, approval.id)
        ),
        None => task.status().to_string(),
    };
    let kept_ms = u64::from(handler.0.settings.limits.keep_tasks_days) * 24 * 3_600_000;
    Ok(model::Task::new(
        id.to_string(),
        model::TaskStatus::Working,
        task.created_at.to_rfc3339(),
        task.updated_at.to_rfc3339(),
    )
    .with_status_message(message)
    .with_ttl_ms(kept_ms)
    .with_poll_interval_ms(POLL_INTERVAL_MS))
}

fn status_in(result: &Fields) -> Option<Status> {
    serde::Deserialize::deserialize(result.get("status")?).ok()
}

fn refusal_in(result: &Fields) -> ErrorData {
    let error = result.get("error").cloned().unwrap_or_default();
    let message = error["message"].as_str().unwrap_or_default().to_owned();
    match error["code"].as_str() {
        Some("unavailable" | "rate_limited") => ErrorData::internal_error(message, Some(error)),
        _ => ErrorData::invalid_params(message, Some(error)),
    }
}
