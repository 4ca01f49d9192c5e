use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Highlights, Shortfall, TaskOutput};
use crate::{Access, TaskId, WorkspaceId};

super::tools! {
    /// Gives a workspace_id for a subfolder of an allowed folder, or for a git worktree. The folders in
    /// list_devices are workspaces already. On not_allowed, only the user can allow the folder.
    #[tool(
        name = "workspace_open", title = "Open a workspace", kind = QueryOrTask, effect = Adds, output = OpenedWorkspace,
        scope = None, also = [Write if branch], access = Some(Read),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct WorkspaceOpen {
        /// The folder's absolute path on the computer.
        pub path: String,
        /// Makes or reuses a separate worktree on this branch, new or not.
        pub branch: Option<String>,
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
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenedWorkspace {
    pub workspace_id: Option<WorkspaceId>,
    pub path: Option<String>,
    pub access: Option<Access>,
    pub branch: Option<String>,
    /// Whether the worktree is new.
    pub created: Option<bool>,
}

impl TaskOutput for OpenedWorkspace {}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClosedWorkspace {
    pub worktree_removed: Option<bool>,
    pub branch: Option<String>,
}

impl TaskOutput for ClosedWorkspace {}
