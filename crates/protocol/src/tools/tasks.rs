use super::rules::label;
use super::{Paging, TaskLine, TaskView};
use crate::{ApprovalId, Decision, Status, TaskId, WorkspaceId};
use serde::Serialize;
use serde_with::skip_serializing_none;

super::tools! {
    /// Waits for a task to end or need the user, and returns its status and the output after cursor. Repeat with
    /// the returned cursor while it runs or more is true. With task_ids, waits for the first of several. With
    /// neither, lists recent tasks.
    #[tool(
        name = "task_status", title = "Follow a task", kind = Local, effect = Reads, output = TaskOrTasks,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct TaskStatus {
        pub task_id: Option<TaskId>,
        #[serde(default)]
        pub task_ids: Vec<TaskId>,
        /// From the previous result. Without it, output starts from the beginning.
        #[schemars(transform = label)]
        pub cursor: Option<String>,
        /// Default 25, at most 50.
        pub wait_seconds: Option<f64>,
        /// Narrows the list, as does status.
        pub workspace_id: Option<WorkspaceId>,
        pub status: Option<Status>,
    }

    /// Stops a queued or running task and returns it. cancel_requested stays true until the computer confirms.
    /// What it already changed stays changed.
    #[tool(
        name = "task_cancel", title = "Cancel a task", kind = Local, effect = Ends, output = TaskView,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct TaskCancel {
        pub task_id: TaskId,
    }

    /// Answers a task's pending approval for the user, then waits as task_status does. Show them approval.summary
    /// first, and pass on only their own decision.
    #[tool(
        name = "task_approve", title = "Answer an approval", kind = Local, effect = Acts, output = TaskView,
        scope = Some(Approve), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct TaskApprove {
        pub task_id: TaskId,
        pub approval_id: ApprovalId,
        /// allow_always covers the same command or host in this workspace, or the same MCP tool.
        pub decision: Decision,
        pub wait_seconds: Option<f64>,
    }
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum TaskOrTasks {
    One(Box<TaskView>),
    Several(TaskList),
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct TaskList {
    pub tasks: Vec<TaskLine>,
    #[serde(flatten)]
    pub paging: Paging,
    pub next: Option<&'static str>,
}
