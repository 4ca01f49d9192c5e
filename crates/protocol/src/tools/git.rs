use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Committed, DiffSize, Highlights, Page, Pushed, Shortfall, TaskOutput, rules::label};
use crate::{TaskId, WorkspaceId};

super::tools! {
    /// Shows what really changed: uncommitted files, the log, the diff from base with new files, and whether it
    /// merges cleanly. Use it to check an agent's work.
    #[tool(
        name = "git_review", title = "Review changes", kind = Query, effect = Reads, output = Page<Review>,
        scope = Some(Read), also = [], access = Some(Read),
        summary = Title, card = false, prose = false,
    )]
    pub struct GitReview {
        pub workspace_id: WorkspaceId,
        /// A branch or commit. Default: HEAD, or for a worktree the main checkout's branch.
        pub base: Option<String>,
        /// Show only what this task changed, in any folder.
        pub task_id: Option<TaskId>,
        /// Show only this file or folder.
        pub path: Option<String>,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Commits all of the workspace's changes, new files included, without hooks, and optionally pushes, never by
    /// force. A push may need the user's approval; if it fails, nothing is committed.
    #[tool(
        name = "git_publish", title = "Commit and push", kind = Task, effect = Acts, output = Published,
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

/// A page after the first has only the diff and its size.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    #[serialize_always]
    pub branch: Option<String>,
    pub base: String,
    pub uncommitted: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<LogEntry>,
    /// Whether all the work, committed or not, would merge into the base.
    pub merges_cleanly: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    #[serde(flatten)]
    pub size: DiffSize,
    pub diff: String,
    /// What is left out, or not shown as it is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the workspace.
    pub path: String,
    pub change: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    New,
    Modified,
    Deleted,
    Conflicted,
    /// Left out of diffs and commits, which could hold none of its files.
    NestedRepository,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LogEntry {
    pub commit: String,
    pub date: String,
    pub author: String,
    pub subject: String,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Published {
    #[serde(flatten)]
    pub push: Pushed,
    pub branch: Option<String>,
    #[serde(flatten)]
    pub commit: Committed,
}

impl TaskOutput for Published {
    fn highlights(&self) -> Highlights {
        // Pushing what was committed earlier is a whole job.
        let did_nothing = self.commit.committed == Some(false) && self.push.pushed != Some(true);
        Highlights { shortfall: did_nothing.then_some(Shortfall::NothingCommitted), ..Highlights::default() }
    }
}
