//! `task_status`, `task_cancel` and `task_approve`.

use longarm_protocol::{
    Fields, Result, TaskId, budget,
    tools::{TaskApprove, TaskCancel, TaskStatus},
};

use super::{
    Call,
    call::{PAGE_ROWS, page},
    waiting::Wait,
};
use crate::tasks::{self, Watch, approvals, history, output};

/// Long enough for a device to confirm, in most cases.
const CANCEL_WAIT_SECONDS: f64 = 10.0;

pub async fn status(call: Call, arguments: TaskStatus) -> Result<Fields> {
    match arguments.task_id {
        Some(id) => follow(&call, id, arguments.cursor.as_deref(), arguments.wait_seconds).await,
        None => recent(&call, budget::parse_cursor(arguments.cursor.as_deref())?).await,
    }
}

pub async fn cancel(call: Call, arguments: TaskCancel) -> Result<Fields> {
    tasks::cancel(&call.gateway, &call.get_task(arguments.task_id).await?).await?;
    follow(&call, arguments.task_id, None, Some(CANCEL_WAIT_SECONDS)).await
}

pub async fn approve(call: Call, arguments: TaskApprove) -> Result<Fields> {
    let task = call.get_task(arguments.task_id).await?;
    approvals::answer(&call.gateway, &call.caller, &task, arguments.approval_id, arguments.decision).await?;
    follow(&call, task.id, None, None).await
}

async fn follow(call: &Call, id: TaskId, cursor: Option<&str>, seconds: Option<f64>) -> Result<Fields> {
    let watch = Watch::new(&call.gateway, id);
    let task = call.get_task(id).await?;
    let position = output::position_of(&task, cursor)?;
    call.follow(Wait { task, watch, replayed: false, position, seconds, ends_on_full_page: cursor.is_some() })
        .await
}

async fn recent(call: &Call, before: Option<TaskId>) -> Result<Fields> {
    let filter = history::Filter { tools: call.visible_tools(), before, ..Default::default() };
    let mut rows = Vec::new();
    for task in history::list(&call.gateway.db, call.account(), filter, PAGE_ROWS).await? {
        rows.push((task.id, history::line(&call.gateway, &task).await?));
    }
    Ok(page("tasks", rows, budget::PAGE))
}
