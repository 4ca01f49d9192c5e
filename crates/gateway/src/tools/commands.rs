//! `shell_run` and `task_input`.

use longarm_protocol::{
    Code, Fields, Result, refuse,
    tools::{ShellRun, TaskInput, Tool},
};

use super::Call;

/// An interactive command waits for its caller, so its caller should not wait long for it.
const FIRST_PROMPT_SECONDS: f64 = 3.0;

pub async fn run(mut call: Call, arguments: ShellRun) -> Result<Fields> {
    if arguments.command.trim().is_empty() || arguments.command.contains('\0') {
        refuse!(InvalidArgument, "command is empty or holds a NUL character. Pass a command line.");
    }
    if arguments.timeout_seconds.is_some_and(|seconds| seconds <= 0.0) {
        refuse!(InvalidArgument, "timeout_seconds must be more than 0. Leave it out for the default.");
    }
    if arguments.interactive == Some(true) {
        call.task.wait_seconds.get_or_insert(FIRST_PROMPT_SECONDS);
    }
    call.run(call.plan(&arguments).await?).await
}

pub async fn input(mut call: Call, arguments: TaskInput) -> Result<Fields> {
    let target = call.get_task(arguments.task_id).await?;
    if target.tool != ShellRun::NAME {
        refuse!(
            InvalidArgument,
            "That task is a {}. Only an interactive shell_run takes input.",
            target.tool
        );
    }
    call.workspace_id = target.workspace_id;
    let mut plan = call.plan(&arguments).await?;
    // Answering "y" twice is two answers.
    plan.joins_twin = false;
    if target.status().is_final() {
        plan.obstacle
            .get_or_insert(Code::Conflict.because("That command has ended. task_status has its output."));
    }
    call.run(plan).await
}
