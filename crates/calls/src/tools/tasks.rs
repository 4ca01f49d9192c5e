//! `task_status`, `task_cancel` and `task_approve`.

use std::collections::HashSet;

use longarm_ledger::tasks::history;
use longarm_protocol::{
    Result, Status, TaskId, budget, refuse,
    tools::{Paging, TaskApprove, TaskCancel, TaskLine, TaskList, TaskOrTasks, TaskStatus, TaskView},
};

use crate::{
    call::Call,
    handlers::Handle,
    outcome::Outcome,
    paging::{PAGE_ROWS, page},
    waiting::{Wait, Watched},
};

/// Long enough for a device to confirm, in most cases.
const CANCEL_WAIT_SECONDS: f64 = 10.0;

/// As many as a page of the list has.
const MAX_FOLLOWED: usize = PAGE_ROWS as usize - 1;

const MAX_TAIL: usize = 2_000;

impl Handle for TaskStatus {
    async fn handle(self, call: &Call<'_>) -> Result<TaskOrTasks> {
        let cursor = self.cursor.as_deref();
        match (self.task_id, &self.task_ids[..]) {
            (None, []) => list(call, &self).await.map(TaskOrTasks::Several),
            (Some(id), []) => {
                Ok(TaskOrTasks::One(Box::new(follow(call, id, cursor, self.wait_seconds).await?)))
            }
            _ if cursor.is_some() => {
                refuse!(InvalidArgument, "A cursor belongs to one task. Pass it with task_id alone.")
            }
            _ if self.status.is_some() => refuse!(
                InvalidArgument,
                "status narrows the list of recent tasks. Pass it without task_ids, or leave it out."
            ),
            (one, several) => {
                let mut seen = HashSet::new();
                let ids = one.iter().chain(several).copied().filter(|&id| seen.insert(id)).collect();
                follow_any(call, ids, self.wait_seconds).await.map(TaskOrTasks::Several)
            }
        }
    }

    fn outcome(output: TaskOrTasks) -> Outcome {
        match output {
            TaskOrTasks::One(view) => Outcome::Task(view),
            TaskOrTasks::Several(list) => Outcome::answer(list),
        }
    }
}

impl Handle for TaskCancel {
    async fn handle(self, call: &Call<'_>) -> Result<TaskView> {
        call.ledger.tasks.cancel(&call.get_task(self.task_id).await?).await?;
        follow(call, self.task_id, None, Some(CANCEL_WAIT_SECONDS)).await
    }

    fn outcome(view: TaskView) -> Outcome {
        view.into()
    }
}

impl Handle for TaskApprove {
    async fn handle(self, call: &Call<'_>) -> Result<TaskView> {
        let task = call.get_task(self.task_id).await?;
        call.ledger.tasks.answer(&task, self.approval_id, self.decision, call.caller.grant_id).await?;
        follow(call, task.id, None, self.wait_seconds).await
    }

    fn outcome(view: TaskView) -> Outcome {
        view.into()
    }
}

async fn watch(call: &Call<'_>, id: TaskId) -> Result<Watched> {
    let watch = call.ledger.tasks.watch(id);
    Ok(Watched::new(call.get_task(id).await?, watch))
}

async fn follow(call: &Call<'_>, id: TaskId, cursor: Option<&str>, seconds: Option<f64>) -> Result<TaskView> {
    let watched = watch(call, id).await?;
    let position = match cursor.map(str::parse) {
        None => None,
        Some(Ok(position)) if (0..=watched.task().output_length).contains(&position) => Some(position),
        Some(_) => refuse!(
            InvalidArgument,
            "That cursor is not from this task. Pass the one in its last result, or none to start again."
        ),
    };
    call.follow(watched, Wait { replayed: false, position, seconds }).await
}

async fn follow_any(call: &Call<'_>, ids: Vec<TaskId>, seconds: Option<f64>) -> Result<TaskList> {
    if ids.len() > MAX_FOLLOWED {
        refuse!(TooLarge, "task_ids can name at most {MAX_FOLLOWED} tasks. Follow the rest in another call.");
    }
    let (mut watched, mut online) = (Vec::new(), false);
    for &id in &ids {
        let one = watch(call, id).await?;
        let device = call.ledger.devices.get(call.account(), one.task().device_id).await?;
        online = online || call.ledger.links.is_online(&device).await;
        watched.push(one);
    }
    if online {
        call.wait_for_any(&mut watched, seconds).await?;
    }
    // An end that is watched sends no notification, so each is read again once nothing watches it.
    drop(watched);
    let (mut tasks, mut tails) = (Vec::new(), Vec::new());
    for &id in &ids {
        let task = call.get_task(id).await?;
        tails.push(if task.status().is_final() {
            call.ledger.tasks.tail(&task, MAX_TAIL).await?
        } else {
            String::new()
        });
        tasks.push(task);
    }
    let mut lines = call.views().lines(tasks).await?;
    let share = budget::PAGE.saturating_sub(budget::weight_of_json(&lines)) / ids.len();
    for (line, tail) in lines.iter_mut().zip(tails) {
        line.tail = Some(budget::tail(&tail, share).to_owned()).filter(|tail| !tail.is_empty());
    }
    let next = Some(advice(&lines, online));
    if budget::count_within(&lines, budget::PAGE + MAX_TAIL) < lines.len() {
        // Those with news come first.
        lines.sort_by_key(|line| matches!(line.heading.status, Status::Queued | Status::Running));
        lines.truncate(budget::count_within(&lines, budget::PAGE));
    }
    Ok(TaskList { paging: Paging { more: lines.len() < ids.len(), cursor: None }, tasks: lines, next })
}

fn advice(lines: &[TaskLine], online: bool) -> &'static str {
    let any = |fits: fn(Status) -> bool| lines.iter().any(|line| fits(line.heading.status));
    if any(Status::needs_person) {
        "Show the user each approval or question, with its url. Leave those tasks and any that ended out of task_ids to wait for the rest."
    } else if !any(|status| !status.is_final()) {
        "All have ended; task_status with one task_id gives its whole result."
    } else if any(Status::is_final) {
        "task_status with one task_id gives the whole result of a task that ended. Leave those out of task_ids to wait for the rest."
    } else if online {
        "Repeat this call to wait for them; do not send them again."
    } else {
        "The computer is offline; the tasks are safe and go on when it returns, so tell the user and check task_status later."
    }
}

async fn list(call: &Call<'_>, arguments: &TaskStatus) -> Result<TaskList> {
    if let Some(id) = arguments.workspace_id {
        call.ledger.workspaces.get(call.account(), id).await?;
    }
    let filter = history::Filter {
        tools: Some(call.visible_tools()),
        workspace_id: arguments.workspace_id,
        status: arguments.status,
        before: budget::parse_cursor(arguments.cursor.as_deref())?,
        ..Default::default()
    };
    let lines = call.views().lines(call.ledger.tasks.list(call.account(), filter, PAGE_ROWS).await?).await?;
    let (tasks, paging) = page(lines.into_iter().map(|line| (line.heading.task_id, line)), budget::PAGE);
    Ok(TaskList { tasks, paging, next: None })
}
