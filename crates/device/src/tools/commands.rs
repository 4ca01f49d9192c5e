//! `shell_run` and `task_input`.

use std::time::Duration;

use longarm_protocol::{
    Result, refuse,
    tools::{ShellRun, TaskInput, TypedInput},
};

use super::{RunTask, Task};
use crate::{
    commands::{CommandLine, DEFAULT_TIME_LIMIT, Mode},
    lines::{Line, Precedence},
};

impl RunTask for ShellRun {
    fn precedence(&self) -> Precedence {
        if self.interactive == Some(true) { Precedence::OpenEnded } else { Precedence::Usual }
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let time_limit = (self.timeout_seconds).map_or(DEFAULT_TIME_LIMIT, |seconds| {
            Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
        });
        let job = task.job;
        let workspace = task.workspace()?;
        let mode = Mode::for_caller(job, workspace, self.unsandboxed == Some(true));
        let sandboxing = task.output.part(|output| &mut output.sandboxing);
        let command =
            CommandLine { time_limit, sandboxing, ..CommandLine::new(job, workspace, &self.command, mode) };
        command.open_local_ports(&self.local_ports).await?;
        let exit_code = match self.interactive {
            Some(true) => Box::pin(command.run_interactive(&task.services.terminals)).await?,
            _ => command.run(|text| async move { job.say(&text).await }).await?,
        };
        if exit_code.is_none() {
            task.output.edit(|output| output.timed_out = Some(true));
            refuse!(
                Unavailable,
                "The command timed out after {} s and was stopped. If it needs longer, raise timeout_seconds.",
                time_limit.as_secs_f64()
            );
        }
        task.output.edit(|output| output.exit_code = exit_code);
        Ok(())
    }
}

impl RunTask for TaskInput {
    /// The command's own checkpoint covers it.
    const IS_CHECKPOINTED: bool = false;

    fn line(&self) -> Option<Line> {
        Some(Line::Input(self.task_id))
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (Self { task_id: command, mut text, .. }, services) = (self, task.services);
        task.output.set(TypedInput { command_task_id: Some(command) });
        if !text.ends_with(char::is_control) {
            text.push('\n');
        }
        services.terminals.type_into(task.job, &services.running, command, &text).await
    }
}
