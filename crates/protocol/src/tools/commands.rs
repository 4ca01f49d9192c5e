use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Highlights, Sandboxing, TaskOutput,
    rules::{command_line, positive, verbatim},
};
use crate::{ApprovalId, TaskId, WorkspaceId};

super::tools! {
    /// Runs a bash command (PowerShell on Windows) in a new shell at the workspace's top; gives its output and
    /// exit_code. Background jobs end with it. At access ask it is sandboxed: a workspace's tasks share a localhost
    /// of their own, and the user approves each new network host. On a computer with no sandbox they approve each
    /// command.
    #[tool(
        name = "shell_run", title = "Run a command", kind = RoutedTask, effect = Acts, output = CommandRun,
        scope = Some(Shell), also = [], access = Some(Ask),
        summary = Request(command), card = true, can_wait = true, prose = false,
    )]
    pub struct ShellRun {
        pub workspace_id: WorkspaceId,
        #[schemars(transform = command_line)]
        pub command: String,
        /// When to stop the command. Default 1800.
        #[schemars(transform = positive)]
        pub timeout_seconds: Option<f64>,
        /// Gives it a terminal, for task_input. Otherwise it has no input.
        pub interactive: Option<bool>,
        /// Only if the sandbox was in the way. The user must approve.
        pub unsandboxed: Option<bool>,
        /// The user's own localhost ports to reach from the sandbox, such as a database. They approve each.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub local_ports: Vec<u16>,
    }

    /// Steers an agent's running turn, or answers its question. Or types into an interactive shell_run, and gives
    /// what it prints next. Follow the turn or command with task_status on its own task_id.
    #[tool(
        name = "task_input", title = "Steer, answer or type", kind = RoutedTask, effect = Acts, output = TypedInput,
        scope = Some(Shell), or_scope = Agents, also = [], access = Some(Ask),
        summary = Title, card = false, prose = false,
    )]
    pub struct TaskInput {
        /// The turn's or the shell_run's.
        pub task_id: TaskId,
        /// A command gets Enter too, unless it ends in a control character: \u0003 is Ctrl-C, \u0004 ends input.
        #[schemars(transform = verbatim)]
        pub text: String,
        /// To answer that question, with the user's own choice or words.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub question_id: Option<ApprovalId>,
    }
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandRun {
    #[serde(flatten)]
    pub sandboxing: Sandboxing,
    pub exit_code: Option<i32>,
    pub timed_out: Option<bool>,
}

impl TaskOutput for CommandRun {
    fn highlights(&self) -> Highlights {
        Highlights {
            exit_code: self.exit_code,
            shortfall: self.sandboxing.shortfall(),
            ..Highlights::default()
        }
    }
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TypedInput {
    pub command_task_id: Option<TaskId>,
}

impl TaskOutput for TypedInput {}
