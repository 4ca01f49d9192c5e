use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Highlights, Shortfall, TaskOutput, rules::command_line};
use crate::{Access, TaskId, WorkspaceId};

super::tools! {
    /// Gives a workspace_id for a subfolder of an allowed folder, or for a git worktree. The folders in
    /// list_devices are workspaces already. On not_allowed, only the user can allow the folder.
    #[tool(
        name = "workspace_open", title = "Open a workspace", kind = QueryOrTask, effect = Adds, output = OpenedWorkspace,
        scope = None, also = [Write if branch, Shell if setup_command], access = Some(Read),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct WorkspaceOpen {
        /// The folder's absolute path on the computer.
        pub path: String,
        /// Makes or reuses a separate worktree on this branch, new or not.
        pub branch: Option<String>,
        /// Run once in a new worktree, such as npm ci. It is remembered for the project.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = command_line)]
        pub setup_command: Option<String>,
    }

    /// Closes a workspace from workspace_open. A worktree is deleted and its branch kept; one with uncommitted
    /// work is refused.
    #[tool(
        name = "workspace_close", title = "Close a workspace", kind = RoutedTask, effect = Ends, output = ClosedWorkspace,
        scope = None, also = [], access = Some(Read),
        summary = Title, card = false, prose = false,
    )]
    pub struct WorkspaceClose {
        pub workspace_id: WorkspaceId,
        /// Closes it with uncommitted work too, which the user can recover for a week.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub discard: bool,
    }

    /// Takes back a task's changed_files, and the branch and index if it moved them. Files that changed since are
    /// left as conflicts. An undo can be undone too.
    #[tool(
        name = "workspace_undo", title = "Undo a task", kind = Task, effect = Changes, output = Undone,
        scope = Some(Write), also = [], access = Some(Ask),
        summary = Title, card = false, prose = false,
    )]
    pub struct WorkspaceUndo {
        pub workspace_id: WorkspaceId,
        pub task_id: TaskId,
        /// Only these. Needed if the task was interrupted or overlapped.
        #[serde(default)]
        pub paths: Vec<String>,
    }
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Undone {
    pub restored: Option<Vec<String>>,
    pub conflicts: Option<Vec<String>>,
    /// Something was left, which `conflicts` or `not_undoable` names.
    pub partial: Option<bool>,
}

impl TaskOutput for Undone {
    fn highlights(&self) -> Highlights {
        let nothing = self.restored.as_ref().is_some_and(Vec::is_empty).then_some(Shortfall::NothingToUndo);
        Highlights {
            shortfall: self.partial.map(|_| Shortfall::PartlyUndone).or(nothing),
            ..Highlights::default()
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenedWorkspace {
    pub workspace_id: Option<WorkspaceId>,
    pub path: Option<String>,
    pub access: Option<Access>,
    pub branch: Option<String>,
    /// Whether the worktree is new.
    pub created: Option<bool>,
    /// The files that `.worktreeinclude` named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copied: Vec<String>,
    /// The one that has run in it.
    pub setup_command: Option<String>,
}

impl TaskOutput for OpenedWorkspace {}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClosedWorkspace {
    pub worktree_removed: Option<bool>,
    /// Where the files that git did not hold are for a week.
    pub kept_at: Option<String>,
    pub branch: Option<String>,
}

impl TaskOutput for ClosedWorkspace {}
