use crate::{ApprovalId, Decision, TaskId};

super::tools! {
    #[tool("task_status", "Follow a task")]
    /// Waits for a task to end or need approval, and returns its status and the output after cursor. Repeat with
    /// the returned cursor while it runs or more is true. Without task_id, lists recent tasks.
    pub struct TaskStatus {
        pub task_id: Option<TaskId>,
        /// From the previous result. Without it, output starts from the beginning.
        pub cursor: Option<String>,
        /// Default 25, at most 50.
        pub wait_seconds: Option<f64>,
    }

    #[tool("task_cancel", "Cancel a task")]
    /// Stops a queued or running task and returns it. cancel_requested stays true until the computer confirms.
    /// What it already changed stays changed.
    pub struct TaskCancel {
        pub task_id: TaskId,
    }

    #[tool("task_approve", "Answer an approval")]
    /// Answers a task's pending approval for the user, then waits as task_status does. Show them approval.summary
    /// first, and pass on only their own decision.
    pub struct TaskApprove {
        pub task_id: TaskId,
        pub approval_id: ApprovalId,
        /// allow_always covers the same command or host in this workspace, or the same MCP tool.
        pub decision: Decision,
    }
}
