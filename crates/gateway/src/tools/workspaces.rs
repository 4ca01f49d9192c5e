//! The tools that may make a git worktree.

use longarm_protocol::{
    Fields, Result, Scope, refuse,
    tools::{AgentRunLoop, WorkspaceOpen},
};

use super::{Call, agents::plan_new_peer};

const MOST_ROUNDS: u64 = 20;

/// Only making a worktree changes anything on the device, so only that is a task.
pub async fn open(call: Call, arguments: WorkspaceOpen) -> Result<Fields> {
    let plan = call.plan(&arguments).await?;
    if arguments.branch.is_some() { call.run(plan).await } else { call.ask(plan).await }
}

pub async fn run_loop(call: Call, arguments: AgentRunLoop) -> Result<Fields> {
    if !call.caller.scopes.contains(Scope::Write) {
        refuse!(
            NotAllowed,
            "agent_run_loop makes a worktree and commits, so it needs the write scope. The user must connect again and grant that."
        );
    }
    if arguments.goal.trim().is_empty() {
        refuse!(InvalidArgument, "goal is empty. Say what the agent should achieve.");
    }
    // A shell exits with 0 when given nothing to do, which would pass for a check.
    if arguments.check_command.as_ref().is_some_and(|command| command.trim().is_empty()) {
        refuse!(InvalidArgument, "check_command is blank. Give a command, or leave it out.");
    }
    if arguments.max_rounds.is_some_and(|rounds| rounds > MOST_ROUNDS) {
        refuse!(
            InvalidArgument,
            "max_rounds can be at most {MOST_ROUNDS}. Lower it; a later call can go on in the same worktree."
        );
    }
    call.run(plan_new_peer(&call, arguments, |arguments| &mut arguments.agent, None, None).await?).await
}
