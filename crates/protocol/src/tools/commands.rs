use crate::{Fields, TaskId, WorkspaceId};

super::tools! {
    #[tool("shell_run", "Run a command")]
    /// Runs a bash command (PowerShell on Windows) in a new shell at the workspace's top; gives its output and
    /// exit_code. If it is still running, follow it with task_status. Background jobs end with it. At access ask it
    /// is sandboxed and the user approves each new network host; on a computer with no sandbox they approve each
    /// command.
    pub struct ShellRun {
        pub workspace_id: WorkspaceId,
        pub command: String,
        /// When to stop the command. Default 1800.
        pub timeout_seconds: Option<f64>,
        /// Gives it a terminal, for task_input. Otherwise it has no input.
        pub interactive: Option<bool>,
        /// Only if the sandbox was in the way. The user must approve.
        pub unsandboxed: Option<bool>,
    }

    #[tool("task_input", "Type into a command")]
    /// Types into a running interactive shell_run, and gives what it prints next. task_status on that
    /// command's task has all of its output.
    pub struct TaskInput {
        /// The shell_run's.
        pub task_id: TaskId,
        /// Enter is added, unless it ends in a control character: \u0003 is Ctrl-C, \u0004 ends input.
        pub text: String,
    }

    #[tool("mcp_list_tools", "List local MCP tools")]
    /// Lists the MCP servers on the computer and their tools. With server, gives each tool's input schema.
    pub struct McpListTools {
        pub server: Option<String>,
        pub cursor: Option<String>,
    }

    #[tool("mcp_call_tool", "Call a local MCP tool")]
    /// Calls a tool from mcp_list_tools. The user approves each call, unless they trust the server.
    pub struct McpCallTool {
        pub server: String,
        pub tool: String,
        /// As in the tool's input_schema, which mcp_list_tools gives with server.
        pub arguments: Option<Fields>,
    }
}
