use crate::WorkspaceId;

super::tools! {
    #[tool("git_review", "Review changes")]
    /// Shows what really changed: uncommitted files, the log, the diff from base with new files, and whether it
    /// merges cleanly. Use it to check an agent's work.
    pub struct GitReview {
        pub workspace_id: WorkspaceId,
        /// A branch or commit. Default: HEAD, or for a worktree the main checkout's branch.
        pub base: Option<String>,
        /// Show only this file or folder.
        pub path: Option<String>,
        pub cursor: Option<String>,
    }

    #[tool("git_publish", "Commit and push")]
    /// Commits all of the workspace's changes, new files included, without hooks, and optionally pushes, never by
    /// force. A push may need the user's approval; if it fails, nothing is committed.
    pub struct GitPublish {
        pub workspace_id: WorkspaceId,
        /// The commit message.
        pub message: String,
        /// A new branch to switch to. Default: the current one.
        pub branch: Option<String>,
        /// Commit only these.
        #[serde(default)]
        pub paths: Vec<String>,
        #[serde(default)]
        pub push: bool,
    }
}
