use super::rules::{command_line, label, positive, words};
use crate::Fields;
use crate::WorkspaceId;

super::tools! {
    /// Runs a whole job unattended, in a git worktree made from the last commit: the agent works, check_command
    /// and the reviewer send it back until both pass, then it is committed. If they never pass, the task fails
    /// uncommitted. Follow up with the result's peer_id and workspace_id.
    #[tool(
        name = "agent_run_loop", title = "Have an agent reach a goal", kind = RoutedTask, effect = Acts, output = Fields,
        scope = Some(Agents), also = [Write, Shell if check_command], access = Some(Ask),
        summary = Request(goal), card = true, prose = true,
    )]
    pub struct AgentRunLoop {
        pub workspace_id: WorkspaceId,
        #[schemars(transform = words)]
        pub goal: String,
        /// From list_devices; optional if it lists only one.
        #[schemars(transform = label, length(max = 200))]
        pub agent: Option<String>,
        /// A shell command that must exit with 0, such as the tests.
        #[schemars(transform = command_line)]
        pub check_command: Option<String>,
        /// The name of an agent or a local model that must approve the diff.
        #[schemars(transform = label, length(max = 200))]
        pub reviewer: Option<String>,
        /// Default 3, at most 20.
        #[schemars(transform = positive)]
        pub max_rounds: Option<u64>,
        /// Where to commit. Default: a new branch, or the one that a worktree workspace is on.
        pub branch: Option<String>,
        /// Push the branch once the work is committed.
        #[serde(default)]
        pub push: bool,
    }
}
