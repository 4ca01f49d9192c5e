use crate::WorkspaceId;

super::tools! {
    #[tool("agent_run_loop", "Have an agent reach a goal")]
    /// Runs a whole job unattended, in a git worktree made from the last commit: the agent works, check_command
    /// and the reviewer send it back until both pass, then it is committed. If they never pass, the task fails
    /// uncommitted. Follow up with the result's peer_id and workspace_id.
    pub struct AgentRunLoop {
        pub workspace_id: WorkspaceId,
        pub goal: String,
        /// From list_devices; optional if it lists only one.
        pub agent: Option<String>,
        /// A shell command that must exit with 0, such as the tests.
        pub check_command: Option<String>,
        /// The name of an agent or a local model that must approve the diff.
        pub reviewer: Option<String>,
        /// Default 3, at most 20.
        #[schemars(range(min = 1))]
        pub max_rounds: Option<u64>,
        /// Where to commit. Default: a new branch, or the one that a worktree workspace is on.
        pub branch: Option<String>,
        /// Push the branch once the work is committed.
        #[serde(default)]
        pub push: bool,
    }
}
