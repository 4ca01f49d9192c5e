use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{OnDevice, Paging, rules::label};
use crate::{Access, PeerId, Status, TaskId, WorkspaceId};

super::tools! {
    /// What is going on on a computer: its repositories, the latest used first, each with its workspace_id, branch,
    /// uncommitted changes, worktrees and open work.
    #[tool(
        name = "list_projects", title = "List projects", kind = LocalAsking<Projects>, effect = Reads, output = OnDevice<Projects>,
        scope = Some(Read), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ListProjects {
        /// Only those whose path holds these words.
        #[schemars(transform = label, length(max = 400))]
        pub query: Option<String>,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Projects {
    pub projects: Vec<Project>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct Project {
    #[serde(flatten)]
    pub main: WorkingTree,
    pub access: Access,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worktrees: Vec<WorkingTree>,
    pub worktrees_left_out: Option<usize>,
    /// The gateway adds these two.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_tasks: Vec<OpenTask>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_peers: Vec<OpenPeer>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkingTree {
    pub workspace_id: WorkspaceId,
    pub path: String,
    /// Empty for a folder that is no repository.
    #[serde(flatten)]
    pub standing: BranchStanding,
    /// Why git could not tell.
    pub problem: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BranchStanding {
    pub branch: Option<String>,
    pub uncommitted: Option<usize>,
    /// These two count commits beside the upstream, as of the last fetch.
    pub ahead: Option<u64>,
    pub behind: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenTask {
    pub task_id: TaskId,
    pub status: Status,
    pub summary: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenPeer {
    pub peer_id: PeerId,
    pub workspace_id: WorkspaceId,
    pub agent: String,
}
