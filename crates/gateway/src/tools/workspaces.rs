//! The tools that may make a git worktree.

use longarm_protocol::{Fields, Result, tools::WorkspaceOpen};

use super::Call;

/// Only making a worktree changes anything on the device, so only that is a task.
pub async fn open(call: Call, arguments: WorkspaceOpen) -> Result<Fields> {
    let plan = call.plan(&arguments).await?;
    if arguments.branch.is_some() { call.run(plan).await } else { call.ask(plan).await }
}
