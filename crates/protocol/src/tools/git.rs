use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    CheckState, Committed, DiffSize, Highlights, Page, PullRequest, PullRequestLink, Pushed, Shortfall,
    TaskOutput, rules::label,
};
use crate::{TaskId, WorkspaceId};

super::tools! {
    /// Shows what really changed: uncommitted files, the log, the diff from base with new files, whether it merges
    /// cleanly, and the branch's pull request with its checks and comments. Use it to check an agent's work.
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

    /// Commits all of the workspace's changes as the user's git would, hooks included. New files that look like
    /// secrets are held_back unless paths names them. A push is never forced and may need the user's approval; if it
    /// fails, nothing is committed.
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
        /// Pushes, and opens a pull request or finds the open one. On the main branch it starts a new branch.
        #[serde(default, skip_serializing_if = "Not::not")]
        pub pull_request: bool,
        /// The pull request's. Default: the message's first line.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = label, length(max = 250))]
        pub title: Option<String>,
        /// The pull request's target. Default: the main branch.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = label)]
        pub base: Option<String>,
        /// Commit only that task's files.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub task_id: Option<TaskId>,
        /// Only if the user asks. They must approve.
        #[serde(default, skip_serializing_if = "Not::not")]
        pub skip_hooks: bool,
    }

    /// Fetches with the user's login, and brings the branch up to date as git pull would. A conflict changes nothing
    /// and names its files. After git_merge it goes back to the main branch.
    #[tool(
        name = "git_sync", title = "Fetch and update", kind = Task, effect = Acts, output = Synced,
        scope = Some(Write), also = [], access = Some(Ask),
        summary = Title, card = false, prose = false,
    )]
    pub struct GitSync {
        pub workspace_id: WorkspaceId,
        /// A branch to merge in, such as main. Default: the branch's upstream.
        #[schemars(transform = label)]
        pub base: Option<String>,
    }

    /// Merges the branch's pull request or, with none, the branch into base on the computer. At access ask the user
    /// approves the exact commit. See its checks with git_review first.
    #[tool(
        name = "git_merge", title = "Merge a branch", kind = Task, effect = Acts, output = Merged,
        scope = Some(Write), also = [], access = Some(Ask),
        summary = Title, card = false, prose = false,
    )]
    pub struct GitMerge {
        pub workspace_id: WorkspaceId,
        /// Default: the pull request's, or the main branch.
        #[schemars(transform = label)]
        pub base: Option<String>,
    }
}

/// A page after the first has only the branch, the base, the diff and its size.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    #[serialize_always]
    pub branch: Option<String>,
    pub base: String,
    /// These two count commits beside the upstream, as of the last fetch.
    pub ahead: Option<u64>,
    pub behind: Option<u64>,
    pub pull_request: Option<PullRequest>,
    pub uncommitted: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<LogEntry>,
    /// How many the branch has that the base lacks, up to 1,000.
    pub commits: Option<usize>,
    /// Whether all the work, committed or not, would merge into the base.
    pub merges_cleanly: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    #[serde(flatten)]
    pub size: DiffSize,
    /// For a diff of many pages: its files, of which `path` shows one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileSize>,
    /// The same as long as the whole diff is.
    pub version: Option<String>,
    pub diff: String,
    /// What is left out, or not shown as it is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    pub cursor: Option<String>,
}

/// Its path, and how many lines it gains and loses.
pub type FileSize = (String, usize, usize);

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
    pub pull_request: Option<PullRequestLink>,
}

impl TaskOutput for Published {
    fn highlights(&self) -> Highlights {
        // Pushing what was committed earlier is a whole job.
        let did_nothing = self.commit.committed == Some(false) && self.push.pushed != Some(true);
        Highlights { shortfall: did_nothing.then_some(Shortfall::NothingCommitted), ..Highlights::default() }
    }
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Synced {
    pub branch: Option<String>,
    /// The remote.
    pub fetched: Option<String>,
    /// What it was brought up to date with.
    pub base: Option<String>,
    #[serde(flatten)]
    pub update: BranchUpdate,
    pub ahead: Option<u64>,
    pub behind: Option<u64>,
}

impl TaskOutput for Synced {}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Merged {
    /// Of the checkout whose files changed, if that is another.
    pub workspace_id: Option<WorkspaceId>,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub merged: Option<bool>,
    pub pull_request: Option<PullRequestLink>,
    /// As they stood when the merge was decided.
    pub checks: Option<CheckState>,
    #[serde(flatten)]
    pub update: BranchUpdate,
}

impl TaskOutput for Merged {
    fn highlights(&self) -> Highlights {
        let did_nothing = self.pull_request.is_none() && self.update.outcome == Some(UpdateKind::UpToDate);
        Highlights { shortfall: did_nothing.then_some(Shortfall::NothingToMerge), ..Highlights::default() }
    }
}

/// How a branch took in another.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchUpdate {
    pub outcome: Option<UpdateKind>,
    /// Where it is now.
    pub commit: Option<String>,
    pub conflicts: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateKind {
    UpToDate,
    FastForwarded,
    Merged,
    Rebased,
    /// To the branch into which its pull request was merged.
    Switched,
}
