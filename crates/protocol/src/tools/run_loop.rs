use crate::WorkspaceId;

super::tools! {
    #[tool("agent_run_loop", "Have an agent reach a goal")]
    /// Runs a whole job unattended, in a git worktree made from the last commit: the agent works, check_command
    /// and the reviewer send it back until both pass, then it is committed. If they never pass, the task fails
    /// uncommitted. Follow up with the result's peer_id and workspace_id.
    pub struct AgentRunLoop {
        pub workspace_id: WorkspaceId,
        pub goal: String,
        pub agent: Option<String>,
        /// Must exit with 0, such as the tests.
        pub check_command: Option<String>,
        /// An agent or a local model.
        pub reviewer: Option<String>,
        /// Default 3.
        #[schemars(range(min = 1))]
        pub max_rounds: Option<u64>,
        pub branch: Option<String>,
        #[serde(default)]
        pub push: bool,
    }
}
