use super::rules::label;
use crate::Fields;
use crate::WorkspaceId;

super::tools! {
    /// Shows what really changed: uncommitted files, the log, the diff from base with new files, and whether it
    /// merges cleanly. Use it to check an agent's work.
    #[tool(
        name = "git_review", title = "Review changes", kind = Query, effect = Reads, output = Fields,
        scope = Some(Read), also = [], access = Some(Read),
        summary = Title, card = false, prose = false,
    )]
    pub struct GitReview {
        pub workspace_id: WorkspaceId,
        /// A branch or commit. Default: HEAD, or for a worktree the main checkout's branch.
        pub base: Option<String>,
        /// Show only this file or folder.
        pub path: Option<String>,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Commits all of the workspace's changes, new files included, without hooks, and optionally pushes, never by
    /// force. A push may need the user's approval; if it fails, nothing is committed.
    #[tool(
        name = "git_publish", title = "Commit and push", kind = Task, effect = Acts, output = Fields,
        scope = Some(Write), also = [], access = Some(Ask),
        summary = Request(message), card = false, prose = false,
    )]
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
