//! `shell_run` and `task_input`.

use longarm_protocol::{
    Code, Result,
    frames::Operation,
    refuse,
    tools::{ShellRun, TaskInput, Tool},
};

use crate::{call::Call, handlers::Route, plan::Plan};

/// An interactive command waits for its caller, so its caller should not wait long for it.
const FIRST_PROMPT_SECONDS: f64 = 3.0;

impl Route for ShellRun {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        let mut plan = call.plan(&self).await?;
        plan.usual_wait_seconds = (self.interactive == Some(true)).then_some(FIRST_PROMPT_SECONDS);
        Ok(plan)
    }
}

impl Route for TaskInput {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        let target = call.get_task(self.task_id).await?;
        if target.tool != ShellRun::NAME {
            refuse!(
                InvalidArgument,
                "That task is a {}. Only an interactive shell_run takes input.",
                target.tool
            );
        }
        let mut plan = call.plan_in(target.workspace_id, Operation::new(&self)).await?;
        // Answering "y" twice is two answers.
        plan.joins_twin = false;
        let ended = || Code::Conflict.because("That command has ended. task_status has its output.");
        Ok(plan.obstructed_by(target.status().is_final().then(ended)))
    }
}
