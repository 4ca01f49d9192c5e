//! The MCP tasks extension, as another view of the ledger. Its task ids are ours.

use longarm_calls::{Entry, Outcome, catalogue};
use longarm_protocol::{
    Code, Status, fields_of,
    tools::{TaskCancel, TaskStatus, TaskView},
};
use rmcp::{
    ErrorData,
    model::{self, CreateTaskResult, DetailedTask, GetTaskResult, ProtocolVersion, TaskPayload},
};
use serde_json::{Value, json};

use super::{
    handler::{Context, Handler},
    results::tool_result,
};

const POLL_INTERVAL_MS: u64 = 2_000;

impl Handler {
    /// A handle in place of the outcome, if the client declared the extension and the wait left the work unfinished.
    ///
    /// A task that needs a person stays an ordinary result, because the model must show the person its link.
    pub(super) fn task_handle(
        &self,
        tool: &Entry,
        outcome: &Outcome,
        context: &Context,
    ) -> Option<CreateTaskResult> {
        let Outcome::Task(view) = outcome else { return None };
        let wanted = matches!(view.heading.status, Status::Queued | Status::Running)
            && tool.starts_task()
            && context.protocol_version()?.as_str() >= ProtocolVersion::V_2026_07_28.as_str()
            && context.client_capabilities()?.supports_tasks();
        wanted.then(|| CreateTaskResult::new(self.describe(view)))
    }

    pub(super) async fn task_state(&self, id: &str, context: &Context) -> Result<GetTaskResult, ErrorData> {
        let arguments = json!({ "task_id": id, "wait_seconds": 0 });
        let view = self.view(catalogue().of::<TaskStatus>(), arguments, context).await?;
        let task = self.describe(&view);
        let payload = match view.heading.status {
            Status::Cancelled => TaskPayload::Cancelled,
            // The extension's `failed` is for protocol errors. Failed work is a complete result with `isError`.
            status if status.is_final() => {
                TaskPayload::Completed { result: fields_of(tool_result(Outcome::Task(view), true)) }
            }
            _ => TaskPayload::Working,
        };
        Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
    }

    pub(super) async fn cancel(&self, id: &str, context: &Context) -> Result<(), ErrorData> {
        self.view(catalogue().of::<TaskCancel>(), json!({ "task_id": id }), context).await.map(drop)
    }

    async fn view(
        &self,
        tool: &'static Entry,
        arguments: Value,
        context: &Context,
    ) -> Result<Box<TaskView>, ErrorData> {
        let error = match self.invoke(tool, fields_of(arguments), context).await? {
            Outcome::Task(view) => return Ok(view),
            Outcome::Refused(error) | Outcome::Unreadable { error, .. } => error,
            Outcome::Answer(_) => Code::InvalidArgument.because("Pass a task's id as taskId."),
        };
        let (message, data) = (error.message.clone(), Some(json!(error)));
        Err(match error.code {
            Code::Unavailable | Code::RateLimited | Code::Internal => {
                ErrorData::internal_error(message, data)
            }
            _ => ErrorData::invalid_params(message, data),
        })
    }

    fn describe(&self, TaskView { heading, created_at, updated_at, .. }: &TaskView) -> model::Task {
        let message = match (&heading.approval, &heading.question) {
            (Some(approval), _) => format!("Waiting for the user's approval at {}", approval.url),
            (_, Some(question)) => format!("Waiting for the user's answer at {}", question.url),
            _ => heading.status.to_string(),
        };
        let kept_ms = u64::from(self.0.settings.limits.keep_tasks_days) * 24 * 3_600_000;
        let (id, status) = (heading.task_id.to_string(), model::TaskStatus::Working);
        model::Task::new(id, status, created_at.to_rfc3339(), updated_at.to_rfc3339())
            .with_status_message(message)
            .with_ttl_ms(kept_ms)
            .with_poll_interval_ms(POLL_INTERVAL_MS)
    }
}
