//! Peers as lists and transcripts show them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{EarlierTurn, ModelSession, OnDevice, Paging, TurnInBrief};
use crate::{AiSessionId, DeviceId, PeerId, Status, TaskId, WorkspaceId};

/// An agent's has `peer_id`, `name` and `agent`; a local model's has `session_id`, `title` and `model`.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ListedPeer {
    pub peer_id: Option<PeerId>,
    pub session_id: Option<PeerId>,
    pub name: Option<String>,
    pub title: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub device_id: DeviceId,
    pub workspace_id: Option<WorkspaceId>,
    pub ai_session_id: Option<AiSessionId>,
    pub workflow_id: Option<String>,
    pub closed: Option<bool>,
    pub created_at: DateTime<Utc>,
    #[serde(flatten)]
    pub latest: Option<LatestTurn>,
}

/// Where a peer works, and how its running turn stands, or else its last.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct LatestTurn {
    pub path: Option<String>,
    pub status: Status,
    pub last_task_id: TaskId,
    pub last_message: Option<String>,
    /// How its answer ends.
    pub last_output: Option<String>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum PeerListing {
    Open {
        #[serde(flatten)]
        on_device: Option<OnDevice<Resumables>>,
        peers: Vec<ListedPeer>,
        #[serde(flatten)]
        paging: Paging,
    },
    Transcript {
        #[serde(flatten)]
        peer: Box<ListedPeer>,
        /// From before it was resumed.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        earlier_turns: Vec<EarlierTurn>,
        turns: Vec<TurnInBrief>,
        #[serde(flatten)]
        paging: Paging,
    },
}

/// The conversations that were begun in a terminal in one workspace.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Resumables {
    pub resumable: Option<Vec<ResumableConversation>>,
    /// How many more there are.
    pub older_resumable: Option<usize>,
    /// Why some or all could not be listed.
    pub resumable_unknown: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ResumableConversation {
    pub agent: String,
    pub resume: String,
    pub title: Option<String>,
    pub updated_at: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum ModelSessions {
    One(Box<OnDevice<ModelSession>>),
    Open {
        sessions: Vec<ListedPeer>,
        #[serde(flatten)]
        paging: Paging,
    },
}
