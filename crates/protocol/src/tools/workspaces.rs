use crate::WorkspaceId;

super::tools! {
    #[tool("workspace_open", "Open a workspace")]
    /// Gives a workspace_id for a subfolder of an allowed folder, or for a git worktree. The folders in
    /// list_devices are workspaces already. On not_allowed, only the user can allow the folder.
    pub struct WorkspaceOpen {
        /// The folder's absolute path on the computer.
        pub path: String,
        /// Makes or reuses a separate worktree on this branch, new or not.
        pub branch: Option<String>,
    }

    #[tool("workspace_close", "Close a workspace")]
    /// Closes a workspace from workspace_open. A worktree is deleted and its branch kept; one with uncommitted
    /// work is refused.
    pub struct WorkspaceClose {
        pub workspace_id: WorkspaceId,
    }
}
